package simtest

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/hailring/hailring/rpc"
)

// What the network does to messages.
const (
	lost      = "message lost"
	repeated  = "message repeated"
	reordered = "message reordered"
	blocked   = "message stopped by a partition"
)

type link struct{ from, to string }

// network decides the fate of every message.
type network struct {
	*lockedRand
	tally    *tally
	inFlight sync.WaitGroup

	mu        sync.Mutex
	endpoints map[string]*endpoint // of the nodes that have power
	unruly    bool
	cuts      map[link]bool // true if the sender has noticed
	sent      int
	newest    map[link]int // the latest message to have arrived
}

// endpoint is the replica.Network of one boot of one node.
type endpoint struct {
	*network
	name       string
	ctx        context.Context // ends with the power
	handlers   map[string]rpc.Handler
	afterChunk func()
}

func (n *network) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
}

func (e *endpoint) Handle(m rpc.Method, serve rpc.Handler) { e.handlers[m.Name] = serve }

func (e *endpoint) Reachable(node string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.endpoints[node] != nil && !e.cuts[link{e.name, node}]
}

// transmit has each copy of a message, if any, arrive on a goroutine of its own.
func (e *endpoint) transmit(to string, arrive func(*endpoint)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		return
	}
	e.sent++
	number, path := e.sent, link{e.name, to}
	for _, delay := range e.delays(path) {
		e.inFlight.Go(func() {
			time.Sleep(delay)
			if peer := e.receiver(path, number); peer != nil {
				arrive(peer)
			}
		})
	}
}

func (n *network) delays(path link) []time.Duration {
	if _, cut := n.cuts[path]; cut {
		n.tally.add(blocked)
		return nil
	}
	usual := time.Millisecond + n.upTo(10*time.Millisecond)
	switch roll := n.intN(100); {
	case !n.unruly || roll >= 12:
		return []time.Duration{usual}
	case roll < 4:
		n.tally.add(lost)
		return nil
	case roll < 8: // the copy may outlive a term, or the replica that it is for
		n.tally.add(repeated)
		return []time.Duration{usual, n.upTo(3 * time.Second)}
	default:
		return []time.Duration{n.upTo(300 * time.Millisecond)}
	}
}

func (n *network) receiver(path link, number int) *endpoint {
	n.mu.Lock()
	defer n.mu.Unlock()
	if number < n.newest[path] {
		n.tally.add(reordered)
	}
	n.newest[path] = max(n.newest[path], number)
	return n.endpoints[path.to]
}

func (e *endpoint) Send(node string, m rpc.Method, message []byte) bool {
	e.transmit(node, func(peer *endpoint) {
		if _, err := peer.handlers[m.Name](peer.ctx, e.name, bytes.Clone(message)); err != nil {
			e.tally.t.Errorf("%s refused a message from %s: %v", node, e.name, err)
		}
	})
	return true
}

const callTimeout = 500 * time.Millisecond

func (e *endpoint) Call(ctx context.Context, node string, m rpc.Method, request []byte) ([]byte, error) {
	if !e.Reachable(node) {
		return nil, rpc.ErrUnreachable
	}
	type answer struct {
		reply []byte
		err   error
	}
	answers := make(chan answer, 4) // the request and each reply may come twice
	e.transmit(node, func(peer *endpoint) {
		ctx, cancel := context.WithTimeout(peer.ctx, callTimeout)
		defer cancel()
		reply, err := peer.handlers[m.Name](ctx, e.name, bytes.Clone(request))
		peer.transmit(e.name, func(*endpoint) { answers <- answer{reply, err} })
	})
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	select {
	case a := <-answers:
		if m.Name == "snapshot" && a.err == nil {
			e.afterChunk()
		}
		return a.reply, a.err
	case <-ctx.Done():
		return nil, rpc.ErrUnreachable
	}
}
