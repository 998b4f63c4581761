package simtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// This runs in real time, since a stopped node's goroutines never end.
func TestAFailingDiskStopsOnlyItsNode(t *testing.T) {
	t.Parallel()
	w := startWorkload(newCluster(t, 1))
	isWrite := func(op errorfs.Op) bool { return op.Kind == errorfs.OpFileWrite }
	isNew := func(op errorfs.Op) bool { return op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpReuseForWrite }
	isTable := func(op errorfs.Op) bool { return strings.HasSuffix(op.Path, ".sst") && !isSnapshot(op) }
	leader := func() *node { return w.leader(0) }
	outsider := func() *node { return w.node(w.outsider(0)) }
	write := func(*node) {} // the clients do
	flush := func(n *node) { go func() { _, _ = n.store.DB.AsyncFlush() }() }
	fill := func(n *node) { w.replace(0, w.holder(0), n.name) }

	for _, c := range []struct {
		name       string
		kind, file func(errorfs.Op) bool
		cause      syscall.Errno
		victim     func() *node
		provoke    func(*node)
	}{
		{"writing the log", isWrite, isLog, syscall.ENOSPC, leader, write},
		{"syncing the log", isSync, isLog, syscall.EIO, leader, write},
		{"starting a log", isNew, isLog, syscall.ENOSPC, leader, flush},
		{"flushing a table", isWrite, isTable, syscall.ENOSPC, leader, flush},
		{"storing a snapshot", isWrite, isSnapshot, syscall.ENOSPC, outsider, fill},
	} {
		w.writeEverywhere()
		victim := c.victim()
		victim.diskFault.Store(new(errorfs.InjectorFunc(func(op errorfs.Op) error {
			if c.kind(op) && c.file(op) {
				return c.cause
			}
			return nil
		})))
		c.provoke(victim)
		w.await(func() error {
			if victim.powered() {
				return fmt.Errorf("%s failed, and the node runs on", c.name)
			}
			return nil
		})
		if err := *victim.fatal.Load(); !errors.Is(err, c.cause) || !strings.Contains(err.Error(), "the disk under "+dataDir+" is full or failing") {
			t.Errorf("%s failed, and the node said: %v", c.name, err)
		}
		w.announceGone(victim.name)
		w.writeEverywhere()
		if running := len(w.poweredNodes()); running != len(names)-1 {
			t.Fatalf("%s failed on one node, and %d are left", c.name, running)
		}
		w.heal()
	}
	w.verify()
}

func (w *workload) writeEverywhere() {
	ctx, cancel := context.WithTimeout(w.ctx, waitTimeout)
	defer cancel()
	for p := range partitions {
		if w.shift(ctx, p, w.anyNode); ctx.Err() != nil {
			w.t.Fatalf("partition %d takes no writes", p)
		}
	}
}
