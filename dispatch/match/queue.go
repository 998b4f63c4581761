package match

import (
	"slices"

	"github.com/hailring/hailring/dispatch"
)

// maxPairings bounds what one queue adds to a round.
const maxPairings = 512

// FromQueue gives each of one airport's waiting trips in turn the first driver
// who is left in its queue, however far away, so pass the oldest trip first. It
// passes over a driver who is busy, does not fit, or has had the trip's offer.
//
// The trips for which the queue has nobody are returned as rest. Those past the
// bound on a round's size are in neither list.
func FromQueue(trips []*dispatch.Trip, queue []*dispatch.Driver, busy func(driverID string) bool) (pairings []dispatch.Pairing, rest []*dispatch.Trip) {
	queue = slices.DeleteFunc(slices.Clone(queue), func(d *dispatch.Driver) bool { return !d.Available() || busy(d.ID) })
	for _, t := range trips {
		if len(pairings) == maxPairings {
			break
		}
		i := slices.IndexFunc(queue, func(d *dispatch.Driver) bool {
			return d.Fits(t.Seats, t.Requires) && !slices.Contains(t.Excluded, d.ID) && !slices.Contains(t.Lapsed, d.ID)
		})
		if i < 0 {
			rest = append(rest, t)
			continue
		}
		pairings = append(pairings, dispatch.Pairing{TripID: t.ID, DriverID: queue[i].ID, Attempt: t.Attempt.Number + 1})
		queue = slices.Delete(queue, i, i+1)
	}
	return pairings, rest
}
