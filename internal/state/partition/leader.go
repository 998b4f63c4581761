package partition

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/internal/cluster/replica"
)

// Lead is host.Lead for work that needs the partition's machine.
func (s *Set) Lead(ctx context.Context, host *replica.Host, work func(ctx context.Context, partition int, m *Machine)) {
	host.Lead(ctx, func(ctx context.Context, partition int) {
		if m, err := s.Machine(partition); err == nil { // or else the replica is gone, and the leadership with it
			work(ctx, partition, m)
		}
	})
}

// AfterBarrier is a led partition's machine, once it holds every write that was acknowledged before the call.
func (s *Set) AfterBarrier(ctx context.Context, host *replica.Host, partition int) (*Machine, error) {
	if err := host.Barrier(ctx, partition); err != nil {
		return nil, err
	}
	return s.Machine(partition)
}

// maxAsked is how many calls one AskAll has in flight.
const maxAsked = 64

// AskAll sends a request to every partition, and returns the replies by partition, or the first error.
func AskAll[Req, Reply any](ctx context.Context, s *Set, call func(context.Context, int, Req) (Reply, error), request Req) ([]Reply, error) {
	replies := make([]Reply, s.Partitions())
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(maxAsked)
	for p := range replies {
		calls.Go(func() (err error) {
			replies[p], err = call(ctx, p, request)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	return replies, nil
}
