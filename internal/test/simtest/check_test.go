package simtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/ring"
)

// verify ends the faults and the load, and checks every guarantee.
func (w *workload) verify() {
	w.network.change(func() { w.network.unruly = false })
	w.heal()
	w.finish()
	w.await(func() error {
		time.Sleep(500 * time.Millisecond) // comparing disks is costly
		for p := range partitions {
			if err := cmp.Or(w.placed(p), w.settled(p)); err != nil {
				return err
			}
		}
		return w.ridesEnded()
	})
	for _, id := range w.shifts {
		if d, err := w.machine(ring.Partition(id, partitions)).Driver(id); err != nil || d == nil || !d.Offline || d.PlanVersion != 1 {
			w.t.Errorf("the acknowledged shift of %s left %+v, %v", id, d, err)
		}
	}
	w.await(w.scratchEmpty)
}

func (w *workload) machine(p int) *partition.Machine {
	m, err := w.node(w.target(p)[0]).machines.Machine(p)
	w.must(err)
	return m
}

// ridesEnded holds if each message took effect once and in order: any other
// sequence of Hold and Release leaves a driver busy, or at another plan version.
func (w *workload) ridesEnded() error {
	for _, r := range w.rides {
		trip, err := w.machine(r.id.Partition).Trip(r.id.String())
		w.must(err)
		if trip == nil || !trip.Status.Finished() {
			return fmt.Errorf("the cancelled trip of %s is %+v", r.rider, trip)
		}
		d, err := w.machine(ring.Partition(r.driver, partitions)).Driver(r.driver)
		w.must(err)
		if d == nil || !d.Available() || d.PlanVersion != 2 {
			return fmt.Errorf("after one Hold and one Release, %s is %+v", r.driver, d)
		}
	}
	return nil
}

// settled holds if the partition's replicas have the same bytes, with no message,
// rider or open trip left, and no other node has any of its keys.
func (c *cluster) settled(p int) error {
	target := c.target(p)
	want := c.keys(target[0], p)
	for key := range want {
		if key[0] == 'd' && slices.Contains([]byte("mro"), key[1]) {
			return fmt.Errorf("partition %d still has the message, rider or open trip %q", p, key)
		}
	}
	for _, name := range names {
		got := c.keys(name, p)
		if !slices.Contains(target, name) {
			if len(got) > 0 || c.node(name).host.Status(p) != nil {
				return fmt.Errorf("%s keeps %d keys of partition %d, which has left it", name, len(got), p)
			}
			continue
		}
		if len(got) == 0 || !maps.Equal(withoutLog(got), withoutLog(want)) {
			return fmt.Errorf("partition %d differs on %s and %s", p, name, target[0])
		}
	}
	return nil
}

// withoutLog drops the log, which each replica cuts when it likes.
func withoutLog(keys map[string]string) map[string]string {
	maps.DeleteFunc(keys, func(key, _ string) bool { return key[0] == 'l' || key[0] == 't' })
	return keys
}

// keys reads all that a node stores of a partition, as package replica lays it out.
func (c *cluster) keys(name string, p int) map[string]string {
	iter, err := c.node(name).store.DB.NewIter(&pebble.IterOptions{LowerBound: []byte{'p', 0, byte(p)}, UpperBound: []byte{'p', 0, byte(p + 1)}})
	c.must(err)
	keys := map[string]string{}
	for iter.First(); iter.Valid(); iter.Next() {
		keys[string(iter.Key()[3:])] = string(iter.Value())
	}
	c.must(iter.Close())
	return keys
}

func (c *cluster) scratchEmpty() error {
	for _, n := range c.poweredNodes() {
		files, err := n.disk.List(n.store.Scratch)
		c.must(err)
		if len(files) > 0 {
			return fmt.Errorf("%s keeps the unfinished snapshots %v", n.name, files)
		}
	}
	return nil
}
