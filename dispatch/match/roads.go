package match

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

// On roads, a shortlist is the soonest of this many times as many of the nearest cars.
// The wider search is for a pickup whose nearest are all across a river.
const (
	nearFactor = 2
	wideFactor = 8
)

// shortlist lists up to limit accepted cars of one sort, soonest first. On roads, it
// fills the trip's column of the round's matrix with all that pricing them will ask for.
func (m *matcher) shortlist(t *trip, r *carTree, limit int, accept func(car int) bool) []nearCar {
	if m.roads == nil {
		return r.nearest(t.position, m.reach, limit, accept)
	}
	var found []nearCar
	if r == &m.shared {
		found = r.nearest(t.position, m.reach, limit, accept)
		m.sortByRoad(t, r, found)
	} else {
		found = m.soonest(t, r, limit, accept)
	}
	if r != &m.empty && t.Kind != dispatch.Ride {
		m.prepareCars(t, len(found), func(i int) int { return found[i].car })
		m.prepareStops(t, found)
	}
	return found
}

func (m *matcher) soonest(t *trip, r *carTree, limit int, accept func(car int) bool) []nearCar {
	found := r.nearest(t.position, m.reach, nearFactor*limit, accept)
	if len(found) == 0 {
		return nil
	}
	beyondMs := m.roads.Straight().TimeMs(m.pointIn(r, found[len(found)-1].car), t.Pickup)
	if soonestMs := m.sortByRoad(t, r, found); len(found) == nearFactor*limit && soonestMs > beyondMs {
		found = r.nearest(t.position, m.reach, wideFactor*limit, accept)
		m.sortByRoad(t, r, found)
	}
	return found[:min(len(found), limit)]
}

// sortByRoad orders cars by their drive to the pickup, and gives the shortest.
func (m *matcher) sortByRoad(t *trip, r *carTree, found []nearCar) (soonestMs int64) {
	if len(found) == 0 {
		return unbounded
	}
	points := make([]geo.Point, len(found))
	for i, near := range found {
		points[i] = m.pointIn(r, near.car)
	}
	m.roads.Prepare(points, []geo.Point{t.Pickup})
	for i := range found {
		found[i].driveMs = m.roads.TimeMs(points[i], t.Pickup)
	}
	slices.SortStableFunc(found, func(a, b nearCar) int { return cmp.Compare(a.driveMs, b.driveMs) })
	return found[0].driveMs
}

// prepareStops works out the drives between a trip's ends and the stops of cars that it may share.
func (m *matcher) prepareStops(t *trip, found []nearCar) {
	var stops []geo.Point
	for _, near := range found {
		for _, stop := range m.Cars[near.car].Stops {
			stops = append(stops, stop.Point)
		}
	}
	ends := []geo.Point{t.Pickup, t.Dropoff}
	m.roads.Prepare(stops, ends)
	m.roads.Prepare(ends, stops)
}

// prepareCars works out the drives from n cars straight to a trip's pickup.
func (m *matcher) prepareCars(t *trip, n int, car func(i int) int) {
	if m.roads == nil {
		return
	}
	points := make([]geo.Point, n)
	for i := range points {
		points[i] = m.Cars[car(i)].Point
	}
	m.roads.Prepare(points, []geo.Point{t.Pickup})
}
