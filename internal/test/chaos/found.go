package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/test/chaos/fleet"
)

const (
	// spreadTime is how long a new tariff may take to reach every node.
	spreadTime = 2 * time.Second
	tokenLife  = 24 * time.Hour
)

// begin founds the clusters, and sets the fleet going.
func (r *run) begin(ctx context.Context, bed Testbed) error {
	err := r.layOut(bed)
	if err == nil {
		err = r.each(ctx, (*region).startNodes)
	}
	if err == nil {
		err = r.each(ctx, (*region).found)
	}
	if err == nil {
		err = r.each(ctx, (*region).configure)
	}
	if err != nil {
		return fmt.Errorf("founding the cluster: %w", err)
	}
	spread := time.Now().Add(spreadTime)
	config := fleet.Config{Seed: r.Seed, URLs: r.allURLs(), Drivers: r.Drivers, Dial: bed.Dial, Secret: r.secret, Token: r.token}
	if r.TwoRegions {
		if config.RegionOf, err = r.join(ctx); err != nil {
			return fmt.Errorf("joining the regions: %w", err)
		}
		// Under load this would take much of a short run.
		if err := r.each(ctx, (*region).addWebhooks); err != nil {
			return err
		}
	}
	async.Sleep(ctx, time.Until(spread))
	if r.fleet, err = fleet.Start(ctx, config); err == nil {
		r.history.Began = r.fleet.Began()
	}
	return err
}

// layOut gives real processes a secret, and each region a testbed.
func (r *run) layOut(bed Testbed) (err error) {
	r.regions = []*region{{run: r, bed: bed}}
	processes, ok := bed.(*Processes)
	if r.TwoRegions && (!ok || processes.From != "") {
		return errors.New("two regions need real processes of this build")
	}
	if !ok {
		return nil
	}
	if r.secret, err = processes.makeSecret(); err != nil {
		return err
	}
	if r.TwoRegions {
		r.regions = nil
		for _, name := range fleet.Regions {
			own, err := processes.forRegion(name)
			if err != nil {
				return err
			}
			r.regions = append(r.regions, &region{run: r, name: name, bed: own})
		}
	}
	r.token, err = auth.Sign(r.secret.TokenKeys()[0], auth.Caller{Role: auth.Operator}, time.Now().Add(tokenLife))
	return err
}

func (r *region) startNodes(context.Context) error {
	for range r.Nodes {
		if _, err := r.newMember(); err != nil {
			return err
		}
	}
	_, err := r.revive(r.members...)
	return err
}

func (r *region) found(ctx context.Context) error {
	founder, err := r.connect(client.Config{URLs: []string{r.members[0].URL()}})
	if err != nil {
		return err
	}
	request := client.InitRequest{Partitions: r.Partitions, Region: r.name}
	if r != r.regions[0] { // so that a person's home, and what an id can mean, differ between regions
		request.Partitions = r.Partitions/2 + 1
		if request.Partitions == r.Partitions {
			request.Partitions++
		}
	}
	if _, err := founder.Init(ctx, request); err != nil {
		return cmp.Or(r.crashed(), err)
	}
	return nil
}

func (r *region) configure(ctx context.Context) error {
	if err := r.awaitHealthy(ctx, healthyTimeout); err != nil {
		return err
	}
	return r.operate(func(api *client.Client) error {
		if _, err := api.PatchSettings(ctx, fleet.Settings()); err != nil {
			return err
		}
		_, err := api.PutTariff(ctx, client.DefaultTariff, fleet.Tariff())
		return err
	})
}
