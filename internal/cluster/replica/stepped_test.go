package replica

import (
	"context"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/rpc"
)

// steppedCluster runs one partition on hosts whose loops the test steps by hand,
// so that no tick passes unless it says so.
type steppedCluster struct {
	t     *testing.T
	names []string
	nodes map[string]*steppedNode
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
	c := &steppedCluster{t: t, names: names, nodes: map[string]*steppedNode{}}
	for _, name := range names {
		s, err := store.Open(store.Config{Dir: "/data", FS: vfs.NewMem()})
		c.check(err)
		t.Cleanup(func() { _ = s.Close() })
		c.check(Found(s, name, [][]string{names[:voters]}, func(int, Writer) {}))
		n := &steppedNode{cluster: c, handlers: map[string]rpc.Handler{}}
		n.Host, err = New(Config{
			Node: name, Partitions: 1, Store: s, Network: n, LogEntries: 8,
			Open:      func(int, Reader) (Machine, error) { return inertMachine{}, nil },
			Nodes:     func() []string { return names },
			WallClock: func() time.Time { return time.Now().Add(n.skew) },
			Log:       slog.New(slog.NewTextHandler(&n.logged, nil)),
		})
		c.check(err)
		t.Cleanup(n.shutDown)
		c.nodes[name] = n
	}
	c.settleUntil("the first node leads", c.nodes[names[0]].leads)
	return c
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
			busy = busy || len(n.inbox) > 0 || len(n.touched) > 0
			for range len(n.inbox) {
				(<-n.inbox)()
			}
			n.fail(n.processReady())
			c.check(n.failure)
		}
		for _, n := range c.nodes {
			busy = busy || len(n.inbox) > 0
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

func (n *steppedNode) Call(ctx context.Context, to string, m rpc.Method, request []byte) ([]byte, error) {
	n.cluster.snapshots.Add(1) // each is one chunk
	return n.cluster.nodes[to].handlers[m.Name](ctx, n.config.Node, request)
}

func (n *steppedNode) Send(to string, m rpc.Method, bundle []byte) bool {
	if c := n.cluster; c.drops == nil || !c.drops(n.config.Node, to, bundle) {
		_, err := c.nodes[to].handlers[m.Name](c.t.Context(), n.config.Node, bundle)
		c.check(err)
	}
	return true
}

type inertMachine struct{}

func (inertMachine) Apply([]byte, bool) ([]byte, error) { return nil, nil }
func (inertMachine) Flush(Writer) error                 { return nil }
func (inertMachine) Published()                         {}
func (inertMachine) Close()                             {}
