package regions

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/ring"
)

const (
	// maxMoves bounds one command.
	maxMoves   = 1024
	retryPause = 200 * time.Millisecond
)

type moveRequest struct {
	Region string          `cbor:"1,keyasint"`
	Moves  []dispatch.Move `cbor:"2,keyasint"`
}

// whereabouts is what a driver's home knows after a move.
type whereabouts struct {
	dispatch.Resident `cbor:"1,keyasint"`
	// Busy says that the driver has a trip or an offer in this region.
	Busy bool `cbor:"2,keyasint,omitempty"`
	// Moved says that the move applied.
	Moved bool `cbor:"3,keyasint,omitempty"`
}

// move takes each move to its driver's home. With an error, it gives what the other homes answered.
func (s *Service) move(ctx context.Context, moves []dispatch.Move) (all []whereabouts, _ error) {
	byHome := map[int][]dispatch.Move{}
	for _, m := range moves {
		home := ring.Partition(m.DriverID, s.config.Machines.Partitions())
		byHome[home] = append(byHome[home], m)
	}
	var mu sync.Mutex
	var calls errgroup.Group
	for home, moves := range byHome {
		calls.Go(func() error {
			for chunk := range slices.Chunk(moves, maxMoves) {
				answers, err := s.moving.Call(ctx, home, moveRequest{s.Name(), chunk})
				if err != nil {
					return err
				}
				mu.Lock()
				all = append(all, answers...)
				mu.Unlock()
			}
			return nil
		})
	}
	err := calls.Wait()
	return all, err
}

// serveMoves commits only the moves that apply, so reading a residence or merging an old copy costs no write.
func (s *Service) serveMoves(ctx context.Context, home int, r moveRequest) ([]whereabouts, error) {
	m, err := s.config.Machines.Machine(home)
	if err == nil && m.Region() == "" {
		err = s.enrol(ctx, home, r.Region)
	}
	if err == nil && slices.ContainsFunc(r.Moves, func(m dispatch.Move) bool { return m.Kind != dispatch.MoveNothing }) {
		err = s.config.Host.Barrier(ctx, home)
	}
	if err != nil {
		return nil, err
	}
	answers, now := make([]whereabouts, len(r.Moves)), s.config.Host.Now().UnixMilli()
	var due []dispatch.Move
	for i, move := range r.Moves {
		d, err := m.Driver(move.DriverID)
		if err != nil {
			return nil, err
		}
		if answers[i] = whereaboutsOf(move.DriverID, d); move.Changes(d, r.Region, now) {
			due, answers[i].Moved = append(due, move), true
		}
	}
	if len(due) == 0 {
		return answers, nil
	}
	if err := s.propose(ctx, home, r.Region, due); err != nil {
		return nil, err
	}
	for i, before := range answers {
		if before.Moved {
			d, err := m.Driver(before.DriverID)
			if err != nil {
				return nil, err
			}
			answers[i] = whereaboutsOf(before.DriverID, d)
			answers[i].Moved = true
		}
	}
	return answers, nil
}

func whereaboutsOf(id string, d *dispatch.Driver) whereabouts {
	w := whereabouts{Resident: dispatch.Resident{DriverID: id}}
	if d != nil {
		w.Residence, w.Busy = d.Residence, len(d.Holds) > 0
	}
	return w
}

func (s *Service) propose(ctx context.Context, home int, region string, moves []dispatch.Move) error {
	_, err := s.config.Host.Propose(ctx, home, partition.Command(dispatch.Command{
		At: s.config.Host.Now().UnixMilli(), Version: s.config.Machines.Version(), Moves: &dispatch.Moves{Region: region, List: moves},
	}))
	return err
}

// enrolOnJoining returns once the partition promises only this region's drivers, or ctx ends.
func (s *Service) enrolOnJoining(ctx context.Context, home int, m *partition.Machine) {
	for m.Region() == "" && ctx.Err() == nil {
		if f := s.federation(); len(f.links) == 0 {
			select {
			case <-f.view.Superseded:
			case <-ctx.Done():
			}
		} else if s.enrol(ctx, home, f.name) != nil {
			async.Sleep(ctx, retryPause)
		}
	}
}

// enrol makes residents of the drivers who are at work, so that joining a federation does not interrupt them.
func (s *Service) enrol(ctx context.Context, home int, region string) error {
	homes := make([]bool, s.config.Machines.Partitions())
	homes[home] = true
	var natives []dispatch.Move
	s.config.Tracker.EachAtHome(homes, func(_ int, id string, _ geo.Point) {
		natives = append(natives, dispatch.Move{Kind: dispatch.MoveNative, DriverID: id})
	})
	for i, m := range natives {
		natives[i].Generation = s.generation(m.DriverID)
	}
	for len(natives) > maxMoves {
		if err := s.propose(ctx, home, region, natives[:maxMoves]); err != nil {
			return err
		}
		natives = natives[maxMoves:]
	}
	return s.propose(ctx, home, region, natives)
}
