package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hailring/hailring/client"
)

// This file says which trips may go together. Each rule gives a reason, or "".

// defaultSeats are those of a car with no vehicle on record.
const defaultSeats = 4

// cannotRide judges trips that are on board at once.
func cannotRide(trips []client.Trip) string {
	taken, seats := 0, defaultSeats
	for _, trip := range trips {
		if taken += trip.Seats; trip.Vehicle != nil {
			seats = trip.Vehicle.Seats
		}
	}
	if taken > seats {
		return fmt.Sprintf("they take %d of %d seats", taken, seats)
	}
	return cannotBeAwaited(trips)
}

func cannotBeOffered(trips []client.Trip) string {
	if len(trips) > 1 {
		return "two offers are open"
	}
	return ""
}

// cannotBeAwaited judges trips of which none has started.
func cannotBeAwaited(trips []client.Trip) string {
	if len(trips) > 1 && count(trips, isPlain) > 0 {
		return "a plain ride shares"
	}
	return mixes(trips)
}

// cannotBePlanned judges all of a driver's trips. A plain ride may have one
// before it or after it.
func cannotBePlanned(trips []client.Trip) string {
	if len(trips) > 1 && count(trips, func(t client.Trip) bool { return t.Hailed }) > 0 {
		return "a street hail has another trip beside it"
	}
	if len(trips) > 2 && count(trips, isPlain) > 0 {
		return "a plain ride shares"
	}
	return mixes(trips)
}

func mixes(trips []client.Trip) string {
	if orders := count(trips, func(t client.Trip) bool { return t.Kind == client.KindDelivery }); orders > 0 && orders < len(trips) {
		return "orders mix with passengers"
	}
	return ""
}

func isPlain(t client.Trip) bool { return t.Kind == client.KindRide }

// checkPlans drives every plan that a driver was shown.
func checkPlans(r record, report reporter) {
	r = r.withFewestSeats()
	for _, c := range r.Calls {
		if c.Driver == nil {
			continue
		}
		var trips []client.Trip
		for _, id := range tripsOf(*c.Driver) {
			trips = append(trips, r.final[id])
		}
		if slices.ContainsFunc(trips, func(t client.Trip) bool { return t.ID == "" }) {
			continue // a lost trip has its own check
		}
		if fault := cmp.Or(cannotBePlanned(trips), r.cannotDrive(c.Driver.Stops)); fault != "" {
			report("%s showed driver %s the trips %v at %v: %s", c.Node, c.DriverID, tripsOf(*c.Driver), c.Returned, fault)
		}
	}
}

func (r record) cannotDrive(stops []client.Stop) string {
	stops = slices.DeleteFunc(slices.Clone(stops), func(s client.Stop) bool { return s.Type == client.StopVia })
	for leg := range stops {
		// On board are those to be dropped off from here on, and not picked up.
		var aboard []client.Trip
		ahead := stops[leg:]
		for i, stop := range ahead {
			same := func(other client.Stop) bool { return other.TripID == stop.TripID }
			switch {
			case stop.Type == client.StopPickup && !slices.ContainsFunc(ahead[i+1:], same):
				return "a pickup has no drop-off after it"
			case stop.Type == client.StopDropoff && !slices.ContainsFunc(ahead[:i], same):
				aboard = append(aboard, r.final[stop.TripID])
			}
		}
		if fault := cannotRide(aboard); fault != "" {
			return fault
		}
	}
	return ""
}
