package match

import (
	"math"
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

// vector is a point on the unit sphere. Chords between vectors rank as
// great-circle distances do, and need no trigonometry.
type vector struct{ x, y, z float64 }

func vectorOf(p geo.Point) vector {
	sinLat, cosLat := math.Sincos(p.Lat * math.Pi / 180)
	sinLng, cosLng := math.Sincos(p.Lng * math.Pi / 180)
	return vector{cosLat * cosLng, cosLat * sinLng, sinLat}
}

func (v vector) chordSquared(w vector) float64 {
	x, y, z := v.x-w.x, v.y-w.y, v.z-w.z
	return x*x + y*y + z*z
}

func chordSquaredOf(metres float64) float64 {
	chord := 2 * math.Sin(min(metres/geo.EarthRadiusM, math.Pi)/2)
	return chord * chord
}

// rank holds cars of one sort. It is scanned whole: at a nanosecond or two for
// each car, that beats building an index that would last for one round.
type rank []rankedCar

type rankedCar struct {
	place vector
	car   int
}

// nearest lists up to limit cars that are within reach and accepted, nearest first.
func (r rank) nearest(to vector, reach float64, limit int, accept func(car int) bool) []int {
	if len(r) == 0 {
		return nil
	}
	cars, chords := make([]int, 0, limit+1), make([]float64, 0, limit+1)
	for i := range r {
		chord := to.chordSquared(r[i].place)
		if chord >= reach || !accept(r[i].car) {
			continue
		}
		cars, chords = append(cars, 0), append(chords, 0)
		at := len(cars) - 1
		for ; at > 0 && chords[at-1] > chord; at-- {
			cars[at], chords[at] = cars[at-1], chords[at-1]
		}
		cars[at], chords[at] = r[i].car, chord
		if len(cars) >= limit {
			cars, chords, reach = cars[:limit], chords[:limit], chords[limit-1]
		}
	}
	return cars
}

// fleet is a round's cars, sorted by what they can take on.
type fleet struct {
	empty  rank
	ending rank // about to finish, placed where they will
	shared rank // carrying only pool riders, or only orders

	finishing []bool          // by car: it is in ending
	sharing   []dispatch.Kind // by car: what it carries, if it is in shared
	plans     []plan          // by car, worked out when first needed
}

func (m *matcher) sortFleet() {
	n := len(m.Cars)
	m.fleet = fleet{empty: make(rank, 0, n), finishing: make([]bool, n), sharing: make([]dispatch.Kind, n), plans: make([]plan, n)}
	for i := range m.Cars {
		car := &m.Cars[i]
		if len(car.Stops) == 0 {
			m.empty = append(m.empty, rankedCar{vectorOf(car.Point), i})
			continue
		}
		if m.Policy == NearestFirst {
			continue
		}
		next := &car.Stops[0]
		if len(car.Stops) == 1 && m.Travel.TimeMs(car.Point, next.Point) <= m.ChainMs {
			m.finishing[i] = true
			m.ending = append(m.ending, rankedCar{vectorOf(next.Point), i})
		}
		if next.Kind != dispatch.Ride && !slices.ContainsFunc(car.Stops, func(s Stop) bool { return s.Kind != next.Kind }) {
			m.sharing[i] = next.Kind
			m.shared = append(m.shared, rankedCar{vectorOf(car.Point), i})
		}
	}
}

func (m *matcher) planOf(car int) plan {
	if m.plans[car] == nil && len(m.Cars[car].Stops) > 0 {
		m.plans[car] = newPlan(m.Travel, m.Now, &m.Cars[car])
	}
	return m.plans[car]
}

func (m *matcher) shares(t *trip, car int) bool { return m.sharing[car] == t.Kind }

// objection is why the car cannot take the trip wherever it is, or "".
func (m *matcher) objection(t *trip, index int) Outcome {
	car := &m.Cars[index]
	switch {
	case slices.Contains(t.Excluded, car.DriverID):
		return Declined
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
	for _, f := range t.fits {
		m.visited[f.car] = m.visit
	}
	accept := func(car int) bool {
		return !m.taken[car] && m.visited[car] != m.visit && wanted(car) && m.objection(t, car) == ""
	}
	add := func(r rank, limit int) {
		cars := r.nearest(t.place, m.reach, limit, accept)
		t.fits = slices.Grow(t.fits, len(cars))
		for _, car := range cars {
			m.visited[car] = m.visit
			t.fits = append(t.fits, m.price(t, car))
		}
	}
	add(m.empty, emptyCandidates)
	add(m.ending, finishingCandidates)
	if t.Kind != dispatch.Ride {
		add(m.shared, sharedCandidates)
	}
}
