package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
)

// maxRevoking leaves room among the control requests for health checks and operators, since each revocation takes seconds.
const maxRevoking = 64

type tokenInput struct{ Body client.TokenRequest }

type revokeInput struct{ Body client.Revocation }

func (s *server) addTokenRoutes() {
	rest.Add(s.Server, rest.Route{Pattern: "POST /v1/tokens", ID: "issueToken", Allow: rest.Backends, Tag: "Access",
		Summary: "Make a token for a driver's or rider's app, or for a monitor"}, s.issueToken)
	add(s, rest.Route{Pattern: "POST /v1/tokens/revoke", ID: "revokeTokens", Allow: rest.Desk, Tag: "Access",
		Class: rest.Always(admission.Control), Summary: "Refuse the tokens that one holder has been issued so far"}, handler.revokeTokens)
}

var errNoSecret = problem.New(http.StatusConflict, "no_secret", "this node has no secret, and asks for no token; start it with --secret-file")

func (s *server) issueToken(_ context.Context, in *tokenInput) (_ *client.Token, err error) {
	if len(s.TokenKeys) == 0 {
		return nil, errNoSecret
	}
	caller := auth.Caller{Role: auth.Role(in.Body.Role), Subject: in.Body.Subject}
	if p := input.CheckID("subject", caller.Subject); p != nil && caller != (auth.Caller{Role: auth.Monitor}) {
		return nil, p
	}
	ttl := cmp.Or(time.Duration(in.Body.TTLS)*time.Second, time.Hour)
	expires := time.Now().Add(ttl + time.Second).Truncate(time.Second).UTC()
	issued := time.Now()
	if services := s.Services(); services != nil {
		if issued, err = services.People.IssueTime(caller); err != nil {
			return nil, err
		}
	}
	text, err := auth.SignAt(s.TokenKeys[0], caller, issued, expires)
	return &client.Token{Token: text, ExpiresAt: expires}, err
}

func (h handler) revokeTokens(ctx context.Context, in *revokeInput) (*client.Revoked, error) {
	holder := auth.Caller{Role: auth.Role(in.Body.Role), Subject: in.Body.Subject}
	badSubject := input.CheckID("subject", holder.Subject)
	switch {
	case len(h.server.TokenKeys) == 0:
		return nil, errNoSecret
	case h.caller.Role != auth.Operator && (holder.Role == auth.Operator || holder.Role == auth.Dispatcher):
		// Or a leaked backend token could lock out those who must deal with it.
		return nil, problem.Forbidden("only an operator can revoke the tokens of an operator or a dispatcher")
	case h.caller.Role == auth.Dispatcher && holder.Role != auth.Rider && holder.Role != auth.Driver:
		return nil, problem.Forbidden("a dispatcher can revoke only a rider's or a driver's tokens")
	case badSubject != nil && (holder.Subject != "" || holder.Role == auth.Rider || holder.Role == auth.Driver):
		return nil, badSubject
	}
	if h.caller.Role != auth.Operator {
		defer h.server.revoking.Add(-1)
		if h.server.revoking.Add(1) > maxRevoking {
			return nil, rest.ErrOverloaded
		}
	}
	before, err := h.People.Revoke(ctx, holder, h.caller.String())
	if err != nil {
		return nil, err
	}
	h.server.Log.Info("revoked tokens", "role", holder.Role, "by", h.caller.String()) // a person's id stays out of the log
	return &client.Revoked{Role: in.Body.Role, Subject: holder.Subject, Before: before.UTC()}, nil
}
