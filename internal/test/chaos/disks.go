package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hailring/hailring/internal/base/async"
)

// This file holds the faults that hit a data directory.

const (
	// healthWait is how long such a fault waits for the cluster to be healthy.
	healthWait = 10 * time.Second
	// refusalWait is how long a node has to refuse a directory before the next fault begins.
	refusalWait = 5 * time.Second
)

// target is a node, and the id that its directory holds.
type target struct {
	node Node
	id   string
}

// onOneDisk waits for every partition to have all its replicas: losing a disk while
// another copy is missing could cost a quorum for good, which no system survives.
// Damage can lie unread for long, so a suspect directory is the only one at stake.
func onOneDisk(inject func(fault, context.Context, target) (string, error)) injector {
	return func(f fault, ctx context.Context) (string, error) {
		if err := f.awaitHealthy(ctx, healthWait); errors.Is(err, errUnhealthy) {
			return skipped, nil
		} else if err != nil {
			return "", err
		}
		if f.suspect.node != nil {
			return inject(f, ctx, f.suspect)
		}
		node := f.victim()
		id, err := f.idOf(ctx, node)
		if err != nil {
			return "", err
		}
		return inject(f, ctx, target{node: node, id: id})
	}
}

func (f fault) wipe(ctx context.Context, t target) (string, error) {
	t.node.Kill()
	return names(t.node), f.replace(ctx, t)
}

// replace does what the manual says about a directory that is lost or refused.
func (r *region) replace(ctx context.Context, t target) error {
	if err := r.crashed(); err != nil {
		return err
	}
	r.suspect = target{}
	if err := cmp.Or(writeDirectory(t.node, emptyDirectory()), t.node.Start()); err != nil {
		return err
	}
	return r.retire(ctx, t.id)
}

// tend replaces the suspect node once it has refused its directory, and reports any other exit.
func (r *region) tend(ctx context.Context) error {
	if r.suspect.node != nil && r.suspect.node.Refusal() != "" {
		return r.replace(ctx, r.suspect)
	}
	return r.crashed()
}

// end stops or kills a node, and says which.
func (f fault) end(node Node) string {
	if f.rng.IntN(2) == 0 {
		node.Stop()
		return "stopped"
	}
	node.Kill()
	return "killed"
}

// copyDirectory copies a node's directory while it is down or, as the snapshot of a
// virtual machine does, while it is paused. The node then runs on.
func (f fault) copyDirectory(ctx context.Context, node Node) (copied directory, how string, err error) {
	if f.rng.IntN(3) == 0 {
		node.Freeze()
		defer node.Thaw()
		async.Sleep(ctx, pollEvery) // a signal takes a moment
		copied, err = readDirectory(node)
		return copied, "paused", err
	}
	how = f.end(node)
	if copied, err = readDirectory(node); err == nil {
		_, err = f.revive(node)
	}
	return copied, how, err
}

// rollback puts back an old copy of a directory. Often another node is down meanwhile, so
// that the two have a quorum which lacks acknowledged writes. Every other node stays
// up, so there is always one that knows.
func (f fault) rollback(ctx context.Context, t target) (string, error) {
	old, how, err := f.copyDirectory(ctx, t.node)
	if err != nil {
		return "", err
	}
	f.hold(ctx)
	detail, down := fmt.Sprintf("%s, copied when %s", t.node.Name(), how), []Node{t.node}
	if other := f.victim(); other != t.node {
		detail, down = fmt.Sprintf("%s, with %s %s", detail, other.Name(), f.end(other)), append(down, other)
		f.hold(ctx)
	}
	f.end(t.node)
	return f.startOn(ctx, old, t, detail, down...)
}

func (f fault) damage(ctx context.Context, t target) (string, error) {
	how := f.end(t.node)
	files, err := readDirectory(t.node)
	if err != nil {
		return "", err
	}
	harm, err := files.damage(f.rng)
	if err != nil {
		return "", err
	}
	return f.startOn(ctx, files, t, fmt.Sprintf("%s, %s, %s", t.node.Name(), how, harm), t.node)
}

// startOn gives the target a doubtful directory, and starts the nodes that are down.
// The target may refuse it, now or later, or serve and lose nothing.
func (f fault) startOn(ctx context.Context, files directory, t target, detail string, down ...Node) (string, error) {
	if err := f.crashed(); err != nil {
		return "", err
	}
	if err := writeDirectory(t.node, files); err != nil {
		return "", err
	}
	f.suspect = t
	if _, err := f.revive(down...); err != nil {
		return detail, err
	}
	awaitExit(ctx, t.node, refusalWait)
	return detail + ": " + cmp.Or(t.node.Refusal(), "not refused"), nil
}

// twin starts a second node from a copy of a running node's directory. The fleet calls it too.
func (f fault) twin(ctx context.Context, t target) (string, error) {
	copied, how, err := f.copyDirectory(ctx, t.node)
	if err == nil {
		err = f.awaitHealthy(ctx, healthyTimeout)
	}
	if err != nil {
		return "", err
	}
	twin, err := f.bed.NewNode(f.stripe.URL)
	if err != nil {
		return "", err
	}
	defer twin.Kill()
	detail := fmt.Sprintf("%s from %s, copied when %s", twin.Name(), t.node.Name(), how)
	if err := cmp.Or(writeDirectory(twin, copied), twin.Start(), f.fleet.SetNodes(slices.Concat(f.urls(), []string{twin.URL()}))); err != nil {
		return detail, err
	}
	if awaitExit(ctx, twin, healthyTimeout); twin.Refusal() == "" {
		return detail, cmp.Or(twin.Crashed(), errors.New("the second copy was not refused"))
	}
	return detail + ": " + twin.Refusal(), nil
}

func awaitExit(ctx context.Context, node Node, timeout time.Duration) {
	for deadline := time.Now().Add(timeout); node.Running() && time.Now().Before(deadline); {
		if !async.Sleep(ctx, pollEvery) {
			return
		}
	}
}
