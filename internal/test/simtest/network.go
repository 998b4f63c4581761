package simtest

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/hailring/hailring/internal/base/async"
)

const (
	minLatency = time.Millisecond
	maxLatency = 8 * time.Millisecond
	// On a degraded network, one write in slowOdds takes up to maxDelay, one in resetOdds
	// breaks its connection, and one packet in lossOdds is lost.
	maxDelay  = 500 * time.Millisecond
	slowOdds  = 10
	resetOdds = 100
	lossOdds  = 4
	// synRetry is how often a dial that gets no answer tries again.
	synRetry = time.Second
	backlog  = 1024
)

var outsideIP = netip.MustParseAddr("127.0.0.1")

// route is the connections that one address opens to another, and the packets that it sends.
type route struct{ from, to netip.Addr }

// network carries every byte. Its one lock guards its hosts and connections too.
type network struct {
	seed uint64

	mu       sync.Mutex
	hosts    map[netip.Addr]*host // the latest at each address
	conns    map[*conn]struct{}
	cuts     map[route]bool
	degraded bool
	// Each route draws from its own stream, so that its luck does not depend on other traffic.
	luck map[route]*rand.Rand
}

// host is a machine's place on the network, from one start to its end.
type host struct {
	*network
	ip        netip.Addr
	listeners map[netip.AddrPort]*listener
	gossip    *gossipSocket
	frozen    bool // it neither hears nor is heard, and nothing is lost
	ended     bool
	dark      bool // it ended without closing its connections
}

func newNetwork(seed uint64) *network {
	return &network{seed: seed, hosts: map[netip.Addr]*host{}, conns: map[*conn]struct{}{}, luck: map[route]*rand.Rand{}}
}

// change makes an edit, and has every reader look again.
func (n *network) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
	for c := range n.conns {
		c.wakeReader()
	}
}

func (n *network) attach(ip netip.Addr) *host {
	h := &host{network: n, ip: ip, listeners: map[netip.AddrPort]*listener{}}
	n.change(func() { n.hosts[ip] = h })
	return h
}

func (n *network) cut(routes map[route]bool, reset bool) {
	n.change(func() {
		n.cuts = routes
		for c := range n.conns {
			if reset && routes[c.route] {
				c.reset()
			}
		}
	})
}

// unlucky is true one time in odds, between nodes on a degraded network. It needs mu.
func (n *network) unlucky(r route, odds int) bool {
	return n.degraded && r.from != outsideIP && r.to != outsideIP && n.luckOf(r).IntN(odds) == 0
}

// latency needs mu.
func (n *network) latency(r route) time.Duration {
	most := maxLatency
	if n.unlucky(r, slowOdds) {
		most = maxDelay
	}
	return minLatency + time.Duration(n.luckOf(r).Int64N(int64(most-minLatency)))
}

func (n *network) luckOf(r route) *rand.Rand {
	if n.luck[r] == nil {
		n.luck[r] = rand.New(rand.NewPCG(n.seed, xxhash.Sum64String(r.from.String()+" "+r.to.String())))
	}
	return n.luck[r]
}

// end takes the host off the network. What it has sent still arrives. If it is
// dark, its peers notice nothing until another host has its address.
func (h *host) end(dark bool) {
	h.change(func() {
		h.ended, h.dark, h.frozen = true, dark, false
		clear(h.listeners)
		for c := range h.conns {
			if c.host == h {
				c.close()
			}
		}
	})
}

func (h *host) dial(ctx context.Context, _, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	for {
		if c, err := h.connect(to); c != nil || err != nil {
			return c, err
		}
		if !async.Sleep(ctx, synRetry) {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: ctx.Err()}
		}
	}
}

// connect gives neither a connection nor an error if nothing answers.
func (h *host) connect(to netip.AddrPort) (net.Conn, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	callee := h.hosts[to.Addr()]
	if h.ended || h.frozen || h.cuts[route{h.ip, to.Addr()}] || callee != nil && callee.dark {
		return nil, nil
	}
	if callee == nil || callee.listeners[to] == nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: syscall.ECONNREFUSED}
	}
	queue := callee.listeners[to].accepted
	if len(queue) == backlog {
		return nil, nil
	}
	ours, theirs := newConns(h, callee, to.Port())
	queue <- theirs
	return ours, nil
}

type listener struct {
	host     *host
	address  netip.AddrPort
	accepted chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

func (h *host) listen(_, address string) (net.Listener, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	return h.open(at), nil
}

func (h *host) open(at netip.AddrPort) *listener {
	l := &listener{host: h, address: at, accepted: make(chan net.Conn, backlog), closed: make(chan struct{})}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.ended {
		h.listeners[at] = l
	}
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.accepted:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.host.mu.Lock()
	defer l.host.mu.Unlock()
	delete(l.host.listeners, l.address)
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }
