package fare

import (
	"math"
	"slices"

	"github.com/hailring/hailring/geo"
)

const (
	// AtM is how near a point a car must be to be at it.
	AtM = 200
	// fixLifeMs is how long a fix shows where a car is, if no other follows it.
	fixLifeMs = 60_000
	// One stray fix does not break a wait, if it accounts for no more than strayMs, nor one part in strayShare.
	strayMs    = 20_000
	strayShare = 5
	// endFixMs is how near in time to the start or end of a ride a fix must be to show where that was.
	endFixMs = 30_000
	// A fix supports a start that was reported late if it was taken no more than
	// supportMs earlier, and within supportM of the nearest that the car came to the pickup.
	supportMs = 5000
	supportM  = 50
)

// Track is where a car is known to have been, in order of time.
type Track []Fix

// TrackOf leaves out the fixes that are too vague to place a car.
func TrackOf(fixes ...[]Fix) Track { return usable(slices.Concat(fixes...)) }

// DistanceM is how far the fix is from a point.
func (f Fix) DistanceM(point geo.Point) float64 { return geo.DistanceM(f.Point, point) }

// Between is the part from one time to another, both included.
func (t Track) Between(from, to int64) Track {
	return slices.DeleteFunc(slices.Clone(t), func(f Fix) bool { return f.At < from || f.At > to })
}

// Since is the part from a time on, led by the last fix before it.
func (t Track) Since(from int64) Track {
	return t[max(0, len(t.Between(math.MinInt64, from))-1):]
}

// NearestM is the nearest that the car came to a point. It is infinite for an empty track.
func (t Track) NearestM(point geo.Point) float64 {
	nearest := math.Inf(1)
	for _, f := range t {
		nearest = min(nearest, f.DistanceM(point))
	}
	return nearest
}

// Stayed reports whether the car was at a point for so long without a break, between two times.
func (t Track) Stayed(point geo.Point, forMs, from, to int64) bool {
	var since, until int64 = 0, math.MinInt64
	for i, f := range t {
		if f.DistanceM(point) > AtM && !t.strays(i, point, forMs/strayShare) {
			until = math.MinInt64
			continue
		}
		if f.At > until {
			since = max(f.At, from)
		}
		if until = f.At + fixLifeMs; i+1 < len(t) {
			until = min(until, t[i+1].At)
		}
		if min(until, to)-since >= forMs {
			return true
		}
	}
	return false
}

// strays reports whether a fix lies between two that are at a point, and too close in time for a real absence.
func (t Track) strays(i int, point geo.Point, mostMs int64) bool {
	return i > 0 && i+1 < len(t) && t[i+1].At-t[i-1].At <= min(mostMs, strayMs) &&
		max(t[i-1].DistanceM(point), t[i+1].DistanceM(point)) <= AtM
}

// ReportedLate gives the ride whose start was claimed at StartedAt and received
// later. Its minutes count from the first fix in between that shows the car where
// a ride could begin, or else from the receipt.
func (r Ride) ReportedLate(t Track, received int64) Ride {
	claimed, between := r.StartedAt, t.Between(r.StartedAt-supportMs, received)
	nearestM := between.NearestM(r.Pickup)
	r.TimedFrom = received
	if i := slices.IndexFunc(between, func(f Fix) bool { return f.DistanceM(r.Pickup) <= max(AtM, nearestM+supportM) }); i >= 0 {
		// Away from the pickup, a car that stands still shows no ride.
		for stood := between[i]; nearestM > AtM && i+1 < len(between) && apartM(stood, between[i+1]) <= supportM; {
			i++
		}
		r.TimedFrom = max(claimed, between[i].At)
	}
	// A car that lost its signal at the pickup, and was not seen there again, left it unseen.
	if before := t.Between(math.MinInt64, claimed).Since(claimed); nearestM <= AtM || before.NearestM(r.Pickup) > AtM {
		r.StartedAt = r.TimedFrom
	}
	return r
}

// Believed is the track of a ride with no spikes, led by the last fix before its start.
func (r Ride) Believed(t Track) Track {
	return withoutSpikes(t.Since(r.StartedAt).Between(math.MinInt64, r.EndedAt+skewMs))
}

func (r Ride) bookedEnds() (start, end Fix) {
	return Fix{At: r.StartedAt, Point: r.Pickup}, Fix{At: r.EndedAt, Point: r.Dropoff}
}

// tooFar reports whether no car could have been at both. An accuracy is one standard error, so twice it is allowed.
func tooFar(a, b Fix, topSpeedMps float64) bool {
	return apartM(a, b) > max(AtM, 2*a.AccuracyM, 2*b.AccuracyM)+topSpeedMps*math.Abs(secondsBetween(a, b))
}

// Drivable reports whether a car with a believed track could have been at the pickup
// when the ride began, and at the drop-off when it ended. Of all the fixes, the wide
// ones count too, but only by their majority, since a cell tower can be far from its place.
func (r Ride) Drivable(t Track, all []Fix, topSpeedMps float64) bool {
	start, end := r.bookedEnds()
	contradicts := func(f Fix) bool { return tooFar(start, f, topSpeedMps) || tooFar(f, end, topSpeedMps) }
	wide := slices.DeleteFunc(inOrder(all), func(f Fix) bool { return f.AccuracyM <= worstAccuracyM || f.Point == geo.Point{} })
	var against int
	wide = Track(wide).Since(r.StartedAt).Between(math.MinInt64, r.EndedAt)
	for _, f := range wide {
		if contradicts(f) {
			against++
		}
	}
	return !tooFar(start, end, topSpeedMps) && !slices.ContainsFunc(t, contradicts) && 2*against <= len(wide) && r.drivableThroughStops(t, topSpeedMps)
}

// RealEnds gives where a believed track shows that the ride began and ended. With no
// fix at an end, the booked one stands, unless the nearest fix puts it out of reach.
func (r Ride) RealEnds(t Track, topSpeedMps float64) (began, ended geo.Point) {
	at := func(booked Fix) geo.Point {
		if len(t) == 0 {
			return booked.Point
		}
		off := func(f Fix) int64 { return max(f.At-booked.At, booked.At-f.At) }
		nearest := t[0]
		for _, f := range t {
			if off(f) <= off(nearest) {
				nearest = f
			}
		}
		if off(nearest) <= min(endFixMs, max(skewMs, (r.EndedAt-r.StartedAt)/2)) || tooFar(booked, nearest, topSpeedMps) {
			return nearest.Point
		}
		return booked.Point
	}
	start, end := r.bookedEnds()
	return at(start), at(end)
}
