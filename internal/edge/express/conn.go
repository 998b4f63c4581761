package express

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"
)

const (
	// requestWait is how long the rest of a request is waited for. A slower client goes
	// to net/http, and is held to its timeouts.
	requestWait = 250 * time.Millisecond
	// readBytes is the least buffer space for a read.
	readBytes = 1 << 10
)

// conn is a connection that has been taken from net/http.
type conn struct {
	server *Server
	socket net.Conn
	in     []byte // read and not answered; it begins with a request
	// waiting says that the socket's deadline is that for the rest of a request.
	waiting bool
	request Request
	reply   Reply
}

// newConn puts back the head of the request that net/http has read.
func newConn(s *Server, socket net.Conn, r *http.Request, buffered *bufio.Reader) *conn {
	var in bytes.Buffer
	fmt.Fprintf(&in, "%s %s HTTP/1.1\r\nHost: %s\r\n", r.Method, r.RequestURI, r.Host)
	_ = r.Header.Write(&in) // a buffer takes everything
	in.WriteString("\r\n")
	rest, _ := buffered.Peek(buffered.Buffered())
	in.Write(rest)
	if returned, ok := socket.(*returnedConn); ok {
		in.Write(returned.unread)
		socket = returned.Conn
	}
	return &conn{server: s, socket: socket, in: in.Bytes()}
}

func (c *conn) serve(ctx context.Context) {
	for {
		size, ok := c.readRequest()
		c.reply.reset()
		if !ok || !c.server.routes.Answer(ctx, &c.request, &c.reply) {
			_ = c.socket.SetDeadline(time.Time{})
			c.server.returned.give(c.socket, c.in)
			return
		}
		c.discard(size)

		now, last := time.Now(), c.server.closing.Load()
		_ = c.socket.SetWriteDeadline(now.Add(c.server.http.WriteTimeout))
		if _, err := c.socket.Write(c.reply.encode(now, last)); err != nil || last || !c.awaitRequest(now) {
			_ = c.socket.Close()
			return
		}
	}
}

// awaitRequest is false if the client leaves, is idle for too long, or the server stops.
func (c *conn) awaitRequest(now time.Time) bool {
	c.waiting = false
	for {
		// Some clients end a body with a line break, which net/http forgives too.
		if c.discard(len(c.in) - len(bytes.TrimLeft(c.in, "\r\n"))); len(c.in) > 0 {
			return true
		}
		// In this order, Shutdown's deadline is never overwritten unnoticed.
		_ = c.socket.SetReadDeadline(now.Add(c.server.http.IdleTimeout))
		if c.server.closing.Load() || !c.read() {
			return false
		}
	}
}

func (c *conn) discard(size int) {
	if size > 0 {
		c.in = c.in[:copy(c.in, c.in[size:])]
	}
}

// readRequest gives the size of the next request, or false if it is one for net/http.
func (c *conn) readRequest() (size int, ok bool) {
	headBytes, complete := headSize(c.in)
	for ; !complete; headBytes, complete = headSize(c.in) {
		if len(c.in) >= maxHeadBytes || !c.readRest() {
			return 0, false
		}
	}
	bodyBytes, ok := c.request.parse(string(c.in[:headBytes]))
	if !ok || !c.server.routes.Match(c.request.Method, c.request.Path) {
		return 0, false
	}
	for size = headBytes + bodyBytes; len(c.in) < size; {
		c.in = slices.Grow(c.in, size-len(c.in))
		if !c.readRest() {
			return 0, false
		}
	}
	c.request.Body = c.in[headBytes:size]
	return size, true
}

func (c *conn) readRest() bool {
	if !c.waiting {
		c.waiting = true
		_ = c.socket.SetReadDeadline(time.Now().Add(requestWait))
	}
	return c.read()
}

func (c *conn) read() bool {
	c.in = slices.Grow(c.in, readBytes)
	n, _ := c.socket.Read(c.in[len(c.in):cap(c.in)]) // an error comes again at the next read
	c.in = c.in[:len(c.in)+n]
	return n > 0
}
