package positions

import (
	"slices"
	"sync"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
)

// maxChanges bounds the drivers waiting to have their status sent. Past it, the
// status of every driver is sent instead.
const maxChanges = 1 << 16

// DriverChanged tells the tracker that a durable record has changed, so that
// searches see it without waiting for a heartbeat. It never blocks.
func (t *Tracker) DriverChanged(_ int, d *dispatch.Driver) { t.changes.add(d) }

// publishStatus sends the present status of those of the drivers whose homes this node leads.
// pausedAt has the Driver.PausedAt of those whose records have changed, since a
// free driver's is not in memory.
func (t *Tracker) publishStatus(drivers []string, pausedAt map[string]int64) {
	t.currentLayout()
	for ids := range slices.Chunk(drivers, runRecords) {
		records, known := t.restamp(ids, pausedAt)
		hooks := t.hooks.Load()
		for i, id := range ids {
			home := t.homeOf(id)
			if hooks.onChange(home, id); records[i].TimeMs != 0 {
				hooks.recall(id, &records[i], known[i])
				hooks.watch(home, id, &records[i], known[i])
			}
		}
	}
}

// restamp gives the positions that it has sent, or zero ones, and the durable records.
// It reads those under the lock, which is what lets a heartbeat read them without it.
func (t *Tracker) restamp(ids []string, pausedAt map[string]int64) ([]record, []*dispatch.Driver) {
	records, drivers := make([]record, len(ids)), make([]*dispatch.Driver, len(ids))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.index.Update(ids, func(i int, old *record) (record, bool) {
		partition := t.homeOf(ids[i])
		known := t.driverStateOf(partition, ids[i])
		if !known.driver.Available() {
			delete(t.hints, ids[i])
		}
		if old == nil {
			return record{}, false
		}
		next, status := *old, t.config.Host.Status(partition)
		if !t.stampAsLeader(&next, known, status) {
			return record{}, false
		}
		if atMs, changed := pausedAt[ids[i]]; changed {
			if next.Value.flags &^= paused; atMs > firstHeardMs(&next) {
				next.Value.flags |= paused
			}
		}
		t.sendCopies(ids[i], &next, nil, t.homePeers(partition, status))
		records[i], drivers[i] = next, known.driver
		return next, true
	})
	return records, drivers
}

// publishNewlyLed corrects the copies of every driver whose home this node has
// begun to lead: the last leader may have stopped between a commit and its
// copies. ledTerms has the term in which that was last done, by partition.
func (t *Tracker) publishNewlyLed(ledTerms []uint64) {
	var newlyLed []bool
	for p := range ledTerms {
		if status := t.config.Host.Status(p); status != nil && status.Leading && status.Term != ledTerms[p] {
			if newlyLed == nil {
				newlyLed = make([]bool, t.partitions)
			}
			ledTerms[p], newlyLed[p] = status.Term, true
		}
	}
	for cursor := geo.ScanStart; newlyLed != nil && cursor > 0; {
		var ids []string
		t.mu.RLock()
		cursor = t.index.Scan(cursor, scanRecords, func(id string, _ record) {
			if newlyLed[t.homeOf(id)] {
				ids = append(ids, id)
			}
		})
		t.mu.RUnlock()
		t.publishStatus(ids, nil)
	}
}

// changes carries the ids of changed drivers from the Raft loop to Run.
type changes struct {
	arrived chan struct{}

	mu         sync.Mutex
	ids        []string         // in order, since that of two who enter an airport counts
	pausedAt   map[string]int64 // by driver
	overflowed bool
}

func (c *changes) add(d *dispatch.Driver) {
	c.mu.Lock()
	if c.pausedAt == nil {
		c.pausedAt = map[string]int64{}
	}
	if len(c.ids) < maxChanges {
		c.ids, c.pausedAt[d.ID] = append(c.ids, d.ID), d.PausedAt
	} else {
		c.overflowed = true
	}
	c.mu.Unlock()
	async.Signal(c.arrived)
}

func (c *changes) take() (ids []string, pausedAt map[string]int64, overflowed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids, pausedAt, overflowed = c.ids, c.pausedAt, c.overflowed
	c.ids, c.pausedAt, c.overflowed = nil, nil, false
	return ids, pausedAt, overflowed
}
