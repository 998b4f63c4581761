package partition

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/hailring/hailring/dispatch"
)

// Trip is the trip as this replica knows it, or nil.
func (m *Machine) Trip(id string) (*dispatch.Trip, error) { return m.trips.published(id) }

// Unexplained is the trip, which may be nil, without its Candidates and its
// Rules. They are most of its bytes, and few who read it want them.
func Unexplained(t *dispatch.Trip) *dispatch.Trip {
	if t == nil || t.Candidates == nil && (t.Terms == nil || t.Terms.Rules == nil) {
		return t
	}
	brief := *t
	brief.Candidates, brief.Terms = nil, t.Terms.Booked()
	return &brief
}

// OpenTrip is the trip if it is open, else nil. It reads only memory.
func (m *Machine) OpenTrip(id string) *dispatch.Trip { return m.trips.inMemory(id) }

// Driver is the driver's record as this replica knows it, or nil.
func (m *Machine) Driver(id string) (*dispatch.Driver, error) { return m.drivers.published(id) }

// Registration is the vehicle's record as this replica knows it, or nil.
func (m *Machine) Registration(id string) (*dispatch.Registration, error) {
	return m.vehicles.published(id)
}

// Receipt is that of a rider's idempotency key as this replica knows it, or nil.
func (m *Machine) Receipt(riderID, idempotencyKey string) (*dispatch.Receipt, error) {
	return m.receipts.published(receiptID(riderID, idempotencyKey))
}

// readError goes after a read: one that overlapped Close cannot be trusted.
func (m *Machine) readError(err error) error {
	if m.isClosed() {
		return ErrClosed
	}
	return err
}

// OpenTrips lists the open trips in no order, and gives the partition's clock.
func (m *Machine) OpenTrips() (trips []*dispatch.Trip, clock int64) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.AppendSeq(make([]*dispatch.Trip, 0, len(m.trips.live)), maps.Values(m.trips.live)), m.clock.now
}

// TripsChanged is closed when any trip next changes.
func (m *Machine) TripsChanged() <-chan struct{} { return m.tripsChanged.next() }

// AwaitTrip returns the trip once ready says so, or as it is when ctx ends. It
// returns nil at once if there is no such trip.
func (m *Machine) AwaitTrip(ctx context.Context, id string, ready func(*dispatch.Trip) bool) (*dispatch.Trip, error) {
	w := m.watch(id)
	defer m.unwatch(id, w)
	return m.trips.await(ctx, id, &w.changed, func(t *dispatch.Trip) bool { return t == nil || ready(t) })
}

// AwaitDriver returns the driver's record, which may be nil, once ready says so,
// or as it is when ctx ends.
func (m *Machine) AwaitDriver(ctx context.Context, id string, ready func(*dispatch.Driver) bool) (*dispatch.Driver, error) {
	return m.drivers.await(ctx, id, &m.driversChanged, ready)
}

func (t *table[T]) await(ctx context.Context, id string, changes *signal, ready func(*T) bool) (*T, error) {
	for {
		changed := changes.next()
		record, err := t.published(id)
		if err != nil || ready(record) {
			return record, err
		}
		select {
		case <-changed:
		case <-t.draft.machine.closed:
			return nil, ErrClosed
		case <-ctx.Done():
			return record, nil
		}
	}
}

// watcher is shared by all who wait on one trip.
type watcher struct {
	waiting int
	changed signal
}

func (m *Machine) watch(id string) *watcher {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.watchers[id] == nil {
		m.watchers[id] = &watcher{}
	}
	m.watchers[id].waiting++
	return m.watchers[id]
}

func (m *Machine) unwatch(id string, w *watcher) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if w.waiting--; w.waiting == 0 {
		delete(m.watchers, id)
	}
}

// signal wakes everyone who waits for the next change. Take the channel before
// looking at the state, and no change is missed.
type signal struct {
	mu sync.Mutex
	ch chan struct{} // nil while nobody waits
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}
