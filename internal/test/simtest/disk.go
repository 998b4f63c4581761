package simtest

import (
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hailring/hailring/internal/test/chaos"
)

// disk is a machine's files as one boot sees them.
type disk struct {
	vfs.FS
	files *vfs.MemFS
	// linking keeps a crash out of MemFS.Link, with which it would deadlock.
	linking sync.Mutex
	before  errorfs.InjectorFunc
}

// newDisk calls before ahead of each operation, which fails if that does.
func newDisk(files *vfs.MemFS, before errorfs.InjectorFunc) *disk {
	return &disk{FS: errorfs.Wrap(files, before), files: files, before: before}
}

func (d *disk) Link(from, to string) error {
	if err := d.before(errorfs.Op{Kind: errorfs.OpLink, Path: from}); err != nil {
		return err
	}
	d.linking.Lock()
	defer d.linking.Unlock()
	return d.files.Link(from, to)
}

// crash gives what the disk would hold if its power failed now.
func (d *disk) crash(keepPercent int, rng *rand.Rand) *vfs.MemFS {
	d.linking.Lock()
	defer d.linking.Unlock()
	return d.files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: keepPercent, RNG: rng})
}

// crashPoint is a power cut that waits for a disk operation.
type crashPoint struct {
	work        chaos.DiskWork
	keepPercent int

	mu    sync.Mutex
	begun bool
	left  int
}

// reachedBy counts an operation, and reports whether the power fails before it.
func (c *crashPoint) reachedBy(op errorfs.Op) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.work {
	case chaos.SyncingLog:
		c.begun = isSync(op) && isLog(op)
	case chaos.Starting:
		c.begun = true
	case chaos.ReceivingSnapshot:
		c.begun = c.begun || op.Kind == errorfs.OpCreate && isSnapshot(op)
	case chaos.InstallingSnapshot:
		c.begun = c.begun || op.Kind == errorfs.OpLink && isSnapshot(op)
	}
	if !c.begun || op.Kind.ReadOrWrite() != errorfs.OpIsWrite {
		return false
	}
	c.left--
	return c.left == 0
}

// yield stands in for the time that a disk takes: whatever the node has begun to send gets out.
func yield() {
	for range 100 {
		runtime.Gosched()
	}
}

func isSync(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
}

func isLog(op errorfs.Op) bool      { return strings.HasSuffix(op.Path, ".log") }
func isSnapshot(op errorfs.Op) bool { return strings.Contains(op.Path, "/scratch/") }
