package rpc

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/hailring/hailring/internal/base/rawconn"
)

const writeTimeout = 10 * time.Second

// guardedConn closes with a context, bounds each write, and reports a failed
// read. TChannel does none of these, and would keep using a silent connection.
type guardedConn struct {
	net.Conn // over TLS, if there is any
	socket   net.Conn
	frames   *serviceFilter
	release  func() bool
	broken   func(error)
}

// guard wraps a new socket. secure is tls.Client or tls.Server, whose handshake
// then runs under the deadline of TChannel's own.
func (t *Transport) guard(ctx context.Context, socket net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn, broken func(error)) net.Conn {
	conn := rawconn.Wrap(socket)
	if t.config.TLS != nil {
		conn = secure(conn, t.config.TLS)
	}
	return &guardedConn{
		Conn: conn, socket: socket, frames: newServiceFilter(conn), broken: broken,
		release: context.AfterFunc(ctx, func() { socket.Close() }),
	}
}

func (c *guardedConn) Read(p []byte) (int, error) {
	n, err := c.frames.Read(p)
	if err != nil {
		c.broken(err)
	}
	return n, err
}

func (c *guardedConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Close skips TLS's close_notify, which would block on a frozen peer. Frames have
// lengths, so truncation is still detected.
func (c *guardedConn) Close() error {
	c.release()
	return c.socket.Close()
}

type guardedListener struct {
	net.Listener
	transport *Transport
}

func (l guardedListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.transport.guard(l.transport.ctx, socket, tls.Server, func(error) { socket.Close() }), nil
}
