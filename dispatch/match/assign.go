package match

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/dispatch"
)

const (
	// leftOutCost outweighs any pickup, so a round serves as many trips as it can.
	leftOutCost = 1 << 44
	// maxAgeMs keeps the square of an age far below leftOutCost.
	maxAgeMs = 6 * 3600_000
)

// patienceMs is the wait at which a trip outbids a new one that is nearer to a
// car by the same time. Its claim grows with the square of the wait: slowly at
// first, which keeps pickups short, and then past any distance.
var patienceMs int64 = 240_000

// matcher is the working state of one round.
type matcher struct {
	Options
	Round
	fleet
	reach float64 // MaxPickupM as a squared chord
	taken []bool  // by car
	// visited marks, with the current visit, the cars priced for the trip in hand.
	visited []int
	visit   int
}

// Assign runs one round. The same input, in the same order, gives the same
// result. The work grows with the number of requests times the number of cars.
func Assign(round Round, options Options) Result {
	if len(round.Requests) == 0 {
		return Result{}
	}
	m := &matcher{
		Options: options, Round: round, reach: chordSquaredOf(options.MaxPickupM),
		taken: make([]bool, len(round.Cars)), visited: make([]int, len(round.Cars)),
	}
	m.sortFleet()
	trips := make([]*trip, len(round.Requests))
	for i := range trips {
		trips[i] = new(m.newTrip(i))
	}
	slices.SortStableFunc(trips, func(a, b *trip) int { return cmp.Compare(a.dueAt, b.dueAt) })

	if options.Policy == NearestFirst {
		for _, t := range trips {
			m.addCandidates(t, m.fresh(t))
			m.take(t, m.cheapest(t, nil))
		}
	} else {
		// Trips that are not due yet choose from the cars left over. That shows
		// which of them must be offered now, since their nearest car is spoken for.
		due, later := m.gather(trips)
		m.solve(due, false)
		m.solve(later, true)
	}
	for _, t := range trips {
		m.askLapsed(t)
	}
	return m.result(trips)
}

// fresh accepts the cars whose drivers have not let the trip's offer lapse.
func (m *matcher) fresh(t *trip) func(car int) bool {
	return func(car int) bool { return !slices.Contains(t.Lapsed, m.Cars[car].DriverID) }
}

// gather finds every trip's candidates. Trips from one crowd have the same
// nearest cars, so each in turn claims one, and looks farther if none is left.
func (m *matcher) gather(trips []*trip) (due, later []*trip) {
	claimed := make([]bool, len(m.Cars))
	for _, t := range trips {
		fresh := m.fresh(t)
		m.addCandidates(t, fresh)
		best := m.cheapest(t, nil)
		if best == nil && t.Kind == dispatch.Ride {
			continue
		}
		if best != nil && best.early {
			later = append(later, t)
		} else {
			due = append(due, t)
		}
		if best = m.cheapest(t, claimed); best == nil {
			m.addCandidates(t, func(car int) bool { return !claimed[car] && fresh(car) })
			best = m.cheapest(t, claimed)
		}
		if best != nil {
			claimed[best.car] = true
		}
	}
	return due, later
}

// cheapest is the trip's best fit among the cars that are left, or nil.
func (m *matcher) cheapest(t *trip, claimed []bool) (best *fit) {
	for i := range t.fits {
		f := &t.fits[i]
		if f.refusal == "" && !m.taken[f.car] && (claimed == nil || !claimed[f.car]) && (best == nil || f.cost < best.cost) {
			best = f
		}
	}
	return best
}

func (m *matcher) solve(trips []*trip, earlyToo bool) {
	if len(trips) == 0 {
		return
	}
	bidders := make([]bidder, len(trips))
	for i, t := range trips {
		ageMs := min(max(m.Now-t.dueAt, 0), maxAgeMs)
		b := bidder{leftOut: leftOutCost + ageMs*ageMs/patienceMs, bids: make([]bid, 0, len(t.fits))}
		// An order that must be late is not marked down for it, or it would lose
		// every courier to newer orders.
		var pardon int64
		if best := m.cheapest(t, nil); best != nil && t.DeliverBy != 0 && best.dropoffAt > t.DeliverBy {
			pardon = lateCost
		}
		for _, f := range t.fits {
			if f.refusal == "" && !m.taken[f.car] && (earlyToo || !f.early) {
				b.bids = append(b.bids, bid{f.car, f.cost - pardon})
			}
		}
		bidders[i] = b
	}
	for i, car := range cheapestAssignment(bidders, len(m.Cars)) {
		if t := trips[i]; car >= 0 {
			m.take(t, &t.fits[slices.IndexFunc(t.fits, func(f fit) bool { return f.car == car })])
		}
	}
}

// take gives the trip the car, unless there is none or it is too soon to send it.
func (m *matcher) take(t *trip, f *fit) {
	if f != nil && !f.early {
		t.chosen, m.taken[f.car] = f, true
	}
}

// askLapsed turns to the drivers who let the trip's offer lapse, if no other is left.
func (m *matcher) askLapsed(t *trip) {
	if t.chosen != nil || len(t.Lapsed) == 0 {
		return
	}
	fresh := m.fresh(t)
	m.addCandidates(t, fresh)
	if best := m.cheapest(t, nil); best != nil {
		m.take(t, best)
		return
	}
	for _, driverID := range t.Lapsed {
		m.addCandidates(t, func(car int) bool { return m.Cars[car].DriverID == driverID })
		if best := m.cheapest(t, nil); best != nil {
			m.take(t, best)
			return
		}
	}
}

func (m *matcher) result(trips []*trip) (result Result) {
	for _, t := range trips {
		if t.chosen != nil {
			result.Assignments = append(result.Assignments, m.assignment(t))
		}
	}
	if m.Explain {
		result.Candidates = m.explain(trips)
	}
	return result
}
