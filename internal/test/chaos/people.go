package chaos

import (
	"context"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/test/audit"
)

// readPeople asks every node about every person, once the fleet has stopped and the regions have
// heard each other. It allows a node a moment to follow its cluster.
func (r *run) readPeople(ctx context.Context) error {
	if err := r.awaitExchange(ctx, r.regions...); err != nil {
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
