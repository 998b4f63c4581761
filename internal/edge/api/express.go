package api

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/hailring/hailring/internal/base/requestid"
	"github.com/hailring/hailring/internal/edge/express"
	"github.com/hailring/hailring/internal/ops/admission"
)

// Heartbeats and searches on a busy connection come through package express, not
// net/http and huma. They pass the same guard and gate, and reach the same
// handlers. A request that the guard or huma would refuse is declined, so that
// they do. A test holds the two ways to the same replies.

// An express body needs no Reserve.
const _ = uint(admission.SmallBody - express.MaxBodyBytes)

// Handler serves every route, and some of them in two ways.
type Handler interface {
	http.Handler
	express.Routes
}

const (
	heartbeatPattern  = "POST /v1/drivers/{id}/location"
	heartbeatsPattern = "POST /v1/locations"
	nearbyPattern     = "GET /v1/nearby"
)

// expressPattern gives "" for any other route. The id is still escaped.
func expressPattern(method, path string) (pattern, id string) {
	switch {
	case method == http.MethodGet && path == "/v1/nearby":
		return nearbyPattern, ""
	case method != http.MethodPost:
		return "", ""
	case path == "/v1/locations":
		return heartbeatsPattern, ""
	}
	path, isDriver := strings.CutPrefix(path, "/v1/drivers/")
	if id, rest, _ := strings.Cut(path, "/"); isDriver && rest == "location" && id != "" && id != "." && id != ".." {
		return heartbeatPattern, id
	}
	return "", ""
}

func (s *server) Match(method, path string) bool {
	pattern, _ := expressPattern(method, path)
	return pattern != ""
}

// expressCall is a request as its handler takes it.
type expressCall struct {
	pattern string
	body    []byte
	id      string
	nearby  nearbyInput
}

func readExpressCall(r *express.Request) (call expressCall, ok bool) {
	call.pattern, call.id = expressPattern(r.Method, r.Path)
	if call.pattern == nearbyPattern {
		call.nearby, ok = readNearbyQuery(r.Query)
		return call, ok && len(r.Body) == 0
	}
	id, err := url.PathUnescape(call.id)
	call.id, call.body = id, r.Body
	return call, err == nil && r.Query == "" && len(r.Body) > 0
}

// readNearbyQuery takes a query that gives each parameter at most once, within its bounds.
func readNearbyQuery(query string) (in nearbyInput, ok bool) {
	var lat, lng, radius, limit string
	for pair := range strings.SplitSeq(query, "&") {
		name, escaped, _ := strings.Cut(pair, "=")
		var field *string
		switch name {
		case "lat":
			field = &lat
		case "lng":
			field = &lng
		case "radius_m":
			field = &radius
		case "limit":
			field = &limit
		case "requires":
			field = &in.Requires
		}
		value, err := url.QueryUnescape(escaped)
		if field == nil || *field != "" || value == "" || err != nil {
			return in, false
		}
		*field = value
	}

	ok, in.RadiusM, in.Limit = true, defaultRadiusM, defaultNearbyLimit
	within := func(text string, least, most float64) float64 {
		value, err := strconv.ParseFloat(text, 64)
		ok = ok && err == nil && value >= least && value <= most
		return value
	}
	in.Lat, in.Lng = within(lat, -90, 90), within(lng, -180, 180)
	if radius != "" {
		in.RadiusM = within(radius, 0, maxRadiusM)
	}
	if limit != "" {
		in.Limit, _ = strconv.Atoi(limit) // an error gives a number that is out of bounds
	}
	return in, ok && in.Limit >= 1 && in.Limit <= maxNearbyLimit
}

func (s *server) Answer(ctx context.Context, r *express.Request, reply *express.Reply) (answered bool) {
	call, ok := readExpressCall(r)
	services := s.Services()
	if !ok || services == nil {
		return false
	}
	now, matched := time.Now(), s.table.routes[call.pattern]
	caller, refusal := s.guard.admit(matched.allow, credentials{
		authorization: r.Authorization, host: r.Host, origin: r.Origin, secFetchSite: r.SecFetchSite,
	}, now)
	if refusal != nil {
		return false
	}

	id := requestid.Choose(r.RequestID)
	reply.AddHeader("X-Request-Id", id)
	reply.AddHeader("X-Content-Type-Options", "nosniff")
	ctx = requestid.With(s.deadlines.Until(ctx, now.Add(requestTimeout)), id)
	if s.Log.Enabled(ctx, slog.LevelDebug) {
		s.Log.Debug("request", requestid.Attr(ctx), "route", matched.pattern, "role", caller.Role)
	}
	class := matched.class(r.Query)
	if verdict := s.Gate.Enter(class, caller, now); verdict != admission.Admitted {
		refusalOf[verdict].answer(reply)
		return true
	}
	defer s.Gate.Leave(class, caller)
	defer func() {
		if cause := recover(); cause != nil {
			s.Log.Error("request panicked", requestid.Attr(ctx), "route", matched.pattern, "panic", cause, "stack", string(debug.Stack()))
			s.Monitor.Failed(errInternal.Status)
			errInternal.answer(reply)
			answered = true
		}
	}()

	body, err := call.serve(ctx, s.member(services, caller), reply.Body)
	if err != nil {
		refusal := s.problemFor(ctx, matched, err)
		s.Monitor.Failed(refusal.Status)
		refusal.answer(reply)
		return true
	}
	reply.AddHeader("Content-Type", jsonType)
	reply.Body = body
	return true
}

// serve appends the body of a success.
func (c *expressCall) serve(ctx context.Context, m member, to []byte) ([]byte, error) {
	switch c.pattern {
	case heartbeatPattern:
		out, err := m.heartbeat(ctx, &heartbeatInput{ID: c.id, RawBody: c.body})
		return appendReply(to, out, err)
	case heartbeatsPattern:
		out, err := m.heartbeats(ctx, &batchInput{RawBody: c.body})
		return appendReply(to, out, err)
	default:
		out, err := m.nearby(ctx, &c.nearby)
		return appendReply(to, out, err)
	}
}

func appendReply[T any](to []byte, out *reply[T], err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return appendJSON(to, &out.Body)
}

// answer is write for package express.
func (p *problem) answer(to *express.Reply) {
	for name, values := range p.GetHeaders() {
		to.AddHeader(name, values[0])
	}
	to.AddHeader("Content-Type", problemType)
	to.Status = p.Status
	to.Body, _ = appendJSON(to.Body, p) // a problem is plain text, which always encodes
}

// These repeat the tags of nearbyInput.
const (
	defaultRadiusM     = 3000
	maxRadiusM         = 50_000
	defaultNearbyLimit = 10
	maxNearbyLimit     = 1000
)
