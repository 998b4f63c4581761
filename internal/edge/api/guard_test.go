package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
)

func TestWithNoSecretOnlyTheMachinesOwnProgramsAndPagesGetIn(t *testing.T) {
	handler := New(Config{Host: "devbox"})
	const change, admitted = "POST /v1/tokens", "no_secret" // that route needs no cluster
	for _, tc := range []struct{ request, host, origin, site, want string }{
		{change, "127.0.0.1:8080", "", "", admitted},
		{change, "[::1]:8080", "", "", admitted},
		{change, "LocalHost", "", "none", admitted},
		{change, "app.localhost.:8080", "", "", admitted},
		{change, "DevBox:8080", "", "", admitted},
		{change, "localhost:8080", "http://localhost:8080", "same-origin", admitted},
		{change, "localhost:8080", "https://other.example", "", "cross_origin"},
		{change, "localhost:8080", "http://localhost:3000", "", "cross_origin"},
		{change, "localhost:8080", "null", "", "cross_origin"},
		{change, "localhost:8080", "", "same-site", "cross_origin"},
		{"GET /v1/trips", "localhost:8080", "", "cross-site", "cross_origin"},
		{"GET /debug/pprof/", "localhost:8080", "", "cross-site", "cross_origin"},
		{"GET /healthz", "localhost:8080", "", "cross-site", `"ok"`},
		{change, "other.example:8080", "http://other.example:8080", "same-origin", "unknown_host"},
		{change, "localhost.other.example", "", "", "unknown_host"},
		{change, "127.0.0.1.other.example", "", "", "unknown_host"},
		{change, "0.0.0.0:8080", "", "", "unknown_host"},
		{"GET /healthz", "other.example", "", "", "unknown_host"},
	} {
		method, path, _ := strings.Cut(tc.request, " ")
		var body string
		if tc.request == change {
			body = `{"role":"rider","subject":"rita"}`
		}
		r := httptest.NewRequest(method, path, strings.NewReader(body))
		r.Host, r.Header = tc.host, http.Header{"Origin": {tc.origin}, "Sec-Fetch-Site": {tc.site}}
		reply := httptest.NewRecorder()
		if handler.ServeHTTP(reply, r); !strings.Contains(reply.Body.String(), tc.want) {
			t.Errorf("%+v: %d %s", tc, reply.Code, reply.Body)
		}
	}
}

// guardedRequests gives a heartbeat's admission with a secret and with none.
func guardedRequests(t testing.TB) map[string]func() {
	key := []byte("a key")
	text, err := auth.Sign(key, auth.Caller{Role: auth.Driver, Subject: "ann"}, time.Now().Add(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	c := credentials{authorization: "Bearer " + text, host: "127.0.0.1:8080"}
	requests := map[string]func(){}
	for name, g := range map[string]guard{"token": newGuard([][]byte{key}, ""), "origin": newGuard(nil, "")} {
		requests[name] = func() {
			if _, refusal := g.admit(drivers, c, time.Now()); refusal != nil {
				t.Fatal(refusal)
			}
		}
	}
	return requests
}

func TestTheGuardAllocatesNothing(t *testing.T) {
	for name, admit := range guardedRequests(t) {
		if allocations := testing.AllocsPerRun(100, admit); allocations != 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

func BenchmarkGuard(b *testing.B) {
	for name, admit := range guardedRequests(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				admit()
			}
		})
	}
}
