package trips

import (
	"cmp"
	"context"
	"strconv"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
)

// SetExtra sets what one of a trip's extras comes to, and returns the trip. The key is the client's optional Idempotency-Key.
func (s *Service) SetExtra(ctx context.Context, key string, c dispatch.SetExtra) (View, error) {
	_, err := s.parse(c.TripID)
	err = cmp.Or(err, checkID("driver_id", c.DriverID), checkKey(key), s.config.Machines.Require(dispatch.Version2, "an extra"))
	if err != nil {
		return View{}, err
	}
	c.Token, c.Call = partition.TokenFor(key, "extra", c.DriverID, c.Name, strconv.FormatInt(c.Amount, 10)), randomToken()
	result, err := onceLanded(ctx, s, s.extra, c.TripID, c)
	switch {
	case err != nil:
		return View{}, err
	case result.Refusal == nil:
		return s.view(ctx, result.Trip), nil
	}
	return View{}, refused(result.Refusal)
}

func serveExtra(ctx context.Context, l leader, c dispatch.SetExtra) (dispatch.Result, error) {
	return l.propose(ctx, dispatch.Command{SetExtra: &c})
}
