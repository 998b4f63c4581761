package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
)

// assignment is a run of versions in which a trip had one driver, from the offer on.
type assignment struct {
	trip        client.Trip
	first, last int
}

// span is a time throughout which an assignment, or a part of it, certainly lasted.
type span struct {
	assignment
	from, until time.Duration
}

// checkBookings checks that the trips that a driver had at once could go
// together: by the times in their histories, and by what clients saw and when.
func checkBookings(r record, report reporter) {
	byClientTime := func(t assignment) span { return t.byClientTime(r.callsOn[t.trip.ID]) }
	byDriver := assignmentsByDriver(r.Trips)
	for _, driverID := range slices.Sorted(maps.Keys(byDriver)) {
		if fault := r.conflict(byDriver[driverID], assignment.byServerTime); fault != "" && !r.WrongClocks {
			report("driver %s had %s, by their histories", driverID, fault)
		} else if fault := r.conflict(byDriver[driverID], byClientTime); fault != "" {
			report("driver %s had %s, as clients saw", driverID, fault)
		}
	}
}

// conflict judges one driver's assignments in each region, and then across regions.
func (r record) conflict(all []assignment, measure func(assignment) span) (fault string) {
	byRegion := map[string][]assignment{}
	for _, t := range all {
		byRegion[r.RegionOf[t.trip.ID]] = append(byRegion[r.RegionOf[t.trip.ID]], t)
	}
	for _, region := range slices.Sorted(maps.Keys(byRegion)) {
		fault = cmp.Or(fault, firstConflict(byRegion[region], measure))
	}
	if fault != "" || len(byRegion) == 1 {
		return fault
	}
	return r.conflictAcross(all, measure)
}

// firstConflict describes the first breach among one driver's assignments, or is "".
func firstConflict(all []assignment, measure func(assignment) span) string {
	for _, rule := range []struct {
		statuses []client.TripStatus
		broken   func([]client.Trip) string
	}{
		{[]client.TripStatus{client.TripInProgress}, cannotRide},
		{[]client.TripStatus{client.TripOffered}, cannotBeOffered},
		{[]client.TripStatus{client.TripOffered, client.TripAccepted, client.TripArrived}, cannotBeAwaited},
		{[]client.TripStatus{client.TripOffered, client.TripAccepted, client.TripArrived, client.TripInProgress}, cannotBePlanned},
	} {
		var spans []span
		for _, t := range all {
			if part, ok := t.during(rule.statuses); ok {
				spans = append(spans, measure(part))
			}
		}
		for _, trips := range together(spans) {
			if fault := rule.broken(trips); fault != "" {
				return fmt.Sprintf("trips %v at once: %s", idsOf(trips), fault)
			}
		}
	}
	return ""
}

// during narrows an assignment to the statuses, which follow one another.
func (t assignment) during(statuses []client.TripStatus) (assignment, bool) {
	for t.first <= t.last && !slices.Contains(statuses, t.trip.History[t.first-1].Status) {
		t.first++
	}
	for t.first <= t.last && !slices.Contains(statuses, t.trip.History[t.last-1].Status) {
		t.last--
	}
	return t, t.first <= t.last
}

func assignmentsByDriver(trips []client.Trip) map[string][]assignment {
	byDriver := map[string][]assignment{}
	for _, trip := range trips {
		for _, t := range assignments(trip) {
			driverID := trip.History[t.first-1].DriverID
			byDriver[driverID] = append(byDriver[driverID], t)
		}
	}
	return byDriver
}

// joined counts the completed trips that were offered to a driver who had another.
func joined(trips []client.Trip) (n int) {
	for _, all := range assignmentsByDriver(trips) {
		spans := make([]span, len(all))
		for i, t := range all {
			spans[i] = t.byServerTime()
		}
		counted := map[string]bool{}
		for _, group := range together(spans) {
			if newest := group[len(group)-1]; len(group) > 1 && completed(newest) {
				counted[newest.ID] = true
			}
		}
		n += len(counted)
	}
	return n
}

func assignments(trip client.Trip) (all []assignment) {
	for i, c := range trip.History {
		switch {
		case c.Status == client.TripOffered && !isRevision(c), i == 0 && trip.Hailed:
			all = append(all, assignment{trip: trip, first: i + 1, last: i + 1})
		case hasDriver(c.Status) && len(all) > 0:
			all[len(all)-1].last = i + 1
		}
	}
	return all
}

// byServerTime relies on the nodes sharing one clock, as they do on one machine.
func (t assignment) byServerTime() span {
	s := span{assignment: t, from: time.Duration(t.trip.History[t.first-1].Time.UnixNano()), until: never}
	if t.last < len(t.trip.History) {
		s.until = time.Duration(t.trip.History[t.last].Time.UnixNano())
	}
	return s
}

// byClientTime runs from the first answer that showed the assignment to the start of the
// last call that did. It relies on no node's clock.
func (t assignment) byClientTime(calls []Call) span {
	s := span{assignment: t, from: never}
	for _, c := range calls {
		if c.Trip != nil && t.first <= int(c.Trip.Version) && int(c.Trip.Version) <= t.last {
			s.from, s.until = min(s.from, c.Returned), max(s.until, c.Invoked)
		}
	}
	return s
}

// together lists, for the start of each span, the trips whose spans hold that moment.
func together(spans []span) (groups [][]client.Trip) {
	spans = slices.DeleteFunc(spans, func(s span) bool { return s.from >= s.until })
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var open []span
	for _, s := range spans {
		open = append(slices.DeleteFunc(open, func(o span) bool { return o.until <= s.from }), s)
		group := make([]client.Trip, len(open))
		for i, o := range open {
			group[i] = o.trip
		}
		groups = append(groups, group)
	}
	return groups
}

func idsOf(trips []client.Trip) (ids []string) {
	for _, trip := range trips {
		ids = append(ids, trip.ID)
	}
	return ids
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
