package dispatch

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
)

const (
	// goesNowhereM is the longest trail that a parked phone's jitter explains.
	goesNowhereM = 50
	// A car is clearly late this long after it was expected.
	lateMs = 5 * 60_000
	// A car that is not at the pickup is not coming if it has been silent for
	// absentMs, or has gained no more than idleM in idleMs.
	absentMs = 60_000
	idleMs   = 3 * 60_000
	idleM    = 100
	// NearM is how far from a point a car may be and still be finding its way in.
	NearM = 500
)

// Bill is the leader's decision on what the end of a trip costs. Only the leader
// knows where the car was, so replicas store the decision as it is.
type Bill struct {
	// TripVersion is that of the trip that was judged.
	TripVersion int64 `cbor:"1,keyasint"`
	// Fare is nil if nothing is owed, or if the trip is for Review.
	Fare   *fare.Fare `cbor:"2,keyasint,omitempty"`
	Review bool       `cbor:"3,keyasint,omitempty"`
	// End is where a hailed trip ended, if its trail shows that.
	End *geo.Point `cbor:"130,keyasint,omitempty"`
}

// Evidence is what a leader knows of a trip besides its record.
type Evidence struct {
	Now int64
	// Approach is a thinned record of where the driver has been, and Trail the ride's own fixes.
	Approach, Trail []fare.Fix
	SilentMs        int64
	// ClockJumped says that the time since the trip's last change may not have passed.
	ClockJumped bool
	// Alone says that a delivery had the car to itself.
	Alone bool
	// TopSpeedMps is the most that a car can average along a straight line.
	TopSpeedMps float64
	// Step replaces that of the trip's Terms.
	Step int64
	// Local puts a time in the zone of the trip's Terms.
	Local func(ms int64) time.Time
	Zones func(geo.Point) []string
	// Ruler measures the trail along the roads. It is nil where there is no map.
	Ruler fare.Ruler
}

// MayCharge reports whether the action could leave the rider owing something.
func (a *Act) MayCharge(t *Trip) bool {
	if t.Terms == nil || !t.Status.Taken() {
		return false
	}
	return a.Action == Complete && t.Status == InProgress || a.EndsDrive(t) || a.By == ByRider && t.Status != InProgress ||
		a.By == ByDriver && a.Reason == ReasonNoShow && a.endsTrip(t)
}

// Judge decides what an action costs.
func (a *Act) Judge(t *Trip, e Evidence) *Bill {
	bill := &Bill{TripVersion: t.Version}
	if t.Hailed {
		bill.End = t.hailEnd(e.Trail, t.actedAt(a.At, e.Now))
	}
	if !a.MayCharge(t) {
		return bill
	}
	terms, end := new(*t.Terms), t.actedAt(a.At, e.Now)
	terms.Step = e.Step
	track := fare.TrackOf(e.Approach)
	switch {
	case t.Hailed && a.By == ByOperator: // there is no quote
		bill.Review = true
	case a.Action == Complete && a.By == ByOperator:
		started := terms.At(e.Local(t.entered(InProgress).At)).With(t.incurred(nil))
		bill.Fare = t.quoted(started, cmp.Or(t.StartFactor, terms.Factor), nil)
	case e.ClockJumped || Ahead(t.History[len(t.History)-1].At, e.Now):
		bill.Review = a.EndsDrive(t) // no minutes can be counted, and no wait
	case t.Hailed:
		bill.Fare = t.metered(terms, end, e)
		bill.Review = bill.Fare == nil
	case a.EndsDrive(t):
		bill.Fare = t.driven(terms, end, e)
		bill.Review = bill.Fare == nil
	case a.By == ByRider:
		// The grace runs from when the rider could know of the driver.
		if acceptedAt := t.entered(Accepted).Received(); t.carIsComing(track.Since(acceptedAt), acceptedAt, e) {
			bill.Fare = terms.Cancellation(max(0, e.Now-acceptedAt))
		}
	default:
		point, waitMs := t.Pickup, terms.NoShowWaitS*1000
		if a.Action == Fail {
			point = t.Dropoff
		}
		if track.Stayed(point, waitMs, max(t.entered(t.Status).At, t.NotBefore()), end) {
			bill.Fare = terms.NoShow(waitMs)
		}
	}
	return bill
}

// Ride is the part of a trip with the rider on board, which ends at the given
// time if the trip is open. A start that was reported late counts only from when
// the trail supports it.
func (t *Trip) Ride(trail []fare.Fix, openUntil int64) (ride fare.Ride, started bool) {
	start := t.entered(InProgress)
	ride = fare.Ride{StartedAt: start.At, EndedAt: t.History[len(t.History)-1].At, Pickup: t.Pickup, Dropoff: t.Dropoff, Stops: t.StopPoints(), OpenEnded: t.Hailed}
	if !t.Status.Finished() {
		ride.EndedAt = max(ride.EndedAt, openUntil)
	}
	if start.ReceivedAt != 0 {
		ride = ride.ReportedLate(fare.TrackOf(trail), min(start.ReceivedAt, ride.EndedAt))
	}
	return ride, start.Status == InProgress
}

// measure meters the ride, and gives its terms: those at its start, with all that it has incurred.
func (t *Trip) measure(booked *fare.Terms, end int64, e Evidence) (ride fare.Ride, reading fare.Reading, terms *fare.Terms) {
	ride, _ = t.Ride(e.Trail, end)
	start := max(ride.StartedAt, ride.TimedFrom)
	waitsMs, pauses := t.stopWaits(e, start)
	ride.Ruler, ride.Pauses, ride.Paced = e.Ruler, pauses, true
	return ride, ride.Meter(e.Trail), booked.At(e.Local(start)).With(t.incurred(waitsMs))
}

// driven prices a completed trip, or gives nil if nothing shows that it took place.
func (t *Trip) driven(terms *fare.Terms, end int64, e Evidence) *fare.Fare {
	ride, reading, terms := t.measure(terms, end, e)
	factor := terms.Factor
	// On the road, a repeated fix says nothing new, and the approach counts it as fresh.
	before := fare.TrackOf(e.Approach).Between(math.MinInt64, ride.StartedAt)
	believed := ride.Believed(fare.TrackOf(before, e.Trail))
	wasAtPickup := fare.TrackOf(e.Approach, e.Trail).Since(t.entered(Accepted).At).NearestM(t.Pickup) <= fare.AtM

	began, ended := ride.RealEnds(believed, e.TopSpeedMps)
	reached := ride.Reached(believed, e.TopSpeedMps)
	zoned := func() *fare.Terms {
		if terms.Rules == nil {
			return terms
		}
		dropoffZones := e.Zones(ended)
		for _, stop := range reached {
			dropoffZones = slices.Concat(dropoffZones, e.Zones(stop))
		}
		return terms.Between(e.Zones(began), dropoffZones)
	}
	switch usable := reading.Flaw == "" && (wasAtPickup || reading.DistanceM > goesNowhereM); {
	case usable && (t.Kind == Ride || e.Alone):
		return t.asDriven(zoned(), began, reached, ended, func(terms *fare.Terms) *fare.Fare { return terms.Metered(&reading, factor) })
	case usable:
		share := t.shareDriven(began, reached, ended)
		return t.asDriven(zoned(), began, reached, ended, func(terms *fare.Terms) *fare.Fare { return terms.Direct(share, factor) })
	case ride.Drivable(believed, slices.Concat(e.Approach, e.Trail), e.TopSpeedMps):
		reading.Flaw = cmp.Or(reading.Flaw, fare.TooFewPoints)
		return t.quoted(zoned(), factor, &reading)
	case !wasAtPickup:
		return nil
	}
	if ended = began; len(believed) > 0 {
		ended = believed[len(believed)-1].Point
	}
	seen := zoned()
	if terms.Rules == nil { // nothing tells whether the booked zones were reached
		seen.Flat, seen.Fees = nil, nil
	}
	if t.Kind != Ride && !e.Alone { // the rest may have been for others
		direct := seen.Direct(t.shareDriven(began, reached, ended), factor)
		reading.DistanceM, reading.DurationS = min(reading.DistanceM, direct.DistanceM), min(reading.DurationS, direct.DurationS)
		reading.Pace = nil
	}
	return seen.Seen(reading, factor)
}

func (t *Trip) quoted(terms *fare.Terms, factor fare.Ratio, flawed *fare.Reading) *fare.Fare {
	if t.Kind == Ride {
		return terms.Metered(flawed, factor)
	}
	return terms.Direct(fare.One, factor)
}

// shareDriven is how much of the booked way a shared trip went.
func (t *Trip) shareDriven(began geo.Point, reached []geo.Point, ended geo.Point) fare.Ratio {
	bookedM, drivenM := fare.PathM(t.Pickup, t.StopPoints(), t.Dropoff), fare.PathM(began, reached, ended)
	if drivenM >= bookedM-2*fare.AtM {
		return fare.One
	}
	return fare.Ratio(drivenM / bookedM * float64(fare.One))
}

// carIsComing is false if the car is clearly late, or is not known to be making for the pickup.
func (t *Trip) carIsComing(track fare.Track, acceptedAt int64, e Evidence) bool {
	lateAt := max(t.Attempt.Estimate.PickupAt, t.NotBefore(), acceptedAt) + lateMs
	if len(track) == 0 || e.SilentMs >= absentMs && t.Status != Arrived {
		return false
	}
	// A new leader of the driver's home has not seen the car arrive.
	arrivedInTime := t.Status == Arrived && t.entered(Arrived).Received() <= lateAt
	awayM := track[len(track)-1].DistanceM(t.Pickup)
	switch {
	case e.Now > lateAt && !(arrivedInTime && awayM <= fare.AtM) && track.Between(math.MinInt64, lateAt).NearestM(t.Pickup) > fare.AtM:
		return false
	case awayM <= fare.AtM:
		return true
	case e.SilentMs >= absentMs || t.Status == Arrived && awayM > NearM || track[0].At > acceptedAt+absentMs:
		return false
	case t.Attempt.Joined: // its way to the pickup may lead anywhere
		return true
	}
	sentAt := max(acceptedAt, t.EditedAt("pickup")) // until then it was making for another place
	track = track.Since(sentAt)
	recent := track.Since(e.Now - idleMs)[0]
	idle := max(recent.At, sentAt) <= e.Now-idleMs && e.Now >= t.NotBefore() && recent.DistanceM(t.Pickup)-awayM <= idleM
	return !idle && awayM <= min(track[0].DistanceM(t.Pickup)+fare.AtM, track.NearestM(t.Pickup)+NearM)
}

// entered is the trip's latest change to a status, or the zero Change.
func (t *Trip) entered(status Status) Change {
	for _, c := range slices.Backward(t.History) {
		if c.Status == status {
			return c
		}
	}
	return Change{}
}

// billByClock is the bill of an action that brings none, as under Version1. It
// knows nothing of where the car was.
func (s *step) billByClock(t *Trip, a *Act) *fare.Fare {
	switch {
	case !a.MayCharge(t):
		return nil
	case a.Action == Complete:
		return t.quoted(t.Terms, cmp.Or(t.StartFactor, t.Terms.Factor), a.Reading)
	case a.By == ByRider:
		return t.Terms.Cancellation(max(0, s.now-t.entered(Accepted).At))
	default:
		return t.Terms.NoShow(max(0, s.now-t.entered(t.Status).At))
	}
}
