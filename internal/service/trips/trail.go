package trips

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
)

// Trail is where a trip went with its rider on board.
type Trail struct {
	// Fixes are in order of time, each once. Spikes are still among them.
	Fixes   []fare.Fix   `cbor:"1,keyasint,omitempty"`
	Reading fare.Reading `cbor:"2,keyasint"`
}

// Trail reads a trip's trail, which is empty until the trip starts.
func (s *Service) Trail(ctx context.Context, tripID string) (Trail, error) {
	t, err := s.find(ctx, readRequest{TripID: tripID})
	if err != nil {
		return Trail{}, err
	}
	ride, started := t.Ride(nil, s.config.Host.Now().UnixMilli())
	if !started {
		return Trail{Reading: fare.Reading{Flaw: fare.TooFewPoints}}, nil
	}
	// By the clock, since a trail that is being pruned may be there in part.
	if kept := settings.Seconds(s.config.Settings().TrailRetentionS); time.Since(time.UnixMilli(ride.EndedAt)) > kept {
		return Trail{}, fault.New(fault.Gone, "trail_expired", "the trip ended more than trail_retention_s (%v) ago", kept)
	}
	id, _ := s.parse(tripID) // find has checked it
	return s.trail.Call(ctx, id.Partition, tripID)
}

func (s *Service) serveTrail(ctx context.Context, l leader, tripID string) (Trail, error) {
	t, err := l.Trip(tripID)
	if t == nil {
		return Trail{}, err
	}
	fixes, _, err := s.config.Trails.Read(ctx, l.Machine, t)
	ride, _ := t.Ride(fixes, s.config.Host.Now().UnixMilli())
	billed := t.Fare != nil && t.Fare.Basis == fare.Metered
	if !billed {
		ride.Ruler = s.config.Roads.Maps().Ruler(fixes)
	}
	reading := ride.Meter(fixes)
	if billed { // on the map of its day
		reading.DistanceM, reading.Flaw = t.Fare.DistanceM, ""
	}
	return Trail{Fixes: ride.Trail(fixes), Reading: reading}, err
}
