package metrics

import (
	"slices"
	"sync"

	"github.com/hailring/hailring/dispatch"
)

// Bounds are the upper ends of a Histogram's buckets, in seconds.
var Bounds = [...]float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300}

// Histogram counts waits.
type Histogram struct {
	Count   uint64
	SumS    float64
	AtMostS [len(Bounds)]uint64 // by Bounds; each includes those before it
}

func (h *Histogram) add(seconds float64) {
	h.Count++
	h.SumS += seconds
	for i, bound := range Bounds {
		if seconds <= bound {
			h.AtMostS[i]++
		}
	}
}

// TripCounts is what has happened to trips while this node led their partitions.
type TripCounts struct {
	Requested, Completed, Cancelled, Unmatched uint64
	// Assigned counts the offers that operators made, and Hailed the trips that began in the street.
	Assigned, Hailed                      uint64
	Edits, StopsDone, StopsFailed, Extras uint64
	// ToOffer and ToMatch run from the start of a trip's search to its first offer and first accept.
	ToOffer, ToMatch Histogram
}

type tripCounter struct {
	mu     sync.Mutex
	counts TripCounts
}

func (c *tripCounter) read() TripCounts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts
}

// TripChanged counts a trip that has just taken its status. It is quick enough for the Raft loop.
func (m *Monitor) TripChanged(t *dispatch.Trip) {
	m.trips.mu.Lock()
	defer m.trips.mu.Unlock()
	c := &m.trips.counts
	if t.Version == 1 {
		c.Requested++
	}
	switch t.Status {
	case dispatch.Offered:
		c.ToOffer.addIfFirst(t)
		if t.History[len(t.History)-1].Action == dispatch.AssignAction {
			c.Assigned++
		}
	case dispatch.InProgress:
		if t.Hailed {
			c.Hailed++
		}
	case dispatch.Accepted:
		c.ToMatch.addIfFirst(t)
	case dispatch.Completed:
		c.Completed++
	case dispatch.Cancelled:
		c.Cancelled++
	case dispatch.Unmatched:
		c.Unmatched++
	}
}

// EventEmitted counts edits, marked stops and extras by their events. It is quick enough for the Raft loop.
func (m *Monitor) EventEmitted(kind string) {
	m.trips.mu.Lock()
	defer m.trips.mu.Unlock()
	switch c := &m.trips.counts; kind {
	case dispatch.EventUpdated:
		c.Edits++
	case dispatch.EventStopDone:
		c.StopsDone++
	case dispatch.EventStopFailed:
		c.StopsFailed++
	case dispatch.EventExtraSet:
		c.Extras++
	}
}

// addIfFirst adds the time that a trip searched for its status, unless it has had that before.
func (h *Histogram) addIfFirst(t *dispatch.Trip) {
	first := func(status dispatch.Status) int {
		return slices.IndexFunc(t.History, func(c dispatch.Change) bool { return c.Status == status })
	}
	if began, reached := first(dispatch.Searching), first(t.Status); began >= 0 && reached == len(t.History)-1 {
		h.add(float64(t.History[reached].At-t.History[began].At) / 1000)
	}
}
