package rest

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
)

const (
	// RequestTimeout leaves time for the 503 to arrive within the promised 5 s.
	RequestTimeout = 4800 * time.Millisecond
	// MaxBodyBytes is for a route that names no other.
	MaxBodyBytes = 1 << 20
)

// Route describes one operation.
type Route struct {
	Pattern string // method and path, as in "GET /v1/nearby"
	// These three are for the OpenAPI document.
	ID, Tag, Summary string

	Allow Roles
	// Class, if nil, is Control for a route that is public or closed to backends, and otherwise Trip.
	Class   Classifier
	Status  int           // of a success; 0 means 200
	MaxBody int64         // in bytes; 0 means 1 MiB
	Timeout time.Duration // 0 means RequestTimeout
	// RawBody says that the handler decodes and checks the body itself.
	RawBody bool
	// Transfer says that the route streams a file, under limits of its own.
	Transfer bool

	stream bool // see AddStream
}

// Add registers a handler whose result is the reply's JSON body.
func Add[In, Body any](s *Server, r Route, handle func(context.Context, *In) (*Body, error)) {
	type reply struct{ Body *Body }
	AddRaw(s, r, func(ctx context.Context, in *In) (*reply, error) {
		body, err := handle(ctx, in)
		return &reply{body}, err
	})
}

// AddRaw registers a handler whose result is a huma output: a status and headers, a stream or nothing.
func AddRaw[In, Out any](s *Server, r Route, handle func(context.Context, *In) (*Out, error)) {
	method, path, _ := strings.Cut(r.Pattern, " ")
	timeout := cmp.Or(r.Timeout, RequestTimeout)
	s.routes[r.Pattern] = r
	huma.Register(s.huma, huma.Operation{
		Method:           method,
		Path:             path,
		OperationID:      r.ID,
		Tags:             []string{r.Tag},
		Summary:          r.Summary,
		Security:         r.Allow.security(),
		DefaultStatus:    r.Status,
		MaxBodyBytes:     cmp.Or(r.MaxBody, MaxBodyBytes),
		SkipValidateBody: true, // checkBody does
		Middlewares:      huma.Middlewares{s.checkInput(r)},
	}, func(ctx context.Context, in *In) (*Out, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.failed(ctx, r.Pattern, err)
		}
		return out, nil
	})
}

// AddPlain registers a handler that is no part of the OpenAPI document.
func (s *Server) AddPlain(r Route, handle http.HandlerFunc) {
	s.routes[r.Pattern] = r
	s.mux.HandleFunc(r.Pattern, handle)
}

// Routes gives every route by its pattern. The map must not be modified.
func (s *Server) Routes() map[string]Route { return s.routes }

// find gives the route that will serve a request.
func (s *Server) find(r *http.Request) Route {
	_, pattern := s.mux.Handler(r)
	return s.routes[pattern]
}
