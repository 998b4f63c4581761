package erasure

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/state/partition"
)

// maxFrozen bounds the freeze, which goes whole to every partition, and so the people in one sweep.
const maxFrozen = 1000

var errTooMany = fault.New(fault.Unavailable, "too_many_erasures", "%d erasures are under way, which is the limit: send this one again later", maxFrozen)

// changeFreeze edits partition 0's freeze, by compare-and-set, unless edit returns false. It gives the freeze that is then in force.
func (l leader) changeFreeze(ctx context.Context, edit func(*dispatch.Freeze) bool) (f dispatch.Freeze, err error) {
	for replaced := false; !replaced && err == nil; {
		was := l.Freeze()
		f = *was
		if f.People = slices.Clone(f.People); !edit(&f) {
			return *was, nil
		}
		// By the clock, so that after a recovery no version is given a second time.
		f.Version = max(f.Version+1, uint64(l.now()))
		if f.Keys, err = l.HashKeys(); err == nil {
			replaced, err = l.replaceFreeze(ctx, was.Version, f)
		}
	}
	return f, err
}

func (l leader) replaceFreeze(ctx context.Context, version uint64, f dispatch.Freeze) (bool, error) {
	reply, err := l.propose(ctx, partition.FreezeCommand(version, f))
	if err != nil {
		return false, err
	}
	return wire.Unmarshal[bool](reply)
}

// add reports whether there was room for the person.
func add(f *dispatch.Freeze, h dispatch.PersonHash, now int64) bool {
	switch i, frozen := f.Index(h); {
	case frozen:
		f.People[i].Since = now
	case len(f.People) < maxFrozen:
		f.People = slices.Insert(f.People, i, dispatch.Frozen{Hash: h, Alias: rand.Uint64(), Since: now})
	default:
		return false
	}
	return true
}

// thaw lets go those of the people whom no pending erasure needs frozen.
func (l leader) thaw(ctx context.Context, picks func(dispatch.Frozen) bool) (dispatch.Freeze, error) {
	return l.changeFreeze(ctx, func(f *dispatch.Freeze) bool {
		frozen := len(f.People)
		f.People = slices.DeleteFunc(f.People, func(p dispatch.Frozen) bool {
			if p.Generation != 0 || !picks(p) {
				return false
			}
			e, err := l.Erasure(p.Hash)
			return err == nil && (e == nil || e.Stage != partition.ErasurePending)
		})
		return len(f.People) < frozen
	})
}

func serveHold(ctx context.Context, l leader, h dispatch.PersonHash) (dispatch.Freeze, error) {
	var added bool
	f, err := l.changeFreeze(ctx, func(f *dispatch.Freeze) bool {
		added = add(f, h, l.now())
		return added
	})
	if err == nil && !added {
		err = errTooMany
	}
	return f, err
}

func serveRelease(ctx context.Context, l leader, h dispatch.PersonHash) (dispatch.Freeze, error) {
	return l.thaw(ctx, func(p dispatch.Frozen) bool { return p.Hash == h })
}

// publish returns once every partition has this freeze or a later one, and gives the highest Version.
// What each had sent until then has arrived too, so no trip of a frozen person is still on its way.
func (s *Service) publish(ctx context.Context, f dispatch.Freeze) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	versions, err := partition.AskAll(ctx, s.config.Machines, s.follow.Call, f)
	if err != nil {
		return 0, err
	}
	return slices.Max(versions), nil
}

func serveFollow(ctx context.Context, l leader, f dispatch.Freeze) (uint64, error) {
	for own := l.Freeze().Version; own < f.Version; own = l.Freeze().Version {
		if _, err := l.replaceFreeze(ctx, own, f); err != nil {
			return 0, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, forward.MaxWait)
	defer cancel()
	if !l.AwaitDelivery(ctx, l.Destinations()...) {
		return 0, context.DeadlineExceeded // which is retried
	}
	return l.Freeze().Version, nil
}
