package localcluster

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

const (
	healthyTimeout = time.Minute
	pollEvery      = 50 * time.Millisecond
)

// AwaitHealthy waits, for a minute at most, until every node that was not
// stopped says that the cluster is healthy. It fails at once if one has died.
func (c *Cluster) AwaitHealthy(ctx context.Context) error {
	return c.await(ctx, func(view client.Cluster) bool { return view.Healthy })
}

func (c *Cluster) await(ctx context.Context, wanted func(client.Cluster) bool) error {
	ctx, cancel := context.WithTimeout(ctx, healthyTimeout)
	defer cancel()
	for _, node := range c.Nodes {
		if err := c.awaitNode(ctx, node, wanted); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) awaitNode(ctx context.Context, node *Node, wanted func(client.Cluster) bool) error {
	api, err := client.New(client.Config{URLs: []string{node.URL()}, Token: c.config.Token, SingleAttempt: true})
	if err != nil {
		return err
	}
	defer api.Close()
	for {
		running := node.Running()
		if err := c.Crashed(); err != nil || !running {
			return err
		}
		view, err := api.Cluster(ctx)
		if err == nil && wanted(view) {
			return nil
		}
		if !async.Sleep(ctx, pollEvery) {
			why := cmp.Or(err, errors.New(strings.Join(view.Problems, "; ")))
			return fmt.Errorf("waiting for the node at %s: %w: %w", node.HTTP, ctx.Err(), why)
		}
	}
}

// Crashed returns an error, with the last log line, if a node has exited unexpectedly,
// or failed while it shut down.
func (c *Cluster) Crashed() error {
	for _, node := range c.Nodes {
		if err := node.Crashed(); err != nil {
			return err
		}
	}
	return nil
}
