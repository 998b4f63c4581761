package replica

import (
	"slices"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
)

// A partition's time never runs backwards, so one command from a clock that is far
// ahead would freeze it until real time caught up. Nodes therefore exchange their
// clocks, and one that disagrees with a majority accepts no commands.
const (
	// maxClockSkew is less than the default lifetime of a position.
	maxClockSkew = 20 * time.Second
	// clockTicks is how often the time is sent to every node, even one that shares no group.
	clockTicks = 10
)

// peerClocks holds the last time that each peer reported. It is safe for concurrent use.
type peerClocks struct {
	mu       sync.Mutex
	readings map[string]clockReading // by node
}

// clockReading is extrapolated with the monotonic clock, so that a jump of this
// node's wall clock shows at once.
type clockReading struct{ reported, receivedAt time.Time }

func (c *peerClocks) note(node string, reported time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readings[node] = clockReading{reported: reported, receivedAt: time.Now()}
}

// farFrom lists the nodes whose clocks are more than maxClockSkew from now.
func (c *peerClocks) farFrom(now time.Time) (nodes []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for node, r := range c.readings {
		if now.Sub(r.reported.Add(time.Since(r.receivedAt))).Abs() > maxClockSkew {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// clockDisagrees reports whether this node's clock is far from those of a strict
// majority of the cluster. A node that has not been heard counts as agreeing.
func (h *Host) clockDisagrees() bool {
	far := h.clocks.farFrom(h.config.WallClock())
	if len(far) == 0 {
		return false
	}
	nodes, against := 1, 0
	for _, node := range h.config.Nodes() {
		if node != h.config.Node {
			nodes++
			if slices.Contains(far, node) {
				against++
			}
		}
	}
	return 2*against > nodes
}

// ClockWrong reports whether, at the last tick, this node's clock was far from most nodes'.
func (h *Host) ClockWrong() bool { return h.clockWrong.Load() }

// checkClock runs at each tick.
func (h *Host) checkClock() {
	wrong := h.clockDisagrees()
	switch wasWrong := h.clockWrong.Swap(wrong); {
	case wrong && !wasWrong:
		h.config.Log.Error("this node's clock is far from most nodes'; it gives up its leaderships until the clock is set",
			"clock", h.config.WallClock(), "limit", maxClockSkew)
	case !wrong && wasWrong:
		h.config.Log.Info("this node's clock is no longer far from most nodes'")
	}
	if h.ticks%clockTicks == 1 {
		for _, node := range h.config.Nodes() {
			if node != h.config.Node && h.config.Network.Reachable(node) {
				h.outgoing[node] = h.bundleFor(node)
			}
		}
	}
}

// transferLeadership picks an eligible voter, if there is one. This replica still
// campaigns afterwards, since it may have the only log that can win.
func (g *group) transferLeadership() {
	if g.raft.BasicStatus().LeadTransferee != raft.None {
		return
	}
	for _, p := range g.describe().Members {
		if p.Current && !p.Learner && !p.Abstains {
			g.start(Change{Action: HandOver, Node: p.Node})
			return
		}
	}
}
