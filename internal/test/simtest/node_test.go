package simtest

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/state/outbox"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/ring"
	"github.com/hailring/hailring/rpc"
)

const dataDir = "/data"

// The crash points: moments at which a node can lose power.
const (
	beforeLogSync   = "power lost between sending entries and syncing them"
	afterChunkSent  = "power lost by a snapshot's sender"
	atFileCreate    = "power lost as a snapshot's first chunk arrives"
	atFileSync      = "power lost before a snapshot's file is synced"
	atIngestStart   = "power lost before a snapshot is ingested"
	duringIngest    = "power lost while a snapshot is ingested"
	beforeHardState = "power lost between a snapshot and its hard state"
)

const (
	unsyncedDropped = "power lost with all unsynced data"
	unsyncedTorn    = "power lost with some unsynced data"
	unsyncedKept    = "power lost with no unsynced data"
	installed       = "snapshot installed"
	died            = "stopped by a failing disk"
)

// node is one boot of one node.
type node struct {
	*endpoint
	cluster  *cluster
	disk     *vfs.MemFS
	store    *store.Store
	host     *replica.Host
	machines *partition.Set
	propose  *forward.Route[[]byte, []byte]

	started, ingesting atomic.Bool
	diskFault          atomic.Pointer[errorfs.InjectorFunc]
	fatal              atomic.Pointer[error] // why the store stopped the node

	cancel         context.CancelFunc
	running        sync.WaitGroup
	off            sync.Once
	diskAfterCrash *vfs.MemFS // what the disk holds once the power is off
}

// boot starts a node from a disk, or as a founder if there is none.
func (c *cluster) boot(name string, disk *vfs.MemFS) *node {
	n := &node{cluster: c, disk: disk, machines: partition.NewSet(partitions)}
	n.endpoint = &endpoint{network: c.network, name: name, handlers: map[string]rpc.Handler{}, afterChunk: func() { n.reach(afterChunkSent) }}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	if disk == nil {
		n.disk = vfs.NewCrashableMem()
	}
	var err error
	n.store, err = store.Open(store.Config{Dir: dataDir, FS: errorfs.Wrap(n.disk, errorfs.InjectorFunc(n.beforeDiskOp)), Fatal: n.die})
	c.must(err)
	if disk == nil {
		c.must(replica.Found(n.store, name, c.targets, seedPadding))
	}
	quiet, nodes := slog.New(slog.DiscardHandler), func() []string { return names }
	n.host, err = replica.New(replica.Config{
		Node: name, Partitions: partitions, Store: n.store, Network: n.endpoint,
		Open: n.openMachine, Nodes: nodes, LogEntries: 8, Log: quiet,
	})
	c.must(err)
	routes := forward.New(forward.Config{Self: name, Network: n.endpoint, Host: n.host, Nodes: nodes, Ring: func() *ring.Ring { return c.ring }})
	n.propose = forward.Register(routes, "propose", n.host.Propose)
	outboxes := outbox.New(outbox.Config{Host: n.host, Router: routes, Machines: n.machines, Log: quiet})

	n.change(func() { n.endpoints[name] = n.endpoint })
	n.started.Store(true)
	n.running.Go(func() {
		if err := n.host.Run(n.ctx); err != nil {
			c.t.Errorf("%s stopped: %v", name, err)
		}
	})
	n.running.Go(func() { outboxes.Run(n.ctx) })
	n.running.Go(n.move)
	return n
}

// seedPadding makes partition 0's snapshots take more than one chunk.
func seedPadding(p int, w replica.Writer) {
	if p == 0 {
		w.Set([]byte("z1"), make([]byte, 512<<10))
		w.Set([]byte("z2"), []byte("the second chunk"))
	}
}

func (n *node) openMachine(p int, state replica.Reader) (replica.Machine, error) {
	if n.started.Load() {
		n.tally.add(installed)
		n.ingesting.Store(false)
		n.reach(beforeHardState)
	}
	return n.machines.Open(p, state)
}

func isSync(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
}

func isLog(op errorfs.Op) bool      { return strings.HasSuffix(op.Path, ".log") }
func isSnapshot(op errorfs.Op) bool { return strings.Contains(op.Path, "/scratch/") }

func (n *node) beforeDiskOp(op errorfs.Op) error {
	switch {
	case !n.started.Load():
	case op.Kind == errorfs.OpCreate && isSnapshot(op):
		n.reach(atFileCreate)
	case isSync(op) && isSnapshot(op):
		n.reach(atFileSync)
	case op.Kind == errorfs.OpLink:
		n.ingesting.Store(true)
		n.reach(atIngestStart)
	case isSync(op) && n.ingesting.Load():
		if n.intN(2) == 0 { // an ingestion syncs several times
			n.reach(duringIngest)
		}
	case isSync(op) && isLog(op):
		n.reach(beforeLogSync)
	}
	if fault := n.diskFault.Load(); fault != nil {
		return (*fault)(op)
	}
	return nil
}

// reach cuts the node's power if this moment is the cluster's crash point.
func (n *node) reach(moment string) {
	if crashPoint := n.cluster.crashPoint.Load(); crashPoint != nil && *crashPoint == moment && n.powered() && n.cluster.crashPoint.CompareAndSwap(crashPoint, nil) {
		n.powerOff()
		n.tally.add(moment)
	}
}

func (n *node) powered() bool { return n.ctx.Err() == nil }

// powerOff loses all, some or none of what is not synced.
func (n *node) powerOff() { n.powerOffKeeping(50 * n.intN(3)) }

// powerOffKeeping silences the node and then copies its disk. Its goroutines
// wind down on the original, which nobody reads again.
func (n *node) powerOffKeeping(unsyncedPercent int) {
	n.off.Do(func() {
		n.change(func() {
			n.cancel()
			delete(n.endpoints, n.name)
		})
		n.diskAfterCrash = n.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsyncedPercent, RNG: rand.New(rand.NewPCG(uint64(n.intN(1<<30)), 0))})
		n.tally.add(map[int]string{0: unsyncedDropped, 50: unsyncedTorn, 100: unsyncedKept}[unsyncedPercent])
	})
}

// die stands in for the exit of the process, so it never returns.
func (n *node) die(err error) {
	n.tally.add(died)
	n.fatal.CompareAndSwap(nil, &err)
	n.powerOff()
	select {}
}

// release frees what the boot holds, and gives the disk for the next one.
func (n *node) release() *vfs.MemFS {
	n.powerOff()
	if n.fatal.Load() == nil {
		n.running.Wait()
		n.cluster.must(n.store.Close())
	}
	return n.diskAfterCrash
}

// move takes the groups that the node leads toward the cluster's targets.
func (n *node) move() {
	for async.Sleep(n.ctx, 100*time.Millisecond) {
		groups, _ := n.host.Led(n.ctx)
		for _, g := range groups {
			if change, due := nextChange(g, n.cluster.target(g.Partition)); due {
				_ = n.host.Start(n.ctx, g, change)
			}
		}
	}
}

func nextChange(g replica.Group, target []string) (replica.Change, bool) {
	for _, name := range target {
		switch i := slices.IndexFunc(g.Members, func(m replica.Progress) bool { return m.Node == name }); {
		case i < 0:
			return replica.Change{Action: replica.AddLearner, Node: name}, true
		case g.Members[i].Learner:
			return replica.Change{Action: replica.Promote, Node: name}, g.Members[i].Current
		}
	}
	for _, m := range g.Members {
		switch {
		case slices.Contains(target, m.Node):
		case m.Node == g.Leader:
			return replica.Change{Action: replica.HandOver, Node: target[0]}, true
		case m.Learner:
			return replica.Change{Action: replica.RemoveLearner, Node: m.Node}, true
		default:
			return replica.Change{Action: replica.Demote, Node: m.Node}, true
		}
	}
	return replica.Change{}, false
}
