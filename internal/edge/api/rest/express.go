package rest

import (
	"context"
	"net/http"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/requestid"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/express"
	"github.com/hailring/hailring/internal/ops/admission"
)

// An express body needs no Reserve.
const _ = uint(admission.SmallBody - express.MaxBodyBytes)

// Answer serves a request that came through package express, and not net/http and huma. It
// applies the same guard and admission control, and declines what the guard would refuse.
func Answer[Body any](ctx context.Context, s *Server, pattern string, r *express.Request, reply *express.Reply,
	handle func(context.Context, auth.Claims) (*Body, error),
) (answered bool) {
	now, matched := time.Now(), s.routes[pattern]
	token, refusal := s.guard.authorize(matched.Allow, credentials{
		authorization: r.Authorization, host: r.Host, origin: r.Origin, secFetchSite: r.SecFetchSite, route: matched.ID,
	}, now)
	if refusal != nil {
		return false
	}

	id, caller := requestid.Choose(r.RequestID), token.Caller
	reply.AddHeader("X-Request-Id", id)
	reply.AddHeader("X-Content-Type-Options", "nosniff")
	s.config.Origins.mark(reply, r.Origin)
	ctx = requestid.With(s.deadlines.Until(ctx, now.Add(RequestTimeout)), id)
	s.logRequest(ctx, pattern, caller)
	class := matched.ClassOf(r.Query)
	if verdict := s.config.Gate.Enter(class, caller, now); verdict != admission.Admitted {
		refuseExpress(reply, refusalOf[verdict])
		return true
	}
	defer s.config.Gate.Leave(class, caller)
	defer func() {
		if cause := recover(); cause != nil {
			refuseExpress(reply, s.panicked(ctx, pattern, cause))
			answered = true
		}
	}()

	var text []byte
	body, err := handle(ctx, token)
	if err == nil {
		text, err = appendJSON(reply.Body, body)
	}
	if err != nil {
		refusal := s.failed(ctx, pattern, err)
		if refusal.Status == http.StatusMisdirectedRequest { // only net/http can relay it
			return false
		}
		refuseExpress(reply, refusal)
		return true
	}
	reply.AddHeader("Content-Type", JSONType)
	reply.Body = text
	return true
}

func refuseExpress(to *express.Reply, p *problem.Problem) {
	for name, values := range p.GetHeaders() {
		to.AddHeader(name, values[0])
	}
	to.AddHeader("Content-Type", problem.MediaType)
	to.Status = p.Status
	to.Body, _ = appendJSON(to.Body, p) // a problem is plain text, which always encodes
}
