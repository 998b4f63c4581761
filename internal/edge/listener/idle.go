package listener

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// IdleTimeout outlasts a load balancer's, which would otherwise send requests on
	// connections that the node is closing. Google's is 600 s, and Cloudflare's 900 s.
	IdleTimeout = 920 * time.Second
	// crowdedIdleTimeout takes its place on a node that is at its limit of connections.
	crowdedIdleTimeout = 2 * time.Minute
	sweepEvery         = time.Second
)

// tcpConn has the half close by which net/http lets a client that is still sending see a refusal.
type tcpConn interface {
	net.Conn
	CloseWrite() error
}

// openConns is a listener's connections.
type openConns struct {
	mu      sync.Mutex
	conns   map[*openConn]struct{}
	sweptAt time.Time
}

// add gives nil if the limit is reached, and no connection has been idle long enough to make room.
func (o *openConns) add(socket tcpConn, limit int64, now time.Time) *openConn {
	for _, idle := range o.sweep(limit, now) {
		_ = idle.Close()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if int64(len(o.conns)) >= limit {
		return nil
	}
	c := &openConn{tcpConn: socket, among: o}
	o.conns[c] = struct{}{}
	return c
}

func (o *openConns) sweep(limit int64, now time.Time) (idle []*openConn) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if int64(len(o.conns)) < limit || now.Sub(o.sweptAt) < sweepEvery {
		return nil
	}
	o.sweptAt = now
	for c := range o.conns {
		if until := c.idleUntil.Load(); until != 0 && now.Sub(time.UnixMilli(until).Add(-IdleTimeout)) >= crowdedIdleTimeout {
			idle = append(idle, c)
		}
	}
	return idle
}

// openConn knows that it is idle by its read deadline, which both net/http and
// package express set, through TLS too. No other wait for a read is as long.
type openConn struct {
	tcpConn
	among     *openConns
	idleUntil atomic.Int64 // Unix milliseconds; 0 during a request
}

func (c *openConn) SetReadDeadline(deadline time.Time) error {
	var until int64
	if !deadline.IsZero() && time.Until(deadline) > crowdedIdleTimeout {
		until = deadline.UnixMilli()
	}
	c.idleUntil.Store(until)
	return c.tcpConn.SetReadDeadline(deadline)
}

func (c *openConn) Read(p []byte) (int, error) {
	n, err := c.tcpConn.Read(p)
	if n > 0 {
		c.idleUntil.Store(0)
	}
	return n, err
}

func (c *openConn) Close() error {
	err := c.tcpConn.Close()
	c.among.mu.Lock()
	defer c.among.mu.Unlock()
	delete(c.among.conns, c)
	return err
}
