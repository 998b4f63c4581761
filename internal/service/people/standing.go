package people

import (
	"context"
	"crypto/rand"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
)

var errClockWrong = fault.New(fault.Unavailable, "clock_wrong", "this node's clock is far from most nodes': set it, and meanwhile use another node")

// Key is this cluster's own. The first call mints it, so a cluster that has never needed one stays empty for a restore.
func (s *Service) Key(ctx context.Context) (key dispatch.HashKey, err error) {
	for {
		var minted bool
		if s.View(func(all *dispatch.Standings) { key, minted = all.Keys.Of(s.config.Cluster) }); minted {
			return key, nil
		}
		key.Cluster = s.config.Cluster
		rand.Read(key.Secret[:])
		if _, err := s.Commit(ctx, 0, dispatch.PeopleCommand{Mint: &key}); err != nil {
			return key, err
		}
		if err := s.Sync(ctx); err != nil {
			return key, err
		}
	}
}

// change works out a Merge from the latest standings, commits it, and waits for the nodes to have its entries.
func (s *Service) change(ctx context.Context, decide func(all *dispatch.Standings, own dispatch.HashKey) dispatch.PeopleCommand) ([]dispatch.Entry, error) {
	if s.config.Host.ClockWrong() { // a stamp never falls again
		return nil, errClockWrong
	}
	if err := s.Sync(ctx); err != nil {
		return nil, err
	}
	own, err := s.Key(ctx)
	if err != nil {
		return nil, err
	}
	var change dispatch.PeopleCommand
	if s.View(func(all *dispatch.Standings) { change = decide(all, own) }); change.Merge == nil {
		return nil, nil
	}
	if _, err := s.Commit(ctx, 0, change); err != nil {
		return nil, err
	}
	s.Spread(ctx)
	return change.Merge, nil
}

// Erase sets a person's ErasedAt, which hides their profile in every region and outdates their
// tokens, and drops this region's profile. It returns the tombstone's hash, under this cluster's key, and its ErasedAt.
func (s *Service) Erase(ctx context.Context, p dispatch.Person) (dispatch.Standing, error) {
	entries, err := s.change(ctx, func(all *dispatch.Standings, own dispatch.HashKey) dispatch.PeopleCommand {
		return dispatch.PeopleCommand{Merge: all.Erase(p, own, s.now())}
	})
	if err != nil {
		return dispatch.Standing{}, err
	}
	return *entries[0].Standing, s.DropProfile(ctx, p, entries[0].Standing.ErasedAt)
}
