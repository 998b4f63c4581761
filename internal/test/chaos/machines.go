package chaos

import (
	"context"
	"fmt"
	"time"

	"github.com/hailring/hailring/internal/base/async"
)

// This file holds the faults that only a Simulation can do.

// keepPercent loses all, some or none of what is not synced.
func (f fault) keepPercent() int { return 50 * f.rng.IntN(3) }

// powerCut aims at a moment when the node is changing its disk. A node that has been
// down, or is new, is soon sent snapshots.
func (f fault) powerCut(ctx context.Context) (string, error) {
	moments := []struct {
		work       DiskWork
		operations int // about as many as it takes
	}{{SyncingLog, 20}, {SyncingLog, 20}, {Starting, 60}, {ReceivingSnapshot, 4}, {InstallingSnapshot, 16}}
	moment, node := moments[f.rng.IntN(len(moments))], f.victim().(Machine)
	switch {
	case moment.work == SyncingLog:
	case f.rng.IntN(2) == 0 && f.mayGrow():
		added, err := f.newMember()
		if err != nil {
			return "", err
		}
		node = added.(Machine)
	default:
		f.end(node)
		f.hold(ctx)
	}
	nth, keep := 1+f.rng.IntN(moment.operations), f.keepPercent()
	node.CutPowerAt(moment.work, nth, keep)
	if moment.work != SyncingLog {
		if _, err := f.revive(node); err != nil {
			return "", err
		}
	}
	when := fmt.Sprintf("at operation %d of %s", nth, moment.work)
	if awaitExit(ctx, node, longestFault); node.Running() {
		when = "at rest"
		node.CutPower(keep)
	}
	f.hold(ctx)
	_, err := f.revive(node)
	return fmt.Sprintf("%s %s, keeping %d%% of what was not synced", node.Name(), when, keep), err
}

// blackout takes every node's power: at one instant, or each in one of its next syncs.
func (f fault) blackout(ctx context.Context) (string, error) {
	nodes := f.running()
	if f.rng.IntN(3) > 0 {
		for _, node := range nodes {
			node.(Machine).CutPowerAt(SyncingLog, 1+f.rng.IntN(5), f.keepPercent())
		}
		async.Sleep(ctx, shortestFault)
	}
	for _, node := range nodes {
		node.(Machine).CutPower(f.keepPercent())
	}
	return f.revive(nodes...)
}

// clockJump sets one clock wrong for a while, or all of them together. At times a node
// restarts with its wrong clock, and then at times another node is down.
func (f fault) clockJump(ctx context.Context) (string, error) {
	const day = 24 * time.Hour
	// A partition waits out a lead of up to a minute, so one near that would outlast settleTimeout.
	jumps := []time.Duration{5 * time.Second, 30 * time.Second, 10 * time.Minute, 2 * day, 3650 * day, -5 * time.Second, -time.Hour, -3650 * day}
	node, jump := f.victim(), jumps[f.rng.IntN(len(jumps))]
	wrong := []Node{node}
	if f.rng.IntN(4) == 0 {
		wrong = f.nodes
	}
	setClocks := func(ahead time.Duration) {
		for _, node := range wrong {
			node.(Machine).SetClock(ahead)
		}
	}
	f.history.WrongClocks = true
	setClocks(jump)
	defer setClocks(0)

	detail := fmt.Sprintf("%s by %v", names(wrong...), jump)
	var down []Node
	if f.rng.IntN(2) == 0 {
		detail = fmt.Sprintf("%s, with %s %s and started", detail, node.Name(), f.end(node))
		if other := f.victim(); other != node && f.rng.IntN(2) == 0 {
			detail, down = fmt.Sprintf("%s while %s was %s", detail, other.Name(), f.end(other)), []Node{other}
		}
		if _, err := f.revive(node); err != nil {
			return detail, err
		}
	}
	f.hold(ctx)
	_, err := f.revive(down...)
	return detail, err
}

func (f fault) lossy(ctx context.Context) (string, error) {
	network := f.bed.(Simulation)
	network.Degrade(true)
	defer network.Degrade(false)
	f.hold(ctx)
	return names(f.running()...), nil
}
