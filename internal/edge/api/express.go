package api

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/edge/express"
)

// Heartbeats and searches on a busy connection come through package express, not
// net/http and huma. They reach the same handlers. A request that huma would refuse
// is declined, so that huma words the refusal. A test checks that both paths reply alike.

// expressPattern gives "" for any other route. The id is still escaped.
func expressPattern(method, path string) (pattern, id string) {
	switch {
	case method == http.MethodGet && path == "/v1/nearby":
		return nearbyPattern, ""
	case method != http.MethodPost:
		return "", ""
	case path == batchPath:
		return "POST " + batchPath, ""
	}
	path, isDriver := strings.CutPrefix(path, "/v1/drivers/")
	if id, tail, _ := strings.Cut(path, "/"); isDriver && tail == "location" && id != "" && id != "." && id != ".." {
		return "POST " + heartbeatPath, id
	}
	return "", ""
}

func (s *server) Match(method, path string) bool {
	pattern, _ := expressPattern(method, path)
	return pattern != ""
}

func (s *server) Answer(ctx context.Context, r *express.Request, reply *express.Reply) bool {
	services := s.Services()
	if services == nil {
		return false
	}
	pattern, escapedID := expressPattern(r.Method, r.Path)
	if pattern == nearbyPattern {
		in, ok := readNearbyQuery(r.Query)
		return ok && len(r.Body) == 0 && rest.Answer(ctx, s.Server, pattern, r, reply, func(ctx context.Context, token auth.Claims) (*client.Nearby, error) {
			return s.handlerFor(token).nearby(ctx, &in)
		})
	}
	id, err := url.PathUnescape(escapedID)
	if err != nil || r.Query != "" || len(r.Body) == 0 {
		return false
	}
	if pattern == "POST "+batchPath {
		return rest.Answer(ctx, s.Server, pattern, r, reply, func(ctx context.Context, token auth.Claims) (*client.BatchResult, error) {
			return s.handlerFor(token).heartbeats(ctx, &batchInput{RawBody: r.Body})
		})
	}
	return rest.Answer(ctx, s.Server, pattern, r, reply, func(ctx context.Context, token auth.Claims) (*client.Driver, error) {
		driver, err := s.handlerFor(token).heartbeat(ctx, &heartbeatInput{ID: id, RawBody: r.Body})
		if forwarded := services.forwarded(id); forwarded != "" && err == nil {
			reply.AddHeader(client.ForwardedHeader, forwarded)
		}
		return driver, err
	})
}
