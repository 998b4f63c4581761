package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
)

// This file holds the faults that change who is in the cluster.

const (
	// MinNodes is the smallest cluster that takes writes.
	MinNodes = 3
	// maxDrift is how far adding and decommissioning may take the cluster's size.
	maxDrift = 2
	// rosterTimeout bounds a change to the roster while no other fault is on.
	rosterTimeout = time.Minute
)

func (r *region) mayGrow() bool { return len(r.members) < r.Nodes+maxDrift }

// newMember is not started yet.
func (r *region) newMember() (Node, error) {
	node, err := r.bed.NewNode(r.stripe.URL)
	if err == nil {
		r.nodes, r.members = append(r.nodes, node), append(r.members, node)
	}
	return node, err
}

// add at times has a node down, which must then find out for itself that replicas have left it.
func (f fault) add(ctx context.Context) (string, error) {
	if !f.mayGrow() {
		return skipped, nil
	}
	absent := f.victim()
	node, err := f.newMember()
	if err != nil {
		return "", err
	}
	if _, err := f.revive(node); err != nil || f.rng.IntN(2) == 0 {
		return names(node), err
	}
	detail := fmt.Sprintf("%s, with %s %s", node.Name(), absent.Name(), f.end(absent))
	f.hold(ctx)
	_, err = f.revive(absent)
	return detail, err
}

func (f fault) decommission(ctx context.Context) (string, error) {
	node := f.victim()
	if len(f.members) <= max(MinNodes, f.Nodes-maxDrift) || node == f.suspect.node {
		return skipped, nil
	}
	id, err := f.idOf(ctx, node)
	if err != nil {
		return "", err
	}
	node.ExpectRemoval()
	f.members = slices.DeleteFunc(f.members, func(n Node) bool { return n == node })
	return names(node), f.retire(ctx, id)
}

// idOf waits for a node that has just been started.
func (r *region) idOf(ctx context.Context, node Node) (string, error) {
	api, err := r.connect(client.Config{URLs: []string{node.URL()}})
	if err != nil {
		return "", err
	}
	view, err := api.Cluster(ctx)
	return view.NodeID, err
}

// retire keeps asking while a new node, this one or its successor, is not yet on the roster.
func (r *region) retire(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, rosterTimeout)
	defer cancel()
	return r.operate(func(api *client.Client) error {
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
