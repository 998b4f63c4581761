package chaos

import (
	"context"
	"net"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/client"
)

// Testbed is what a run's nodes run on: [Processes], or a [Simulation].
type Testbed interface {
	// NewNode makes a node with an empty directory, and does not start it.
	NewNode(stripeURL string) (Node, error)
	// Cut drops the calls on these paths, and no others. With none it heals the network.
	Cut(paths []Path) error
	// Listen opens a new port for the fake Stripe or a webhook, and Dial connects the clients. Neither is ever cut off.
	Listen() (net.Listener, error)
	Dial(ctx context.Context, network, address string) (net.Conn, error)
}

// Path is the calls that one node makes to another, and their replies.
type Path struct{ From, To Node }

// Node keeps its addresses and its data from start to start.
type Node interface {
	// Name is that of the node in the logs.
	Name() string
	URL() string
	// Start does not wait for the node to serve.
	Start() error
	// Stop shuts the node down, and Kill crashes it. Both wait until it has gone.
	Stop()
	Kill()
	Freeze()
	Thaw()
	// Move gives a stopped node new addresses.
	Move() error
	Running() bool
	// ExpectRemoval makes the node's exit on being decommissioned no crash.
	ExpectRemoval()
	// Crashed is an error if the node has exited unasked, or failed while it shut down.
	Crashed() error
	// Refusal is the one line with which the node has exited in failure, if it did so.
	Refusal() string
	// Disk is where the data directory is, until the node next starts or ends.
	Disk() (fs vfs.FS, dir string)
}

// Simulation is a testbed that can do more to its nodes than a host can to its processes.
// Its nodes are each a [Machine].
type Simulation interface {
	Testbed
	// Degrade makes the network between nodes slow and lossy, or sound again.
	Degrade(on bool)
	// Leftovers is an error if a disk holds an unfinished snapshot, or a replica that view does not list.
	Leftovers(view client.Cluster) error
}

// Machine is a node with a power supply and a clock of its own.
type Machine interface {
	Node
	// CutPower ends the node without a word to its peers. Each block that was not synced
	// survives with the given chance.
	CutPower(keepPercent int)
	// CutPowerAt arranges a CutPower just before the nth operation of a kind that changes the
	// disk, in this boot or, if the node is off, the next.
	CutPowerAt(kind DiskWork, n, keepPercent int)
	// SetClock puts the node's clock ahead of the true time.
	SetClock(ahead time.Duration)
}

// DiskWork is a kind of work during which power can fail.
type DiskWork string

// The kinds of work.
const (
	SyncingLog DiskWork = "syncing its log"
	// Starting is all that follows a start.
	Starting DiskWork = "starting"
	// ReceivingSnapshot is all that follows the arrival of a snapshot's first chunk.
	ReceivingSnapshot DiskWork = "receiving a snapshot"
	// InstallingSnapshot is all that follows the moment when the database takes its file.
	InstallingSnapshot DiskWork = "installing a snapshot"
)
