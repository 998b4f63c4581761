package fare

import (
	"slices"

	"github.com/hailring/hailring/geo"
)

const (
	// The last fix before the start is where the ride began, if it is this recent and this near the pickup.
	leadInMs = 30_000
	leadInM  = 100
	// skewMs allows for a last fix that was dated by another node's clock.
	skewMs = 1000
	// A trail may miss this long of a ride, or one part in missableShare if that is more.
	missableMs    = 60_000
	missableShare = 10
	// arrivedM is how near its end a trail may fall silent and miss nothing.
	arrivedM = 200
)

// Ride is the part of a trip with the rider on board.
type Ride struct {
	StartedAt, EndedAt int64 // Unix milliseconds
	Pickup, Dropoff    geo.Point
	Stops              []geo.Point // between those
	// TimedFrom, if later than StartedAt, is when the minutes begin to count.
	TimedFrom int64
	Ruler     Ruler
	// OpenEnded says that no Dropoff was booked.
	OpenEnded bool
	// Pauses are left out of its time. They do not overlap.
	Pauses []Span
	// Paced asks for the reading's Pace.
	Paced bool
}

// Trail picks the ride's fixes from its driver's, and puts them in order.
func (r Ride) Trail(fixes []Fix) []Fix {
	track := slices.DeleteFunc(inOrder(fixes), func(f Fix) bool { return f.At < r.StartedAt-leadInMs || f.At > r.EndedAt+skewMs })
	first := slices.IndexFunc(track, func(f Fix) bool { return f.At >= r.StartedAt })
	if first < 0 {
		return nil
	}
	if first > 0 && geo.DistanceM(track[first-1].Point, r.Pickup) < min(leadInM, geo.DistanceM(track[first].Point, r.Pickup)) {
		first--
	}
	return track[first:]
}

// Meter measures the ride from its driver's fixes. The duration is the ride's own.
func (r Ride) Meter(fixes []Fix) Reading {
	track := withoutSpikes(usable(r.Trail(fixes)))
	var o *odometer
	if r.Paced {
		o = &odometer{}
	}
	reading, timed := r.Ruler.measure(track, o), Span{max(r.StartedAt, r.TimedFrom), r.EndedAt}
	if reading.DurationS = wholeSeconds(timed.unpaused(r.Pauses)); o != nil {
		reading.Pace = o.pace(timed, r.Pauses)
	}
	switch {
	case lengthM(track) == 0: // one position, however often it was sent
		reading.Flaw = TooFewPoints
	case max(r.missedMs(track[0], track[len(track)-1]), r.missedStopMs(track)) > max(missableMs, (r.EndedAt-r.StartedAt)/missableShare):
		reading.Flaw = TooShort
	}
	return reading
}

// missedMs is how long the car may have been driving before and after its trail.
func (r Ride) missedMs(first, last Fix) (missed int64) {
	if geo.DistanceM(first.Point, r.Pickup) > arrivedM {
		missed += first.At - r.StartedAt
	}
	if r.OpenEnded || geo.DistanceM(last.Point, r.Dropoff) > arrivedM {
		missed += r.EndedAt - last.At
	}
	return missed
}
