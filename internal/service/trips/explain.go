package trips

import (
	"context"

	"github.com/hailring/hailring/dispatch"
)

// Explain lists the drivers considered by the round that made a trip's latest
// offer or, while it has none, by the latest round.
func (s *Service) Explain(ctx context.Context, tripID string) ([]dispatch.Candidate, error) {
	t, err := s.find(ctx, readRequest{TripID: tripID, Explained: true})
	if err != nil {
		return nil, err
	}
	if t.Status != dispatch.Scheduled && !t.Waiting() {
		return t.Candidates, nil
	}
	id, _ := s.parse(tripID) // find has checked it
	return s.explain.Call(ctx, id.Partition, tripID)
}

func (s *Service) serveExplain(_ context.Context, l leader, tripID string) ([]dispatch.Candidate, error) {
	if candidates, ok := s.config.Considered(l.id, tripID); ok {
		return candidates, nil
	}
	t, err := l.Trip(tripID)
	if t == nil {
		return nil, err
	}
	return t.Candidates, nil
}
