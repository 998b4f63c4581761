package matching

import (
	"cmp"
	"slices"
	"sync"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
)

// backlog keeps the waiting and scheduled trips in order from pass to pass. Trips
// are immutable, so one that has not changed is known by its address, and a pass
// neither sorts it again nor reads it. The planner alone changes the backlog.
type backlog struct {
	order   []*backlogEntry // oldest first
	byTrip  map[*dispatch.Trip]*backlogEntry
	updates uint64

	mu   sync.RWMutex // guards byID and the candidates, for other goroutines' reads
	byID map[string]*backlogEntry
}

type backlogEntry struct {
	trip  *dispatch.Trip
	dueAt int64
	// deadline leaves out the search timeout, which may change.
	deadline   int64
	update     uint64 // the last that listed the trip
	waiting    bool   // or else scheduled
	counted    bool   // as demand
	considered bool
	candidates []match.Candidate
}

func (e *backlogEntry) compare(other *backlogEntry) int {
	if e.dueAt != other.dueAt {
		return cmp.Compare(e.dueAt, other.dueAt)
	}
	return cmp.Compare(e.trip.ID, other.trip.ID)
}

// update takes all the open trips. It returns those that are neither waiting nor
// scheduled, and the entries that are new or have changed.
func (b *backlog) update(open []*dispatch.Trip) (others []*dispatch.Trip, changed []*backlogEntry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.order) == 0 { // a map would stay as large as it ever was
		b.order, b.byTrip, b.byID = nil, map[*dispatch.Trip]*backlogEntry{}, map[string]*backlogEntry{}
	}
	b.updates++
	var added []*backlogEntry
	for _, t := range open {
		e := b.byTrip[t]
		if e == nil {
			if !t.Waiting() && t.Status != dispatch.Scheduled {
				others = append(others, t)
				continue
			}
			dueAt := max(t.CreatedAt, t.NotBefore())
			if e = b.byID[t.ID]; e == nil || e.dueAt != dueAt { // an edit has moved it, and the old entry goes
				e = &backlogEntry{dueAt: dueAt}
				b.byID[t.ID], added = e, append(added, e)
			}
			delete(b.byTrip, e.trip)
			e.trip, e.waiting, e.deadline = t, t.Waiting(), t.Deadline(0)
			b.byTrip[t], changed = e, append(changed, e)
		}
		e.update = b.updates
	}
	b.order = slices.DeleteFunc(b.order, func(e *backlogEntry) bool {
		if e.update != b.updates {
			delete(b.byTrip, e.trip)
			if b.byID[e.trip.ID] == e {
				delete(b.byID, e.trip.ID)
			}
		}
		return e.update != b.updates
	})
	b.insert(added)
	return others, changed
}

// insert merges from the back, where nearly all new trips belong.
func (b *backlog) insert(added []*backlogEntry) {
	slices.SortFunc(added, (*backlogEntry).compare)
	old := len(b.order)
	b.order = append(b.order, added...)
	for left := len(added); left > 0; {
		if old > 0 && b.order[old-1].compare(added[left-1]) > 0 {
			b.order[old+left-1] = b.order[old-1]
			old--
		} else {
			b.order[old+left-1] = added[left-1]
			left--
		}
	}
}

// explain notes the candidates that a round found for each of its trips.
func (b *backlog) explain(trips []*dispatch.Trip, candidates [][]match.Candidate) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range candidates {
		e := b.byID[trips[i].ID]
		e.considered, e.candidates = true, candidates[i]
	}
}

// candidates are those of the latest round that the trip was in. Any goroutine may call it.
func (b *backlog) candidates(tripID string) (_ []match.Candidate, considered bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if e := b.byID[tripID]; e != nil {
		return e.candidates, e.considered
	}
	return nil, false
}
