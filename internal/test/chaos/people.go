package chaos

import (
	"context"
	"fmt"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/test/audit"
)

// readPeople asks every node about every person, once the fleet has stopped and the regions have
// heard each other. It allows a node a moment to follow its cluster.
func (r *run) readPeople(ctx context.Context) error {
	if err := r.awaitExchange(ctx, r.regions...); err != nil {
		return err
	}
	if err := r.each(ctx, (*region).awaitErasures); err != nil {
		return err
	}
	h := &r.history
	h.Residents = map[string][]string{}
	for deadline := time.Now().Add(healthWait); ; {
		err := r.each(ctx, func(r *region, ctx context.Context) (err error) {
			h.Residents[r.name], err = r.residents(ctx)
			return err
		})
		if err == nil {
			h.People, err = r.fleet.People(ctx)
		}
		if err == nil && audit.Converged(h) || time.Now().After(deadline) || !async.Sleep(ctx, pollEvery) {
			return err
		}
	}
}

func (r *region) awaitErasures(ctx context.Context) error {
	return r.operate(func(api *client.Client) error {
		for deadline := time.Now().Add(settleTimeout); ; {
			open, err := api.Erasures(ctx)
			if err != nil || len(open.Erasures) == 0 {
				return err
			}
			if time.Now().After(deadline) || !async.Sleep(ctx, pollEvery) {
				return fmt.Errorf("after %v, these erasures are not done: %+v", settleTimeout, open.Erasures)
			}
		}
	})
}
