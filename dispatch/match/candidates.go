package match

import (
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

// How many cars of each sort are priced for a trip. Whether a shared car fits
// depends more on its route than on its distance, so more of those are tried.
const (
	emptyCandidates     = 8
	finishingCandidates = 8
	sharedCandidates    = 32
)

// fleet is a round's cars, sorted by what they can take on.
type fleet struct {
	empty  carTree
	ending carTree // about to finish, placed where they will
	shared carTree // carrying only pool riders, or only orders

	finishing []bool          // by car: it is in ending
	sharing   []dispatch.Kind // by car: what it carries, if it is in shared
	plans     []plan          // by car, worked out when first needed
}

func (m *matcher) sortFleet() {
	n := len(m.Cars)
	m.fleet = fleet{empty: carTree{cars: make([]treeCar, 0, n)}, finishing: make([]bool, n), sharing: make([]dispatch.Kind, n), plans: make([]plan, n)}
	for i := range m.Cars {
		car := &m.Cars[i]
		if len(car.Stops) == 0 {
			m.empty.cars = append(m.empty.cars, treeCar{vectorOf(car.Point), i})
			continue
		}
		if m.Policy == NearestFirst {
			continue
		}
		next := &car.Stops[0]
		if len(car.Stops) == 1 && m.Travel.TimeMs(car.Point, next.Point) <= m.ChainMs {
			m.finishing[i] = true
			m.ending.cars = append(m.ending.cars, treeCar{vectorOf(next.Point), i})
		}
		if next.Kind != dispatch.Ride && !slices.ContainsFunc(car.Stops, func(s Stop) bool { return s.Kind != next.Kind || s.Unshared }) {
			m.sharing[i] = next.Kind
			m.shared.cars = append(m.shared.cars, treeCar{vectorOf(car.Point), i})
		}
	}
}

func (m *matcher) planOf(car int) plan {
	if m.plans[car] == nil && len(m.Cars[car].Stops) > 0 {
		m.plans[car] = newPlan(m.Travel, m.Now, &m.Cars[car])
	}
	return m.plans[car]
}

func (m *matcher) shares(t *trip, car int) bool { return m.sharing[car] == t.Kind && len(t.Stops) == 0 }

// ineligibility is why the car cannot take the trip wherever it is, or "".
func (m *matcher) ineligibility(t *trip, index int) Outcome {
	car := &m.Cars[index]
	switch {
	case slices.Contains(t.Excluded, car.DriverID):
		return Declined
	case car.Paused:
		return Paused
	case car.Seats < t.Seats:
		return TooFewSeats
	case slices.ContainsFunc(t.Requires, func(tag string) bool { return !slices.Contains(car.Tags, tag) }):
		return MissingTag
	case len(car.Stops) == 0:
		return ""
	case !m.shares(t, index) && (!m.finishing[index] || (car.Stops[0].Kind == dispatch.Delivery) != (t.Kind == dispatch.Delivery)):
		return Occupied
	case len(car.Stops)+2 > m.MaxStops:
		return PlanFull
	}
	return ""
}

// addCandidates prices the nearest cars of each sort that are wanted, could take
// the trip, and have not been priced for it yet.
func (m *matcher) addCandidates(t *trip, wanted func(car int) bool) {
	m.visit++
	for _, car := range t.priced {
		m.visited[car] = m.visit
	}
	accept := func(car int) bool {
		return !m.taken[car] && m.visited[car] != m.visit && wanted(car) && m.ineligibility(t, car) == ""
	}
	add := func(r *carTree, limit int) {
		found := m.shortlist(t, r, limit, accept)
		t.priced = slices.Grow(t.priced, len(found))
		for _, near := range found {
			f := m.price(t, near.car)
			if f.refusal == TooLate && m.outOfReach(t, r, near.car) {
				return // and so are the rest, which are farther
			}
			m.visited[near.car], t.priced = m.visit, append(t.priced, near.car)
			if f.refusal == "" || m.Explain {
				t.fits = append(t.fits, f)
			}
		}
	}
	add(&m.empty, emptyCandidates)
	add(&m.ending, finishingCandidates)
	if t.Kind != dispatch.Ride && len(t.Stops) == 0 {
		add(&m.shared, sharedCandidates)
	}
}

// outOfReach reports whether a car that is too late would be so even with
// nothing else to do, from its position in the tree.
func (m *matcher) outOfReach(t *trip, r *carTree, car int) bool {
	return t.PickupBy != 0 && m.Now+m.Travel.TimeMs(m.pointIn(r, car), t.Pickup) > t.PickupBy
}

// pointIn is where a car is placed in a tree.
func (m *matcher) pointIn(r *carTree, car int) geo.Point {
	if r == &m.ending {
		return m.Cars[car].Stops[0].Point
	}
	return m.Cars[car].Point
}
