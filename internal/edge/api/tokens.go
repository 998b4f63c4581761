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
)

type tokenInput struct{ Body client.TokenRequest }

func (s *server) addTokenRoutes() {
	rest.Add(s.Server, rest.Route{Pattern: "POST /v1/tokens", ID: "issueToken", Allow: rest.Staff, Tag: "Access",
		Summary: "Make a token for a driver's or rider's app, or for a monitor"}, s.issueToken)
}

func (s *server) issueToken(_ context.Context, in *tokenInput) (*client.Token, error) {
	if len(s.TokenKeys) == 0 {
		return nil, problem.New(http.StatusConflict, "no_secret", "this node has no secret, and asks for no token; start it with --secret-file")
	}
	caller := auth.Caller{Role: auth.Role(in.Body.Role), Subject: in.Body.Subject}
	if p := input.CheckID("subject", caller.Subject); p != nil && caller != (auth.Caller{Role: auth.Monitor}) {
		return nil, p
	}
	ttl := cmp.Or(time.Duration(in.Body.TTLS)*time.Second, time.Hour)
	expires := time.Now().Add(ttl + time.Second).Truncate(time.Second).UTC()
	text, err := auth.Sign(s.TokenKeys[0], caller, expires)
	return &client.Token{Token: text, ExpiresAt: expires}, err
}
