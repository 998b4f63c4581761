// Package forwardtest runs bare nodes in one test process: a store, a transport,
// Raft groups and a router each, on real sockets and disks, with no gossip and
// no product. The test supplies the machines and the services.
//
//	c := forwardtest.Start(t, forwardtest.Config{Nodes: 3, Partitions: 8, Setup: func(n *forwardtest.Node) {
//		n.Open = openMachine                          // optional
//		n.Wire = func() { n.Go(newService(n).Run) }   // n.Host and n.Router are set by now
//	}})
package forwardtest

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/lineage"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/ring"
	"github.com/hailring/hailring/rpc"
)

// Config describes a cluster.
type Config struct {
	Nodes      int
	Partitions int
	// LogEntries is replica.Config's; a small one forces snapshots.
	LogEntries uint64
	// Setup runs at every start of a node, before its replicas load.
	Setup func(n *Node)
}

// Node is one run of a node; Restart makes a new one.
type Node struct {
	Index     int
	ID        string
	Transport *rpc.Transport
	Host      *replica.Host
	Router    *forward.Router
	// Open, if Setup sets it, loads the machines. The default ones hold nothing.
	Open func(partition int, state replica.Reader) (replica.Machine, error)
	// Wire, if Setup sets it, runs once Host and Router exist, before Raft starts.
	Wire func()

	address string
	store   *store.Store
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Go runs a service until the node stops.
func (n *Node) Go(run func(context.Context)) { n.running.Go(func() { run(n.ctx) }) }

// Cluster is the nodes, which stop when the test ends.
type Cluster struct {
	// Nodes holds nil for a node that is stopped.
	Nodes []*Node

	t      testing.TB
	config Config
	ids    []string
	dirs   []string
	ring   atomic.Pointer[ring.Ring]
}

// Start founds a cluster, and waits until every partition has a leader.
func Start(t testing.TB, config Config) *Cluster {
	t.Helper()
	c := &Cluster{t: t, config: config, Nodes: make([]*Node, config.Nodes)}
	for i := range config.Nodes {
		c.ids = append(c.ids, fmt.Sprintf("node%d", i))
		c.dirs = append(c.dirs, t.TempDir())
	}
	c.SetRing(c.ids...)
	t.Cleanup(func() {
		for i := range c.Nodes {
			c.Stop(i)
		}
	})
	for i := range c.Nodes {
		c.start(i, true)
	}
	c.AwaitLeaders()
	return c
}

// SetRing changes what every router's Ring gives. No Raft replica moves.
func (c *Cluster) SetRing(ids ...string) {
	var nodes []ring.Node
	for _, id := range ids {
		nodes = append(nodes, ring.Node{ID: id})
	}
	c.ring.Store(ring.New(nodes, c.config.Partitions))
}

// Restart starts a node again with its data, stopping it first if it runs.
func (c *Cluster) Restart(i int) {
	c.Stop(i)
	c.start(i, false)
}

func (c *Cluster) start(i int, found bool) {
	n := &Node{Index: i, ID: c.ids[i], Wire: func() {}}
	n.Open = func(int, replica.Reader) (replica.Machine, error) { return emptyMachine{}, nil }
	n.ctx, n.cancel = context.WithCancel(context.Background())
	var err error
	n.store, err = store.Open(store.Config{Dir: c.dirs[i]})
	c.check(err)
	if found {
		placement := make([][]string, c.config.Partitions)
		for p := range placement {
			placement[p] = c.ring.Load().Replicas(p)
		}
		c.check(replica.Found(n.store, n.ID, placement, func(int, replica.Writer) {}))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.check(err)
	n.address = listener.Addr().String()
	n.Transport, err = rpc.New(rpc.Config{Node: n.ID, Listener: listener, Address: n.address})
	c.check(err)
	if c.config.Setup != nil {
		c.config.Setup(n)
	}

	nodes := func() []string { return c.ids }
	witness, err := lineage.Open(n.store, c.dirs[i], n.ID)
	c.check(err)
	n.Host, err = replica.New(replica.Config{
		Node: n.ID, Partitions: c.config.Partitions, Store: n.store, Network: n.Transport, Witness: witness,
		Open: n.Open, Nodes: nodes, LogEntries: c.config.LogEntries, Log: slog.New(slog.DiscardHandler),
	})
	c.check(err)
	n.Transport.OnGone(n.Host.NodeGone)
	n.Router = forward.New(forward.Config{Self: n.ID, Network: n.Transport, Host: n.Host, Ring: c.ring.Load, Nodes: nodes})
	for _, other := range c.Nodes {
		if other != nil {
			n.Transport.SetPeer(other.ID, other.address)
			other.Transport.SetPeer(n.ID, n.address)
		}
	}
	n.Wire()
	n.Go(func(ctx context.Context) {
		if err := n.Host.Run(ctx); err != nil {
			c.t.Errorf("%s: %v", n.ID, err)
		}
	})
	c.Nodes[i] = n
}

// Stop ends a node without any hand-over, as a crash of its process would.
func (c *Cluster) Stop(i int) {
	n := c.Nodes[i]
	if n == nil {
		return
	}
	c.Nodes[i] = nil
	n.Transport.Close()
	n.cancel()
	n.running.Wait()
	c.check(n.store.Close())
}

// Leader waits for a running node to lead the partition, and returns it.
func (c *Cluster) Leader(partition int) (leader *Node) {
	c.t.Helper()
	testkit.Await(c.t, fmt.Sprintf("a leader of partition %d", partition), func() bool {
		for _, n := range c.Nodes {
			if n == nil {
				continue
			}
			if status := n.Host.Status(partition); status != nil && status.Leading {
				leader = n
			}
		}
		return leader != nil
	})
	return leader
}

// AwaitLeaders waits until every partition has a leader.
func (c *Cluster) AwaitLeaders() {
	c.t.Helper()
	for partition := range c.config.Partitions {
		c.Leader(partition)
	}
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

type emptyMachine struct{}

func (emptyMachine) Apply([]byte, bool) ([]byte, error) { return nil, nil }
func (emptyMachine) Flush(replica.Writer) error         { return nil }
func (emptyMachine) Published()                         {}
func (emptyMachine) Close()                             {}
