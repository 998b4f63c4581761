package dispatch

import "github.com/hailring/hailring/dispatch/fare"

const reasonDriverSilent = "driver_silent"

// Abandon takes an accepted trip from a driver whose phone has fallen silent.
type Abandon struct {
	TripID string `cbor:"1,keyasint"`
	// TripVersion is that of the trip that was judged.
	TripVersion int64 `cbor:"2,keyasint"`
}

// MayAbandon reports whether a trip with a silent driver should search again.
// A car that was last seen near the pickup, or whose last fix is lost, may be
// waiting in a garage, and one whose booking is not due need not have set out.
func (t *Trip) MayAbandon(approach []fare.Fix, now int64) bool {
	last := fare.TrackOf(approach).Since(now)
	return t.Status == Accepted && now >= t.NotBefore() && len(last) > 0 && last.NearestM(t.Pickup) > NearM
}

func (s *step) abandon(a *Abandon) {
	if t := s.editTrip(a.TripID); t != nil && t.Version == a.TripVersion && t.Status == Accepted {
		t.SearchFrom = max(t.SearchFrom, s.now)
		t.lapse()
		s.searchAgain(t, Change{By: BySystem, Reason: reasonDriverSilent})
		s.PutTrip(t)
	}
}
