// Package rest is what every route of the API shares. A request passes, in order, the
// guard (who is calling, and may they), admission control, and the checks of its query and
// body; only then does it reach its handler, whose error becomes a problem document.
package rest

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"runtime/debug"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/requestid"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/socket"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/ops/metrics"
)

// Config describes a Server.
type Config struct {
	// TokenKeys verify tokens. With none, no token is asked for.
	TokenKeys [][]byte
	// Standing, which may be nil, can refuse a well-signed token the route with the given ID.
	Standing func(token auth.Claims, routeID string) *problem.Problem
	// Host is the name or address that the node listens on.
	Host    string
	Version string
	Log     *slog.Logger
	Gate    *admission.Gate
	Monitor *metrics.Monitor
	Origins Origins
}

// Server is an http.Handler. Add every route, and then call Finish, before it serves.
type Server struct {
	config    Config
	mux       *http.ServeMux
	routes    map[string]Route // one for each of the mux's patterns, so that none escapes the guard
	guard     guard
	entry     http.Handler
	huma      huma.API
	check     func(*http.Request) error // see CheckFirst
	deadlines async.SharedDeadline      // of express requests and streams
	sockets   socket.Hub
}

// unrouted is the pattern that catches what no route does.
const unrouted = "/"

// PprofPath is the one path that may end in a slash, as net/http/pprof requires.
const PprofPath = "/debug/pprof/"

// New makes a Server with no routes.
func New(config Config) *Server {
	mux := http.NewServeMux()
	s := &Server{config: config, mux: mux, routes: map[string]Route{}, guard: newGuard(config.TokenKeys, config.Host), huma: newHuma(mux, config.Version)}
	s.guard.standing, s.guard.origins, s.entry = config.Standing, config.Origins, config.Origins.around(s.serve)
	return s
}

// Finish completes and publishes the OpenAPI document, and refuses every other path.
func (s *Server) Finish() {
	s.addDocument()
	s.AddPlain(Route{Pattern: unrouted, Allow: Public}, s.refuseUnrouted)
}

// CheckFirst lets a function refuse any request that the guard has let in.
func (s *Server) CheckFirst(check func(*http.Request) error) { s.check = check }

// Fail sends an error as a handler's would be.
func (s *Server) Fail(w http.ResponseWriter, r *http.Request, err error) {
	Refuse(w, s.failed(r.Context(), s.find(r).Pattern, err))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.entry.ServeHTTP(w, r) }

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	id := requestid.Choose(r.Header.Get("X-Request-Id"))
	w.Header().Set("X-Request-Id", id)
	ctx := requestid.With(r.Context(), id)
	defer func() {
		if cause := recover(); cause != nil {
			Refuse(w, s.panicked(ctx, r.Pattern, cause))
		}
	}()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if refusal := checkURL(r.URL); refusal != nil {
		Refuse(w, refusal)
		return
	}
	matched := s.find(r)
	token, refusal := s.guard.authorize(matched.Allow, credentialsOf(r, matched), time.Now())
	if refusal != nil {
		Refuse(w, refusal)
		return
	}
	r = r.WithContext(context.WithValue(ctx, tokenKey{}, token))
	// Every body is JSON, whatever it is labelled: `curl -d` calls it a form.
	if r.Header.Get("Content-Type") != JSONType {
		r.Header.Del("Content-Type")
	}
	s.logRequest(ctx, matched.Pattern, token.Caller)
	s.serveWithinLimits(w, r, matched, token.Caller)
}

func (s *Server) logRequest(ctx context.Context, pattern string, caller auth.Caller) {
	if s.config.Log.Enabled(ctx, slog.LevelDebug) {
		s.config.Log.Debug("request", requestid.Attr(ctx), "route", pattern, "role", caller.Role)
	}
}

func (s *Server) panicked(ctx context.Context, pattern string, cause any) *problem.Problem {
	s.config.Log.Error("request panicked", requestid.Attr(ctx), "route", pattern, "panic", cause, "stack", string(debug.Stack()))
	s.config.Monitor.Failed(problem.ErrInternal.Status)
	return problem.ErrInternal
}

// checkURL refuses what would otherwise be misread: the mux redirects an unclean
// path to another route, and huma takes a badly escaped parameter for an absent one.
func checkURL(u *url.URL) *problem.Problem {
	if escaped := u.EscapedPath(); escaped != path.Clean(escaped) && escaped != PprofPath {
		return problem.New(http.StatusNotFound, "unknown_route",
			fmt.Sprintf("the path %.200q has an empty part, or a part of dots; in an id, write a dot as %%2E", escaped))
	}
	if _, err := url.QueryUnescape(u.RawQuery); err != nil {
		return problem.Malformed("the query has an " + err.Error())
	}
	return nil
}

func (s *Server) refuseUnrouted(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if pattern := s.find(&http.Request{Method: method, URL: r.URL}).Pattern; pattern != unrouted && pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		Refuse(w, problem.New(http.StatusNotFound, "unknown_route",
			fmt.Sprintf("there is no route %.200q; /openapi.json lists them", r.URL.EscapedPath())))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	Refuse(w, problem.New(http.StatusMethodNotAllowed, "method_not_allowed",
		fmt.Sprintf("this route takes %s, not %.20s", strings.Join(allowed, " or "), r.Method)))
}
