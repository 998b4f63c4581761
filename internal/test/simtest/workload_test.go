package simtest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/ring"
)

const checkedRead = "read checked after a barrier"

// ride is a trip that is booked, paired with a driver of its own, and cancelled.
// That sends Create, Hold, Held, Release and Close between up to three partitions.
type ride struct {
	id            partition.TripID
	rider, driver string
}

// workload plays clients, and remembers what they were told.
type workload struct {
	*cluster
	ctx     context.Context
	clients sync.WaitGroup
	serial  atomic.Int64
	enough  atomic.Bool
	active  atomic.Int32

	acksMu       sync.Mutex
	rides        []ride
	shifts       []string           // drivers acknowledged as offline
	latestShifts [partitions]string // the latest of those in each partition
}

func startWorkload(c *cluster) *workload {
	ctx, cancel := context.WithCancel(context.Background())
	w := &workload{cluster: c, ctx: ctx}
	c.t.Cleanup(func() {
		cancel()
		w.clients.Wait()
	})
	w.repeat(w.ride)
	w.repeat(w.ride)
	w.repeat(func() { w.shift(ctx, w.network.intN(partitions), w.anyNode) })
	w.repeat(func() {
		if n := w.anyNode(); n != nil {
			for p := range partitions {
				w.read(n, p)
			}
		}
	})
	return w
}

func (w *workload) repeat(act func()) {
	w.active.Add(1)
	w.clients.Go(func() {
		defer w.active.Add(-1)
		for !w.enough.Load() && async.Sleep(w.ctx, w.network.upTo(400*time.Millisecond)) {
			act()
		}
	})
}

// finish lets each client end what it has begun.
func (w *workload) finish() {
	w.enough.Store(true)
	w.await(func() error {
		if w.active.Load() > 0 {
			return errors.New("a client's command never took effect")
		}
		return nil
	})
}

func (w *workload) anyNode() *node { return w.node(names[w.network.intN(len(names))]) }

// commit retries a command until a node acknowledges it, or ctx ends.
func (w *workload) commit(ctx context.Context, p int, via func() *node, command dispatch.Command) (acknowledged bool) {
	command.At = 1 // no deadline ever passes
	for async.Sleep(ctx, 10*time.Millisecond) {
		n := via()
		if n == nil || !n.powered() {
			continue
		}
		ctx, cancel := context.WithTimeout(n.ctx, time.Second)
		reply, err := n.propose.Call(ctx, p, partition.Command(command))
		cancel()
		if err != nil || !n.powered() { // a node without power tells its client nothing
			continue
		}
		if result, err := wire.Unmarshal[dispatch.Result](reply); err != nil || result.Refusal != nil {
			w.t.Errorf("partition %d answered %+v with %+v, %v", p, command, result.Refusal, err)
		}
		return true
	}
	return false
}

func (w *workload) ride() {
	serial := w.serial.Add(1)
	r := ride{rider: fmt.Sprint("rider", serial), driver: fmt.Sprint("driver", serial)}
	r.id = partition.TripID{TimeMs: serial, Partition: w.network.intN(partitions), Home: ring.Partition(r.rider, partitions)}
	id, p := r.id.String(), r.id.Partition

	w.commit(w.ctx, r.id.Home, w.anyNode, dispatch.Command{Book: &dispatch.Book{TripID: id, Key: "k", Request: dispatch.Request{RiderID: r.rider, Seats: 1}}})
	for !w.arrived(p, id) && w.ctx.Err() == nil {
		async.Sleep(w.ctx, 50*time.Millisecond)
	}
	w.commit(w.ctx, p, w.anyNode, dispatch.Command{Round: &dispatch.Round{Pairings: []dispatch.Pairing{{TripID: id, DriverID: r.driver, Attempt: 1}}}})
	if w.commit(w.ctx, p, w.anyNode, dispatch.Command{Act: &dispatch.Act{TripID: id, Action: dispatch.Cancel, By: dispatch.ByRider}}) {
		w.acksMu.Lock()
		defer w.acksMu.Unlock()
		w.rides = append(w.rides, r)
	}
}

func (w *workload) arrived(p int, tripID string) bool {
	for _, n := range w.poweredNodes() {
		if m, err := n.machines.Machine(p); err == nil && m.OpenTrip(tripID) != nil && n.powered() {
			return true
		}
	}
	return false
}

// shift takes a new driver of the partition off duty: one write that a read can look for.
func (w *workload) shift(ctx context.Context, p int, via func() *node) {
	id := ""
	for id == "" || ring.Partition(id, partitions) != p {
		id = fmt.Sprint("resting", w.serial.Add(1))
	}
	if w.commit(ctx, p, via, dispatch.Command{Shift: &dispatch.Shift{DriverID: id, Offline: true, Token: 1}}) {
		w.acksMu.Lock()
		defer w.acksMu.Unlock()
		w.shifts, w.latestShifts[p] = append(w.shifts, id), id
	}
}

// read checks that a node which passes a barrier has the latest acknowledged write.
func (w *workload) read(n *node, p int) {
	w.acksMu.Lock()
	id := w.latestShifts[p]
	w.acksMu.Unlock()
	ctx, cancel := context.WithTimeout(n.ctx, time.Second)
	defer cancel()
	if id == "" || n.host.Barrier(ctx, p) != nil {
		return
	}
	m, err := n.machines.Machine(p)
	if err != nil {
		return
	}
	if d, err := m.Driver(id); err == nil {
		w.tally.add(checkedRead)
		if d == nil {
			w.t.Errorf("stale read: %s passed a barrier of partition %d without %s", n.name, p, id)
		}
	}
}
