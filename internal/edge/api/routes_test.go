package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/ops/admission"
)

func TestRoutesHaveTheRightAdmissionClass(t *testing.T) {
	routes := New(Config{}).(*server).Routes()
	for class, requests := range map[admission.Class][]string{
		admission.Position: {"POST /v1/drivers/{id}/location"},
		admission.Batch:    {"POST /v1/locations"},
		admission.Query:    {"GET /v1/nearby", "GET /v1/locate", "GET /v1/trips", "GET /v1/ledger"},
		admission.Trip:     {"POST /v1/trips", "POST /v1/trips/{id}/accept", "GET /v1/trips/{id}", "GET /v1/trips/{id}?after_version=0", "GET /v1/events?wait_s=0.0"},
		admission.Poll:     {"GET /v1/trips/{id}?after_version=10", "GET /v1/trips/{id}?%61fter_version=1", "GET /v1/events?wait_s=0.5"},
		admission.Control:  {"GET /healthz", "GET /metrics", "GET /v1/cluster", "PATCH /v1/settings", "GET /debug/pprof/", "GET /v1/settings", "GET /v1/backup"},
	} {
		for _, request := range requests {
			pattern, query, _ := strings.Cut(request, "?")
			if got := routes[pattern].ClassOf(query); got != class || routes[pattern].Pattern == "" {
				t.Errorf("%s is %s, want %s", request, got, class)
			}
		}
	}
}

// unfounded is a node that belongs to no cluster, and so has no standings to check a token against.
type unfounded struct{ Cluster }

func (unfounded) Ready() error {
	return fault.New(fault.Unavailable, "not_founded", "run hailring init")
}

func TestATokenPastItsRateGets429(t *testing.T) {
	key := []byte(strings.Repeat("k", 32))
	gate := admission.New(admission.Limits{PersonRate: 1})
	handler := New(Config{TokenKeys: [][]byte{key}, Gate: gate, Cluster: unfounded{}, Services: func() *Services { return nil }})
	send := func(rider string) *httptest.ResponseRecorder {
		bearer, err := auth.Sign(key, auth.Caller{Role: auth.Rider, Subject: rider}, time.Now().Add(time.Hour))
		if err != nil {
			t.Fatal(err)
		}
		r, reply := httptest.NewRequest(http.MethodPost, "/v1/trips", strings.NewReader("{}")), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+bearer)
		handler.ServeHTTP(reply, r)
		return reply
	}
	reply := send("rita")
	for i := 0; i < 100 && reply.Code == http.StatusUnprocessableEntity; i++ {
		reply = send("rita")
	}
	if reply.Code != http.StatusTooManyRequests || reply.Header().Get("Retry-After") != "1" || !strings.Contains(reply.Body.String(), `"rate_limited"`) {
		t.Errorf("got %d %s", reply.Code, reply.Body)
	}
	if got := send("sam").Code; got != http.StatusUnprocessableEntity {
		t.Errorf("another rider got %d", got)
	}
}

func TestWithNoSecretOnlyTheMachinesOwnProgramsAndPagesGetIn(t *testing.T) {
	handler := New(Config{Host: "devbox", Services: func() *Services { return nil }})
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
