package regions

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/hailring/hailring/internal/state/partition"
)

var hasTripCall = peerCall[string, bool]{"has-trip"}

// CheckTrip gives Elsewhere for a trip that another region holds. Most ids say which that is. The
// regions are asked about one from before its region had a name, or whose tag two names share.
func (s *Service) CheckTrip(ctx context.Context, tripID string) error {
	f := s.federation()
	id, ok := partition.ParseTripID(tripID, math.MaxInt)
	if !ok || len(f.links) == 0 {
		return nil
	}
	others := slices.DeleteFunc(s.Others(), func(region string) bool { return !id.MayBeOf(region) })
	switch {
	case len(others) == 0:
		return nil
	case len(others) == 1 && !id.MayBeOf(f.name):
		return Elsewhere{others[0]}
	}
	if has, err := s.config.HasTrip(ctx, tripID); has || err != nil {
		return err
	}
	replies := AskEach(others, func(region string) (bool, error) { return hasTripCall.to(ctx, s, region, tripID) })
	var failure error
	for _, r := range replies {
		if failure = cmp.Or(failure, r.Err); r.Value {
			return Elsewhere{r.Region}
		}
	}
	return failure
}

// Reply is one region's answer to AskEach.
type Reply[T any] struct {
	Region string
	Value  T
	Err    error
}

// AskEach asks regions at once, and gives their replies in the same order.
func AskEach[T any](regions []string, ask func(region string) (T, error)) []Reply[T] {
	replies := make([]Reply[T], len(regions))
	var asking sync.WaitGroup
	for i, region := range regions {
		asking.Go(func() {
			value, err := ask(region)
			replies[i] = Reply[T]{region, value, err}
		})
	}
	asking.Wait()
	return replies
}
