package people

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
)

// clearSlots covers the phones that one node serves, in 2 MB.
const clearSlots = 1 << 18

// table is this node's copy of the standings.
type table struct {
	loaded   chan struct{} // closed once it is first whole
	loadOnce sync.Once

	mu        sync.RWMutex
	standings dispatch.Standings
	mark      partition.ChangeMark
	suspended int           // how many standings are
	changed   chan struct{} // closed and replaced at each change
	// clear caches the fingerprints of people who have no standing. Each change takes a new seed, which empties it.
	clear []atomic.Uint64
	seed  maphash.Seed
}

func (t *table) setLoaded() { t.loadOnce.Do(func() { close(t.loaded) }) }

func (t *table) position() partition.ChangeMark {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.mark
}

// take merges in the runs that followed a mark. If a recovery has begun the feed again,
// they replace the table, since partition 0 may have lost what that held.
func (t *table) take(from partition.ChangeMark, run partition.ChangeRun) {
	t.mu.Lock()
	defer t.mu.Unlock()
	anew := run.Next.Restored != t.mark.Restored
	if anew && from != t.mark {
		return // another call has overtaken this one
	}
	if anew {
		t.standings, t.suspended, t.mark = dispatch.Standings{}, 0, run.Next
	}
	t.mark.Seq = max(t.mark.Seq, run.Next.Seq)
	for _, e := range run.Entries {
		before := t.countOf(e)
		t.standings.Add(e)
		t.suspended += t.countOf(e) - before
	}
	if anew || len(run.Entries) > 0 {
		close(t.changed)
		t.changed, t.seed = make(chan struct{}), maphash.MakeSeed()
		if t.clear == nil {
			t.clear = make([]atomic.Uint64, clearSlots)
		}
	}
}

func (t *table) countOf(e dispatch.Entry) int {
	if e.Standing != nil && t.standings.ByHash[e.Standing.Hash].Suspended() {
		return 1
	}
	return 0
}

// access needs mu. It spares the many who have no standing a SHA-256 for each key.
func (t *table) access(p dispatch.Person) dispatch.Access {
	if len(t.standings.ByHash) == 0 {
		return dispatch.Access{}
	}
	fingerprint := maphash.Comparable(t.seed, p) | 1
	slot := &t.clear[fingerprint>>1%clearSlots]
	if slot.Load() == fingerprint {
		return dispatch.Access{}
	}
	access := t.standings.Of(p)
	if access == (dispatch.Access{}) {
		slot.Store(fingerprint)
	}
	return access
}
