package replica

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hailring/hailring/internal/cluster/lineage"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/rpc"
)

// steppedCluster runs groups on hosts whose loops the test steps by hand,
// so that no tick passes unless it says so.
type steppedCluster struct {
	t          *testing.T
	names      []string
	partitions int
	nodes      map[string]*steppedNode
	// drops says which bundles the network drops.
	drops     func(from, to string, bundle []byte) bool
	snapshots atomic.Int64 // sent
}

// steppedNode is a host, and its Network.
type steppedNode struct {
	*Host
	cluster  *steppedCluster
	handlers map[string]rpc.Handler
	skew     time.Duration // of its wall clock
	logged   strings.Builder
}

// startStepped founds the group on the first few nodes, and elects the first.
func startStepped(t *testing.T, voters int, names ...string) *steppedCluster {
	return startPartitions(t, 1, voters, names...)
}

func startPartitions(t *testing.T, partitions, voters int, names ...string) *steppedCluster {
	c := &steppedCluster{t: t, names: names, partitions: partitions, nodes: map[string]*steppedNode{}}
	for _, name := range names {
		s, err := store.Open(store.Config{Dir: "/data", FS: vfs.NewMem()})
		c.check(err)
		t.Cleanup(func() { _ = s.Close() })
		c.check(Found(s, name, slices.Repeat([][]string{names[:voters]}, partitions), func(int, Writer) {}))
		c.boot(name, s)
	}
	c.settleUntil("the first node leads", c.nodes[names[0]].leads)
	return c
}

func (c *steppedCluster) boot(name string, s *store.Store) *steppedNode {
	witness, err := lineage.Open(s, "/data", name)
	c.check(err)
	n := &steppedNode{cluster: c, handlers: map[string]rpc.Handler{}}
	n.Host, err = New(Config{
		Node: name, Partitions: c.partitions, Store: s, Network: n, Witness: witness, LogEntries: 8,
		Open:      openSetMachine,
		Nodes:     func() []string { return c.names },
		WallClock: func() time.Time { return time.Now().Add(n.skew) },
		Log:       slog.New(slog.NewTextHandler(&n.logged, nil)),
	})
	c.check(err)
	c.t.Cleanup(n.shutDown)
	c.nodes[name] = n
	return n
}

func (c *steppedCluster) restart(name string) *steppedNode {
	c.nodes[name].shutDown()
	return c.boot(name, c.nodes[name].config.Store)
}

func (c *steppedCluster) leader(partition int) *steppedNode {
	for _, n := range c.nodes {
		if g := n.groups[partition]; g != nil && g.leading() {
			return n
		}
	}
	return nil
}

func (c *steppedCluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// settle runs every loop until none has work.
func (c *steppedCluster) settle() {
	for busy := true; busy; {
		busy = false
		for _, name := range c.names {
			n := c.nodes[name]
			busy = busy || len(n.inbox)+len(n.bundles)+len(n.touched) > 0
			n.drain()
			n.fail(n.processReady())
			c.check(n.failure)
		}
		for _, n := range c.nodes {
			busy = busy || len(n.inbox)+len(n.bundles) > 0
		}
	}
}

// settleUntil waits for what happens off the loops.
func (c *steppedCluster) settleUntil(what string, met func() bool) {
	c.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for c.settle(); !met(); c.settle() {
		if time.Now().After(deadline) {
			c.t.Fatalf("it never happened that %s", what)
		}
		runtime.Gosched()
	}
}

func (c *steppedCluster) tick(count int) {
	for range count {
		for _, name := range c.names {
			c.nodes[name].tick()
		}
		c.settle()
	}
}

func (n *steppedNode) leads() bool { return n.groups[0].leading() }

func (n *steppedNode) propose(command []byte) error {
	done := make(chan error, 1)
	go func() {
		_, err := n.Propose(n.cluster.t.Context(), 0, command)
		done <- err
	}()
	n.cluster.settleUntil("a proposal is answered", func() bool { return len(done) > 0 })
	return <-done
}

func (n *steppedNode) Handle(m rpc.Method, serve rpc.Handler) { n.handlers[m.Name] = serve }
func (n *steppedNode) Reachable(string) bool                  { return true }
func (n *steppedNode) Version() uint8                         { return witnessedSince }

func (n *steppedNode) Call(ctx context.Context, to string, m rpc.Method, request []byte) ([]byte, error) {
	if m == snapshotMethod {
		n.cluster.snapshots.Add(1) // each is one chunk
	}
	return n.cluster.nodes[to].handlers[m.Name](ctx, n.config.Node, request)
}

func (n *steppedNode) Send(to string, m rpc.Method, bundle []byte) bool {
	if c := n.cluster; c.drops == nil || !c.drops(n.config.Node, to, bundle) {
		_, err := c.nodes[to].handlers[m.Name](c.t.Context(), n.config.Node, bundle)
		c.check(err)
	}
	return true
}

// setMachine stores each command as a key, but for "fail" and "panic". After "reopen" it is replaced.
type setMachine struct{ added [][]byte }

func openSetMachine(int, Reader) (Machine, error) { return &setMachine{}, nil }

func (m *setMachine) Apply(command []byte, _ bool) ([]byte, error) {
	m.added = append(m.added, command)
	switch string(command) {
	case "fail":
		return nil, errors.New("a bad command")
	case "reopen":
		return nil, ErrReopen
	case "panic":
		panic("a bad command")
	}
	return nil, nil
}

func (m *setMachine) Flush(w Writer) error {
	for _, key := range m.added {
		w.Set(key, nil)
	}
	m.added = nil
	return nil
}

func (*setMachine) Published() {}
func (*setMachine) Close()     {}
