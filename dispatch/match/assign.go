package match

import (
	"cmp"
	"slices"
)

// What it costs to leave a trip without a car.
const (
	// firstPassCost is the price in a round's first pass. It keeps many short
	// pickups from being lengthened to fit in one more trip.
	firstPassCost = 400_000
	// leftOutCost is the price after that. It outweighs any pickup, so no car
	// stays free while a trip that has it as a candidate waits.
	leftOutCost = 1 << 40
	// agePenaltyScaleMs scales agePenalty, which grows with the square of a trip's wait.
	agePenaltyScaleMs = 1000_000
	// maxAgeMs keeps a sum of costs from overflowing.
	maxAgeMs = 6 * 3600_000
)

// overdueMs is the wait after which a trip with no deadline goes ahead of newer
// ones, however much nearer to a car they are. A trip with a deadline has only
// its agePenalty: by then, the cars that can still reach it in time are near ones.
const overdueMs = 120_000

// contestedChainMs replaces ChainMs for a car that several trips could use. The
// car is busy anyway, so nothing is lost by choosing for it later, knowing more.
const contestedChainMs = 30_000

// matcher is the working state of one round.
type matcher struct {
	Options
	Round
	fleet
	roads Roads   // nil unless the Travel is
	reach float64 // MaxPickupM as a squared chord
	taken []bool  // by car
	// visited marks, with the current visit, the cars priced for the trip in hand.
	visited []int
	visit   int
}

// Assign runs one round. The same input, in the same order, gives the same
// result.
func Assign(round Round, options Options) Result {
	if len(round.Requests) == 0 {
		return Result{}
	}
	m := &matcher{
		Options: options, Round: round, reach: chordSquaredOf(options.MaxPickupM),
		taken: make([]bool, len(round.Cars)), visited: make([]int, len(round.Cars)),
	}
	m.roads, _ = options.Travel.(Roads)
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
		// which of them must be offered now, since their nearest car is taken.
		due, later := m.gather(trips)
		m.widen(due)
		m.deferContested(due)
		m.solve(due, firstPassCost, false)
		m.solve(due, leftOutCost, false)
		m.widen(later)
		m.solve(later, leftOutCost, true)
	}
	unreliable := slices.ContainsFunc(round.Cars, func(c Car) bool { return c.Unreliable })
	for _, t := range trips {
		m.tryFallbacks(t, unreliable)
	}
	return m.result(trips)
}

// fresh accepts the cars whose positions are reliable, and whose drivers have not let the trip's offer lapse.
func (m *matcher) fresh(t *trip) func(car int) bool {
	return func(car int) bool { return !m.Cars[car].Unreliable && !m.lapsed(t, car) }
}

func (m *matcher) lapsed(t *trip, car int) bool {
	return slices.Contains(t.Lapsed, m.Cars[car].DriverID)
}

// gather finds every trip's candidates, and sets apart the trips whose best car
// would be early.
func (m *matcher) gather(trips []*trip) (due, later []*trip) {
	for _, t := range trips {
		m.addCandidates(t, m.fresh(t))
		if best := m.cheapest(t, nil); best != nil && best.early {
			later = append(later, t)
		} else if best != nil {
			due = append(due, t)
		}
	}
	return due, later
}

// widen finds more candidates for trips that all have the same nearest cars. Each
// trip in order reserves a car, and searches farther if none is left.
func (m *matcher) widen(trips []*trip) {
	claimed := make([]bool, len(m.Cars))
	for _, t := range trips {
		if m.cheapest(t, nil) == nil {
			continue
		}
		best := m.cheapest(t, claimed)
		if best == nil {
			fresh := m.fresh(t)
			m.addCandidates(t, func(car int) bool { return !claimed[car] && fresh(car) })
			best = m.cheapest(t, claimed)
		}
		if best != nil {
			claimed[best.car] = true
		}
	}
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

// deferContested refuses, for now, the contested cars that will be busy for a while yet.
func (m *matcher) deferContested(trips []*trip) {
	contenders := make([]int, len(m.Cars))
	for _, t := range trips {
		for _, f := range t.fits {
			if f.refusal == "" && m.finishing[f.car] && !m.shares(t, f.car) {
				contenders[f.car]++
			}
		}
	}
	for _, t := range trips {
		for i, f := range t.fits {
			if f.refusal == "" && contenders[f.car] > 1 && !m.shares(t, f.car) && m.planOf(f.car)[0].at > m.Now+contestedChainMs {
				t.fits[i].refusal = Occupied
			}
		}
	}
}

// agePenalty is what a trip's wait adds to the cost of leaving it out.
func (m *matcher) agePenalty(t *trip) int64 {
	ageMs := min(max(m.Now-t.dueAt, 0), maxAgeMs)
	if t.PickupBy == 0 && ageMs >= overdueMs {
		return leftOutCost + 100*ageMs
	}
	return ageMs * ageMs / agePenaltyScaleMs
}

// solve assigns those of the trips that have no car yet.
func (m *matcher) solve(trips []*trip, leftOut int64, earlyToo bool) {
	trips = slices.DeleteFunc(slices.Clone(trips), func(t *trip) bool { return t.chosen != nil })
	if len(trips) == 0 {
		return
	}
	bidders := make([]bidder, len(trips))
	for i, t := range trips {
		b := bidder{leftOut: leftOut + m.agePenalty(t), bids: make([]bid, 0, len(t.fits))}
		// An order that every courier would deliver late is not charged lateCost, or it
		// would lose every courier to newer orders.
		var waivedCost int64
		if best := m.cheapest(t, nil); best != nil && t.DeliverBy != 0 && best.dropoffAt > t.DeliverBy {
			waivedCost = lateCost
		}
		for _, f := range t.fits {
			if f.refusal == "" && !m.taken[f.car] && (earlyToo || !f.early) {
				b.bids = append(b.bids, bid{f.car, f.cost - waivedCost})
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

// tryFallbacks tries, if no other is left, the cars whose positions are
// unreliable, and then the drivers who let the trip's offer lapse.
func (m *matcher) tryFallbacks(t *trip, unreliable bool) {
	if t.chosen != nil || len(t.Lapsed) == 0 && !unreliable {
		return
	}
	ask := func(wanted func(car int) bool) (found bool) {
		m.addCandidates(t, wanted)
		best := m.cheapest(t, nil)
		m.take(t, best)
		return best != nil
	}
	if ask(m.fresh(t)) || unreliable && ask(func(car int) bool { return m.Cars[car].Unreliable && !m.lapsed(t, car) }) {
		return
	}
	for _, driverID := range t.Lapsed {
		if ask(func(car int) bool { return m.Cars[car].DriverID == driverID }) {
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
