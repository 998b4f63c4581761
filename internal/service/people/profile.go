package people

import (
	"context"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
)

// Profile reads a person's profile. It is nil if there is none, or only one from before an erasure.
func (s *Service) Profile(ctx context.Context, p dispatch.Person) (*dispatch.Profile, error) {
	if s.config.Machines.Version() < dispatch.Version3 {
		return nil, nil
	}
	if err := s.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	profile, err := s.profile.Call(ctx, s.home(p.ID), p)
	if err != nil || profile == nil || s.erased(profile) {
		return nil, err
	}
	return profile, nil
}

func (s *Service) erased(p *dispatch.Profile) bool { return p.Generation < s.Access(p.Person).ErasedAt }

// Edit writes a profile, and suspends the person or lifts that if the edit says so. It sets
// the edit's Generation, Token and WasSuspended. The key is the client's optional Idempotency-Key.
func (s *Service) Edit(ctx context.Context, e dispatch.EditProfile, key string) (*dispatch.Profile, error) {
	if err := s.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	asked := e
	asked.Actor = ""
	e.Token = partition.TokenFor(key, string(wire.Marshal(asked)))
	e.Generation = s.Access(e.Person).ErasedAt
	// Neither a late retry nor an edit that will be refused may touch the standing.
	if e.Suspended != nil && (key != "" || e.Metadata != nil) {
		p, err := s.Profile(ctx, e.Person)
		if err != nil || p != nil && slices.Contains(p.Done, e.Token) {
			return p, err
		}
		if refusal := e.Check(p); refusal != nil {
			return nil, refused(refusal)
		}
	}
	// The standing comes first, since the edit's token says that all is done.
	if e.Suspended != nil {
		_, err := s.change(ctx, func(all *dispatch.Standings, own dispatch.HashKey) dispatch.PeopleCommand {
			if e.WasSuspended = all.Of(e.Person).Suspended; *e.Suspended {
				return dispatch.PeopleCommand{Merge: all.Suspend(e.Person, own, s.now())}
			}
			return dispatch.PeopleCommand{Merge: all.Lift(e.Person)}
		})
		if err != nil {
			return nil, err
		}
	}
	result, err := s.Commit(ctx, s.home(e.Person.ID), dispatch.PeopleCommand{Edit: &e})
	return result.Profile, err
}

// DropProfile deletes a person's profile if it is from before the erasure with that ErasedAt.
// The home keeps a note under a hash, and refuses any such write that is still on its way.
func (s *Service) DropProfile(ctx context.Context, p dispatch.Person, erasedAt int64) error {
	key, err := s.Key(ctx)
	if err == nil {
		_, err = s.Commit(ctx, s.home(p.ID), dispatch.PeopleCommand{Drop: &dispatch.DropProfile{Person: p, Generation: erasedAt, Key: key}})
	}
	return err
}

func (s *Service) dropIfErased(ctx context.Context, home *partition.Machine, p dispatch.Person) error {
	erasedAt := s.Access(p).ErasedAt
	if erasedAt == 0 {
		return nil
	}
	stored, err := home.Profile(p)
	if err != nil || stored == nil || stored.Generation >= erasedAt {
		return err
	}
	return s.DropProfile(ctx, p, erasedAt)
}
