package simtest

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 2, "how many simulations to run")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first")
)

var snapshotMoments = []string{afterChunkSent, atFileCreate, atFileSync, atIngestStart, duringIngest, beforeHardState}

// Each run meets every kind of fault, in the seed's order and in virtual time.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { simulate(t, seed) })
		})
	}
}

func simulate(t *testing.T, seed uint64) {
	w := startWorkload(newCluster(t, seed))
	w.network.change(func() { w.network.unruly = true })
	faults := []func(){
		w.splitNetwork, w.isolateLeaderInbound, w.deposeLeader, w.removeWhileOff, w.abandonLearner, w.powerOffAll, w.tearOneDisk,
		func() { w.crashAt(beforeLogSync, func() {}) },
	}
	for _, moment := range snapshotMoments {
		faults = append(faults, func() { w.crashAt(moment, w.sendSnapshot) })
	}
	for len(faults) > 0 {
		time.Sleep(w.upTo(time.Second))
		i := w.intN(len(faults))
		faults[i]()
		faults = slices.Delete(faults, i, i+1)
		w.heal()
	}
	w.verify()

	events := []string{lost, repeated, reordered, blocked, unsyncedDropped, unsyncedTorn, unsyncedKept, beforeLogSync, installed, checkedRead}
	for _, event := range slices.Concat(events, snapshotMoments) {
		if w.tally.count(event) == 0 {
			t.Errorf("never happened: %s", event)
		}
	}
	if len(w.rides) == 0 {
		t.Error("no ride was acknowledged")
	}
	t.Logf("%d rides, %d shifts, %v", len(w.rides), len(w.shifts), w.tally.counts)
}

// cut stops messages to some nodes from all others, and back if both is set.
func (c *cluster) cut(side []string, both, noticed bool) {
	c.network.change(func() {
		for _, from := range side {
			for _, to := range names {
				if slices.Contains(side, to) {
					continue
				}
				c.network.cuts[link{to, from}] = noticed
				if both {
					c.network.cuts[link{from, to}] = false
				}
			}
		}
	})
}

func (w *workload) splitNetwork() {
	i := w.intN(len(names) - 1)
	w.cut(names[i:i+2], true, false)
	time.Sleep(2*time.Second + w.upTo(time.Second))
}

func (w *workload) isolateLeaderInbound() {
	w.cut([]string{w.leader(w.intN(partitions)).name}, false, false)
	time.Sleep(2*time.Second + w.upTo(time.Second))
}

// deposeLeader has the others replace a leader at once, and write, while it
// still believes that it leads. Then it is asked to read.
func (w *workload) deposeLeader() {
	for p := range partitions {
		w.await(func() error { return w.placed(p) })
		old := w.leader(p)
		w.cut([]string{old.name}, true, true)
		w.announceGone(old.name)
		via := old.name
		for via == old.name {
			via = w.holder(p)
		}
		ctx, cancel := context.WithTimeout(w.ctx, waitTimeout)
		w.shift(ctx, p, func() *node { return w.node(via) })
		cancel()
		w.read(old, p)
		w.heal()
	}
}

func (c *cluster) announceGone(name string) {
	for _, n := range c.poweredNodes() {
		if n.name != name {
			n.host.NodeGone(name)
		}
	}
}

// removeWhileOff leaves a node to find out for itself that its replica has gone.
func (w *workload) removeWhileOff() {
	p := w.intN(partitions)
	w.await(func() error { return w.placed(p) })
	victim := w.holder(p)
	w.node(victim).powerOffKeeping(100)
	w.announceGone(victim)
	w.replace(p, victim, w.outsider(p))
	w.await(func() error { return w.placed(p) })
}

// abandonLearner removes a learner while it is off. Unlike a voter, it will not
// hear of that by campaigning.
func (w *workload) abandonLearner() {
	p := 1 + w.intN(partitions-1) // later moves of partition 0 would clear the replica away
	from, to := w.holder(p), w.node(w.outsider(p))
	w.await(func() error {
		if to.host.Status(p) != nil {
			return fmt.Errorf("%s keeps partition %d, which has left it", to.name, p)
		}
		return w.placed(p)
	})
	w.replace(p, from, to.name)
	w.await(func() error {
		if to.host.Status(p) == nil {
			return fmt.Errorf("%s is never given partition %d", to.name, p)
		}
		return nil
	})
	to.powerOff()
	w.replace(p, to.name, from)
	w.await(func() error { return w.placed(p) })
}

// powerOffAll takes every node's power just after an acknowledgement.
func (w *workload) powerOffAll() {
	ctx, cancel := context.WithTimeout(w.ctx, waitTimeout)
	defer cancel()
	w.shift(ctx, w.intN(partitions), w.anyNode)
	for _, n := range w.poweredNodes() {
		n.powerOffKeeping(0)
	}
}

// tearOneDisk keeps a node off for so long that its logs fall behind.
func (w *workload) tearOneDisk() {
	w.leader(w.intN(partitions)).powerOffKeeping(50)
	time.Sleep(3 * time.Second)
}

// sendSnapshot moves a replica of the large partition, unless one is moving.
func (w *workload) sendSnapshot() {
	if w.placed(0) == nil {
		w.replace(0, w.holder(0), w.outsider(0))
	}
}

// crashAt provokes the cluster until some node loses its power at the given moment.
func (w *workload) crashAt(moment string, provoke func()) {
	w.crashPoint.Store(&moment)
	w.await(func() error {
		if w.tally.count(moment) > 0 {
			return nil
		}
		provoke()
		return fmt.Errorf("never happened: %s", moment)
	})
	time.Sleep(w.upTo(500 * time.Millisecond))
}
