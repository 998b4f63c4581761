package events

import (
	"context"
	"time"

	"github.com/hailring/hailring/internal/cluster/forward"
)

// watchTimeout is how long a watch may go unanswered before a read looks into why.
const watchTimeout = 2 * forward.MaxWait

// awaitEvents returns when a read is worth making again. It costs one call a second
// to each node, however many partitions there are, and no Raft traffic.
func (s *Service) awaitEvents(ctx context.Context, at cursor, until time.Time) {
	byLeader := map[string]map[int]uint64{}
	for p, m := range at {
		leader := s.config.Router.Leader(p)
		if byLeader[leader] == nil {
			byLeader[leader] = map[int]uint64{}
		}
		byLeader[leader][p] = m.Seq
	}
	ctx, wake := context.WithDeadline(ctx, until)
	defer wake()
	for _, seen := range byLeader {
		go func() {
			defer wake()
			for quiet := true; quiet; {
				quiet = ctx.Err() == nil && s.stayedQuiet(ctx, seen)
			}
		}()
	}
	<-ctx.Done()
}

// stayedQuiet lets its call run out, since package forward takes a cancelled one for a lost leader.
func (s *Service) stayedQuiet(ctx context.Context, seen map[int]uint64) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), watchTimeout)
	defer cancel()
	lowest := s.config.Machines.Partitions()
	for p := range seen {
		lowest = min(lowest, p)
	}
	quiet, err := s.watch.Call(ctx, lowest, seen)
	return err == nil && quiet
}

// serveWatch waits for an event past the given numbers, by partition. It answers
// true only if none came and this node leads them all.
func (s *Service) serveWatch(ctx context.Context, _ int, seen map[int]uint64) (bool, error) {
	timeUp := time.After(forward.MaxWait)
	for {
		added, leadsAll := s.config.Machines.EventsAdded(), true
		for p, seq := range seen {
			machine, err := s.config.Machines.Machine(p)
			if err == nil && machine.Feed().Head > seq {
				return false, nil
			}
			leadsAll = leadsAll && s.config.Host.Leads(p)
		}
		select {
		case <-added:
		case <-timeUp:
			return leadsAll, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}
