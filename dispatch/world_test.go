package dispatch_test

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/wire"
)

// store is a dispatch.Store in memory.
type store struct {
	noPeople
	trips    map[string]*dispatch.Trip
	drivers  map[string]*dispatch.Driver
	riders   map[string]*dispatch.Rider
	receipts map[[2]string]*dispatch.Receipt
	queue    map[string]int64       // of the airport that the partition is named for: when each driver entered
	vehicle  *dispatch.Registration // that the partition is named for
	clock    int64
	region   string
	postings []fare.Posting
	events   []dispatch.Event
	settled  []*dispatch.Settlement
}

func (s *store) Trip(id string) *dispatch.Trip     { return s.trips[id] }
func (s *store) PutTrip(t *dispatch.Trip)          { s.trips[t.ID] = t }
func (s *store) Driver(id string) *dispatch.Driver { return s.drivers[id] }
func (s *store) PutDriver(d *dispatch.Driver)      { s.drivers[d.ID] = d }
func (s *store) Rider(id string) *dispatch.Rider   { return s.riders[id] }
func (s *store) Freeze() *dispatch.Freeze          { return &dispatch.Freeze{} }
func (s *store) PutRider(r *dispatch.Rider)        { s.riders[r.ID] = r }
func (s *store) Emit(e dispatch.Event)             { s.events = append(s.events, e) }
func (s *store) Clock() int64                      { return s.clock }
func (s *store) SetClock(now int64)                { s.clock = now }

func (s *store) Registration(string) *dispatch.Registration { return s.vehicle }
func (s *store) PutRegistration(r *dispatch.Registration)   { s.vehicle = r }

func (s *store) Enqueue(_ string, e dispatch.QueueEntry) { s.queue[e.DriverID] = e.EnteredUs }
func (s *store) Dequeue(_, driverID string)              { delete(s.queue, driverID) }

func (s *store) Receipt(rider, key string) *dispatch.Receipt {
	return s.receipts[[2]string{rider, key}]
}

func (s *store) PutReceipt(rider, key string, r *dispatch.Receipt) {
	s.receipts[[2]string{rider, key}] = r
}

func (s *store) PutSettlement(x *dispatch.Settlement) { s.settled = append(s.settled, x) }

func (s *store) Settlement(account fare.Account, key string) *dispatch.Settlement {
	for _, x := range s.settled {
		if x.Account == account && x.Key == key {
			return x
		}
	}
	return nil
}

func (s *store) DeleteReceipt(rider, key string) { delete(s.receipts, [2]string{rider, key}) }

// world gives every trip, driver and rider a partition of its own, named by its
// id, and holds the messages between them until a test delivers them.
type world struct {
	t        *testing.T
	now      int64
	stores   map[string]*store
	inFlight []envelope
	calls    dispatch.Token
}

type envelope struct {
	from, to string
	dispatch.Message
}

const (
	offerTimeoutMs  = 15_000
	searchTimeoutMs = 300_000
)

func newWorld(t *testing.T) *world { return &world{t: t, now: 1_000_000, stores: map[string]*store{}} }

func (w *world) at(id string) *store {
	if w.stores[id] == nil {
		w.stores[id] = &store{
			trips: map[string]*dispatch.Trip{}, drivers: map[string]*dispatch.Driver{},
			riders: map[string]*dispatch.Rider{}, receipts: map[[2]string]*dispatch.Receipt{},
			queue: map[string]int64{},
		}
	}
	return w.stores[id]
}

func (w *world) trip(id string) *dispatch.Trip     { return w.at(id).trips[id] }
func (w *world) driver(id string) *dispatch.Driver { return w.at(id).drivers[id] }
func (w *world) ids() []string                     { return slices.Sorted(maps.Keys(w.stores)) }

func (w *world) token() dispatch.Token {
	w.calls++
	return w.calls
}

// apply runs a command at a partition, and checks that it left the records that
// were stored before it untouched.
func (w *world) apply(at string, c dispatch.Command) dispatch.Result {
	w.t.Helper()
	c.At, c.Version = cmp.Or(c.At, w.now), cmp.Or(c.Version, dispatch.Newest)
	trip, driver := w.trip(at), w.driver(at)
	tripWas, driverWas := wire.Marshal(trip), wire.Marshal(driver)
	result, messages, err := dispatch.Apply(w.at(at), c)
	if err != nil {
		w.t.Fatal(err)
	}
	if !slices.Equal(wire.Marshal(trip), tripWas) || !slices.Equal(wire.Marshal(driver), driverWas) {
		w.t.Fatalf("%+v changed a stored record in place", c)
	}
	for _, m := range messages {
		w.inFlight = append(w.inFlight, envelope{from: at, to: cmp.Or(m.Home(), m.TripID), Message: m})
	}
	return result
}

// boardIfAsked applies a command, by way of the driver's home if it is a start that needs a Board.
func (w *world) boardIfAsked(at string, c dispatch.Command) dispatch.Result {
	result := w.apply(at, c)
	if result.Refusal == nil || result.Refusal.Code != dispatch.NotBoarded {
		return result
	}
	if boarded := w.board(result.Trip); boarded.Refusal != nil {
		return boarded
	}
	c.Act.Boarded = result.Trip.Attempt.Number
	return w.apply(at, c)
}

func (w *world) board(t *dispatch.Trip) dispatch.Result {
	return w.apply(t.DriverID, dispatch.Command{Board: &dispatch.Board{DriverID: t.DriverID, TripID: t.ID, Attempt: t.Attempt.Number}})
}

// deliver hands over the oldest message on the same path as the i-th.
func (w *world) deliver(i int) envelope {
	chosen := w.inFlight[i]
	i = slices.IndexFunc(w.inFlight, func(e envelope) bool { return e.from == chosen.from && e.to == chosen.to })
	e := w.inFlight[i]
	w.inFlight = slices.Delete(w.inFlight, i, i+1)
	w.apply(e.to, dispatch.Command{Message: &e.Message})
	return e
}

// round asks for the trip's deadline to be checked, and offers it to the driver, if any.
func (w *world) round(tripID, driverID string) dispatch.Command {
	r := &dispatch.Round{Due: []string{tripID}, OfferTimeoutMs: offerTimeoutMs, SearchTimeoutMs: searchTimeoutMs}
	if t := w.trip(tripID); t != nil && driverID != "" {
		r.Pairings = []dispatch.Pairing{{TripID: tripID, DriverID: driverID, Attempt: t.NextAttempt()}}
	}
	return dispatch.Command{Round: r}
}

// booked is what the rider's home would say of a trip whose Create is in flight.
func (w *world) booked(tripID string) *dispatch.Trip {
	for _, e := range w.inFlight {
		if e.Type == dispatch.MsgCreate && e.TripID == tripID {
			return e.Trip
		}
	}
	return nil
}
