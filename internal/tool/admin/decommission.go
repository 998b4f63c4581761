package admin

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
)

const removalPoll = 200 * time.Millisecond

// Decommission retires a node and follows it until it is out of the roster.
func Decommission(ctx context.Context, config client.Config, nodeID string, progress io.Writer) error {
	api, err := everyNode(ctx, config) // the one that was named may be the one that stops
	if err != nil {
		return err
	}
	defer api.Close()
	if err := api.Decommission(ctx, nodeID); err != nil {
		return err
	}
	for reported := -1; ; time.Sleep(removalPoll) {
		cluster, err := api.Cluster(ctx)
		if err != nil {
			return fmt.Errorf("node %s goes on leaving, but its progress is unknown: %w", nodeID, err)
		}
		i := slices.IndexFunc(cluster.Nodes, func(n client.Node) bool { return n.ID == nodeID })
		if i < 0 {
			return nil
		}
		if left := cluster.Nodes[i].Replicas; left != reported {
			fmt.Fprintf(progress, "replicas still to move: %d\n", left)
			reported = left
		}
	}
}

// everyNode is a client of the given URLs and of all the nodes that they know.
func everyNode(ctx context.Context, config client.Config) (*client.Client, error) {
	api, err := client.New(config)
	if err != nil {
		return nil, err
	}
	defer api.Close()
	cluster, err := Status(ctx, api)
	if err != nil {
		return nil, err
	}
	scheme := "http"
	if first, err := url.Parse(config.URLs[0]); err == nil && first.Scheme == "https" {
		scheme = "https"
	}
	config.URLs = slices.Clone(config.URLs)
	for _, n := range cluster.Nodes {
		config.URLs = append(config.URLs, scheme+"://"+n.HTTP)
	}
	return client.New(config)
}
