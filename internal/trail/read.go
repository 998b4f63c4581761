package trail

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/partition"
)

// tailTimeout keeps a driver's unreachable home from holding up a completion.
const tailTimeout = 700 * time.Millisecond

// Read gives all of a trip's fixes, as they came, and the tail that may not be
// stored yet. The machine is that of the trip's partition.
func (s *Service) Read(ctx context.Context, machine *partition.Machine, t *dispatch.Trip) ([]fare.Fix, partition.Stretch, error) {
	// The tail goes first: a point leaves the home only once it is stored.
	tail := partition.Stretch{TripID: t.ID, DriverID: t.DriverID}
	if t.Status == dispatch.InProgress || t.Status == dispatch.Cancelled {
		tail.Points = s.fetchTail(ctx, ride{t.ID, t.DriverID})
	}
	stored, err := machine.Trail(t.ID)
	fixes := make([]fare.Fix, 0, len(stored)+len(tail.Points))
	for _, p := range append(stored, tail.Points...) {
		at := geo.Point{Lat: float64(p.LatE7) / unitsPerDegree, Lng: float64(p.LngE7) / unitsPerDegree}
		fixes = append(fixes, fare.Fix{At: p.At, Point: at, AccuracyM: float64(p.AccuracyM)})
	}
	return fixes, tail, err
}

func (s *Service) fetchTail(ctx context.Context, r ride) []partition.TrailPoint {
	ctx, cancel := context.WithTimeout(ctx, tailTimeout)
	defer cancel()
	points, err := s.tail.Call(ctx, s.home(r.DriverID), r)
	if err != nil {
		s.missedTails.Add(1)
	}
	return points
}
