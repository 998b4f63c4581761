package simtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/ring"
)

const (
	partitions  = 3
	waitTimeout = 3 * time.Minute
)

var names = []string{"a", "b", "c", "d", "e"}

// lockedRand is a seeded source for many goroutines.
type lockedRand struct {
	lock sync.Mutex
	rng  *rand.Rand
}

func (d *lockedRand) intN(n int) int {
	d.lock.Lock()
	defer d.lock.Unlock()
	return d.rng.IntN(n)
}

func (d *lockedRand) upTo(most time.Duration) time.Duration {
	return most * time.Duration(d.intN(1000)) / 1000
}

// tally counts what really happened.
type tally struct {
	t      *testing.T
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(event string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[event]++
}

func (t *tally) count(event string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[event]
}

type cluster struct {
	*lockedRand
	t          *testing.T
	tally      *tally
	network    *network
	ring       *ring.Ring // only a first guess for the routers
	crashPoint atomic.Pointer[string]
	nodes      map[string]*atomic.Pointer[node]

	mu      sync.Mutex
	targets [][]string // by partition
}

func newCluster(t *testing.T, seed uint64) *cluster {
	c := &cluster{
		lockedRand: &lockedRand{rng: rand.New(rand.NewPCG(seed, 1))}, t: t,
		tally: &tally{t: t, counts: map[string]int{}}, nodes: map[string]*atomic.Pointer[node]{},
	}
	c.network = &network{
		lockedRand: &lockedRand{rng: rand.New(rand.NewPCG(seed, 2))}, tally: c.tally,
		endpoints: map[string]*endpoint{}, cuts: map[link]bool{}, newest: map[link]int{},
	}
	var members []ring.Node
	for _, name := range names {
		members = append(members, ring.Node{ID: name})
		c.nodes[name] = &atomic.Pointer[node]{}
	}
	c.ring = ring.New(members, partitions)
	for p := range partitions {
		c.targets = append(c.targets, c.ring.Replicas(p))
	}
	for _, name := range names {
		c.nodes[name].Store(c.boot(name, nil))
	}
	t.Cleanup(func() {
		for _, name := range names {
			if n := c.node(name); n != nil {
				n.release()
			}
		}
		if c.tally.count(died) == 0 { // or else a handler may be stuck in die
			c.network.inFlight.Wait()
		}
	})
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// node is the latest boot, or nil between two.
func (c *cluster) node(name string) *node { return c.nodes[name].Load() }

func (c *cluster) poweredNodes() (nodes []*node) {
	for _, name := range names {
		if n := c.node(name); n != nil && n.powered() {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// heal ends every partition, and starts the nodes that are off.
func (c *cluster) heal() {
	c.network.change(func() { clear(c.network.cuts) })
	for _, name := range names {
		if n := c.node(name); !n.powered() {
			c.nodes[name].Store(nil)
			c.nodes[name].Store(c.boot(name, n.release()))
		}
	}
}

func (c *cluster) target(p int) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.targets[p]
}

// replace moves a partition's replica from one node to another.
func (c *cluster) replace(p int, from, to string) {
	target := slices.Clone(c.target(p))
	target[slices.Index(target, from)] = to
	c.mu.Lock()
	defer c.mu.Unlock()
	c.targets[p] = target
}

func (c *cluster) holder(p int) string { return c.target(p)[c.intN(3)] }

func (c *cluster) outsider(p int) string {
	others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(c.target(p), name) })
	return others[c.intN(len(others))]
}

func (c *cluster) leader(p int) (leader *node) {
	c.await(func() error {
		for _, n := range c.poweredNodes() {
			if status := n.host.Status(p); status != nil && status.Leading {
				leader = n
				return nil
			}
		}
		return fmt.Errorf("partition %d has no leader", p)
	})
	return leader
}

// placed says whether a partition's leader has exactly the target's voters.
func (c *cluster) placed(p int) error {
	target := c.target(p)
	astray := func(m replica.Member) bool { return m.Learner || !slices.Contains(target, m.Node) }
	for _, n := range c.poweredNodes() {
		if s := n.host.Status(p); s != nil && s.Leading && len(s.Members) == len(target) && !slices.ContainsFunc(s.Members, astray) {
			return nil
		}
	}
	return fmt.Errorf("partition %d has not moved to %v", p, target)
}

// await fails the test with the last complaint if the condition is never met.
func (c *cluster) await(complaint func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(50 * time.Millisecond) {
		err := complaint()
		if c.t.Failed() {
			c.t.FailNow()
		}
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatal(err)
		}
	}
}
