package people

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// followEvery and askTimeout together keep a node within 2 s of partition 0.
	followEvery = 250 * time.Millisecond
	askTimeout  = 750 * time.Millisecond
	loadEvery   = 20 * time.Millisecond
	// leaderWait is how long a node that has just started holds out for partition 0's
	// leader. It outlasts an election, since any other replica may be behind.
	leaderWait = 2 * time.Second
	// spreadTimeout is how long a write waits for a node that does not answer.
	spreadTimeout = time.Second
	maxStandings  = 4096
)

// ErrNotLoaded means that the node cannot yet tell whose access has been cut.
var ErrNotLoaded = fault.New(fault.Unavailable, "unavailable",
	"this node has yet to learn who is suspended or revoked, from a node that holds partition 0; the request is safe to send again")

// Access is a person's, as this node knows it. It reads only memory, and allocates nothing.
func (s *Service) Access(p dispatch.Person) dispatch.Access {
	s.table.mu.RLock()
	defer s.table.mu.RUnlock()
	return s.table.access(p)
}

// View shows this node's standings to look, which must not keep or change them, block or call the Service.
func (s *Service) View(look func(*dispatch.Standings)) {
	s.table.mu.RLock()
	defer s.table.mu.RUnlock()
	look(&s.table.standings)
}

// Changed is closed when this node's standings next change. Take it before looking at them.
func (s *Service) Changed() <-chan struct{} {
	s.table.mu.RLock()
	defer s.table.mu.RUnlock()
	return s.table.changed
}

// Loaded reports whether the node has had all the standings since it started.
func (s *Service) Loaded() bool { return async.Closed(s.table.loaded) }

// AwaitLoaded gives ErrNotLoaded if ctx ends first.
func (s *Service) AwaitLoaded(ctx context.Context) error {
	if s.Loaded() {
		return nil
	}
	select {
	case <-s.table.loaded:
		return nil
	case <-ctx.Done():
		return ErrNotLoaded
	}
}

// Follow keeps this node's standings current until ctx ends.
func (s *Service) Follow(ctx context.Context) {
	for began, pause := time.Now(), time.Duration(0); async.Sleep(ctx, pause); {
		if s.require() != nil { // there are none yet
			s.counts.followed.Store(new(time.Now()))
			s.table.setLoaded()
		} else if s.followOnce(ctx, time.Since(began) > leaderWait) {
			s.table.setLoaded()
		}
		if pause = followEvery; !s.Loaded() && time.Since(began) < leaderWait {
			pause = loadEvery
		}
	}
}

// followOnce asks partition 0's leader, or failing that each of its replicas.
func (s *Service) followOnce(ctx context.Context, anyReplica bool) (whole bool) {
	router := s.config.Router
	from := func(node string, anyReplica bool) bool {
		return s.pull(ctx, func(ctx context.Context, _ int, after partition.ChangeMark) (partition.ChangeRun, error) {
			runs := s.ask(ctx, node, feedRequest{Marks: []place{{Mark: after}}, Standings: true, AnyReplica: anyReplica})
			if len(runs) == 0 || !runs[0].Read || anyReplica && runs[0].Next.Restored < after.Restored {
				return partition.ChangeRun{}, ErrNotLoaded
			}
			return runs[0].ChangeRun, nil
		}) == nil
	}
	leader := router.Leader(0)
	if from(leader, false) || router.Leader(0) != leader && from(router.Leader(0), false) {
		s.counts.followed.Store(new(time.Now()))
		return true
	}
	if !anyReplica {
		return false
	}
	// While replicas move, the ring may not name the nodes that have them.
	for _, nodes := range [][]string{router.Ring().Replicas(0), router.Nodes()} {
		for _, node := range nodes {
			whole = from(node, true) || whole
		}
		if whole {
			break
		}
	}
	return whole
}

// pull reads partition 0's feed to its end, and only then changes the table, so that no check sees half of a reload.
func (s *Service) pull(ctx context.Context, read func(context.Context, int, partition.ChangeMark) (partition.ChangeRun, error)) error {
	from := s.table.position()
	all := partition.ChangeRun{Next: from, More: true}
	for all.More {
		run, err := read(ctx, 0, all.Next)
		if err != nil {
			return err
		}
		if run.Next.Restored == all.Next.Restored {
			run.Entries = append(all.Entries, run.Entries...)
		}
		all = run
	}
	s.table.take(from, all)
	return nil
}

func readStandings(m *partition.Machine, after partition.ChangeMark) (partition.ChangeRun, error) {
	return m.Changes(after, maxStandings, true)
}

// Sync brings this node every change of a standing that was acknowledged before the call.
func (s *Service) Sync(ctx context.Context) error {
	if err := s.require(); err != nil {
		return err
	}
	err := s.pull(ctx, s.latest.Call)
	if err == nil {
		s.table.setLoaded()
	}
	return err
}

// Spread has every node Sync, and enforce what it has learnt. One that does not answer in time catches up by itself.
func (s *Service) Spread(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout)
	defer cancel()
	if s.require() == nil {
		s.spread.Everywhere(ctx, struct{}{})
	}
}

func (s *Service) serveSpread(ctx context.Context, _ string, _ struct{}) (bool, error) {
	err := s.Sync(ctx)
	if err == nil {
		s.sweep(ctx, false)
	}
	return err == nil, err
}
