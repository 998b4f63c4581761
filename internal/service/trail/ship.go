package trail

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/ring"
)

const (
	// shipInterval is about how much of a trail a crash of the driver's home loses.
	shipInterval = 3 * time.Second
	shipTimeout  = 2 * time.Second
	// A command ends with the stretch that takes it past commandPoints.
	commandPoints = 10_000
)

// Run ships points until ctx ends. It sleeps while no driver is on a trip.
func (s *Service) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.opened:
		}
		for more := true; more; more = s.Ship(ctx) {
			if !async.Sleep(ctx, shipInterval) {
				return
			}
		}
	}
}

// Ship sends what has gathered, and keeps for the next time what a partition
// does not take. It reports whether there may be more.
func (s *Service) Ship(ctx context.Context) (more bool) {
	s.shipping <- struct{}{}
	defer func() { <-s.shipping }()
	ctx, cancel := context.WithTimeout(ctx, shipTimeout)
	defer cancel()

	stretches, more := s.due(s.config.Machines.Version(), func(r ride) *dispatch.Hold {
		return s.config.Machines.Driver(s.home(r.DriverID), r.DriverID).Hold(r.TripID)
	})
	byPartition := map[int][]partition.Stretch{}
	for _, stretch := range stretches {
		id, _ := partition.ParseTripID(stretch.TripID, s.config.Machines.Partitions()) // a hold's id is good
		byPartition[id.Partition] = append(byPartition[id.Partition], stretch)
	}
	var calls sync.WaitGroup
	for p, stretches := range byPartition {
		calls.Go(func() { s.shipTo(ctx, p, stretches) })
	}
	calls.Wait()
	return more
}

func (s *Service) shipTo(ctx context.Context, p int, stretches []partition.Stretch) {
	for len(stretches) > 0 {
		n := 0
		for points := 0; n < len(stretches) && points < commandPoints; n++ {
			points += len(stretches[n].Points)
		}
		if _, err := s.store.Call(ctx, p, stretches[:n]); err != nil {
			return
		}
		s.confirm(stretches[:n])
		stretches = stretches[n:]
	}
}

// serveStore spends no command on the tails of trips that have been completed, and brings none of an erased person back into the log.
func (s *Service) serveStore(ctx context.Context, p int, stretches []partition.Stretch) (bool, error) {
	machine, err := s.config.Machines.Machine(p)
	if err != nil {
		return false, err
	}
	stretches = slices.DeleteFunc(slices.Clone(stretches), func(stretch partition.Stretch) bool {
		t, err := machine.Trip(stretch.TripID)
		return err == nil && t != nil && (t.Status == dispatch.Completed || t.RiderErased || t.DriverErased)
	})
	if len(stretches) > 0 {
		_, err = s.config.Host.Propose(ctx, p, partition.TrailCommand(stretches))
	}
	return err == nil, err
}

func (s *Service) home(driverID string) int {
	return ring.Partition(driverID, s.config.Machines.Partitions())
}
