package replica

import (
	"math"
	"time"
)

const (
	// The time between a busy node's syncs is gapPerEntry for each entry that it appends
	// in a second, for each of its cores, but no less than minGap and no more than maxGap.
	gapPerEntry = 30 * time.Microsecond
	minGap      = 5 * time.Millisecond
	maxGap      = 20 * time.Millisecond
	// rateWindow is about how long an entry counts towards that rate.
	rateWindow = 250 * time.Millisecond
	// burst is how far ahead of that pace a node may run, so that a few trips never wait.
	burst = 100 * minGap
	// After maxSoloSyncs syncs in a row for one group each, a delay would batch nothing.
	maxSoloSyncs = 4
)

// syncPacer spaces out the cycles of a busy node. A cycle's sync and calls cost far more
// than a command, so fewer and larger cycles leave more CPU for other work.
type syncPacer struct {
	cores     int
	rate      float64   // entries a second
	last      time.Time // of the latest sync
	due       time.Time // when the syncs so far would have ended, each after its gap
	soloSyncs int
}

func (p *syncPacer) synced(now time.Time, groups, entries int) {
	if p.soloSyncs++; groups > 1 {
		p.soloSyncs = 0
	}
	kept := math.Exp(-max(now.Sub(p.last), 0).Seconds() / rateWindow.Seconds())
	p.rate, p.last = p.rate*kept+float64(entries)/rateWindow.Seconds(), now
	gap := min(max(time.Duration(p.rate)*gapPerEntry/time.Duration(p.cores), minGap), maxGap)
	p.due = now.Add(min(max(p.due.Sub(now), 0), burst) + gap)
}

// delay is how long the next cycle should wait, at most maxGap.
func (p *syncPacer) delay(now time.Time) time.Duration {
	if p.soloSyncs >= maxSoloSyncs {
		return 0
	}
	return max(p.due.Sub(now), burst) - burst
}
