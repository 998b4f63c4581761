package trips

import (
	"context"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/fault"
	"github.com/hailring/hailring/internal/partition"
	"github.com/hailring/hailring/internal/replica"
	"github.com/hailring/hailring/internal/settings"
	"github.com/hailring/hailring/internal/wire"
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
	ride, started := rideOf(t)
	if !started {
		return Trail{Reading: fare.Reading{Flaw: fare.TooFewPoints}}, nil
	}
	// By the clock, since a trail that is being pruned may be there in part.
	if kept := settings.Seconds(s.config.Settings().TrailRetentionS); time.Since(time.UnixMilli(ride.EndedAt)) > kept {
		return Trail{}, fault.New(fault.Gone, "trail_expired", "the trip ended more than trail_retention_s (%v) ago", kept)
	}
	id, err := s.parse(tripID)
	if err != nil {
		return Trail{}, err
	}
	return s.trail.Call(ctx, id.Partition, tripID)
}

func (s *Service) serveTrail(ctx context.Context, l leader, tripID string) (Trail, error) {
	if err := l.barrier(ctx); err != nil {
		return Trail{}, err
	}
	t, err := l.Trip(tripID)
	if t == nil {
		return Trail{}, err
	}
	fixes, _, err := s.config.Trails.Read(ctx, l.Machine, t)
	ride, _ := rideOf(t)
	return Trail{Fixes: ride.Trail(fixes), Reading: ride.Meter(fixes)}, err
}

// proposeAct gives a completion its reading, and the tail that was metered.
func (s *Service) proposeAct(ctx context.Context, l leader, a dispatch.Act) (dispatch.Result, error) {
	command := dispatch.Command{Act: &a, Version: l.version}
	if a.Action != dispatch.Complete {
		return l.propose(ctx, command)
	}
	status, t := l.host.Status(l.id), l.OpenTrip(a.TripID)
	if t == nil || t.Status != dispatch.InProgress { // this node may be deposed, and have missed the start
		if err := l.barrier(ctx); err != nil {
			return dispatch.Result{}, err
		}
		t = l.OpenTrip(a.TripID)
	}
	if t == nil || t.Status != dispatch.InProgress || t.DriverID != a.DriverID {
		return l.propose(ctx, command)
	}
	fixes, tail, err := s.config.Trails.Read(ctx, l.Machine, t)
	if err != nil {
		return dispatch.Result{}, err
	}
	// If the term is the same and the command commits, no other leader has stored points meanwhile.
	if status == nil || !status.Leading || status != l.host.Status(l.id) {
		return dispatch.Result{}, &replica.NotLeaderError{Partition: l.id}
	}
	ride, _ := rideOf(t)
	a.Reading, command.At = new(ride.Meter(fixes)), ride.EndedAt
	reply, err := l.host.Propose(ctx, l.id, partition.CommandWithTail(command, tail))
	if err != nil {
		return dispatch.Result{}, err
	}
	return wire.Unmarshal[dispatch.Result](reply)
}

// rideOf takes an open trip to end now.
func rideOf(t *dispatch.Trip) (ride fare.Ride, started bool) {
	start := slices.IndexFunc(t.History, func(c dispatch.Change) bool { return c.Status == dispatch.InProgress })
	if start < 0 {
		return ride, false
	}
	ride = fare.Ride{StartedAt: t.History[start].At, Pickup: t.Pickup, Dropoff: t.Dropoff}
	if ride.EndedAt = t.History[len(t.History)-1].At; !t.Status.Finished() {
		ride.EndedAt = max(ride.EndedAt, time.Now().UnixMilli())
	}
	return ride, true
}
