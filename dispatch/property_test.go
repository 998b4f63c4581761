package dispatch_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
)

var (
	someDrivers = []string{"d0", "d1", "d2"}
	someRiders  = []string{"r0", "r1", "r2", "r3"}
	// driverMoves is what a driver mostly does next in each status.
	driverMoves = map[dispatch.Status][]dispatch.Action{
		dispatch.Offered:    {dispatch.Accept, dispatch.Accept, dispatch.Decline},
		dispatch.Accepted:   {dispatch.Arrive, dispatch.Start, dispatch.Start, dispatch.Cancel},
		dispatch.Arrived:    {dispatch.Start},
		dispatch.InProgress: {dispatch.Complete},
	}
	anyMove = everyAction()
)

// TestGuaranteesUnderDelay runs a few people against each other while messages
// are delayed, clocks disagree and commands come again late.
func TestGuaranteesUnderDelay(t *testing.T) {
	ends := map[dispatch.Status]int{}
	seen := map[string]int{}
	for seed := range uint64(80) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := &crowd{world: newWorld(t), rand: rand.New(rand.NewPCG(seed, 0)), keys: map[[2]string]string{}, left: map[[2]string]bool{}, seen: seen, slow: seed%2 == 1, desk: seed >= 60}
			for range 1200 {
				c.step()
				c.checkGuarantees()
			}
			for _, id := range c.trips {
				if trip := c.trip(id); trip != nil {
					ends[trip.Status]++
				}
			}
			c.windDown()
		})
	}
	for _, situation := range []string{"shared", "chained", "out of order", "moved", "move refused", "hailed"} {
		if seen[situation] < 5 {
			t.Errorf("%q came up %d times: the test explores too little", situation, seen[situation])
		}
	}
	for _, status := range []dispatch.Status{dispatch.Completed, dispatch.Cancelled, dispatch.Unmatched} {
		if ends[status] < 20 {
			t.Errorf("only %d trips ended %s: the test explores too little", ends[status], status)
		}
	}
}

type crowd struct {
	*world
	rand   *rand.Rand
	trips  []string
	keys   map[[2]string]string // the trip made by each rider and key
	left   map[[2]string]bool   // trip and driver, after a decline or cancel
	copies []func()
	slow   bool           // drivers take long over trips, so that plans fill up
	starts []dispatch.Act // boarded, and yet to reach their trips
	seen   map[string]int // how often each rare situation came up
	// desk adds operators who assign trips, and drivers who are hailed.
	desk bool
	// rolledBack lets a rider have a ride that the home had forgotten beside a newer one.
	rolledBack bool
	// editing adds edits, and stops for drivers to mark.
	editing bool
}

func pick[T any](c *crowd, items []T) T { return items[c.rand.IntN(len(items))] }

func (c *crowd) step() {
	c.now += c.rand.Int64N(100)
	switch roll := c.rand.IntN(106); {
	case len(c.starts) > 0 && c.rand.IntN(4) == 0:
		c.finishStart()
	case c.desk && len(c.trips) > 0 && c.rand.IntN(20) == 0:
		c.assignOrHail()
	case c.editing && len(c.trips) > 0 && c.rand.IntN(7) == 0:
		c.editOrVisit()
	case roll >= 100:
		id := pick(c, someDrivers)
		c.propose(id, c.sighting(id, pick(c, []string{"jfk", "jfk", "lga", ""})))
	case roll < 40 && len(c.inFlight) > 0:
		c.deliver(c.rand.IntN(len(c.inFlight)))
	case roll < 48 || len(c.trips) == 0:
		c.book()
	case roll < 66:
		id := c.someTrip()
		c.propose(id, c.anyRound(id))
	case roll < 90:
		c.act()
	case roll < 93:
		id := pick(c, someDrivers)
		c.propose(id, dispatch.Command{Shift: &dispatch.Shift{DriverID: id, Offline: c.rand.IntN(3) == 0, Token: c.token()}})
	case roll < 98 && len(c.copies) > 0:
		pick(c, c.copies[max(0, len(c.copies)-25):])()
	case !c.slow:
		c.now += pick(c, []int64{2000, 2000, 2000, offerTimeoutMs, offerTimeoutMs, searchTimeoutMs})
	}
}

func (c *crowd) someTrip() string {
	id := pick(c, c.trips)
	for tries := 0; tries < 8 && c.trip(id) != nil && c.trip(id).Status.Finished(); tries++ {
		id = pick(c, c.trips)
	}
	return id
}

// propose applies a command by a skewed clock, and keeps a copy for later that
// must change nothing a client sees.
func (c *crowd) propose(at string, command dispatch.Command) dispatch.Result {
	command.At = c.now + c.rand.Int64N(1000) - 500
	result := c.apply(at, command)
	if command.Round == nil && (result.Refusal == nil || !slices.Contains([]dispatch.Code{dispatch.OfferPending, dispatch.NotBoarded, dispatch.TripNotFound}, result.Refusal.Code)) {
		c.copies = append(c.copies, func() {
			before := c.visible(at)
			c.apply(at, command)
			if after := c.visible(at); after != before {
				c.t.Fatalf("a late copy changed %s from %s to %s", at, before, after)
			}
		})
	}
	return result
}

func (c *crowd) visible(id string) string {
	text := fmt.Sprint(len(c.inFlight), " messages")
	if t := c.trip(id); t != nil {
		text += fmt.Sprint(", version ", t.Version)
	}
	if d := c.driver(id); d != nil {
		text += fmt.Sprint(", plan ", d.PlanVersion, ", place ", d.QueuePlace)
	}
	return text
}

func (c *crowd) book() {
	rider, key := pick(c, someRiders), fmt.Sprint(c.rand.IntN(20))
	book := &dispatch.Book{
		TripID: fmt.Sprint("t", c.token()), Key: key, Call: c.token(), MaxOpenRides: 1,
		Request: dispatch.Request{RiderID: rider, Kind: dispatch.Ride, Seats: 1},
	}
	c.vary(&book.Request, key)
	result := c.propose(rider, dispatch.Command{Book: book})
	if earlier := c.keys[[2]string{rider, key}]; earlier != "" && result.TripID != earlier {
		c.t.Fatalf("key %s of %s gave %s, then %+v", key, rider, earlier, result)
	}
	if result.Trip != nil {
		c.keys[[2]string{rider, key}] = result.TripID
		c.trips = append(c.trips, result.TripID)
	}
}

func (c *crowd) act() {
	id := c.someTrip()
	a := &dispatch.Act{
		TripID: id, Action: pick(c, anyMove), By: dispatch.ByDriver, DriverID: pick(c, someDrivers),
		Token: c.token(), Call: c.token(), Booked: c.booked(id),
	}
	switch roll, t := c.rand.IntN(100), c.trip(id); {
	case roll < 6:
		a.Action, a.By, a.DriverID = dispatch.Cancel, pick(c, []dispatch.Party{dispatch.ByRider, dispatch.ByOperator}), ""
	case roll < 85 && t != nil && t.Status.Assigned():
		a.Action, a.DriverID = pick(c, driverMoves[t.Status]), t.DriverID
	}
	if c.slow && a.Action != dispatch.Accept && (a.Action != dispatch.Start || c.rand.IntN(3) > 0) && c.rand.IntN(6) > 0 {
		return
	}
	result := c.propose(id, dispatch.Command{Act: a})
	if result.Refusal != nil && result.Refusal.Code == dispatch.NotBoarded {
		c.startLater(*a, result.Trip)
	}
	if result.Refusal == nil && a.By == dispatch.ByDriver && (a.Action == dispatch.Decline || a.Action == dispatch.Cancel) {
		c.left[[2]string{id, a.DriverID}] = true
	}
}

func (c *crowd) checkGuarantees() {
	c.checkQueues(someDrivers, "jfk", "lga")
	if c.editing {
		defer c.checkHolds()
	}
	byDriver, byRider := map[string][]*dispatch.Trip{}, map[string]string{}
	for _, id := range c.trips {
		t := c.trip(id)
		if t == nil || t.Status.Finished() {
			continue
		}
		if t.Version-t.Revisions != int64(len(t.History)) {
			c.t.Fatalf("%s has version %d after %d changes", id, t.Version, len(t.History))
		}
		if !slices.IsSortedFunc(t.History, func(a, b dispatch.Change) int { return int(a.At - b.At) }) {
			c.t.Fatalf("time runs backwards in %+v", t.History)
		}
		if other := byRider[t.RiderID]; other != "" && t.Kind != dispatch.Delivery && !c.rolledBack {
			c.t.Fatalf("%s has two open rides, %s and %s", t.RiderID, other, id)
		}
		if t.Kind != dispatch.Delivery {
			byRider[t.RiderID] = id
		}
		if !t.Status.Assigned() {
			continue
		}
		byDriver[t.DriverID] = append(byDriver[t.DriverID], t)
		c.checkPlan(t.DriverID, byDriver[t.DriverID])
		if h := c.driver(t.DriverID).Hold(id); h == nil || h.Attempt != t.Attempt.Number {
			c.t.Fatalf("%s is %s with %s, who holds %+v", id, t.Status, t.DriverID, h)
		}
		if t.History[len(t.History)-1].Action == dispatch.AssignAction {
			delete(c.left, [2]string{id, t.DriverID})
			if t.History[len(t.History)-2].Reason == "reassigned" {
				c.seen["moved"]++
			}
		}
		if c.left[[2]string{id, t.DriverID}] {
			c.t.Fatalf("%s got %s again after turning it down", t.DriverID, id)
		}
	}
}

// windDown ends the trips that have a driver and lets time end the rest. Then
// everyone must be free.
func (c *crowd) windDown() {
	for range 4 {
		c.now += searchTimeoutMs + 1000
		for _, id := range c.trips {
			c.apply(id, c.round(id, ""))
			if t := c.trip(id); t != nil && t.Status.Assigned() {
				c.apply(id, dispatch.Command{Act: &dispatch.Act{TripID: id, Action: dispatch.Cancel, By: dispatch.ByOperator}})
			}
		}
		for len(c.inFlight) > 0 {
			c.deliver(c.rand.IntN(len(c.inFlight)))
			c.checkGuarantees()
		}
	}
	for _, id := range c.trips {
		if t := c.trip(id); t == nil || !t.Status.Finished() {
			c.t.Errorf("%s never ended: %+v", id, t)
		}
	}
	for _, id := range c.ids() {
		if d := c.driver(id); d != nil && len(d.Holds) > 0 {
			c.t.Errorf("%s still holds %+v", id, d.Holds)
		}
		if r := c.at(id).riders[id]; r != nil && len(r.Open) > 0 {
			c.t.Errorf("%s still has %+v open", id, r.Open)
		}
	}
}

func TestATripThatNobodyTakesStaysSmallAndEnds(t *testing.T) {
	w := newWorld(t)
	w.apply("r", dispatch.Command{Book: &dispatch.Book{TripID: "t", Key: "k", Request: dispatch.Request{RiderID: "r", Seats: 1}}})
	for i := range 300 {
		driver := fmt.Sprint("d", i)
		w.apply("t", w.round("t", driver))
		for len(w.inFlight) > 0 {
			w.deliver(0)
		}
		w.apply("t", dispatch.Command{Act: &dispatch.Act{TripID: "t", Action: dispatch.Decline, By: dispatch.ByDriver, DriverID: driver, Token: w.token(), Call: w.token()}})
	}
	trip := w.trip("t")
	if trip.Status != dispatch.Unmatched || trip.Version != 1+2*256+1 {
		t.Errorf("the trip is %s at version %d, want unmatched after 256 declines", trip.Status, trip.Version)
	}
	if len(trip.History) != 200 || trip.History[0].By != dispatch.ByRider || len(trip.Done) != 32 {
		t.Errorf("%d history entries from %+v, and %d tokens", len(trip.History), trip.History[0], len(trip.Done))
	}
}

func TestUnknownCommandsAreErrors(t *testing.T) {
	for _, c := range []dispatch.Command{
		{},
		{Message: &dispatch.Message{Type: 200}},
		{Act: &dispatch.Act{Action: "teleport", By: dispatch.ByDriver}},
		{Act: &dispatch.Act{Action: dispatch.Complete, By: dispatch.ByRider}},
	} {
		if _, _, err := dispatch.Apply(newWorld(t).at("p"), c); !errors.Is(err, dispatch.ErrUnknownCommand) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
