package console_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// mishap is what can befall a call.
type mishap int

const (
	loseRequest mishap = iota + 1
	loseReply
	holdReply
)

// faultyProxy stands between the page and its node.
type faultyProxy struct {
	url string

	mu     sync.Mutex
	calls  *regexp.Regexp // matches "METHOD /path?query"
	mishap mishap
	over   chan struct{}
	struck int
}

// startProxy also fails the test if the node does not know a name in a request of the page's.
func startProxy(t *testing.T, nodeURL string) *faultyProxy {
	p, forward := &faultyProxy{}, httputil.NewSingleHostReverseProxy(must(url.Parse(nodeURL)))
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fate, over := p.fateOf(r)
		if fate == loseRequest {
			panic(http.ErrAbortHandler)
		}
		r.Header.Del("Accept-Encoding")
		reply := httptest.NewRecorder()
		forward.ServeHTTP(reply, r)
		switch fate {
		case loseReply:
			panic(http.ErrAbortHandler)
		case holdReply:
			select {
			case <-over:
			case <-r.Context().Done():
			}
		}
		if body := reply.Body.String(); reply.Code == http.StatusUnprocessableEntity && strings.Contains(body, `"unknown `) {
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

func (p *faultyProxy) fateOf(r *http.Request) (mishap, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.calls == nil || !p.calls.MatchString(r.Method+" "+r.URL.RequestURI()) {
		return 0, nil
	}
	p.struck++
	return p.mishap, p.over
}

// inject has a mishap befall the calls that match, until mend.
func (p *faultyProxy) inject(m mishap, calls string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mishap, p.calls, p.over, p.struck = m, regexp.MustCompile(calls), make(chan struct{}), 0
}

func (p *faultyProxy) hasStruck() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.struck > 0
}

func (p *faultyProxy) mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.calls != nil {
		close(p.over)
	}
	p.calls = nil
}
