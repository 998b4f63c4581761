package rest

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/requestid"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/socket"
	"github.com/hailring/hailring/internal/ops/admission"
)

// tokenProtocol begins the subprotocol that carries a token. A browser can set no other header of a WebSocket.
const tokenProtocol = "bearer."

var (
	errNotWebSocket = problem.New(http.StatusUpgradeRequired, "upgrade_required", "this route is a WebSocket, and the request has no Upgrade: websocket")
	errHandedOver   = problem.New(http.StatusServiceUnavailable, "other_region", "the driver now belongs to another region; reconnect to any node")
	errStreamOrigin = problem.New(http.StatusForbidden, "cross_origin", "a web page of another origin cannot open a stream; list the origin in --cors-origins")
)

// Stream is the part of a socket.Feed that differs between routes.
type Stream interface {
	Start(c *socket.Conn)
	Refresh(ctx context.Context) error
	Receive(message []byte) error
	Settle()
	Check(now time.Time) error
	Stop()
}

// AddStream registers a WebSocket whose messages down are Bodies. An error of open is an ordinary reply.
func AddStream[In, Body any](s *Server, r Route, open func(context.Context, *In) (Stream, error)) {
	// Handshakes are shed like heartbeats, since a dead node's phones all come at once.
	r.Class, r.Status, r.stream = Always(admission.Position), http.StatusSwitchingProtocols, true
	AddRaw(s, r, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		stream, err := open(ctx, in)
		return &huma.StreamResponse{Body: func(call huma.Context) {
			request, w := humago.Unwrap(call)
			f := &feed{Stream: stream, server: s, route: &r, token: Token(ctx), requestID: requestid.From(ctx)}
			s.upgrade(w, request, f)
		}}, err
	})
	_, path, _ := strings.Cut(r.Pattern, " ")
	s.OpenAPI().Paths[path].Get.Responses["101"] = &huma.Response{
		Description: "A WebSocket with the subprotocol " + client.StreamProtocol + ". Each text message down has this body.", Content: JSONContent[Body](s),
	}
}

func (s *Server) upgrade(w http.ResponseWriter, r *http.Request, f *feed) {
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		w.Header().Set("Upgrade", "websocket")
		Refuse(w, errNotWebSocket)
	} else if verdict := s.config.Gate.Enter(admission.Stream, f.token.Caller, time.Now()); verdict != admission.Admitted {
		Refuse(w, refusalOf[verdict])
	} else if !s.sockets.Accept(w, r, f) {
		s.config.Gate.Leave(admission.Stream, f.token.Caller)
	}
}

// CloseStreams ends every stream, and takes no more.
func (s *Server) CloseStreams(ctx context.Context) { s.sockets.Shutdown(ctx) }

// Refusal is the error for a verdict of admission control, or nil.
func Refusal(verdict admission.Verdict) error { return problem.First(refusalOf[verdict]) }

func credentialsOf(r *http.Request, matched Route) credentials {
	c := credentials{authorization: r.Header.Get("Authorization"), host: r.Host, origin: r.Header.Get("Origin"), secFetchSite: r.Header.Get("Sec-Fetch-Site"), route: matched.ID}
	if c.stream = matched.stream; c.stream {
		for offered := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
			if token, ok := strings.CutPrefix(strings.TrimSpace(offered), tokenProtocol); ok {
				c.authorization = "Bearer " + token
			}
		}
	}
	return c
}

// feed holds an open Stream to the rules of a request.
type feed struct {
	Stream
	server    *Server
	route     *Route
	requestID string
	token     auth.Claims
}

func (f *feed) context() context.Context { return requestid.With(context.Background(), f.requestID) }

func (f *feed) Refresh() (err error) {
	defer f.survive(&err)
	return f.Stream.Refresh(f.server.deadlines.Until(context.Background(), time.Now().Add(RequestTimeout)))
}

func (f *feed) Receive(message []byte) (err error) {
	defer f.survive(&err)
	return f.Stream.Receive(message)
}

// survive turns a panic into the end of one stream.
func (f *feed) survive(err *error) {
	if cause := recover(); cause != nil {
		*err = f.server.panicked(f.context(), f.route.Pattern, cause)
	}
}

func (f *feed) Check(now time.Time) error {
	if refusal := f.server.guard.recheck(f.token, f.route.ID, now); refusal != nil {
		return refusal
	}
	return f.Stream.Check(now)
}

func (f *feed) Explain(err error) *problem.Problem {
	refusal := f.server.problemFor(f.context(), f.route.Pattern, err)
	if refusal.Status == http.StatusMisdirectedRequest {
		return errHandedOver
	}
	return refusal
}

func (f *feed) Stop() {
	f.Stream.Stop()
	f.server.config.Gate.Leave(admission.Stream, f.token.Caller)
}
