// Package express answers a server's few busiest routes without net/http, which
// spends more on a heartbeat than the heartbeat costs.
//
// Every connection begins with net/http. After a few requests in a row for those
// routes it is hijacked, and from then on each request costs one read and one
// write. Only requests of the plainest form are answered here (request.go). At the
// first one of any other kind, the connection goes back to net/http with that
// request unread. So net/http still has all that is unusual, slow, large or wrong.
package express

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// hijackStreak is how many requests in a row must be for the routes before a
// connection is hijacked. It keeps mixed traffic from moving it to and fro, and must
// be above 1 so that net/http serves a request that was declined.
const hijackStreak = 3

// Routes are the requests that may be answered without net/http.
type Routes interface {
	// Match says whether a method and an escaped path belong to one of the routes.
	Match(method, path string) bool
	// Answer fills in the reply. Or it returns false, having changed nothing, and
	// the request goes to net/http. It must not keep the request or its body.
	Answer(ctx context.Context, r *Request, reply *Reply) bool
}

// Server is an http.Server with a fast path for some routes.
type Server struct {
	http     *http.Server
	routes   Routes
	returned *returns
	closing  atomic.Bool // set under mu

	mu      sync.Mutex
	conns   map[*conn]struct{}
	serving sync.WaitGroup
}

type streakKey struct{}

// New takes over a server, which must have a Handler, a BaseContext, an IdleTimeout
// and a WriteTimeout, and no ConnContext.
func New(server *http.Server, routes Routes) *Server {
	s := &Server{http: server, routes: routes, returned: newReturns(), conns: map[*conn]struct{}{}}
	server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, streakKey{}, new(int))
	}
	ordinary := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.extendsStreak(r) || !s.hijack(w, r) {
			ordinary.ServeHTTP(w, r)
		}
	})
	return s
}

// Serve is that of http.Server.
func (s *Server) Serve(listener net.Listener) error {
	var returning sync.WaitGroup
	defer returning.Wait()
	defer s.returned.Close()
	returning.Go(func() { _ = s.http.Serve(s.returned) }) // it fails only by being closed
	return s.http.Serve(listener)
}

// extendsStreak counts a request, and says whether its connection is now worth hijacking.
func (s *Server) extendsStreak(r *http.Request) bool {
	streak := r.Context().Value(streakKey{}).(*int)
	plain := r.Proto == "HTTP/1.1" && !r.Close && r.ContentLength >= 0 && r.ContentLength <= MaxBodyBytes && r.Header["Expect"] == nil
	if !plain || !s.routes.Match(r.Method, r.URL.EscapedPath()) {
		*streak = 0
		return false
	}
	*streak++
	return *streak >= hijackStreak
}

// hijack serves a connection from this request on, unless it returns false.
func (s *Server) hijack(w http.ResponseWriter, r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Load() {
		return false
	}
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return false
	}
	c := newConn(s, socket, r, buffered.Reader)
	s.conns[c] = struct{}{}
	s.serving.Go(func() {
		c.serve(s.http.BaseContext(s.returned))
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
	return true
}

// Shutdown is that of http.Server: it closes idle connections, and waits for the
// others to finish their requests or for ctx to end.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop(func(c *conn) { _ = c.socket.SetReadDeadline(time.Now()) })
	// These go first, since they may have requests to hand back.
	done := make(chan struct{})
	go func() {
		s.serving.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	if err := s.http.Shutdown(ctx); err != nil {
		return err
	}
	return ctx.Err()
}

// Close drops every connection.
func (s *Server) Close() error {
	s.stop(func(c *conn) { _ = c.socket.Close() })
	return s.http.Close()
}

func (s *Server) stop(interrupt func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing.Store(true)
	for c := range s.conns {
		interrupt(c)
	}
}
