package trips

import (
	"context"
	"errors"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/state/partition"
)

type readRequest struct {
	TripID       string `cbor:"1,keyasint"`
	AfterVersion int64  `cbor:"2,keyasint,omitempty"`
	WaitMs       int64  `cbor:"3,keyasint,omitempty"`
	// Explained asks for the trip's Candidates too.
	Explained bool `cbor:"4,keyasint,omitempty"`
}

const (
	// readTimeout bounds each read of a long-poll, so that a partition that cannot
	// answer gives an error long before the poll would end.
	readTimeout = 5 * time.Second
	// heldWait is how long a read waits for a pending attempt's answer. The driver
	// may have seen the offer already, and would not expect the trip to be searching.
	heldWait = 200 * time.Millisecond
	// landingRetry is the pause before a command is sent again to a partition that has yet to get its trip.
	landingRetry = 50 * time.Millisecond
)

// Get reads a trip.
func (s *Service) Get(ctx context.Context, tripID string) (View, error) {
	return s.Wait(ctx, tripID, 0, 0)
}

// Record reads a trip without asking where its driver is.
func (s *Service) Record(ctx context.Context, tripID string) (*dispatch.Trip, error) {
	return s.find(ctx, readRequest{TripID: tripID})
}

// View adds to a Record where its driver is now.
func (s *Service) View(ctx context.Context, t *dispatch.Trip) View { return s.view(ctx, t) }

// Has reports whether the cluster holds a trip.
func (s *Service) Has(ctx context.Context, tripID string) (bool, error) {
	_, err := s.Record(ctx, tripID)
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Kind == fault.NotFound {
		return false, nil
	}
	return err == nil, err
}

// Wait reads a trip as soon as its version is past afterVersion, or as it is
// when the wait is over. A finished trip will not change, and comes at once.
// The context's deadline should be some seconds later than the wait's end.
func (s *Service) Wait(ctx context.Context, tripID string, afterVersion int64, wait time.Duration) (View, error) {
	until := time.Now().Add(wait)
	for {
		request := readRequest{TripID: tripID, AfterVersion: afterVersion, WaitMs: min(time.Until(until), forward.MaxWait).Milliseconds()}
		t, err := s.find(ctx, request)
		if err != nil {
			return View{}, err
		}
		if request.satisfiedBy(t) || time.Until(until) < time.Millisecond {
			return s.view(ctx, t), nil
		}
	}
}

func (r readRequest) satisfiedBy(t *dispatch.Trip) bool {
	return t.Version > r.AfterVersion || t.Status.Finished()
}

// find asks the trip's partition, then the rider's home, then the partition
// again, since the Create may have moved from one to the other in between.
func (s *Service) find(ctx context.Context, request readRequest) (*dispatch.Trip, error) {
	id, err := s.parse(request.TripID)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	if t, err := s.read.Call(ctx, id.Partition, request); t != nil || err != nil {
		return t, err
	}
	booked, err := s.booked.Call(ctx, id.Home, request.TripID)
	if err != nil {
		return nil, err
	}
	if booked != nil {
		if !request.satisfiedBy(booked) {
			async.Sleep(ctx, min(time.Duration(request.WaitMs)*time.Millisecond, 50*time.Millisecond))
		}
		return booked, nil
	}
	if t, err := s.read.Call(ctx, id.Partition, request); t != nil || err != nil {
		return t, err
	}
	return nil, notFound(request.TripID)
}

func (s *Service) serveRead(_ context.Context, l leader, request readRequest) (*dispatch.Trip, error) {
	wait, ready := time.Duration(request.WaitMs)*time.Millisecond, request.satisfiedBy
	if wait <= 0 {
		wait, ready = heldWait, func(t *dispatch.Trip) bool { return t.Attempt.State != dispatch.AttemptPending && !t.Assigning() }
	}
	ctx, cancel := context.WithTimeout(l.waitCtx, wait)
	defer cancel()
	t, err := l.AwaitTrip(ctx, request.TripID, ready)
	if request.Explained {
		return t, err
	}
	return partition.Unexplained(t), err
}

// onceLanded sends a command to its trip's partition, and again while the trip is still on its way there.
func onceLanded[Command any](ctx context.Context, s *Service, r *forward.Route[Command, dispatch.Result], tripID string, c Command) (dispatch.Result, error) {
	id, err := s.parse(tripID)
	for err == nil {
		var result dispatch.Result
		if result, err = r.Call(ctx, id.Partition, c); err != nil || result.Refusal == nil || result.Refusal.Code != dispatch.TripNotFound {
			return result, err
		}
		if _, err = s.Record(ctx, tripID); err == nil && !async.Sleep(ctx, landingRetry) {
			err = ctx.Err()
		}
	}
	return dispatch.Result{}, err
}
