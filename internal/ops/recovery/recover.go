package recovery

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

// Recover carries out the plan that the request names, if that is still what Plan gives.
// With nothing to recover it does nothing. Once begun, it goes on after ctx has ended.
func (s *Service) Recover(ctx context.Context, request client.RecoveryRequest) (client.Recovery, error) {
	if !s.running.CompareAndSwap(false, true) {
		return client.Recovery{}, running(s.Peers.Self)
	}
	var result client.Recovery
	done := make(chan error, 1)
	job := func(ctx context.Context) {
		err := s.recover(ctx, request, &result)
		s.running.Store(false)
		done <- err
	}
	select {
	case s.jobs <- job:
	case <-ctx.Done():
		s.running.Store(false)
		return client.Recovery{}, ctx.Err()
	}
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return client.Recovery{}, ctx.Err()
	}
}

func running(node string) error {
	return fault.New(fault.Conflict, "recovery_running", "node %s is already recovering the cluster; its log says what it finds", node)
}

func (s *Service) recover(ctx context.Context, request client.RecoveryRequest, result *client.Recovery) (err error) {
	// This node says that it is running before it looks, so of two rivals at least one sees the other.
	found := s.survey(ctx)
	for node, answer := range found.answers {
		if answer.Running && node != s.Peers.Self {
			return running(node)
		}
	}
	if result.Plan, err = s.plan(ctx, found, request.Keep); err != nil {
		return err
	}
	switch plan := result.Plan; {
	case plan.Idle():
		return nil
	case plan.Obstacles != nil:
		return fault.New(fault.Conflict, "not_recoverable", "nothing was changed: %s", strings.Join(plan.Obstacles, "; "))
	case string(plan.ID) != request.Plan && len(plan.Rebuild)+len(plan.Recopy) > 0: // finishing destroys nothing
		return fault.New(fault.Conflict, "plan_changed", "nothing was changed: %.64q is not the present plan; look at that one, and confirm it", request.Plan)
	}

	s.Peers.Log.Warn("recovering", "plan", result.Plan.ID, "rebuild", len(result.Plan.Rebuild), "recopy", len(result.Plan.Recopy), "retire", result.Plan.Retire)
	if err := s.carryOut(ctx, found, request, result); err != nil {
		s.Peers.Log.Error("the recovery has stopped: run hailring recover again", "error", err)
		return fault.New(fault.Conflict, "recovery_stopped", "the recovery stopped before its end, and is safe to run again: %v", err)
	}
	s.Peers.Log.Info("recovered", "plan", result.Plan.ID)
	return nil
}

func (s *Service) carryOut(ctx context.Context, found survey, request client.RecoveryRequest, result *client.Recovery) error {
	plan := result.Plan
	skipped := make([]client.SkippedEntries, len(plan.Rebuild))
	if err := each(ctx, len(plan.Rebuild), func(ctx context.Context, i int) (err error) {
		r := plan.Rebuild[i]
		rebuilt := partition.Rebuilt{Forked: r.Cause == client.ReplicasConflict, Lost: plan.Retire}
		if r.Since != nil {
			rebuilt.Since = r.Since.UnixMilli()
		}
		skipped[i].Partition = r.Partition
		skipped[i].Indexes, err = s.rebuild(ctx, string(r.Survivor), rebuildRequest{Partition: r.Partition, Rebuilt: rebuilt})
		return err
	}); err != nil {
		return err
	}
	result.Skipped = slices.DeleteFunc(skipped, func(e client.SkippedEntries) bool { return len(e.Indexes) == 0 })

	if err := each(ctx, len(plan.Recopy), func(ctx context.Context, i int) error {
		r := plan.Recopy[i]
		if r.Since != nil { // other partitions may remember what only this replica has
			forgot := partition.RebuiltStep(0, partition.Rebuilt{Since: r.Since.UnixMilli(), Forked: true}, partition.AllCommitted)
			if _, err := s.step(ctx, r.Partition, forgot); err != nil {
				return err
			}
		}
		_, err := s.discard(ctx, r.Partition, r.Node)
		return err
	}); err != nil || !plan.Reconciles() {
		return err
	}
	return (&attempt{Service: s, result: result}).run(ctx, found, !request.WithoutStripe)
}

type rebuildRequest struct {
	Partition int               `cbor:"1,keyasint"`
	Rebuilt   partition.Rebuilt `cbor:"2,keyasint"`
}

func (s *Service) serveRebuild(ctx context.Context, r rebuildRequest) ([]uint64, error) {
	if err := s.checkPartition(r.Partition); err != nil {
		return nil, err
	}
	// A replica goes on naming a leader that it has lost until its election timeout.
	wait, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	for status := s.Host.Status(r.Partition); status != nil && status.Leader != "" && async.Sleep(wait, retryPause); {
		status = s.Host.Status(r.Partition)
	}
	if i := slices.IndexFunc(r.Rebuilt.Lost, s.Router.Reachable); i >= 0 {
		return nil, fmt.Errorf("node %s has come back", r.Rebuilt.Lost[i])
	}
	committed := uint64(partition.AllCommitted) // a halted replica cannot tell
	if machine, err := s.Machines.EvenIfSealed(r.Partition); err == nil {
		committed = machine.Feed().Head
	}
	skipped, err := s.Host.Rebuild(ctx, r.Partition, partition.RebuiltStep(s.Host.Now().UnixMilli(), r.Rebuilt, committed).Command())
	if err == nil {
		s.Peers.Log.Warn("rebuilt a partition from this node's replica", "partition", r.Partition, "since", time.UnixMilli(r.Rebuilt.Since).UTC(), "skipped_entries", skipped)
	}
	return skipped, err
}
