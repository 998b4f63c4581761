package dispatch

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// bill gives what is owed for a trip that the action is about to end, or nil.
func (s *step) bill(t *Trip, a *Act) *fare.Fare {
	if t.Terms == nil {
		return nil
	}
	factor := cmp.Or(t.StartFactor, t.Terms.Factor)
	switch {
	case a.Action == Complete && t.Kind == Ride:
		return t.Terms.Metered(a.Reading, factor)
	case a.Action == Complete:
		return t.Terms.Direct(factor)
	case a.By == ByRider && (t.Status == Accepted || t.Status == Arrived):
		return t.Terms.Cancellation(s.msSince(t, Accepted))
	case a.By == ByDriver && a.Reason == ReasonNoShow:
		return t.Terms.NoShow(s.msSince(t, t.Status))
	default:
		return nil
	}
}

// msSince is how long ago the trip last entered a status.
func (s *step) msSince(t *Trip, status Status) int64 {
	for _, c := range slices.Backward(t.History) {
		if c.Status == status {
			return max(0, s.now-c.At)
		}
	}
	return 0
}
