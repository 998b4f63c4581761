package api

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/edge/socket"
	"github.com/hailring/hailring/internal/service/notify"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/ring"
)

// tripStream shows a trip until it ends. It keeps the record, so that a move of the car costs no read of a quorum.
type tripStream struct {
	handler
	id      string
	out     sender
	changes *notify.Subscription
	changed atomic.Bool // since trip was read
	taken   atomic.Bool // a driver has accepted it

	// These are Refresh's alone.
	trip  *dispatch.Trip
	car   string // the driver whose moves are followed
	moves *notify.Subscription
}

func (h handler) openTripStream(ctx context.Context, in *tripInput) (rest.Stream, error) {
	s := &tripStream{handler: h, id: in.ID}
	if err := s.read(ctx); err != nil {
		return nil, err
	}
	return s, h.checkRide(ctx, s.trip, false)
}

func (s *tripStream) read(ctx context.Context) (err error) {
	if s.trip, err = s.Trips.Record(ctx, s.id); err == nil && !s.caller.Role.Staff() && !s.isParty(s.trip) {
		s.trip, err = nil, s.notOwnTrip()
	}
	return err
}

func (s *tripStream) Start(c *socket.Conn) {
	s.out.conn = c
	id, _ := partition.ParseTripID(s.trip.ID, s.Router.Partitions()) // the trip was found by it
	s.changes = s.Notify.Subscribe(id.Partition, notify.Topic{Kind: notify.Trip, ID: s.trip.ID}, func() {
		s.changed.Store(true)
		c.Wake()
	})
}

func (s *tripStream) Stop() {
	s.changes.Cancel()
	s.moves.Cancel()
}

func (s *tripStream) Refresh(ctx context.Context) error {
	if s.changed.Swap(false) || s.trip == nil {
		if err := s.read(ctx); err != nil {
			return err
		}
	}
	if err := s.checkRide(ctx, s.trip, true); err != nil { // the ride's end is still shown
		return err
	}
	if s.car != s.trip.DriverID {
		s.moves.Cancel()
		if s.car, s.moves = s.trip.DriverID, nil; s.car != "" {
			s.moves = s.Notify.Subscribe(ring.Partition(s.car, s.Router.Partitions()), notify.Topic{Kind: notify.Car, ID: s.car}, s.out.conn.Wake)
		}
	}
	view := s.Trips.View(ctx, s.trip)
	s.out.unsure.Store(view.Unsure)
	s.taken.Store(s.trip.Status.Taken())
	shown := s.showOwnTrip(view)
	err := send(&s.out, &shown, &shown)
	if err == nil && s.trip.Status.Finished() {
		s.out.conn.Finish()
	}
	return err
}

func (s *tripStream) Receive([]byte) error {
	return problem.Malformed("a trip's stream takes no messages")
}

func (s *tripStream) Settle() {}

func (s *tripStream) Check(now time.Time) error {
	if !s.taken.Load() && s.rideOnly() != nil {
		s.out.conn.Wake()
	}
	s.out.readAgainIfUnsure()
	return s.server.readiness.check(s.server.Cluster, now)
}
