package replica

import "time"

const (
	// syncGap is the least time between a crowded node's syncs.
	syncGap = 5 * time.Millisecond
	// burst is how far ahead of that pace a node may run, so that a few trips never wait.
	burst = 100 * syncGap
	// After loneSyncs that each served one group, waiting would gather nothing.
	loneSyncs = 4
)

// pace spaces the turns of a busy node. A turn's sync and calls cost far more
// than a command, so fewer and fuller turns leave the processor to positions.
type pace struct {
	due  time.Time // when the syncs so far would have ended, at one per syncGap
	lone int
}

func (p *pace) synced(now time.Time, groups int) {
	if groups == 0 {
		return
	}
	if p.lone++; groups > 1 {
		p.lone = 0
	}
	p.due = now.Add(min(max(p.due.Sub(now), 0), burst) + syncGap)
}

// delay is how long the next turn should wait, at most syncGap.
func (p *pace) delay(now time.Time) time.Duration {
	if p.lone >= loneSyncs {
		return 0
	}
	return max(p.due.Sub(now), burst) - burst
}
