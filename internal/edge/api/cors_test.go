package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testnode"
)

func TestOnlyListedOriginsMayCallFromAPage(t *testing.T) {
	const app, other, allowed = "https://app.example", "https://app.example.org", "Access-Control-Allow-Origin"
	url := testnode.Start(t, 1, func(_ int, c *node.Config) {
		c.CORSOrigins = []string{"HTTPS://App.example:443/", "capacitor://localhost"}
	}).URLs()[0]

	const headers = "authorization,content-type,idempotency-key,if-match"
	preflight := func(origin string) response {
		return curl(t, url, "OPTIONS /v1/trips/t", "", "Origin", origin, "Access-Control-Request-Method", "PATCH", "Access-Control-Request-Headers", headers)
	}
	if r := preflight(app); r.status != http.StatusNoContent || r.header.Get(allowed) != app || r.header.Get("Access-Control-Allow-Headers") != headers ||
		r.header.Get("Access-Control-Allow-Methods") != "PATCH" || r.header.Get("Access-Control-Allow-Credentials") != "" {
		t.Errorf("a listed origin's preflight: %v", r)
	}
	if r := preflight(other); r.header.Get(allowed) != "" {
		t.Errorf("another origin's preflight: %v", r)
	}

	ways := newTwoWays(t, url)
	for request, status := range map[string]int{"GET /v1/nearby?lat=1&lng=1": 200, "GET /v1/nearby?lat=100&lng=1": 422} {
		r := ways.same(true, rawRequest(request, "", "Origin: "+app, "Sec-Fetch-Site: cross-site"))
		if r.status != status || r.header.Get(allowed) != app || r.header.Get("Vary") != "Origin" || !strings.Contains(r.header.Get("Access-Control-Expose-Headers"), "Retry-After") {
			t.Errorf("%s: %v", request, r)
		}
	}
	if r := ways.same(true, rawRequest("GET /v1/nearby?lat=1&lng=1", "")); r.header.Get(allowed) != "" || r.header.Get("Vary") != "Origin" {
		t.Errorf("with no origin: %v", r)
	}
	r := ways.same(false, rawRequest("GET /v1/nearby?lat=1&lng=1", "", "Origin: "+other))
	if r.wantProblem(t, http.StatusForbidden, "cross_origin", "--cors-origins"); r.header.Get(allowed) != "" {
		t.Errorf("another origin: %v", r)
	}
}

func TestWhatIsNoOriginIsRefused(t *testing.T) {
	for _, text := range []string{"", "*", "null", "app.example", "https://*.example", "https://app.example/page", "https://me@app.example", "https://app.example?", "https://é.example"} {
		if _, err := rest.ParseOrigins([]string{text}); err == nil {
			t.Errorf("%q is taken", text)
		}
	}
}
