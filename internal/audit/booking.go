package audit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
)

// tenure is a run of versions in which a trip had one driver, from the offer on.
type tenure struct {
	trip        client.Trip
	first, last int
}

// span is a time throughout which a tenure certainly lasted.
type span struct {
	tripID      string
	from, until time.Duration
}

// checkBookings checks that no driver had two trips at once: by the times in the
// trips' histories, by what clients saw and when, and by what drivers were shown.
func checkBookings(r record, report reporter) {
	stamped, witnessed := map[string][]span{}, map[string][]span{}
	for _, trip := range r.Trips {
		for _, t := range tenures(trip) {
			driverID := trip.History[t.first-1].DriverID
			stamped[driverID] = append(stamped[driverID], t.stamped())
			witnessed[driverID] = append(witnessed[driverID], t.witnessed(r.callsOn[trip.ID]))
		}
	}
	for _, driverID := range slices.Sorted(maps.Keys(stamped)) {
		if a, b, found := overlap(stamped[driverID]); found {
			report("driver %s had trips %s and %s at once, by their histories", driverID, a.tripID, b.tripID)
		} else if a, b, found := overlap(witnessed[driverID]); found {
			report("driver %s had trips %s and %s at once, at %v", driverID, a.tripID, b.tripID, b.from)
		}
	}
	for _, c := range r.Calls {
		if c.Driver != nil && len(tripsOf(*c.Driver)) > 1 {
			report("%s showed driver %s the trips %v at %v", c.Node, c.DriverID, tripsOf(*c.Driver), c.Returned)
		}
	}
}

func tenures(trip client.Trip) (all []tenure) {
	for i, c := range trip.History {
		switch {
		case c.Status == client.TripOffered:
			all = append(all, tenure{trip: trip, first: i + 1, last: i + 1})
		case hasDriver(c.Status) && len(all) > 0:
			all[len(all)-1].last = i + 1
		}
	}
	return all
}

// stamped relies on the nodes sharing one clock, as they do on one machine.
func (t tenure) stamped() span {
	s := span{tripID: t.trip.ID, from: time.Duration(t.trip.History[t.first-1].Time.UnixNano()), until: never}
	if t.last < len(t.trip.History) {
		s.until = time.Duration(t.trip.History[t.last].Time.UnixNano())
	}
	return s
}

// witnessed runs from the first answer that showed the tenure to the start of the
// last call that did. It relies on no node's clock.
func (t tenure) witnessed(calls []Call) span {
	s := span{tripID: t.trip.ID, from: never}
	for _, c := range calls {
		if c.Trip != nil && t.first <= int(c.Trip.Version) && int(c.Trip.Version) <= t.last {
			s.from, s.until = min(s.from, c.Returned), max(s.until, c.Invoked)
		}
	}
	return s
}

func overlap(spans []span) (a, b span, found bool) {
	spans = slices.DeleteFunc(spans, func(s span) bool { return s.from >= s.until })
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for i := 1; i < len(spans); i++ {
		if spans[i].from < spans[i-1].until {
			return spans[i-1], spans[i], true
		}
	}
	return span{}, span{}, false
}

func tripsOf(d client.Driver) (ids []string) {
	if d.Offer != nil {
		ids = append(ids, d.Offer.TripID)
	}
	for _, stop := range d.Stops {
		ids = append(ids, stop.TripID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
