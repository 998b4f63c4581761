package people

import (
	"context"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
)

// Rate gives one side's rating of a trip, and returns the trip. The key is the client's optional Idempotency-Key.
func (s *Service) Rate(ctx context.Context, t *dispatch.Trip, by dispatch.Party, stars int, key string) (*dispatch.Trip, error) {
	if t.Status != dispatch.Completed { // so no copy of a refused command is left to take effect later
		return nil, refused(&dispatch.Refusal{Code: dispatch.WrongState, Detail: "only a completed trip can be rated, and this one is " + string(t.Status)})
	}
	if err := s.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	id, _ := partition.ParseTripID(t.ID, s.config.Machines.Partitions()) // the trip was found by it
	result, err := s.Commit(ctx, id.Partition, dispatch.PeopleCommand{Rate: &dispatch.Rate{
		TripID: t.ID, By: by, Rating: dispatch.Rating{Stars: stars, Token: partition.TokenFor(key, "rating")},
		Cluster: s.config.Cluster, Generation: s.Access(t.Rated(by)).ErasedAt,
	}})
	return result.Trip, err
}
