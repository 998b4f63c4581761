package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/ops/admission"
)

const (
	// requestTimeout leaves time for the 503 to arrive within the promised 5 s.
	requestTimeout = 4800 * time.Millisecond
	maxBodyBytes   = 1 << 20
)

// route describes one operation. Whatever holds for every route is applied in add.
type route struct {
	pattern string // method and path, as in "GET /v1/nearby"
	id      string
	tag     string
	summary string
	allow   rule
	status  int           // of a success; 0 means 200
	maxBody int64         // in bytes; 0 means maxBodyBytes
	timeout time.Duration // 0 means requestTimeout
	// rawBody says that the handler decodes and checks the body itself.
	rawBody bool
}

type handler[In, Out any] func(context.Context, *In) (*Out, error)

// reply is a response that is all body.
type reply[T any] struct{ Body T }

// add registers a handler. It gets a deadline, and its errors become problem documents.
func add[In, Out any](s *server, r route, handle handler[In, Out]) {
	method, path, _ := strings.Cut(r.pattern, " ")
	timeout := cmp.Or(r.timeout, requestTimeout)
	s.table.routes[r.pattern] = r
	huma.Register(s.huma, huma.Operation{
		Method:           method,
		Path:             path,
		OperationID:      r.id,
		Tags:             []string{r.tag},
		Summary:          r.summary,
		Security:         r.allow.security(),
		DefaultStatus:    r.status,
		MaxBodyBytes:     cmp.Or(r.maxBody, maxBodyBytes),
		SkipValidateBody: true, // checkBody does
		Middlewares:      huma.Middlewares{s.checkInput(r)},
	}, func(ctx context.Context, in *In) (*Out, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		out, err := handle(ctx, in)
		if err != nil {
			refusal := s.problemFor(ctx, r, err)
			s.Monitor.Failed(refusal.Status)
			return nil, refusal
		}
		return out, nil
	})
}

// checkInput lets only a query and a body that the operation describes go on to huma.
func (s *server) checkInput(matched route) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		if refusal := checkQuery(ctx.Operation(), r.URL.RawQuery); refusal != nil {
			refuseUnread(w, r, refusal)
			return
		}
		if !matched.rawBody {
			if refusal := s.checkBody(ctx.Operation(), w, r); refusal != nil {
				refusal.write(w)
				return
			}
		}
		next(ctx)
	}
}

// addPlain registers a handler that is no part of the OpenAPI document.
func (s *server) addPlain(r route, handle http.HandlerFunc) {
	s.table.routes[r.pattern] = r
	s.table.HandleFunc(r.pattern, handle)
}

// member is a node that belongs to a cluster, serving one caller. Most handlers are its methods.
type member struct {
	*Services
	cluster Cluster
	gate    *admission.Gate
	coarse  coarseMap
	caller  auth.Caller
}

func (s *server) member(services *Services, caller auth.Caller) member {
	return member{Services: services, cluster: s.Cluster, gate: s.Gate, coarse: s.coarse, caller: caller}
}

// addMember registers a handler that needs the node to belong to a cluster.
func addMember[In, Out any](s *server, r route, handle func(member, context.Context, *In) (*Out, error)) {
	add(s, r, func(ctx context.Context, in *In) (*Out, error) {
		if s.Services() == nil {
			if err := s.Cluster.Ready(); err != nil { // otherwise they have just come
				return nil, err
			}
		}
		return handle(s.member(s.Services(), callerOf(ctx)), ctx, in)
	})
}

func (m member) positionTTL() time.Duration {
	return settings.Seconds(m.cluster.Settings().PositionTTLS)
}
