package client

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// cooldown is how long a node that failed is left alone.
const cooldown = 2 * time.Second

// nodePool picks nodes round-robin, passing over those that just failed.
type nodePool struct {
	nodes []node
	next  atomic.Uint32
	homes Homes
	// probeTime is how long a request may take to show that a node is back.
	probeTime time.Duration
}

type node struct {
	url       string
	coolUntil atomic.Pointer[time.Time] // nil while the node works
}

func newNodePool(urls []string, probeTime time.Duration) *nodePool {
	p := &nodePool{nodes: make([]node, len(urls)), probeTime: probeTime}
	for i, url := range urls {
		p.nodes[i].url = url
	}
	// Short-lived programs should not all begin with the first node.
	p.next.Store(rand.Uint32N(uint32(len(urls))))
	return p
}

// pick returns the index of a node that is not in tried, one in cooldown only if
// there is no other. At least one must be untried. The preferred one may be -1.
func (p *nodePool) pick(tried []bool, preferred int) int {
	if preferred >= 0 && !tried[preferred] && p.admits(&p.nodes[preferred]) {
		return preferred
	}
	count := uint32(len(p.nodes))
	// Passing over a node uses up its turn, or its neighbour would get both shares.
	for range count {
		if i := p.next.Add(1) % count; !tried[i] && p.admits(&p.nodes[i]) {
			return int(i)
		}
	}
	// Other goroutines took turns too, so the loop above may have missed a node.
	cooling, start := -1, p.next.Add(1)%count
	for offset := range count {
		i := (start + offset) % count
		if tried[i] {
			continue
		}
		if p.admits(&p.nodes[i]) {
			return int(i)
		}
		cooling = int(i)
	}
	return cooling
}

// admits lets a single request through when a node's cooldown ends, so that a node
// which is still frozen holds up one caller and not all of them.
func (p *nodePool) admits(n *node) bool {
	until := n.coolUntil.Load()
	if until == nil {
		return true
	}
	now := time.Now()
	return now.After(*until) && n.coolUntil.CompareAndSwap(until, new(now.Add(p.probeTime)))
}

func (n *node) failed() { n.coolUntil.Store(new(time.Now().Add(cooldown))) }

func (n *node) answered() { n.coolUntil.Store(nil) }
