package rpc

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/temporalio/tchannel-go"
)

// peer is another node: its address, and whether it answers.
type peer struct {
	transport *Transport
	node      string
	ctx       context.Context
	cancel    context.CancelFunc
	links     [laneCount]*link
	address   atomic.Pointer[string]
	failure   atomic.Pointer[error] // nil while the peer is believed to be up
	redial    chan struct{}         // cuts short the pause between dials
}

func newPeer(t *Transport, node, address string) *peer {
	p := &peer{transport: t, node: node, redial: make(chan struct{}, 1)}
	p.ctx, p.cancel = context.WithCancel(t.ctx)
	p.address.Store(&address)
	for lane := range laneCount {
		// A random first id keeps a reply to an earlier boot from matching a call.
		p.links[lane] = &link{
			peer: p, lane: lane, wake: make(chan struct{}, 1), urgent: make(chan struct{}, 1),
			lastID: rand.Uint64N(1 << 40), waiting: map[uint64]chan<- outcome{},
		}
	}
	return p
}

func (p *peer) moveTo(address string) {
	if *p.address.Load() != address {
		p.address.Store(new(address))
		async.Signal(p.redial)
	}
}

// heardFrom notes a sign of life, so that a restarted peer is redialled at once.
func (p *peer) heardFrom() {
	if p.failure.Load() != nil {
		async.Signal(p.redial)
	}
}

// markDown fails every call in progress, and later ones until a dial succeeds.
func (p *peer) markDown(cause error) {
	wasUp := p.failure.Swap(new(p.unreachable(cause))) == nil
	for _, l := range p.links {
		l.failAll(cause)
	}
	// A timeout may only mean a busy node; a closed or refused connection means a dead one.
	if notify := p.transport.onGone.Load(); notify != nil && wasUp && !isTimeout(cause) && p.ctx.Err() == nil {
		(*notify)(p.node)
	}
}

func (p *peer) unreachable(cause error) error {
	return fmt.Errorf("node %s is %w: %w", p.node, ErrUnreachable, cause)
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout() || tchannel.GetSystemErrorCode(err) == tchannel.ErrCodeTimeout
}
