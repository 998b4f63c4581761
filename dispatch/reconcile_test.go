package dispatch_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

// snapshot copies every partition. Records are immutable, so it shares them.
func (w *world) snapshot() map[string]*store {
	copies := map[string]*store{}
	for id, s := range w.stores {
		c := *s
		c.trips, c.drivers, c.riders = maps.Clone(s.trips), maps.Clone(s.drivers), maps.Clone(s.riders)
		c.receipts, c.queue, c.postings = maps.Clone(s.receipts), maps.Clone(s.queue), slices.Clone(s.postings)
		copies[id] = &c
	}
	return copies
}

// rollBack takes about half of the partitions back, each to any of the snapshots, and gives their horizons.
func (w *world) rollBack(random *rand.Rand, snapshots []map[string]*store) map[string]int64 {
	horizons := map[string]int64{}
	for _, id := range w.ids() {
		if random.IntN(2) == 0 {
			w.stores[id] = snapshots[random.IntN(len(snapshots))][id]
			horizons[id] = w.at(id).clock
		}
	}
	return horizons
}

// reconcile does what a recovery does, but each partition stops at its first repair that does not land.
func (w *world) reconcile(horizons map[string]int64, lands func() bool) ([]dispatch.Repair, []dispatch.Finding) {
	repair := func(r dispatch.Repair) { w.apply(cmp.Or(r.Home, r.TripID), dispatch.Command{Repair: &r}) }
	for _, e := range w.inFlight {
		if e.Type == dispatch.MsgCreate {
			repair(dispatch.Resend(e.Message))
		}
	}
	w.inFlight = nil

	var ties dispatch.Ties
	for _, id := range w.ids() {
		s := w.at(id)
		if t := s.trips[id]; t != nil && !t.Status.Finished() {
			ties.Trips = append(ties.Trips, t)
		}
		ties.Add(dispatch.Ties{Drivers: slices.Collect(maps.Values(s.drivers)), Riders: slices.Collect(maps.Values(s.riders))})
		if s.vehicle != nil {
			ties.Vehicles = append(ties.Vehicles, s.vehicle)
		}
		for _, driver := range slices.Sorted(maps.Keys(s.queue)) {
			ties.Queued = append(ties.Queued, dispatch.Queued{AirportID: id, Entry: dispatch.QueueEntry{DriverID: driver, EnteredUs: s.queue[driver]}})
		}
	}
	horizon := func(id string) int64 {
		if at, rebuilt := horizons[id]; rebuilt {
			return at
		}
		return dispatch.Intact
	}
	dangling := ties.Dangling()
	repairs, findings := dispatch.Reconcile(ties, dispatch.Horizons{OfHome: horizon, OfTrip: horizon},
		func(id string) bool { return slices.Contains(dangling, id) && w.trip(id) == nil })
	stopped := map[string]bool{}
	for _, r := range repairs {
		at := cmp.Or(r.Home, r.TripID)
		if stopped[at] = stopped[at] || !lands(); !stopped[at] {
			repair(r)
		}
	}
	return repairs, findings
}

func always() bool { return true }

func underWay(t *dispatch.Trip) bool {
	return t != nil && t.Status.Assigned() && t.Status != dispatch.Offered
}

// TestPartitionsAgreeAgainAfterAnyRollback rolls partitions back by different amounts in the
// middle of a busy run, and interrupts the recovery. The guarantees must hold from then on.
func TestPartitionsAgreeAgainAfterAnyRollback(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(210) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := &crowd{world: newWorld(t), rand: rand.New(rand.NewPCG(seed, 2)), keys: map[[2]string]string{}, left: map[[2]string]bool{}, seen: seen, slow: seed%3 == 1, desk: seed >= 120}
			c.editing = seed >= 180
			var snapshots []map[string]*store
			for i := range 400 {
				if c.step(); i >= 200 && i%40 == 39 {
					snapshots = append(snapshots, c.snapshot())
				}
			}
			truth, horizons := c.snapshot(), c.rollBack(c.rand, snapshots)
			c.now += 1000 // past every skewed clock
			if seed%2 == 0 {
				c.reconcile(horizons, func() bool { return c.rand.IntN(2) == 0 })
			}
			_, findings := c.reconcile(horizons, always)
			for _, f := range findings {
				seen[fmt.Sprintf("%s to %s", f.Was, cmp.Or(f.Now, "lost"))]++
				if got := c.trip(f.TripID); f.Now != "" && got.Status != f.Now {
					t.Fatalf("%s is %s, and was reported as %+v", f.TripID, got.Status, f)
				}
			}

			c.rolledBack, c.copies, c.starts = true, nil, nil
			c.trips = slices.DeleteFunc(c.trips, func(id string) bool { return c.trip(id) == nil })
			clear(c.keys)
			clear(c.left)
			c.checkGuarantees()
			for _, id := range c.trips {
				c.checkAgainstTruth(id, truth, horizons)
			}
			for len(c.inFlight) > 0 {
				c.deliver(0)
			}
			if again, _ := c.reconcile(horizons, always); len(again) > 0 {
				t.Fatalf("a second recovery still repairs %+v", again[0])
			}
			for range 150 {
				c.step()
				c.checkGuarantees()
			}
			c.windDown()
		})
	}
	for _, what := range []string{"accepted to lost", "searching to accepted", "searching to cancelled", "accepted to searching", "accepted to in_progress", "in_progress to completed", "witnessed"} {
		if seen[what] == 0 {
			t.Errorf("%q never came up: the test explores too little: %v", what, seen)
		}
	}
}

// checkAgainstTruth wants a ride that was under way to go on, if its trip or both of its homes remember it.
func (c *crowd) checkAgainstTruth(id string, truth map[string]*store, horizons map[string]int64) {
	intact := func(id string) bool { _, rebuilt := horizons[id]; return !rebuilt }
	got, want := c.trip(id), cmp.Or(truth[id], &store{}).trips[id]
	if open := fmt.Sprint(c.at(got.RiderID).riders[got.RiderID]); !got.Status.Finished() && !got.Hailed && !strings.Contains(open, "{"+id+" ") {
		c.t.Fatalf("%s is %s, and its rider has %s", id, got.Status, open)
	}
	if !underWay(want) {
		return
	}
	h := truth[want.DriverID].drivers[want.DriverID].Hold(id)
	if intact(id) && got.Version != want.Version {
		c.t.Fatalf("%s was not rolled back, and went from %+v to %+v", id, want, got)
	}
	if !intact(id) && intact(want.DriverID) && intact(want.RiderID) && h.Stage != dispatch.Offered {
		if c.seen["witnessed"]++; !underWay(got) || got.DriverID != want.DriverID || h.Stage == dispatch.InProgress && got.Status != h.Stage {
			c.t.Fatalf("%s was %s with %s, who knew it, and is now %s with %q", id, want.Status, want.DriverID, got.Status, got.DriverID)
		}
	}
}

func TestNoVehicleHasTwoDriversOrStaysTakenAfterARollback(t *testing.T) {
	repaired := 0
	for seed := range uint64(80) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := &fleet{world: newWorld(t), rand: rand.New(rand.NewPCG(seed, 3)), seen: map[string]int{}}
			var snapshots []map[string]*store
			for i := range 200 {
				if f.step(); i%40 == 39 {
					snapshots = append(snapshots, f.snapshot())
				}
			}
			truth, horizons := f.snapshot(), f.rollBack(f.rand, snapshots)
			if seed%2 == 0 {
				f.reconcile(horizons, func() bool { return f.rand.IntN(2) == 0 })
			}
			repairs, _ := f.reconcile(horizons, always)
			repaired += len(slices.DeleteFunc(repairs, func(r dispatch.Repair) bool { return r.Vehicle == nil }))
			for _, id := range fleetDrivers {
				_, rebuilt := horizons[id]
				if was := cmp.Or(truth[id], &store{}).drivers[id]; !rebuilt && was != nil && !was.Offline && f.driver(id).VehicleID() != was.VehicleID() {
					t.Fatalf("%s was not rolled back, and went from %q to %q", id, was.VehicleID(), f.driver(id).VehicleID())
				}
			}
			f.trips, f.pending = nil, nil
			f.check()
			for _, id := range f.ids() {
				if f.trip(id) != nil {
					f.cancel(id)
				}
			}
			f.windDown()
		})
	}
	if repaired < 10 {
		t.Errorf("%d vehicles were repaired: the test explores too little", repaired)
	}
}

func TestARideThatOnlyItsDriverKnowsToHaveStartedIsNotCancelled(t *testing.T) {
	w := newWorld(t)
	book := w.apply("r", dispatch.Command{Book: &dispatch.Book{TripID: "t", MaxOpenRides: 1, Request: dispatch.Request{RiderID: "r", Kind: dispatch.Ride}}})
	w.deliver(0)
	w.at("r").riders["r"] = &dispatch.Rider{ID: "r"} // it has had the Close
	w.at("d").drivers["d"] = &dispatch.Driver{ID: "d", Holds: []dispatch.Hold{{TripID: book.TripID, Attempt: 1, Stage: dispatch.InProgress}}}
	w.reconcile(map[string]int64{"t": 0}, always)
	if got := w.trip("t"); got.Status != dispatch.Completed || got.DriverID != "d" || w.driver("d").Hold("t") != nil {
		t.Errorf("the trip is %s with %q, who has %+v", got.Status, got.DriverID, w.driver("d").Holds)
	}
}

func TestALostTripsKeyBooksAgain(t *testing.T) {
	w := newWorld(t)
	book := func(id string) string {
		return w.apply("r", dispatch.Command{Book: &dispatch.Book{TripID: id, Key: "k", MaxOpenRides: 1, Request: dispatch.Request{RiderID: "r", Kind: dispatch.Ride}}}).TripID
	}
	book("first")
	w.deliver(0)
	w.stores["first"] = nil
	if _, findings := w.reconcile(map[string]int64{"first": 0}, always); !slices.Equal(findings, []dispatch.Finding{{TripID: "first", RiderID: "r"}}) {
		t.Errorf("the findings are %+v", findings)
	}
	if got := book("second"); got != "second" {
		t.Errorf("the retry gave trip %q", got)
	}
}

func TestWhatStripeHasDoneIsPostedOnceAndNotDoneAgain(t *testing.T) {
	w := newWorld(t)
	w.at("t").PutTrip(&dispatch.Trip{
		ID: "t", Request: dispatch.Request{RiderID: "r", Card: &dispatch.Card{Customer: "cus"}}, Status: dispatch.InProgress, DriverID: "d",
		History: []dispatch.Change{{Status: dispatch.InProgress}}, Terms: &fare.Terms{Rates: fare.Rates{Currency: "USD"}},
	})
	moved := func(index int, cause fare.Cause, amount int64, charge string) *dispatch.Movement {
		return &dispatch.Movement{
			Transfer: index, Attempt: 1, Cause: cause, Amount: amount, Currency: "USD", Charge: charge,
			Outcome: dispatch.Outcome{Status: dispatch.TransferSucceeded, Reference: fmt.Sprint("ref", index)},
		}
	}
	// The transfer at index 2 was declined.
	for range 2 {
		for _, m := range []*dispatch.Movement{moved(0, fare.ForFare, 1000, ""), moved(1, fare.ForRefund, 100, "ref0"), moved(3, fare.ForTip, 250, "")} {
			if w.apply("t", dispatch.Command{Repair: &dispatch.Repair{TripID: "t", Movement: m}}); !w.trip("t").Knows(*m) {
				t.Fatalf("%+v was not adopted: %+v", m, w.trip("t").Payment)
			}
		}
	}
	w.wantPosted(0, 1250, -100)

	retry := dispatch.Amend{Cause: fare.ForTip, Amount: 250, Key: "lost"}
	if first, again := w.amend(retry, ""), w.amend(retry, ""); first.Posting != again.Posting || again.Trip.Payment.Has(dispatch.TransferPending) {
		t.Errorf("the tip's retry gave postings %d and %d, and left %+v", first.Posting, again.Posting, again.Trip.Payment)
	}
	if trip := w.amend(dispatch.Amend{Cause: fare.ForTip, Amount: 250, Key: "new"}, "").Trip; trip.Status != dispatch.Completed || trip.Payment.Tipped != 500 || len(trip.Payment.Transfers) != 5 {
		t.Errorf("a second tip left a trip that is %s with %+v", trip.Status, trip.Payment)
	}
}
