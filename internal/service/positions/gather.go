package positions

import (
	"context"
	"sync"
	"time"
)

// gatherFor is how long a fix waits for others to share its calls.
const gatherFor = 4 * time.Millisecond

// Reporter hears the outcome of a ReportSoon.
type Reporter interface {
	// Reported must not block. Unless done, the fix was not stored or its driver
	// has something to be told, and the Reporter should give it to Report.
	Reported(done bool)
}

// gathering is the fixes that wait for the next batch.
type gathering struct {
	mu        sync.Mutex
	fixes     []Fix
	reporters []Reporter
}

// ReportSoon takes a heartbeat at the cost of one in a batch. It never blocks, so
// the caller must bound the fixes that it has under way.
func (t *Tracker) ReportSoon(fix Fix, r Reporter) {
	g := &t.gathering
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.fixes, g.reporters = append(g.fixes, fix), append(g.reporters, r); len(g.fixes) == 1 {
		time.AfterFunc(gatherFor, t.reportGathered)
	}
}

func (t *Tracker) reportGathered() {
	g := &t.gathering
	g.mu.Lock()
	fixes, reporters := g.fixes, g.reporters
	g.fixes, g.reporters = make([]Fix, 0, len(fixes)), make([]Reporter, 0, len(fixes))
	g.mu.Unlock()

	drivers, failed := t.ReportBatch(context.Background(), fixes) // each hop has its own timeout
	unfinished := make(map[string]bool, len(drivers)+len(failed))
	for _, d := range drivers {
		unfinished[d.ID] = true
	}
	for _, i := range failed {
		unfinished[fixes[i].DriverID] = true
	}
	for i, r := range reporters {
		r.Reported(!unfinished[fixes[i].DriverID])
	}
}
