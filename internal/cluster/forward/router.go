// Package forward finds the leader of a partition, and runs a call there: on
// this node or, over the network, on another.
package forward

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/ring"
)

// Config connects a Router to its node.
type Config struct {
	Self    string
	Network replica.Network
	Host    *replica.Host
	// Ring gives the current placement, and Nodes every node that may hold a replica.
	Ring  func() *ring.Ring
	Nodes func() []string
	Log   *slog.Logger // nil means slog.Default
}

// Router remembers where leaders were last seen. It is safe for concurrent use.
type Router struct {
	config Config
	hints  []atomic.Pointer[hint]
}

// hint is what another node said of a partition's leader. It holds until this
// node's own replica learns something newer.
type hint struct {
	node   string
	status *replica.Status
}

// New returns a Router that knows only the ring.
func New(config Config) *Router {
	config.Log = cmp.Or(config.Log, slog.Default())
	return &Router{config: config, hints: make([]atomic.Pointer[hint], config.Ring().Partitions())}
}

// Self is this node's id.
func (r *Router) Self() string { return r.config.Self }

// Partitions is how many the cluster has.
func (r *Router) Partitions() int { return len(r.hints) }

// Ring is the current placement. It is a new pointer after each change of the roster.
func (r *Router) Ring() *ring.Ring { return r.config.Ring() }

// Nodes lists the roster, with the nodes that are leaving. Do not change the slice.
func (r *Router) Nodes() []string { return r.config.Nodes() }

// Others lists the roster without this node, in a random order.
func (r *Router) Others() []string {
	others := slices.DeleteFunc(slices.Clone(r.Nodes()), func(node string) bool { return node == r.Self() })
	rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	return others
}

// Reachable reports whether a call to the node is worth trying.
func (r *Router) Reachable(node string) bool {
	return node == r.config.Self || r.config.Network.Reachable(node)
}

// Leader is the best guess at a reachable leader, or else a reachable replica,
// or else empty. It takes no lock.
func (r *Router) Leader(partition int) string {
	status := r.config.Host.Status(partition)
	if status != nil && status.Leading {
		return r.config.Self
	}
	if h := r.hints[partition].Load(); h != nil && h.status == status && r.Reachable(h.node) {
		return h.node
	}
	if status != nil {
		if r.Reachable(status.Leader) {
			return status.Leader
		}
		return r.config.Self
	}
	return r.nextReachable(r.Ring().Replicas(partition), "")
}

// Redirect records that a node does not lead the partition, and whom it named instead, if anyone.
func (r *Router) Redirect(partition int, from, leader string) {
	status := r.config.Host.Status(partition)
	if !r.Reachable(leader) {
		if status != nil { // its own replica will know as soon as any other
			r.hints[partition].Store(nil)
			return
		}
		leader = r.nextReachable(r.Ring().Replicas(partition), from)
	}
	r.hints[partition].Store(&hint{node: leader, status: status})
}

// nextReachable goes round the nodes, starting after the given one.
func (r *Router) nextReachable(nodes []string, after string) string {
	start := slices.Index(nodes, after) + 1
	for i := range nodes {
		if node := nodes[(start+i)%len(nodes)]; r.Reachable(node) {
			return node
		}
	}
	return ""
}
