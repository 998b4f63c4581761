package replica

import (
	"sync"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/hailring/hailring/internal/cluster/store"
)

// A command carries its leader's time, so a wrong clock ends searches and misdates
// trips. Nodes therefore exchange their clocks, and one that is outvoted accepts no commands.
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
	// upheld is this node's own clock when a majority last agreed with it.
	upheld clockReading
}

// clockReading is extrapolated with the monotonic clock, so that a jump of this
// node's wall clock shows at once.
type clockReading struct{ reported, receivedAt time.Time }

func (c *peerClocks) note(node string, reported time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readings[node] = clockReading{reported: reported, receivedAt: time.Now()}
}

func (r clockReading) agrees(now time.Time) bool {
	return !r.receivedAt.IsZero() && now.Sub(r.reported.Add(time.Since(r.receivedAt))).Abs() <= maxClockSkew
}

// judge finds this node's clock wrong if it is far from those of a strict majority
// of the cluster. If no majority has upheld it since it started or jumped, it also
// loses a tie among the nodes that it has heard.
func (c *peerClocks) judge(now time.Time, self string, cluster []string) (wrong, upheld bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes, with, against := 1, 1, 0
	for _, node := range cluster {
		if node == self {
			continue
		}
		nodes++
		if r, heard := c.readings[node]; r.agrees(now) {
			with++
		} else if heard {
			against++
		}
	}
	if 2*with > nodes {
		c.upheld = clockReading{reported: now, receivedAt: time.Now()}
	}
	upheld = c.upheld.agrees(now)
	wrong = 2*against > nodes || !upheld && against >= with
	return wrong, upheld && !wrong
}

func (h *Host) clockDisagrees() bool {
	wrong, _ := h.clocks.judge(h.Now(), h.config.Node, h.config.Nodes())
	return wrong
}

// ClockWrong reports whether, at the last tick, this node's clock was far from most nodes'.
func (h *Host) ClockWrong() bool { return h.clockWrong.Load() }

// checkClock runs at each tick.
func (h *Host) checkClock() {
	now := h.Now()
	wrong, upheld := h.clocks.judge(now, h.config.Node, h.config.Nodes())
	if upheld {
		if spans := h.uptime.observe(now); spans != nil {
			_ = store.SaveLocal(h.config.Store, uptimeRecord, spans) // a failed write stops the node
		}
	}
	switch wasWrong := h.clockWrong.Swap(wrong); {
	case wrong && !wasWrong:
		h.config.Log.Error("this node's clock is far from most nodes'; it gives up its leaderships until the clock is set",
			"clock", now, "limit", maxClockSkew)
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
