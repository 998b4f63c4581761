package dispatch_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

// edit works a patch out as a node would, but judges nothing.
func (w *world) edit(t *dispatch.Trip, p dispatch.Patch) (*dispatch.Edit, *dispatch.Refusal) {
	request, fields, refusal := t.Patched(p)
	e := &dispatch.Edit{TripID: t.ID, Basis: t.Basis(), Token: w.token(), Call: w.token(), By: dispatch.ByOperator, Request: request, Fields: fields, Terms: t.Terms}
	if t.Attempt.Live() && w.driver(t.Attempt.DriverID) != nil {
		e.PlanVersion = w.driver(t.Attempt.DriverID).PlanVersion
	}
	return e, refusal
}

// editOrVisit is a careless node's: it leaves the seats to the driver's home.
func (c *crowd) editOrVisit() {
	t := c.trip(c.someTrip())
	if t == nil {
		return
	}
	if t.Status == dispatch.InProgress && len(t.Stops) > 0 && c.rand.IntN(4) > 0 {
		v := &dispatch.Visit{TripID: t.ID, DriverID: t.DriverID, StopID: pick(c, t.Stops).ID, Token: c.token(), Call: c.token(), TripVersion: t.Version}
		v.Mark.Failed = c.rand.IntN(2) == 0
		v.Mark.Returned = v.Mark.Failed && t.Kind == dispatch.Delivery
		if c.propose(t.ID, dispatch.Command{Visit: v}); c.trip(t.ID).Returning {
			c.seen["returned"]++
		}
		return
	}
	patch := pick(c, []dispatch.Patch{
		{Seats: new(1 + c.rand.IntN(5))}, {Seats: new(1 + c.rand.IntN(3))}, {Note: new(fmt.Sprint(c.token()))},
		{Dropoff: &dispatch.End{Point: north(float64(c.token()))}}, {Stops: new(append(slices.Clone(t.Stops), dispatch.Via{Point: north(1)}))},
	})
	if e, refusal := c.edit(t, patch); refusal == nil && len(e.Request.Stops) < 3 {
		e.Release = t.Status == dispatch.Offered && c.rand.IntN(4) == 0
		if c.propose(t.ID, dispatch.Command{Edit: e}); c.trip(t.ID).Proposal != nil {
			c.seen["proposed"]++
		}
	}
}

// checkHolds wants each driver to hold what the trip says, once the two have heard each other.
func (c *crowd) checkHolds() {
	for _, id := range c.trips {
		t := c.trip(id)
		if t == nil || slices.ContainsFunc(c.inFlight, func(e envelope) bool { return e.TripID == id }) {
			continue
		}
		if t.Proposal != nil {
			c.t.Fatalf("%s waits for an answer that will never come", id)
		}
		if !t.Status.Assigned() {
			continue
		}
		got, want := c.driver(t.DriverID).Hold(id), t.HoldFor(t.Request)
		if got.Reserved != 0 || got.Seats != want.Seats || got.Dropoff != want.Dropoff || got.Told() != want.Told() || !slices.Equal(got.Stops, want.Stops) {
			c.t.Fatalf("%s holds %+v, and its trip says %+v", t.DriverID, got, want)
		}
	}
}

func TestGuaranteesUnderEdits(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := &crowd{world: newWorld(t), rand: rand.New(rand.NewPCG(seed, 7)), keys: map[[2]string]string{}, left: map[[2]string]bool{}, seen: seen, slow: seed%3 > 0, editing: true, desk: seed%2 == 0}
			for range 1500 {
				c.step()
				c.checkGuarantees()
			}
			c.windDown()
		})
	}
	for _, situation := range []string{"shared", "proposed", "returned"} {
		if seen[situation] < 5 {
			t.Errorf("%q came up too seldom: %v", situation, seen)
		}
	}
}

// desk is a script with a trip "t", whose steps are separated by semicolons.
func desk(t *testing.T, kind string) *script {
	return priced(t, plainTariff.Terms(fare.Journey{DistanceM: 5000, DurationS: 600, Factor: fare.One}), map[string]string{"kind": kind})
}

func (s *script) do(steps string) {
	for step := range strings.SplitSeq(steps, ";") {
		s.run(strings.Fields(step))
		s.settle()
	}
}

func (s *script) patch(p dispatch.Patch) dispatch.Code {
	e, refusal := s.edit(s.trip("t"), p)
	if refusal == nil {
		refusal = s.apply("t", dispatch.Command{Edit: e}).Refusal
	}
	s.settle()
	return codeOf(refusal)
}

func codeOf(refusal *dispatch.Refusal) dispatch.Code {
	if refusal == nil {
		return ""
	}
	return refusal.Code
}

func TestAReservationKeepsItsSeatsUntilTheTripDecides(t *testing.T) {
	s := desk(t, "pool")
	s.do("match t dan; accept t dan; book u una kind=pool seats=2; delay t")
	s.patch(dispatch.Patch{Seats: new(3)})
	s.do("match u dan at=1,2")
	if s.trip("u").Status != dispatch.Searching || s.driver("dan").Hold("t").Seats != 1 {
		t.Fatalf("while the edit is undecided, dan has %+v", s.driver("dan"))
	}
	s.do("start t dan; resume t; match u dan at=0,1")
	if trip := s.trip("t"); trip.Seats != 1 || trip.Edits != nil || s.trip("u").Status != dispatch.Offered {
		t.Errorf("the start came first, yet the trip is %+v and dan has %+v", trip, s.driver("dan"))
	}
}

func TestAPairingForTheOldRouteIsDropped(t *testing.T) {
	s := desk(t, "ride")
	old := s.round("t", "dan")
	s.patch(dispatch.Patch{Pickup: &dispatch.End{Point: north(900)}})
	if s.apply("t", old); !s.trip("t").Waiting() {
		t.Errorf("the trip has the attempt %+v", s.trip("t").Attempt)
	}
}

func TestPostponingFreesTheRiderForAnotherRide(t *testing.T) {
	s := desk(t, "ride")
	s.patch(dispatch.Patch{PickupAt: new(s.now + 3_600_000)})
	if s.do("book u bob; wait 30m"); s.trip("u") == nil || s.trip("t").Status != dispatch.Scheduled {
		t.Fatalf("the trip is %s: %s", s.trip("t").Status, &s.out)
	}
	s.patch(dispatch.Patch{PickupAt: new(int64(0))})
	if s.do("wait 299s"); s.trip("t").Status != dispatch.Searching {
		t.Errorf("the trip is %s, and should have its full time to search", s.trip("t").Status)
	}
}

func (s *script) visit(stopID int, pin string) dispatch.Code {
	defer s.settle()
	t := s.trip("t")
	v := &dispatch.Visit{TripID: "t", DriverID: t.DriverID, StopID: stopID, PIN: pin, Token: s.token(), Call: s.token(), TripVersion: t.Version, Terms: t.Terms}
	return codeOf(s.apply("t", dispatch.Command{Visit: v}).Refusal)
}

func TestStopsKeepTheirIDsAndTheirMarks(t *testing.T) {
	s := desk(t, "delivery")
	at := func(id int, metres float64) dispatch.Via { return dispatch.Via{ID: id, Point: north(metres)} }
	s.patch(dispatch.Patch{Stops: &[]dispatch.Via{at(0, 100), at(0, 200), at(0, 300)}})
	s.do("match t dan; accept t dan; start t dan")
	s.visit(1, "")
	for _, tc := range []struct {
		stops []dispatch.Via
		want  string
	}{
		{[]dispatch.Via{at(2, 200)}, "wrong_state [2 3]"},
		{[]dispatch.Via{at(1, 150)}, "wrong_state [2 3]"},
		{[]dispatch.Via{at(1, 100), at(2, 200), at(2, 200)}, "stop_not_found [2 3]"},
		{[]dispatch.Via{at(0, 100), at(0, 300), at(2, 250)}, " [3 2]"},
		{[]dispatch.Via{at(1, 100)}, " []"},
		{[]dispatch.Via{at(1, 100), at(0, 300)}, " [4]"},
	} {
		code, pending := s.patch(dispatch.Patch{Stops: &tc.stops}), []int{}
		for _, v := range s.driver("dan").Hold("t").Stops {
			pending = append(pending, v.ID)
		}
		if got := fmt.Sprint(code, " ", pending); got != tc.want {
			t.Errorf("%v gave %q, want %q", tc.stops, got, tc.want)
		}
	}
}

func TestFiveDifferentGuessesLockAPIN(t *testing.T) {
	s := desk(t, "delivery")
	s.patch(dispatch.Patch{Stops: &[]dispatch.Via{{Point: north(100), PIN: "1234"}}})
	s.do("match t dan; accept t dan; start t dan")
	var got []dispatch.Code
	for _, pin := range []string{"", "1", "1", "2", "3", "4", "5", "1234"} {
		got = append(got, s.visit(1, pin))
		s.patch(dispatch.Patch{Note: new(pin)})
	}
	s.patch(dispatch.Patch{Stops: &[]dispatch.Via{{ID: 1, Point: north(100), PIN: "4321"}}})
	got = append(got, s.visit(1, "4321"))
	if want := "[pin_required" + strings.Repeat(" wrong_pin", 6) + " pin_locked ]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

// The run goes 8 km out to its stop, and 3 km back to the drop-off. It is quoted at 3,600.
func TestARunIsBilledThroughItsStops(t *testing.T) {
	const whole = "drive 8000 16m; drive 5000 6m; "
	flat := plainTariff
	flat.FlatFares = []fare.FlatFare{{From: "airport", To: "centre", Amount: 100}}
	for name, tc := range map[string]struct{ steps, want string }{
		"metered, and not flat":      {"alone; " + whole + "complete ann", "3600 trail"},
		"its last hand-over fails":   {"alone; " + whole + "fail ann reason=shut", "3600 trail"},
		"beside another order":       {whole + "complete ann", "3600 direct"},
		"shared, and cut short":      {"drive 5000 10m; complete ann", "1800 direct"},
		"dark on the way to a stop":  {"alone; drive 4000 8m; dark 4900 13m; drive 5000 1m; complete ann", "3600 direct"},
		"dark, and too quick for it": {"alone; dark 5000 2m; complete ann", "400 seen"},
	} {
		terms := flat.Terms(fare.Journey{PickupZones: zonesAt(north(0)), DropoffZones: zonesAt(north(5000)), Stops: 1, DistanceM: 11_000, DurationS: 1320, Factor: fare.One})
		c := &car{script: priced(t, terms, map[string]string{"kind": "delivery"})}
		c.patch(dispatch.Patch{Stops: &[]dispatch.Via{{Point: north(8000)}}})
		c.do("match t ann; accept t ann; start t ann")
		c.visit(1, "")
		c.fix()
		for step := range strings.SplitSeq(tc.steps, ";") {
			c.step(strings.Fields(step))
		}
		if got := billed(c.trip("t")); got != tc.want {
			t.Errorf("%s: billed %s, want %s", name, got, tc.want)
		}
	}
}
