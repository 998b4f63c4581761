package dispatch

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// EndsPaidWait reports whether the action ends a wait at the pickup that the tariff prices.
func (a *Act) EndsPaidWait(t *Trip) bool {
	return a.Action == Start && t.Status == Arrived && t.Terms != nil && t.Terms.PickupWaiting != nil
}

// Waited is how long the car was at the pickup before a Start, with the driver arrived and the
// rider due. It is judged now, since the driver's home forgets the approach during a long ride.
func (a *Act) Waited(t *Trip, e Evidence) int64 {
	if !a.EndsPaidWait(t) || e.ClockJumped || Ahead(t.History[len(t.History)-1].At, e.Now) {
		return 0
	}
	due := fare.Span{From: max(t.entered(Arrived).At, t.NotBefore()), To: t.actedAt(a.At, e.Now)}
	return fare.TrackOf(e.Approach).WaitedMs(t.Pickup, due)
}

// stopWaits gives how long the car stood at each stop before it was marked, and all those times.
// It gives none if the tariff does not price them, and so leaves them to the drive.
func (t *Trip) stopWaits(e Evidence, from int64) (waitsMs []int64, pauses []fare.Span) {
	if t.Terms.StopWaiting == nil {
		return nil, nil
	}
	// A parked phone may repeat its last fix, and only the approach counts that as fresh.
	track, marked := fare.TrackOf(e.Trail, e.Approach), without(t.Stops, Via.pending)
	slices.SortFunc(marked, func(a, b Via) int { return cmp.Compare(a.Mark.Version, b.Mark.Version) })
	for _, stop := range marked {
		stood := track.Stood(stop.Point, fare.Span{From: from, To: stop.Mark.At})
		waitsMs, pauses, from = append(waitsMs, fare.Length(stood)), append(pauses, stood...), max(from, stop.Mark.At)
	}
	return waitsMs, pauses
}

// incurred is what the trip has cost besides its drive.
func (t *Trip) incurred(stopWaitsMs []int64) fare.Incurred {
	incurred := fare.Incurred{PickupWaitMs: t.WaitedMs, StopWaitsMs: stopWaitsMs}
	for _, extra := range t.AllowedExtras() {
		incurred.Extras = append(incurred.Extras, extra.Item(t.ExtraAmount(extra.Name)))
	}
	return incurred
}
