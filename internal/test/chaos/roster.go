package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

// This file holds the faults that change who is in the cluster.

const (
	// MinNodes is the smallest cluster that takes writes.
	MinNodes = 3
	// maxDrift is how far adding and decommissioning may take the cluster's size.
	maxDrift = 2
	// healthWait is how long a wipe waits for the cluster to be healthy.
	healthWait = 10 * time.Second
	// rosterTimeout bounds a change to the roster while no other fault is on.
	rosterTimeout = time.Minute
)

func (f fault) add(context.Context) (string, error) {
	if len(f.members) >= f.Nodes+maxDrift {
		return skipped, nil
	}
	node, err := f.cluster.Add(f.newNode())
	if err != nil {
		return "", err
	}
	f.members = append(f.members, node)
	return names(node), nil
}

func (f fault) decommission(ctx context.Context) (string, error) {
	if len(f.members) <= max(MinNodes, f.Nodes-maxDrift) {
		return skipped, nil
	}
	node := f.victim()
	id, err := idOf(ctx, node)
	if err != nil {
		return "", err
	}
	node.ExpectRemoval()
	f.members = slices.DeleteFunc(f.members, func(n *localcluster.Node) bool { return n == node })
	return names(node), f.retire(ctx, id)
}

// wipe waits for every partition to have all its replicas: losing a disk while
// another copy is missing could cost a quorum for good, which no system survives.
func (f fault) wipe(ctx context.Context) (string, error) {
	healthCtx, cancel := context.WithTimeout(ctx, healthWait)
	defer cancel()
	if f.cluster.AwaitHealthy(healthCtx) != nil {
		return skipped, f.cluster.Crashed()
	}
	node := f.victim()
	oldID, err := idOf(ctx, node)
	if err != nil {
		return "", err
	}
	node.Kill()
	if err := os.RemoveAll(node.DataDir); err != nil {
		return "", err
	}
	if _, err := f.revive(node); err != nil {
		return "", err
	}
	return names(node), f.retire(ctx, oldID)
}

func idOf(ctx context.Context, node *localcluster.Node) (string, error) {
	api, err := client.New(client.Config{URLs: []string{node.URL()}})
	if err != nil {
		return "", err
	}
	defer api.Close()
	view, err := api.Cluster(ctx)
	return view.NodeID, err
}

// retire keeps asking while a new node, this one or its successor, is not yet on the roster.
func (f fault) retire(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, rosterTimeout)
	defer cancel()
	return f.operate(func(api *client.Client) error {
		for {
			err := api.Decommission(ctx, id)
			if err == nil {
				return nil
			}
			problem, refused := errors.AsType[*client.Problem](err)
			early := refused && (problem.Code == "node_not_found" || problem.Code == "too_few_nodes")
			if !early || !async.Sleep(ctx, pollEvery) {
				return fmt.Errorf("decommissioning node %s: %w", id, err)
			}
		}
	})
}
