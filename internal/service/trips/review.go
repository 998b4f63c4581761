package trips

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

// Decide charges or waives a fare that is held for review. The key is the
// client's optional Idempotency-Key.
func (s *Service) Decide(ctx context.Context, key string, d dispatch.Decide) (View, error) {
	_, err := s.parse(d.TripID)
	switch {
	case err != nil:
		return View{}, err
	case strings.TrimSpace(d.Reason) == "":
		return View{}, fault.InvalidField("reason must say why the fare is charged or waived")
	case d.Waive && d.Amount != 0:
		return View{}, fault.InvalidField("amount is only for the decision charge")
	case d.Amount < 0 || d.Amount > fare.MaxAmount:
		return View{}, fault.InvalidField("amount must be from 1 to %d, not %d", fare.MaxAmount, d.Amount)
	}
	err = cmp.Or(checkText("reason", d.Reason, maxReasonBytes), checkKey(key), s.config.Machines.Require(dispatch.Version2, "reviewing a fare"))
	if err != nil {
		return View{}, err
	}
	d.Token = partition.TokenFor(key, "review", strconv.FormatBool(d.Waive), strconv.FormatInt(d.Amount, 10))
	result, err := onceLanded(ctx, s, s.decide, d.TripID, d)
	switch {
	case err != nil:
		return View{}, err
	case result.Refusal == nil:
		return View{Trip: result.Trip}, nil
	}
	return View{}, refused(result.Refusal)
}

func serveDecide(ctx context.Context, l leader, d dispatch.Decide) (dispatch.Result, error) {
	// A late copy of a request that came too early must not decide a later review, so the route has a barrier.
	if t := l.OpenTrip(d.TripID); t != nil {
		return dispatch.Result{Refusal: &dispatch.Refusal{Code: dispatch.NotForReview, Detail: "the trip has not ended"}}, nil
	}
	return l.propose(ctx, dispatch.Command{Decide: &d})
}
