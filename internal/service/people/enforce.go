package people

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// sweepEvery is for what no change of a standing announces: a new leader, a suspended driver's
	// first position, a booking that falls due. Until then, matching and nearby ask Suspended.
	sweepEvery   = 5 * time.Second
	sweepTimeout = 3 * time.Second
	// maxEnforced bounds the drivers, and the trips, in one command.
	maxEnforced = 4096
)

// Suspended is Access for those who need no more. While nobody is suspended, it hashes nothing.
func (s *Service) Suspended(role dispatch.Party, id string) bool {
	s.table.mu.RLock()
	defer s.table.mu.RUnlock()
	return s.table.suspended > 0 && s.table.access(dispatch.Person{Role: role, ID: id}).Suspended
}

// Barred gives the refusal for the first of a rider and a driver who is suspended, or nil. Either id may be empty.
func (s *Service) Barred(ctx context.Context, riderID, driverID string) (*dispatch.Refusal, error) {
	if err := s.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	for _, p := range []dispatch.Person{{Role: dispatch.ByRider, ID: riderID}, {Role: dispatch.ByDriver, ID: driverID}} {
		if p.ID != "" && s.Suspended(p.Role, p.ID) {
			return p.Suspension(), nil
		}
	}
	return nil, nil
}

// Enforce keeps the partitions that this node leads in line with the standings, until ctx ends.
func (s *Service) Enforce(ctx context.Context) {
	for again := false; ; {
		changed := s.Changed()
		s.sweep(ctx, again)
		select {
		case <-changed:
			again = false
		case <-time.After(sweepEvery):
			again = true
		case <-ctx.Done():
			return
		}
	}
}

// sweep returns once the present standings are enforced here. Sweeps take turns, so that
// a command from older standings never follows one from newer.
func (s *Service) sweep(ctx context.Context, again bool) {
	select {
	case s.sweeping <- struct{}{}:
		defer func() { <-s.sweeping }()
	case <-ctx.Done():
		return
	}
	version, stats := s.Changed(), s.Stats()
	if !s.Loaded() || version == s.swept && !again || stats.Standings == 0 && s.table.position().Restored == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	var commands errgroup.Group
	commands.SetLimit(mergeParallel)
	for p, e := range s.unenforced(stats.Suspended > 0) {
		if len(e.Drivers)+len(e.Trips) > 0 {
			commands.Go(func() error {
				_, err := s.propose(ctx, p, dispatch.PeopleCommand{Enforce: &e})
				return err
			})
		}
	}
	if commands.Wait() == nil {
		s.swept = version
	}
}

// unenforced lists, by partition, where the records differ from the standings.
func (s *Service) unenforced(anySuspended bool) []dispatch.Enforce {
	found, led := make([]dispatch.Enforce, s.config.Machines.Partitions()), make([]bool, s.config.Machines.Partitions())
	set := func(home int, id string, suspended bool) {
		if len(found[home].Drivers) < maxEnforced {
			found[home].Drivers[id] = suspended
		}
	}
	s.eachLed(func(p int, m *partition.Machine) {
		led[p], found[p].Drivers = true, map[string]bool{}
		for _, d := range m.DriversInPlay() {
			if s.Suspended(dispatch.ByDriver, d.ID) != d.Suspended {
				set(p, d.ID, !d.Suspended)
			}
		}
		open, _ := m.OpenTrips()
		for _, t := range open {
			if t.SeeksCar() && s.Suspended(dispatch.ByRider, t.RiderID) && len(found[p].Trips) < maxEnforced {
				found[p].Trips = append(found[p].Trips, t.ID)
			}
		}
	})
	if anySuspended { // a free driver may have no record, but has a position
		s.config.Tracker.EachAtHome(led, func(home int, id string, _ geo.Point) {
			if s.Suspended(dispatch.ByDriver, id) && s.config.Machines.Driver(home, id) == nil {
				set(home, id, true)
			}
		})
	}
	return found
}

func (s *Service) eachLed(visit func(p int, m *partition.Machine)) {
	for p := range s.config.Machines.Partitions() {
		if s.config.Host.Leads(p) {
			if m, err := s.config.Machines.Machine(p); err == nil {
				visit(p, m)
			}
		}
	}
}
