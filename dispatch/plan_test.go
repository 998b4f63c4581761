package dispatch_test

import (
	"slices"

	"github.com/hailring/hailring/dispatch"
)

// vary gives a request a kind and a size that depend only on its key.
func (c *crowd) vary(r *dispatch.Request, key string) {
	digit := int(key[len(key)-1] - '0')
	r.Kind = []dispatch.Kind{dispatch.Pool, dispatch.Pool, dispatch.Pool, dispatch.Ride, dispatch.Delivery}[digit%5]
	r.Seats = 1 + digit%3
}

// anyRound is a careless matcher's: it puts the trip anywhere in the plan, and
// at times names an old version.
func (c *crowd) anyRound(tripID string) dispatch.Command {
	driverID := pick(c, someDrivers)
	if c.slow {
		driverID = someDrivers[0]
	}
	command, d := c.round(tripID, driverID), c.driver(driverID)
	if stops := len(d.Plan()); stops > 0 && command.Round.Pairings != nil && c.rand.IntN(8) > 0 {
		slot := dispatch.Slot{PlanVersion: d.PlanVersion - uint64(c.rand.IntN(8)/7), Pickup: c.rand.IntN(stops + 1)}
		slot.Dropoff = slot.Pickup + 1 + c.rand.IntN(stops+1-slot.Pickup)
		command.Round.Pairings[0].Slot = slot
	}
	return command
}

// startLater boards now, and lets other things happen before the start.
func (c *crowd) startLater(a dispatch.Act, t *dispatch.Trip) {
	if c.board(t).Refusal != nil {
		c.seen["out of order"]++
		return
	}
	a.Boarded = t.Attempt.Number
	c.starts = append(c.starts, a)
}

func (c *crowd) finishStart() {
	i := c.rand.IntN(len(c.starts))
	a := c.starts[i]
	c.starts = slices.Delete(c.starts, i, i+1)
	c.propose(a.TripID, dispatch.Command{Act: &a})
}

// checkPlan judges a driver's trips by their own records, and then drives the home's plan.
func (c *crowd) checkPlan(driverID string, trips []*dispatch.Trip) {
	var aboard []*dispatch.Trip
	offers := 0
	for _, t := range trips {
		if t.Status == dispatch.InProgress {
			aboard = append(aboard, t)
		}
		if t.Status == dispatch.Offered {
			offers++
		}
	}
	c.checkLoad(driverID, aboard)
	if len(aboard) > 1 {
		c.seen["shared"]++
	}
	if offers > 1 || slices.ContainsFunc(trips, func(t *dispatch.Trip) bool {
		return (t.Kind == dispatch.Delivery) != (trips[0].Kind == dispatch.Delivery)
	}) {
		c.t.Fatalf("%s has two offers, or orders and passengers: %+v", driverID, c.driver(driverID))
	}
	if len(trips) > 1 && slices.ContainsFunc(trips, func(t *dispatch.Trip) bool { return t.Kind == dispatch.Ride }) {
		if c.seen["chained"]++; len(trips) > 2 || len(aboard) != 1 {
			c.t.Fatalf("%s has a plain ride and more, with %d on board: %+v", driverID, len(aboard), c.driver(driverID))
		}
	}
	for _, stop := range c.driver(driverID).Plan() {
		t := c.trip(stop.TripID)
		if h := c.driver(driverID).Hold(t.ID); stop.Type == dispatch.ViaStop || h.Attempt != t.Attempt.Number || !t.Attempt.Live() {
			continue // a trip that has left may have been edited since
		}
		aboard = slices.DeleteFunc(aboard, func(other *dispatch.Trip) bool { return other == t })
		if stop.Type == dispatch.PickupStop {
			aboard = append(aboard, t)
		}
		c.checkLoad(driverID, aboard)
	}
}

func (c *crowd) checkLoad(driverID string, aboard []*dispatch.Trip) {
	seats := 0
	for i, t := range aboard {
		if seats += t.Seats; seats > dispatch.DefaultSeats || i > 0 && (t.Kind == dispatch.Ride || t.Kind != aboard[0].Kind) {
			c.t.Fatalf("%s cannot carry %s with the others: %+v", driverID, t.ID, c.driver(driverID))
		}
	}
}
