package replica

import "time"

const (
	// syncGap is the least time between a busy node's syncs.
	syncGap = 5 * time.Millisecond
	// burst is how far ahead of that pace a node may run, so that a few trips never wait.
	burst = 100 * syncGap
	// After maxSoloSyncs syncs in a row for one group each, a delay would batch nothing.
	maxSoloSyncs = 4
)

// syncPacer spaces out the cycles of a busy node. A cycle's sync and calls cost far more
// than a command, so fewer and larger cycles leave more CPU for positions.
type syncPacer struct {
	due       time.Time // when the syncs so far would have ended, at one per syncGap
	soloSyncs int
}

func (p *syncPacer) synced(now time.Time, groups int) {
	if groups == 0 {
		return
	}
	if p.soloSyncs++; groups > 1 {
		p.soloSyncs = 0
	}
	p.due = now.Add(min(max(p.due.Sub(now), 0), burst) + syncGap)
}

// delay is how long the next cycle should wait, at most syncGap.
func (p *syncPacer) delay(now time.Time) time.Duration {
	if p.soloSyncs >= maxSoloSyncs {
		return 0
	}
	return max(p.due.Sub(now), burst) - burst
}
