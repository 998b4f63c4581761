package trips

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
)

// boardRetry is the pause while a Release that would make room is on its way.
const boardRetry = 50 * time.Millisecond

// boardTrip has the driver's home agree to a trip's start.
func (s *Service) boardTrip(ctx context.Context, t *dispatch.Trip) error {
	board := dispatch.Board{DriverID: t.DriverID, TripID: t.ID, Attempt: t.Attempt.Number}
	for ctx.Err() == nil {
		result, err := s.board.Call(ctx, s.home(t.DriverID), board)
		if err != nil || result.Refusal == nil {
			return err
		}
		behind, err := s.holdsEndedAttempt(ctx, result.Driver)
		if err != nil {
			return err
		}
		if !behind {
			return refused(result.Refusal)
		}
		async.Sleep(ctx, boardRetry)
	}
	return fault.New(fault.Unavailable, "unavailable", "the end of the driver's last trip has not reached the driver's nodes yet")
}

// holdsEndedAttempt reports whether the home has yet to hear that one of the
// driver's trips is over. A driver who has completed one must not be refused for it.
func (s *Service) holdsEndedAttempt(ctx context.Context, d *dispatch.Driver) (bool, error) {
	for _, h := range d.Holds {
		t, err := s.find(ctx, readRequest{TripID: h.TripID})
		if err != nil {
			return false, err
		}
		if !t.Holds(h.Attempt) {
			return true, nil
		}
	}
	return false, nil
}

func (s *Service) serveBoard(ctx context.Context, home leader, board dispatch.Board) (dispatch.Result, error) {
	return home.propose(ctx, dispatch.Command{Board: &board})
}
