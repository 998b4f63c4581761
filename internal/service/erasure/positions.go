package erasure

import (
	"context"
	"maps"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/state/partition"
)

// leftovers gives, for each of some erased drivers, the time of the last position that is theirs and not a new person's.
type leftovers map[string]int64

// forgetEverywhere skips a node that does not answer, which catches up in ForgetMissed.
func (c *coordinator) forgetEverywhere(ctx context.Context, f dispatch.Freeze) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c.forget.Everywhere(ctx, f)
}

func (s *Service) serveForget(_ context.Context, _ string, f dispatch.Freeze) (bool, error) {
	scrubber := dispatch.Scrubber{Freeze: &f}
	s.config.Forget(func(id string, _ int64) bool { return scrubber.Covered(dispatch.ByDriver, id) != nil })
	return true, nil
}

// ForgetMissed drops the positions that this node has kept through a sweep that could not reach it, until ctx ends.
func (s *Service) ForgetMissed(ctx context.Context) {
	for checked := (sweeps{}); async.Sleep(ctx, purgeEvery); {
		now := s.swept()
		if maps.Equal(now, checked) {
			continue
		}
		left, err := s.findLeftovers(ctx)
		if err != nil {
			continue
		}
		if checked = now; len(left) > 0 {
			// This node may have filled its peers from them, or be doing so.
			s.dropEverywhere(ctx, left)
			async.Sleep(ctx, settleFor)
			s.dropEverywhere(ctx, left)
		}
	}
}

func (s *Service) findLeftovers(ctx context.Context) (leftovers, error) {
	syncing, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.config.People.Sync(syncing); err != nil {
		return nil, err
	}
	heard, left := map[dispatch.Person]int64{}, leftovers{}
	s.config.Forget(func(id string, heardMs int64) bool {
		if p := (dispatch.Person{Role: dispatch.ByDriver, ID: id}); s.config.People.Access(p).ErasedAt != 0 {
			heard[p] = heardMs
		}
		return false
	})
	for p, heardMs := range heard {
		switch e, err := s.Status(ctx, p); {
		case err != nil:
			return nil, err
		case e != nil && (e.Stage == partition.ErasureSwept || e.Stage == partition.ErasureDone && heardMs <= e.DoneAt):
			left[p.ID] = max(heardMs, e.DoneAt)
		}
	}
	return left, nil
}

func (s *Service) dropEverywhere(ctx context.Context, left leftovers) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s.drop.Everywhere(ctx, left)
}

func (s *Service) serveDrop(_ context.Context, _ string, left leftovers) (bool, error) {
	s.config.Forget(func(id string, heardMs int64) bool { return heardMs <= left[id] })
	return true, nil
}
