package console_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

// lossyProxy stands between the page and its node, and can lose refunds.
type lossyProxy struct {
	url                       string
	loseRequests, loseReplies atomic.Bool
}

// startProxy also fails the test if the node finds a request of the page's malformed.
func startProxy(t *testing.T, nodeURL string) *lossyProxy {
	p, forward := &lossyProxy{}, httputil.NewSingleHostReverseProxy(must(url.Parse(nodeURL)))
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isRefund := strings.HasSuffix(r.URL.Path, "/refunds")
		if isRefund && p.loseRequests.Load() {
			panic(http.ErrAbortHandler)
		}
		r.Header.Del("Accept-Encoding")
		reply := httptest.NewRecorder()
		forward.ServeHTTP(reply, r)
		if isRefund && p.loseReplies.Load() {
			panic(http.ErrAbortHandler)
		}
		body := reply.Body.String()
		if reply.Code == http.StatusUnprocessableEntity && !strings.Contains(body, "idempotency_key_reused") && !strings.Contains(body, "multiple of") {
			t.Errorf("%s %s: %s", r.Method, r.URL, body)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}
