package node

import (
	"cmp"
	"context"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/service/regions"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// initSettleTime is how long Init waits for the new cluster to be healthy.
	initSettleTime = 5 * time.Second
	initPoll       = 50 * time.Millisecond
)

// operator is the node as the API's cluster routes see it.
type operator struct{ node *Node }

func (o operator) Init(ctx context.Context, r client.InitRequest) error {
	if err := regions.CheckName(r.Region); err != nil && r.Region != "" {
		return err
	}
	if err := o.node.peers.Init(ctx, r.Partitions); err != nil {
		return err
	}
	for deadline := time.Now().Add(initSettleTime); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(initPoll) {
		if status, _ := o.Status(ctx); status.Healthy {
			break
		}
	}
	switch s := o.node.services.Load(); {
	case r.Region == "":
		return nil
	case s == nil:
		return o.notServing()
	default:
		return s.Regions.SetName(ctx, r.Region)
	}
}

func (o operator) Status(ctx context.Context) (client.Cluster, error) {
	if s := o.node.services.Load(); s != nil {
		status := s.placer.Status(ctx)
		status.Region, status.Links = s.Regions.Name(), s.Regions.Links(ctx)
		if len(s.machines.Sealed()) > 0 {
			status.Healthy, status.Problems = false, append(status.Problems, partition.ErrRecovering.Detail)
		}
		return status, nil
	}
	return o.node.peers.Unfounded(), nil
}

func (o operator) Decommission(ctx context.Context, nodeID string) error {
	_, err := o.change(ctx, catalog.Change{Retire: nodeID})
	return err
}

func (o operator) CheckReplicas(ctx context.Context) (client.ReplicaCheck, error) {
	s := o.node.services.Load()
	if s == nil {
		return client.ReplicaCheck{}, o.notServing()
	}
	if err := s.machines.Require(dispatch.Version2, "comparing replicas"); err != nil {
		return client.ReplicaCheck{}, err
	}
	return s.placer.CheckReplicas(ctx), nil
}

func (o operator) Settings() settings.Values { return o.node.peers.Cache.Settings() }

func (o operator) PatchSettings(ctx context.Context, patch settings.Patch) (settings.Values, error) {
	if s := o.node.services.Load(); s != nil {
		version, name := o.Settings().Needs(patch)
		if err := s.machines.Require(dispatch.Version(version), "changing "+name); err != nil {
			return settings.Values{}, err
		}
	}
	changed, err := o.change(ctx, catalog.Change{Settings: &patch})
	if err != nil {
		return settings.Values{}, err
	}
	return changed.Settings, nil
}

func (o operator) change(ctx context.Context, change catalog.Change) (*catalog.Catalog, error) {
	s := o.node.services.Load()
	if s == nil {
		return nil, o.notServing()
	}
	return s.editor.Change(ctx, change)
}

func (o operator) Ready() error {
	s := o.node.services.Load()
	if s == nil {
		return o.notServing()
	}
	if o.node.stopping.Load() {
		return fault.New(fault.Unavailable, "stopping", "this node is stopping")
	}
	if s.Backups.Restoring() {
		return partition.ErrRestoring
	}
	if s.host.MostlyHalted() {
		return fault.New(fault.Unavailable, "replicas_halted", "most of this node's replicas are halted: see hailring status")
	}
	select {
	case <-s.warm:
		return cmp.Or(s.placer.InMajority(), s.Tracker.CheckClock())
	default:
		return fault.New(fault.Unavailable, "warming_up", "this node is still fetching the fences or drivers' positions")
	}
}

// notServing says why the node has no services.
func (o operator) notServing() error {
	if o.node.peers.Cache.View() == nil {
		return fault.New(fault.Unavailable, "not_founded", "this node belongs to no cluster yet: run hailring init")
	}
	return fault.New(fault.Unavailable, "warming_up", "this node is still loading its replicas")
}
