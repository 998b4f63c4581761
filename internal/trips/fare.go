package trips

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/pricing"
)

// terms gives the prices for a booking, or nil if it is to have no fare.
func (s *Service) terms(r dispatch.Request, now time.Time) (*fare.Terms, error) {
	if s.config.Pricing == nil {
		return nil, nil
	}
	return s.config.Pricing.Terms(r, time.UnixMilli(max(now.UnixMilli(), r.NotBefore())))
}

// addFactor gives a Start the factor that the trip's own tariff has now.
func (l leader) addFactor(ctx context.Context, a *dispatch.Act) (err error) {
	if a.Action != dispatch.Start {
		return nil
	}
	t := l.OpenTrip(a.TripID)
	if t == nil { // a new leader may not have applied it yet
		if err := l.barrier(ctx); err != nil {
			return err
		}
		t = l.OpenTrip(a.TripID)
	}
	if t != nil && t.Terms != nil {
		a.Factor, err = pricing.FactorAt(t.Terms.Schedule, time.Now())
	}
	return err
}
