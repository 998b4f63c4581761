package trail

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/state/partition"
)

// tailTimeout keeps a driver's unreachable home from holding up a completion.
const tailTimeout = 700 * time.Millisecond

// Read gives all of a trip's fixes, as they came and on the cluster's clock, and
// the tail that may not be stored yet. They begin some minutes before the start.
// The machine is that of the trip's partition.
func (s *Service) Read(ctx context.Context, machine *partition.Machine, t *dispatch.Trip) ([]fare.Fix, partition.Stretch, error) {
	// The tail goes first: a point leaves the home only once it is stored.
	var tail partition.Stretch
	if t.Status == dispatch.InProgress || t.Status == dispatch.Cancelled && !t.RiderErased {
		tail = s.fetchTail(ctx, ride{t.ID, t.DriverID})
	}
	tail.TripID, tail.DriverID = t.ID, t.DriverID
	stored, err := machine.Trail(t.ID)
	return fixesOf(pointsOf(append(stored, tail))), tail, err
}

func fixesOf(points []point) []fare.Fix {
	all, _, _ := date(points)
	fixes := make([]fare.Fix, 0, len(all))
	for _, p := range all {
		if !p.misdated {
			fixes = append(fixes, p.fix(p.at))
		}
	}
	return fixes
}

func (s *Service) fetchTail(ctx context.Context, r ride) (tail partition.Stretch) {
	ctx, cancel := context.WithTimeout(ctx, tailTimeout)
	defer cancel()
	var err error
	if s.config.Machines.Version() >= dispatch.Version2 {
		tail, err = s.tail.Call(ctx, s.home(r.DriverID), r)
	} else {
		tail.Points, err = s.firstTail.Call(ctx, s.home(r.DriverID), r)
	}
	if err != nil {
		s.missedTails.Add(1)
	}
	return tail
}
