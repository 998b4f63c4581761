package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/regions"
)

// A handler that finds a request to be another region's fails with regions.Elsewhere, which
// is a 421. The node that the client called catches that, and relays the request. By then it
// has left admission control, so a slow region takes no room from local work.

const (
	// relayedHeader makes a node send its 421 back, so that only the first node follows a driver who moves.
	relayedHeader = "Hailring-Relayed"
	// maxRelays is enough to outlast a handover that is on its way.
	maxRelays = 6
)

var errUndecided = problem.New(http.StatusServiceUnavailable, "region_undecided",
	"no region took the request: a driver is being handed over, or the regions have different areas; it is safe to send again")

var errMisdirected = errors.New("misdirected")

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A node that is starting cannot tell yet, and may by the time that the request has waited for it.
	if services := s.Services(); services != nil && !services.Regions.Federated() || r.Header.Get(relayedHeader) != "" || !mayBeRelayed(r.URL.Path) {
		s.Server.ServeHTTP(w, r)
		return
	}
	body := &replay{source: r.Body}
	for region, relays := "", 0; relays < maxRelays; relays++ {
		var refusal []byte
		if region == "" || region == s.Services().Regions.Name() {
			attempt, caught := *r, &catcher{ResponseWriter: w}
			attempt.Body = body.reader()
			s.Server.ServeHTTP(caught, &attempt)
			refusal = caught.refusal
		} else {
			refusal = s.relay(w, r, body, s.Services().Regions, region)
		}
		if refusal == nil {
			return
		}
		var misdirected problem.Problem
		_ = json.Unmarshal(refusal, &misdirected) // with no region, this one tries again
		region = misdirected.Region
		w.Header().Del("Content-Type")
		w.Header().Del("Content-Length")
	}
	rest.Refuse(w, errUndecided)
}

// mayBeRelayed keeps uploads from being held in memory.
func mayBeRelayed(path string) bool {
	resource, _, _ := strings.Cut(strings.TrimPrefix(path, "/v1/"), "/")
	switch resource {
	case "trips", "drivers", "quotes", "arrivals", "routes", "ledger":
		return true
	}
	return false
}

// checkTripRegion runs for every request once its token has been checked, so no route about a trip can lack it.
func (s *server) checkTripRegion(r *http.Request) error {
	services := s.Services()
	if services == nil || !services.Regions.Federated() || rest.Caller(r.Context()).Role == "" { // no route matches
		return nil
	}
	tail, ok := strings.CutPrefix(r.URL.Path, "/v1/trips/")
	if r.URL.Path == "/v1/ledger" {
		tail = r.URL.Query().Get("trip_id")
	} else if !ok {
		return nil
	}
	id, _, _ := strings.Cut(tail, "/")
	ctx, cancel := context.WithTimeout(r.Context(), rest.RequestTimeout)
	defer cancel()
	return services.Regions.CheckTrip(ctx, id)
}

// relay answers with another region's reply, unless that is a 421, whose body it returns.
func (s *server) relay(w http.ResponseWriter, r *http.Request, body *replay, federation *regions.Service, region string) (refusal []byte) {
	data, err := io.ReadAll(http.MaxBytesReader(w, body.reader(), rest.MaxBodyBytes))
	if err != nil {
		rest.Refuse(w, problem.TooLarge("the body broke off, or is over the limit of %d bytes", rest.MaxBodyBytes))
		return nil
	}
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		for range 2 { // a relayed stream holds two sockets
			if verdict := s.Gate.Enter(admission.Stream, auth.Caller{}, time.Now()); verdict != admission.Admitted {
				s.Fail(w, r, rest.Refusal(verdict))
				return nil
			}
			defer s.Gate.Leave(admission.Stream, auth.Caller{})
		}
	}
	s.AllowTime(w, r)
	federation.CountRelay()
	(&httputil.ReverseProxy{
		Transport: federation.Transport(region),
		ErrorLog:  slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			out := p.Out
			out.Body, out.ContentLength, out.TransferEncoding = nil, int64(len(data)), nil
			if len(data) > 0 {
				out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
			}
			out.Header.Set(relayedHeader, "1")
			out.Header.Set("X-Request-Id", w.Header().Get("X-Request-Id"))
			for _, checkedHere := range []string{"Origin", "Sec-Fetch-Site", "Expect"} {
				out.Header.Del(checkedHere)
			}
		},
		ModifyResponse: func(reply *http.Response) (err error) {
			if reply.StatusCode == http.StatusMisdirectedRequest {
				refusal, _ = io.ReadAll(io.LimitReader(reply.Body, rest.MaxBodyBytes)) // never nil
				return errMisdirected
			}
			for name := range w.Header() {
				reply.Header.Del(name)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if !errors.Is(err, errMisdirected) {
				s.Fail(w, r, err)
			}
		},
	}).ServeHTTP(w, r)
	return refusal
}

// replay is a request's body, which can be read again.
type replay struct {
	source io.Reader
	read   bytes.Buffer
}

func (b *replay) reader() io.ReadCloser {
	return io.NopCloser(io.MultiReader(bytes.NewReader(b.read.Bytes()), io.TeeReader(b.source, &b.read)))
}

// catcher passes on every reply but a 421.
type catcher struct {
	http.ResponseWriter
	refusal []byte // the body of a 421, or nil
}

func (c *catcher) WriteHeader(status int) {
	if status == http.StatusMisdirectedRequest {
		c.refusal = []byte{}
	} else {
		c.ResponseWriter.WriteHeader(status)
	}
}

func (c *catcher) Write(data []byte) (int, error) {
	if c.refusal == nil {
		return c.ResponseWriter.Write(data)
	}
	c.refusal = append(c.refusal, data...)
	return len(data), nil
}

// Unwrap is for http.ResponseController.
func (c *catcher) Unwrap() http.ResponseWriter { return c.ResponseWriter }
