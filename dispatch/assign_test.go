package dispatch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
)

func (s *script) assign(tripID, driverID string, options map[string]string) *dispatch.Assign {
	a := &dispatch.Assign{TripID: tripID, Pairing: dispatch.Pairing{DriverID: driverID}, OfferTimeoutMs: offerTimeoutMs, Token: s.token(), Call: s.token()}
	if t := s.trip(tripID); t != nil {
		a.Revisions = t.Revisions
	}
	if pickup, dropoff, ok := strings.Cut(options["at"], ","); ok {
		a.Pairing.Slot = dispatch.Slot{PlanVersion: s.driver(driverID).PlanVersion, Pickup: s.number(pickup), Dropoff: s.number(dropoff)}
	}
	if token := options["token"]; token != "" {
		a.Token = dispatch.Token(s.number(token))
	}
	return a
}

// assignOrHail is a careless operator's move, whose verdict must never change once it is given, or a hail.
func (c *crowd) assignOrHail() {
	if c.rand.IntN(12) == 0 {
		id, driverID := fmt.Sprint("t", c.token()), pick(c, someDrivers)
		book := dispatch.Book{TripID: id, Key: id, Call: c.token(), Request: dispatch.Request{Kind: dispatch.Ride, Seats: 1}}
		if c.propose(driverID, dispatch.Command{Hail: &dispatch.Hail{DriverID: driverID, Book: book}}).Trip != nil {
			c.trips = append(c.trips, id)
			c.seen["hailed"]++
		}
		return
	}
	id := c.someTrip()
	for _, other := range c.trips {
		if t := c.trip(other); t != nil && t.Status.Assigned() && t.Status != dispatch.InProgress && c.rand.IntN(2) == 0 {
			id = other
		}
	}
	pairings := c.anyRound(id).Round.Pairings
	if pairings == nil {
		return
	}
	a := &dispatch.Assign{TripID: id, Pairing: pairings[0], OfferTimeoutMs: offerTimeoutMs, Token: c.token(), Call: c.token(), Revisions: c.trip(id).Revisions}
	hadDriver := c.trip(id).Status.Assigned()
	c.propose(id, dispatch.Command{Assign: a})
	if t := c.trip(id); !t.Assigning() || t.Assignment.Call != a.Call {
		return
	}
	c.copies = append(c.copies, func() {
		verdict, before := a.Verdict(c.trip(id)), c.visible(id)
		again := c.apply(id, dispatch.Command{Assign: a}).Refusal
		if after := c.visible(id); after != before || (again == nil) != (verdict == nil) {
			c.t.Fatalf("a late copy of an assign changed %s from %s to %s, and %v to %v", id, before, after, verdict, again)
		}
		if hadDriver && verdict != nil && verdict.Code != dispatch.OfferPending {
			c.seen["move refused"]++
		}
	})
}

func TestARecoveryDuringAMoveKeepsTheRideThatStarted(t *testing.T) {
	for _, drivers := range [][2]string{{"ann", "zoe"}, {"zoe", "ann"}} {
		s := &script{world: newWorld(t), delayed: map[string]bool{}, copies: map[string]func(){}}
		play := func(steps string) {
			for step := range strings.SplitSeq(strings.NewReplacer("OLD", drivers[0], "NEW", drivers[1]).Replace(steps), ";") {
				s.run(strings.Fields(step))
				s.settle()
			}
		}
		play("book t bob; match t OLD; accept t OLD")
		earlier := s.snapshot()["t"]
		play("delay t; assign t NEW; delay NEW; start t OLD")
		s.stores["t"] = earlier
		s.reconcile(map[string]int64{"t": earlier.clock}, always)
		if trip := s.trip("t"); trip.Status != dispatch.InProgress || trip.DriverID != drivers[0] || !s.driver(drivers[1]).Available() {
			t.Errorf("the trip is %s with %q, and %s holds %+v", trip.Status, trip.DriverID, drivers[1], s.driver(drivers[1]).Holds)
		}
	}
}

func TestABookingAwaitsADriverWhoHadDeclinedAndNoOther(t *testing.T) {
	s := desk(t, "ride")
	s.do("match t dan; decline t dan")
	s.patch(dispatch.Patch{PickupAt: new(s.now + 3_600_000)})
	old := s.round("t", "ann")
	old.Round.Pairings[0].Wake = true
	s.do("assign t dan")
	if s.apply("t", old); s.trip("t").Awaits() != "dan" || s.trip("t").Attempt.Live() {
		t.Errorf("the trip is %+v", s.trip("t"))
	}
}
