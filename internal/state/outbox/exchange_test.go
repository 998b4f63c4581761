package outbox_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/outbox"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/ring"
)

const partitions = 4

// network holds exchanges that are on their way, and delivers them in any order,
// any number of times.
type network struct {
	*partitiontest.Node
	t        *testing.T
	rand     *rand.Rand
	inFlight []*outbox.Exchange
}

func (n *network) step() {
	p := n.rand.IntN(partitions)
	switch roll := n.rand.IntN(20); {
	case roll < 8:
		if e := outbox.Gather(n.Machines, p); e != nil {
			n.inFlight = append(n.inFlight, e)
		}
	case roll < 17 && len(n.inFlight) > 0:
		i := n.rand.IntN(len(n.inFlight))
		e := n.inFlight[i]
		if n.rand.IntN(3) > 0 { // or else it will come again
			n.inFlight = slices.Delete(n.inFlight, i, i+1)
		}
		if n.rand.IntN(4) == 0 {
			return // the request is lost
		}
		if received := n.deliver(e); n.rand.IntN(4) > 0 { // or else the reply is
			e.Settle(received)
		}
	case roll < 19:
		n.trim(p)
	default:
		n.Reopen(p)
	}
}

func (n *network) deliver(e *outbox.Exchange) []partition.Mark {
	return partitiontest.Decode[[]partition.Mark](n.t, n.Commit(e.To, partition.DeliverCommand(1, dispatch.Newest, e.Batches)))
}

func (n *network) trim(p int) {
	if command := n.Machines[p].TrimCommand(); command != nil {
		n.Commit(p, command)
	}
}

func (n *network) drain() {
	for moved := true; moved; {
		moved = false
		for p := range partitions {
			if e := outbox.Gather(n.Machines, p); e != nil {
				if moved = true; !e.Settle(n.deliver(e)) {
					n.t.Fatalf("partition %d left out some of %+v", p, e.Batches)
				}
			}
		}
	}
}

// Each trip sends its own driver a Hold and a Release. Applied once each and in
// order, they leave the driver free at plan version 2; anything else does not.
func TestMessagesTakeEffectOnceAndInOrder(t *testing.T) {
	for seed := range uint64(15) {
		n := &network{Node: partitiontest.New(t, partitions, nil), t: t, rand: rand.New(rand.NewPCG(seed, 0))}
		const trips = 30
		for i := range trips {
			n.holdAndCancel(i)
		}
		n.drain()
		for _, late := range n.inFlight {
			late.Settle(n.deliver(late))
		}
		n.drain()

		for i := range trips {
			id := fmt.Sprint("d", i)
			if d, err := n.Machines[ring.Partition(id, partitions)].Driver(id); err != nil || d == nil || !d.Available() || d.PlanVersion != 2 {
				t.Fatalf("seed %d: %s is %+v, %v", seed, id, d, err)
			}
		}
		for p := range partitions {
			n.trim(p)
			for key := range n.Disks[p].Values {
				if key[0] == 'm' || key[0] == 'r' || key[0] == 'o' {
					t.Fatalf("seed %d: partition %d still has the message, rider or open trip %q", seed, p, key)
				}
			}
		}
	}
}

func (n *network) holdAndCancel(i int) {
	rider := fmt.Sprint("r", i)
	id := partition.TripID{TimeMs: int64(i), Partition: n.rand.IntN(partitions), Home: ring.Partition(rider, partitions)}
	n.Dispatch(id.Home, dispatch.Command{Book: &dispatch.Book{TripID: id.String(), Key: "k", Request: dispatch.Request{RiderID: rider, Seats: 1}}})
	for n.Machines[id.Partition].OpenTrip(id.String()) == nil {
		if trip, err := n.Machines[id.Home].Booked(id.Partition, id.String()); trip == nil {
			n.t.Fatalf("trip %d is neither at its partition nor in the outbox: %v", i, err)
		}
		n.step()
	}
	for _, c := range []dispatch.Command{
		{Round: &dispatch.Round{Pairings: []dispatch.Pairing{{TripID: id.String(), DriverID: fmt.Sprint("d", i), Attempt: 1}}}},
		{Act: &dispatch.Act{TripID: id.String(), Action: dispatch.Cancel, By: dispatch.ByRider}},
	} {
		n.Dispatch(id.Partition, c)
		for range n.rand.IntN(10) {
			n.step()
		}
	}
}

func TestABatchThatWouldLeaveAGapIsNotApplied(t *testing.T) {
	n := &network{Node: partitiontest.New(t, partitions, nil), t: t}
	closeTrip := dispatch.Message{Type: dispatch.MsgClose, RiderID: "rita"}
	received := n.deliver(&outbox.Exchange{To: 0, Batches: []partition.Batch{
		{Source: 1, FirstSeq: 2, Messages: []dispatch.Message{closeTrip}},
		{Source: 2, FirstSeq: 1, Messages: []dispatch.Message{closeTrip, closeTrip}},
	}})
	if want := []partition.Mark{{Partition: 1, Seq: 0}, {Partition: 2, Seq: 2}}; !slices.Equal(received, want) {
		t.Errorf("received %v, want %v", received, want)
	}
}
