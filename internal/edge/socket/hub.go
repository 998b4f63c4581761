// Package socket holds a node's WebSockets. Each shows one thing, which its Feed
// reads again whenever the connection is woken. So no message is ever queued, and a
// slow client skips to the newest state.
//
// An idle connection has one goroutine, two small buffers and no timer.
package socket

import (
	"bufio"
	"context"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/hailring/hailring/client"
)

const (
	// checkInterval is how soon a Feed's Check takes effect.
	checkInterval = 500 * time.Millisecond
	// pingEvery is below the 30 s for which the strictest proxies keep a quiet connection.
	pingEvery = 25 * time.Second
	// A fix fits the read buffer, and an offer the write buffer.
	readBufferBytes, writeBufferBytes = 256, 1024
)

// Hub is the open connections. Its zero value is ready, and safe for concurrent use.
type Hub struct {
	mu       sync.Mutex
	conns    map[*Conn]struct{} // nil unless patrol runs
	stopping bool
	serving  sync.WaitGroup
}

// Accept completes a handshake, and serves the feed until either end closes. If it
// returns false, it has refused the request and has not used the feed.
func (h *Hub) Accept(w http.ResponseWriter, r *http.Request, feed Feed) bool {
	c, lean := &Conn{feed: feed, pingAt: time.Now().Add(pingEvery/2 + rand.N(pingEvery/2))}, &leanHijacker{ResponseWriter: w}
	var err error
	c.ws, err = websocket.Accept(lean, r, &websocket.AcceptOptions{
		Subprotocols:       []string{client.StreamProtocol},
		InsecureSkipVerify: true, // the API's guard has checked the origin
		OnPingReceived:     c.mayPong,
	})
	if err != nil {
		return false
	}
	c.socket = lean.socket
	c.ws.SetReadLimit(MaxMessageBytes)

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stopping {
		c.goAway()
		go c.serve()
		return true
	}
	if h.conns == nil {
		h.conns = map[*Conn]struct{}{}
		go h.patrol()
	}
	h.conns[c] = struct{}{}
	// The request's own goroutine has a large stack by now, and holds the request.
	h.serving.Go(func() {
		c.serve()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.conns, c)
	})
	return true
}

// patrol checks and pings the connections for as long as there are any.
func (h *Hub) patrol() {
	var conns []*Conn
	for range time.Tick(checkInterval) {
		h.mu.Lock()
		if conns = slices.AppendSeq(conns[:0], maps.Keys(h.conns)); len(conns) == 0 {
			h.conns = nil
			h.mu.Unlock()
			return
		}
		h.mu.Unlock()
		for _, c := range conns {
			c.check(time.Now())
		}
		clear(conns)
	}
}

// Shutdown asks every client to reconnect elsewhere, and drops those that have not left when ctx ends.
func (h *Hub) Shutdown(ctx context.Context) {
	h.mu.Lock()
	h.stopping = true
	conns := slices.Collect(maps.Keys(h.conns))
	h.mu.Unlock()
	for _, c := range conns {
		c.goAway()
	}
	defer context.AfterFunc(ctx, func() {
		for _, c := range conns {
			c.drop()
		}
	})()
	h.serving.Wait()
}

// leanHijacker replaces net/http's two buffers, which would be 8 KiB of every idle connection.
type leanHijacker struct {
	http.ResponseWriter
	socket net.Conn
}

func (l *leanHijacker) Hijack() (_ net.Conn, buffers *bufio.ReadWriter, err error) {
	if l.socket, buffers, err = http.NewResponseController(l.ResponseWriter).Hijack(); err != nil {
		return nil, nil, err
	}
	if buffers.Reader.Buffered() == 0 { // else the client has not waited for the handshake
		buffers.Reader = bufio.NewReaderSize(l.socket, readBufferBytes)
	}
	return l.socket, bufio.NewReadWriter(buffers.Reader, bufio.NewWriterSize(l.socket, writeBufferBytes)), nil
}
