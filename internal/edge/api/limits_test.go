package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestRoutesTakeTheRightRoom(t *testing.T) {
	routes := New(Config{}).(*server).table
	for class, requests := range map[admission.Class][]string{
		admission.Position: {"POST /v1/drivers/ann/location"},
		admission.Batch:    {"POST /v1/locations"},
		admission.Query:    {"GET /v1/nearby", "GET /v1/locate", "GET /v1/trips", "GET /v1/ledger"},
		admission.Trip:     {"POST /v1/trips", "POST /v1/trips/t/accept", "GET /v1/trips/t", "GET /v1/trips/t?after_version=0", "GET /v1/events?wait_s=0.0"},
		admission.Poll:     {"GET /v1/trips/t?after_version=10", "GET /v1/trips/t?%61fter_version=1", "GET /v1/events?wait_s=0.5"},
		admission.Control:  {"GET /healthz", "GET /metrics", "GET /v1/cluster", "PATCH /v1/settings", "GET /debug/pprof/heap"},
	} {
		for _, request := range requests {
			method, target, _ := strings.Cut(request, " ")
			r := httptest.NewRequest(method, target, nil)
			if got := routes.find(r).class(r.URL.RawQuery); got != class {
				t.Errorf("%s is %s, want %s", request, got, class)
			}
		}
	}
}

func TestATokenPastItsRateGets429(t *testing.T) {
	key := []byte(strings.Repeat("k", 32))
	gate := admission.New(admission.Limits{PersonRate: 1})
	handler := New(Config{TokenKeys: [][]byte{key}, Gate: gate})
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

func TestNesting(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(`{"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `,"lat":1,"lng":1,"y":"[[{{"}`)
	}
	var into struct{}
	if atLimit, past := decodeJSON(nested(32), &into), decodeJSON(nested(33), &into); atLimit != nil || past == nil {
		t.Errorf("at the limit: %v; past it: %v", atLimit, past)
	}
	_, atLimit := decodeFix("ann", nested(10_000))
	if _, past := decodeFix("ann", nested(10_001)); atLimit != nil || past == nil {
		t.Errorf("a fix at the limit: %v; past it: %v", atLimit, past)
	}
}

func FuzzFixes(f *testing.F) {
	f.Add([]byte(`{"lat":1,"lng":2,"time":"2026-01-02T15:04:05Z","heading":-1}`))
	f.Add([]byte(`{"locations":[{"driver_id":"ann","lat":1,"lng":2},{"lat":"1"},null,[],{"driver_id":"a/b","lat":1e999}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var entries []entry
		testkit.BoundedAllocation(t, len(body), func() { entries, _ = decodeBatch(body) })
		fixes, _, rejected := sift(entries)
		if len(entries) > client.MaxBatch || len(fixes)+len(rejected) != len(entries) {
			t.Errorf("%d entries gave %d fixes and %d rejections", len(entries), len(fixes), len(rejected))
		}
		if fix, refusal := decodeFix("ann", body); refusal == nil {
			fixes = append(fixes, fix)
		}
		for _, fix := range fixes {
			if p := fix.Point; !(p.Lat >= -90 && p.Lat <= 90 && p.Lng >= -180 && p.Lng <= 180) || fix.DriverID == "" || fix.TimeMs < 0 {
				t.Errorf("took %+v", fix)
			}
		}
	})
}
