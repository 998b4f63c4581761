package socket

import (
	"bytes"
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/problem"
)

const (
	// MaxMessageBytes is the largest message that a client may send.
	MaxMessageBytes = 16 << 10
	// patience is how long a client may take to accept a message, or to answer a ping.
	patience = 20 * time.Second
	// maxReasonBytes is what a close frame has room for.
	maxReasonBytes = 123
)

// Feed is what one connection is about. A method that fails closes the connection.
// Start comes before the others, and Stop after all but Check.
type Feed interface {
	Start(c *Conn)
	// Refresh sends the present state, if it is new. Calls never overlap.
	Refresh() error
	// Receive takes a text message, which it must not keep.
	Receive(message []byte) error
	// Settle waits until every message received has taken effect, or has failed.
	Settle()
	// Check says whether the connection may stay open. It must not block.
	Check(now time.Time) error
	// Explain gives what the client is told of an error.
	Explain(err error) *problem.Problem
	Stop()
}

// Conn is one WebSocket. It is safe for concurrent use.
type Conn struct {
	ws      *websocket.Conn
	socket  net.Conn
	feed    Feed
	closing atomic.Bool
	pingAt  time.Time // the patrol's alone

	mu         sync.Mutex
	started    bool
	stale      bool // woken since the last Refresh began
	busy       bool // a goroutine is in refresh
	stopped    bool
	refreshing sync.WaitGroup
}

var messages = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (c *Conn) serve() {
	c.feed.Start(c)
	c.mu.Lock()
	c.started = true
	c.mu.Unlock()
	c.Wake()
	for c.receive() {
		continue
	}
	_ = c.ws.CloseNow()
	c.feed.Settle()
	c.mu.Lock()
	c.stopped = true
	c.mu.Unlock()
	c.refreshing.Wait()
	c.feed.Stop()
}

// receive reads one message, and is false once the connection has ended.
func (c *Conn) receive() bool {
	kind, body, err := c.ws.Reader(context.Background())
	if err != nil {
		return false
	}
	message := messages.Get().(*bytes.Buffer)
	defer messages.Put(message)
	message.Reset()
	switch _, err := message.ReadFrom(body); {
	case err != nil:
		return false
	case c.closing.Load():
	case kind != websocket.MessageText:
		c.Fail(problem.Malformed("a message must be text, not binary"))
	default:
		c.Fail(c.feed.Receive(message.Bytes()))
	}
	return true
}

// mayPong makes a pong the acknowledgement of all that was sent before its ping.
func (c *Conn) mayPong(context.Context, []byte) bool {
	if c.closing.Load() { // the goroutine that closes reads pings too, and only the reader may settle
		return false
	}
	c.feed.Settle()
	return !c.closing.Load()
}

// Wake has the feed refreshed soon. It never blocks.
func (c *Conn) Wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stale = true; c.started && !c.busy && !c.stopped {
		c.busy = true
		c.refreshing.Go(c.refresh)
	}
}

func (c *Conn) refresh() {
	for {
		c.mu.Lock()
		due := c.stale
		c.stale, c.busy = false, due
		c.mu.Unlock()
		if !due {
			return
		}
		c.Fail(c.feed.Refresh())
	}
}

// Send writes a text message, or else ends the connection.
func (c *Conn) Send(message []byte) {
	if c.closing.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if c.ws.Write(ctx, websocket.MessageText, message) != nil {
		c.drop()
	}
}

func (c *Conn) check(now time.Time) {
	c.mu.Lock()
	started := c.started
	c.mu.Unlock()
	if !started || c.closing.Load() {
		return
	}
	if c.Fail(c.feed.Check(now)); now.Before(c.pingAt) {
		return
	}
	c.pingAt = now.Add(pingEvery)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if c.ws.Ping(ctx) != nil && !c.closing.Load() {
			c.drop()
		}
	}()
}

// Fail closes the connection with an error's status, code and detail. It does nothing for nil.
func (c *Conn) Fail(err error) {
	if err != nil && !c.closing.Load() {
		p := c.feed.Explain(err)
		c.close(websocket.StatusCode(client.StreamRefused+p.Status), p.Code+": "+p.Detail)
	}
}

// Finish closes a connection that has nothing more to show.
func (c *Conn) Finish() { c.close(websocket.StatusNormalClosure, "finished") }

func (c *Conn) goAway() { c.close(websocket.StatusGoingAway, "stopping: this node is stopping") }

func (c *Conn) close(code websocket.StatusCode, reason string) {
	if c.closing.CompareAndSwap(false, true) {
		reason = strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
		go func() { _ = c.ws.Close(code, reason) }() // it waits a few seconds for the client's answer
	}
}

// drop fails every read and write. Closing a TLS connection could block.
func (c *Conn) drop() {
	c.closing.Store(true)
	_ = c.socket.SetDeadline(time.Now())
}
