package fare

import (
	"slices"

	"github.com/hailring/hailring/geo"
)

// Reached lists those of the ride's stops at which a car with a believed track could
// have been: between two of its fixes, or between one and a booked end.
func (r Ride) Reached(t Track, topSpeedMps float64) []geo.Point {
	start, end := r.bookedEnds()
	t = slices.Concat(Track{start}, t.Between(start.At, end.At), Track{end})
	return slices.DeleteFunc(slices.Clone(r.Stops), func(stop geo.Point) bool {
		for i, f := range t[1:] {
			if t[i].DistanceM(stop)+f.DistanceM(stop) <= 2*AtM+topSpeedMps*secondsBetween(t[i], f) {
				return false
			}
		}
		return true
	})
}

// drivableThroughStops reports whether there was time for all the stops, and room in the track for each.
func (r Ride) drivableThroughStops(t Track, topSpeedMps float64) bool {
	if len(r.Stops) == 0 {
		return true
	}
	start, end := r.bookedEnds()
	return PathM(r.Pickup, r.Stops, r.Dropoff) <= AtM+topSpeedMps*secondsBetween(start, end) && len(r.Reached(t, topSpeedMps)) == len(r.Stops)
}

// missedStopMs is the longest silence of a track that never came to one of the
// stops, or else 0. The car may have gone there and back meanwhile.
func (r Ride) missedStopMs(t Track) (longest int64) {
	if !slices.ContainsFunc(r.Stops, func(stop geo.Point) bool { return t.NearestM(stop) > arrivedM }) {
		return 0
	}
	at := r.StartedAt
	for _, f := range t {
		longest, at = max(longest, f.At-at), f.At
	}
	return max(longest, r.EndedAt-at)
}

// PathM is the length of the straight lines from one point to another, by way of some stops.
func PathM(from geo.Point, stops []geo.Point, to geo.Point) (total float64) {
	for _, stop := range stops {
		total, from = total+geo.DistanceM(from, stop), stop
	}
	return total + geo.DistanceM(from, to)
}
