package chaos

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/test/audit"
	"github.com/hailring/hailring/internal/tool/admin"
)

// upgrade moves the nodes from an older build to this one, one at a time. Every
// other one is killed, so that the new build has to replay the old one's log.
func (r *region) upgrade(ctx context.Context, bed *Processes) error {
	f := fault{region: r, rng: rand.New(rand.NewPCG(r.Seed, 1))}
	bed.cluster.SetBinary(bed.Binary)
	for i, node := range r.members {
		start := r.fleet.Now()
		if i%2 == 0 {
			node.Kill()
		} else {
			node.Stop()
		}
		node.(process).Binary = bed.Binary
		detail, err := f.revive(node)
		if err == nil {
			err = r.awaitHealthy(ctx, healthyTimeout)
		}
		if err != nil {
			return fmt.Errorf("upgrading %s: %w", detail, err)
		}
		r.history.Faults = append(r.history.Faults, audit.Fault{Kind: "upgrade", Detail: detail, Start: start, End: r.fleet.Now()})
		f.hold(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, rosterTimeout)
	defer cancel()
	return r.operate(func(api *client.Client) error {
		for {
			view, err := api.Cluster(ctx)
			if err == nil && view.Version == int(dispatch.Newest) {
				return nil
			}
			if !async.Sleep(ctx, pollEvery) {
				return fmt.Errorf("every node is upgraded, and the cluster stays at version %d", view.Version)
			}
		}
	})
}

// finishUpgrade takes the steps that the changelog asks of an operator.
func (r *region) finishUpgrade(ctx context.Context) error {
	return r.operate(func(api *client.Client) error { return admin.PostCash(ctx, api, time.Time{}, true, io.Discard) })
}
