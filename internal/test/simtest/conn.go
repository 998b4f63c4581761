package simtest

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/hailring/hailring/internal/base/async"
)

// conn is one end of a TCP connection. Bytes arrive late but in order, and wait
// while their way is blocked. Its buffer has no bound, so a write never waits.
type conn struct {
	host  *host
	peer  *conn
	route route
	port  uint16
	wake  chan struct{} // for the one reader

	inbox        []segment
	readDeadline time.Time
	writeClosed  bool
	failure      error // set once it is closed or reset
}

// segment is the end of the stream if it has no data.
type segment struct {
	data    []byte
	arrival time.Time
}

// newConns, and the other unexported functions here, need the network's lock.
func newConns(caller, callee *host, port uint16) (dialled, accepted *conn) {
	r := route{caller.ip, callee.ip}
	dialled = &conn{host: caller, route: r, wake: make(chan struct{}, 1)}
	accepted = &conn{host: callee, route: r, wake: make(chan struct{}, 1), port: port, peer: dialled}
	dialled.peer = accepted
	caller.conns[dialled], caller.conns[accepted] = struct{}{}, struct{}{}
	return dialled, accepted
}

func (c *conn) Read(p []byte) (int, error) {
	for {
		c.host.mu.Lock()
		n, retryAt, err := c.read(p)
		c.host.mu.Unlock()
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
		var due <-chan time.Time
		if !retryAt.IsZero() {
			due = time.After(time.Until(retryAt))
		}
		select {
		case <-c.wake:
		case <-due:
		}
	}
}

// read takes what has arrived, or else says when to look again, if it knows.
func (c *conn) read(p []byte) (n int, retryAt time.Time, err error) {
	now, retryAt := time.Now(), c.readDeadline
	switch {
	case c.failure != nil:
		return 0, now, c.failure
	case !retryAt.IsZero() && !now.Before(retryAt):
		return 0, now, os.ErrDeadlineExceeded
	case len(c.inbox) == 0 || c.host.cuts[c.route] || c.host.frozen || c.peer.host.frozen:
		return 0, retryAt, nil
	}
	switch next := &c.inbox[0]; {
	case now.Before(next.arrival):
		if retryAt.IsZero() || next.arrival.Before(retryAt) {
			retryAt = next.arrival
		}
	case next.data != nil:
		n = copy(p, next.data)
		if next.data = next.data[n:]; len(next.data) == 0 {
			c.inbox = c.inbox[1:]
		}
	case !c.host.hosts[c.peer.host.ip].dark:
		err = io.EOF
	}
	return n, retryAt, err
}

func (c *conn) Write(p []byte) (int, error) {
	c.host.mu.Lock()
	defer c.host.mu.Unlock()
	if c.failure == nil && c.host.unlucky(c.route, resetOdds) {
		c.reset()
	}
	switch {
	case c.failure != nil:
		return 0, c.failure
	case c.writeClosed:
		return 0, syscall.EPIPE
	case len(p) > 0:
		c.send(bytes.Clone(p))
	}
	return len(p), nil
}

func (c *conn) send(data []byte) {
	if c.peer.failure == nil {
		c.peer.inbox = append(c.peer.inbox, segment{data: data, arrival: time.Now().Add(c.host.latency(c.route))})
		c.peer.wakeReader()
	}
}

func (c *conn) wakeReader() {
	async.Signal(c.wake)
}

func (c *conn) closeWrite() {
	if !c.writeClosed {
		c.writeClosed = true
		c.send(nil)
	}
}

func (c *conn) fail(err error) {
	c.failure, c.inbox = err, nil
	delete(c.host.conns, c)
	c.wakeReader()
}

func (c *conn) close() {
	c.closeWrite()
	c.fail(net.ErrClosed)
}

func (c *conn) reset() {
	c.fail(syscall.ECONNRESET)
	c.peer.fail(syscall.ECONNRESET)
}

func (c *conn) locked(do func()) error {
	c.host.mu.Lock()
	defer c.host.mu.Unlock()
	do()
	return nil
}

func (c *conn) Close() error      { return c.locked(c.close) }
func (c *conn) CloseWrite() error { return c.locked(c.closeWrite) }

func (c *conn) SetReadDeadline(deadline time.Time) error {
	return c.locked(func() {
		c.readDeadline = deadline
		c.wakeReader()
	})
}

func (c *conn) SetDeadline(deadline time.Time) error { return c.SetReadDeadline(deadline) }
func (c *conn) SetWriteDeadline(time.Time) error     { return nil }

func (c *conn) LocalAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.host.ip, c.port))
}

func (c *conn) RemoteAddr() net.Addr { return c.peer.LocalAddr() }
