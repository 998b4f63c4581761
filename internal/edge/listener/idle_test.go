package listener

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/edge/express"
	"github.com/hailring/hailring/internal/test/testkit"
)

// pages answers /express by the short cut, with a 202, and holds /wait until it is told.
type pages struct{ waiting chan struct{} }

func (p pages) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/wait" {
		p.waiting <- struct{}{}
		<-p.waiting
	}
}

func (pages) Match(_, path string) bool { return path == "/express" }

func (pages) Answer(_ context.Context, _ *express.Request, reply *express.Reply) bool {
	reply.Status = http.StatusAccepted
	return true
}

func TestIdleConnectionsOutlastALoadBalancersUnlessTheNodeIsFull(t *testing.T) {
	const limit = 3
	log, handler := slog.New(slog.DiscardHandler), pages{make(chan struct{})}
	socket := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	listener := New(socket, nil, limit, log)
	open, server := &listener.(*apiListener).open, express.New(&http.Server{
		Handler: handler, ReadTimeout: time.Minute, WriteTimeout: time.Minute, IdleTimeout: IdleTimeout,
		BaseContext: func(net.Listener) context.Context { return t.Context() },
	}, handler)
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	dial := func() net.Conn {
		conn := testkit.Must(net.Dial("tcp", socket.Addr().String()))(t)
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		return conn
	}
	send := func(conn net.Conn, path string) {
		testkit.Must(io.WriteString(conn, "GET "+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n"))(t)
	}
	status := func(conn net.Conn) int {
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		return reply.StatusCode
	}
	ordinary, taken, busy := dial(), dial(), dial()
	for _, conn := range []net.Conn{ordinary, busy} {
		send(conn, "/")
		status(conn)
	}
	testkit.Await(t, "a connection to take the short cut", func() bool {
		send(taken, "/express")
		return status(taken) == http.StatusAccepted
	})
	send(busy, "/wait")
	<-handler.waiting

	testkit.Await(t, "both idle connections to be given over 15 minutes", func() bool {
		open.mu.Lock()
		defer open.mu.Unlock()
		lasting := 0
		for c := range open.conns {
			if time.Until(time.UnixMilli(c.idleUntil.Load())) > 15*time.Minute {
				lasting++
			}
		}
		return lasting == 2
	})
	now := time.Now()
	if open.sweep(limit+1, now.Add(10*time.Minute)) != nil || open.add(nil, limit, now.Add(time.Minute)) != nil {
		t.Fatal("a connection gives way on a node with room, or after only a minute")
	}
	if open.add(nil, limit, now.Add(3*time.Minute)) == nil {
		t.Fatal("idle connections keep a new one out")
	}
	for _, conn := range []net.Conn{ordinary, taken} {
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("an idle connection reads %v", err)
		}
	}
	handler.waiting <- struct{}{}
	if got := status(busy); got != http.StatusOK {
		t.Errorf("the request that was under way gets %d", got)
	}
}
