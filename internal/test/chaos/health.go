package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
)

// This file holds the operator's view of the nodes.

const (
	healthyTimeout = time.Minute
	pollEvery      = 200 * time.Millisecond
	tidyPoll       = 3 * time.Second
)

// connect makes an operator's client.
func (r *run) connect(config client.Config) (*client.Client, error) {
	config.HTTPClient, config.Token = r.http, r.token
	return client.New(config)
}

// operate calls use with an operator's client, which retries.
func (r *region) operate(use func(*client.Client) error) error {
	api, err := r.connect(client.Config{URLs: r.urls()})
	if err != nil {
		return err
	}
	return use(api)
}

// view asks one node, once.
func (r *region) view(ctx context.Context, node Node) (client.Cluster, error) {
	api, err := r.connect(client.Config{URLs: []string{node.URL()}, SingleAttempt: true})
	if err != nil {
		return client.Cluster{}, err
	}
	view, err := api.Cluster(ctx)
	r.noteDistrusted(view)
	return view, err
}

func (r *region) noteDistrusted(view client.Cluster) {
	for _, p := range view.Partitions {
		if p.Differs || len(p.Halted) > 0 {
			r.history.Distrusted[p.ID] = p
		}
	}
}

func (r *region) compareReplicas(ctx context.Context) (check client.ReplicaCheck, err error) {
	err = r.operate(func(api *client.Client) error {
		if check, err = api.CheckReplicas(ctx); err != nil {
			return fmt.Errorf("comparing the replicas: %w", err)
		}
		r.history.Compared = append(r.history.Compared, check.Partitions...)
		view, err := api.Cluster(ctx)
		r.noteDistrusted(view)
		return err
	})
	return check, err
}

// compareAllReplicas asks until every replica has answered, or some differ.
func (r *region) compareAllReplicas(ctx context.Context) error {
	for deadline := time.Now().Add(healthWait); ; {
		check, err := r.compareReplicas(ctx)
		if err != nil || check.Complete || !check.Same {
			return err
		}
		if time.Now().After(deadline) || !async.Sleep(ctx, time.Second) {
			return fmt.Errorf("not every replica could be compared: %+v", check.Partitions)
		}
	}
}

// errUnhealthy is wrapped when a wait for health runs out.
var errUnhealthy = errors.New("the cluster is not healthy")

// awaitHealthy waits until every node that runs says that the cluster is healthy.
func (r *region) awaitHealthy(ctx context.Context, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for _, node := range r.nodes {
		for {
			if err := r.tend(ctx); err != nil {
				return err
			}
			view, err := r.view(ctx, node)
			if view.Healthy || !node.Running() {
				break
			}
			if time.Now().After(deadline) || !async.Sleep(ctx, pollEvery) {
				return fmt.Errorf("%w after %v, says %s: %w", errUnhealthy, timeout, node.Name(), cmp.Or(err, errors.New(strings.Join(view.Problems, "; "))))
			}
		}
	}
	return r.crashed()
}

// awaitTidy waits for the disks to be rid of what the faults have left on them.
func (r *region) awaitTidy(ctx context.Context, simulation Simulation) error {
	for deadline := time.Now().Add(healthyTimeout); ; {
		view, err := r.view(ctx, r.running()[0])
		if err == nil {
			err = simulation.Leftovers(view)
		}
		if err == nil || time.Now().After(deadline) || !async.Sleep(ctx, tidyPoll) {
			return err
		}
	}
}

// crashed allows the suspect node to have refused its directory.
func (r *region) crashed() error {
	for _, node := range r.nodes {
		if err := node.Crashed(); err != nil && (node != r.suspect.node || node.Refusal() == "") {
			return err
		}
	}
	return nil
}

// urls includes a decommissioned node for as long as it runs.
func (r *region) urls() (urls []string) {
	for _, node := range r.running() {
		urls = append(urls, node.URL())
	}
	return urls
}

func (r *region) running() (nodes []Node) {
	for _, node := range r.nodes {
		if node.Running() {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
