package overview

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// missedFor is how long a booking that found no driver stays before the desk.
	missedFor = time.Hour
	// maxRecalled bounds the unmatched trips that are read from a replica that has just opened.
	maxRecalled = 1000
)

// misses remembers the advance bookings that have lately ended unmatched. The disk has trips in
// the order of their booking, where one from last week lies under all that have failed since.
type misses struct {
	mu       sync.Mutex
	endedMs  map[int]map[string]int64 // by partition and id
	recalled map[int]*partition.Machine
}

// TripChanged hears of each change of status that one of the node's replicas applies.
func (s *Service) TripChanged(p int, t *dispatch.Trip) { s.misses.note(p, t) }

func (m *misses) note(p int, t *dispatch.Trip) {
	if t.Status != dispatch.Unmatched || t.NotBefore() == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.endedMs[p] == nil {
		m.endedMs[p] = map[string]int64{}
	}
	if m.forget(p); len(m.endedMs[p]) < maxUpcoming {
		m.endedMs[p][t.ID] = t.History[len(t.History)-1].At
	}
}

// forget needs the lock.
func (m *misses) forget(p int) {
	oldestMs := time.Now().Add(-missedFor).UnixMilli()
	maps.DeleteFunc(m.endedMs[p], func(_ string, atMs int64) bool { return atMs < oldestMs })
}

// read looks on the disk for those from before the replica opened, and leaves what it cannot read to the next call.
func (m *misses) read(p int, machine *partition.Machine) (missed []booking) {
	m.mu.Lock()
	recalled := m.recalled[p] == machine
	m.mu.Unlock()
	if !recalled {
		page, err := machine.List(partition.Filter{Status: dispatch.Unmatched}, "", maxRecalled)
		for _, t := range page.Trips {
			m.note(p, t)
		}
		recalled = err == nil
	}

	m.mu.Lock()
	if m.forget(p); recalled {
		m.recalled[p] = machine
	}
	ids := slices.Collect(maps.Keys(m.endedMs[p]))
	m.mu.Unlock()
	for _, id := range ids {
		if t, err := machine.Trip(id); err == nil && t != nil {
			missed = append(missed, bookingOf(t))
		}
	}
	return missed
}
