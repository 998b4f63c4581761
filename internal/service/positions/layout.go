package positions

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/ring"
)

// layout is a ring, prepared for use on every update. It never changes.
type layout struct {
	ring *ring.Ring
	// digest is the same on nodes that have the same ring.
	digest uint64
	holds  []bool    // by partition: this node is a replica
	others [][]*peer // by partition: the other replicas, in the order in which searches ask them
}

// home is the other nodes that keep the positions of a partition's drivers.
// While replicas move, these are both the ring's and the Raft group's.
type home struct {
	status *replica.Status
	layout *layout
	others []*peer
}

// currentLayout follows the router's ring. Partitions that this node gains are
// cold. The caller does not hold mu.
func (t *Tracker) currentLayout() *layout {
	if l := t.layout.Load(); l.ring == t.config.Router.Ring() {
		return l
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	old, current := t.layout.Load(), t.config.Router.Ring()
	if old.ring == current {
		return old
	}
	roster := t.config.Router.Nodes()
	maps.DeleteFunc(t.peers, func(node string, _ *peer) bool { return !slices.Contains(roster, node) })

	l := &layout{ring: current, holds: make([]bool, t.partitions), others: make([][]*peer, t.partitions)}
	digest, gained := xxhash.New(), false
	for p := range t.partitions {
		for _, node := range current.Replicas(p) {
			_, _ = digest.WriteString(node)
			if node == t.self {
				l.holds[p] = true
			} else {
				l.others[p] = append(l.others[p], t.peer(node))
			}
		}
		// Each node prefers the next after itself, so its searches share calls with few peers.
		slices.SortFunc(l.others[p], func(a, b *peer) int {
			if (a.node < t.self) != (b.node < t.self) {
				return cmp.Compare(b.node, a.node)
			}
			return cmp.Compare(a.node, b.node)
		})
		gained = gained || l.holds[p] && !old.holds[p]
		t.warm[p] = t.warm[p] && l.holds[p]
	}
	l.digest = digest.Sum64()
	t.layout.Store(l)
	if gained {
		t.startFill()
	}
	return l
}

// homePeers lists the other replicas of a home. The caller holds mu.
func (t *Tracker) homePeers(partition int, status *replica.Status) []*peer {
	h, l := &t.homes[partition], t.layout.Load()
	if h.status == status && h.layout == l {
		return h.others
	}
	*h = home{status: status, layout: l, others: slices.Clone(l.others[partition])}
	for _, member := range status.Members {
		if member.Node != t.self && !slices.Contains(h.others, t.peer(member.Node)) {
			h.others = append(h.others, t.peer(member.Node))
		}
	}
	return h.others
}

// peer finds or makes a node's queue. The caller holds mu.
func (t *Tracker) peer(node string) *peer {
	if t.peers[node] == nil {
		t.peers[node] = &peer{node: node}
	}
	return t.peers[node]
}
