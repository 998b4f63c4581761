package placement

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/replica"
)

const (
	busyPause = 100 * time.Millisecond
	idlePause = 500 * time.Millisecond

	// Leadership returns to an owner that keeps losing it with exponential backoff.
	firstHandOverWait = time.Second
	maxHandOverWait   = time.Minute

	drainPause = 20 * time.Millisecond
)

// Placer does the work of placement on a node that belongs to a cluster.
type Placer struct {
	*Peers
	host   *replica.Host
	editor *catalog.Editor
	// undecided is, by partition, whether this node's last comparison found no majority.
	undecided []atomic.Bool
}

// NewPlacer also starts answering other nodes' surveys.
func NewPlacer(peers *Peers, host *replica.Host, editor *catalog.Editor) *Placer {
	p := &Placer{Peers: peers, host: host, editor: editor, undecided: make([]atomic.Bool, peers.Cache.View().Partitions)}
	peers.Transport.Handle(surveyMethod, p.serveSurvey)
	peers.Transport.Handle(findingsMethod, p.serveFindings)
	peers.Transport.Handle(compareMethod, p.serveCompare)
	return p
}

// backOff spaces out one partition's hand-overs.
type backOff struct {
	last time.Time
	wait time.Duration
}

func (b *backOff) allow(now time.Time) bool {
	since := now.Sub(b.last)
	if since < b.wait {
		return false
	}
	if since > 2*b.wait+10*firstHandOverWait {
		b.wait = 0
	}
	b.last, b.wait = now, min(max(2*b.wait, firstHandOverWait), maxHandOverWait)
	return true
}

// Move takes the groups that this node leads toward the ring, until ctx ends.
func (p *Placer) Move(ctx context.Context) {
	handOvers := make([]backOff, p.Cache.View().Partitions)
	for pause := busyPause; async.Sleep(ctx, pause); {
		pause = idlePause
		groups, _ := p.host.Led(ctx) // fails only when stopping
		for _, g := range groups {
			target := p.Cache.View().Ring.Replicas(g.Partition)
			if !matchesTarget(g, target) {
				pause = busyPause
			}
			change, due := nextChange(g, target, p.reachable)
			if due && (change.Action != replica.HandOver || handOvers[g.Partition].allow(time.Now())) {
				_ = p.host.Start(ctx, g, change)
			}
		}
	}
}

// Drain hands every leadership to another node, so that stopping this one costs
// no election. It returns when none is left that could move, or when ctx ends.
func (p *Placer) Drain(ctx context.Context) {
	p.host.DeclineLeadership(true)
	for moving := true; moving && async.Sleep(ctx, drainPause); {
		moving = false
		groups, _ := p.host.Led(ctx)
		for _, g := range groups {
			if change, ok := successor(g, p.Cache.View().Ring.Replicas(g.Partition)); ok {
				moving = true
				_ = p.host.Start(ctx, g, change)
			}
		}
	}
}
