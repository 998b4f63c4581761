package partition_test

import (
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
)

func TestALongTrailIsPrunedInBoundedSteps(t *testing.T) {
	const maxStepBytes = 128 << 10
	n := partitiontest.New(t, 1, nil)
	lengths := []int64{7000, 1000, 3} // the second ends just as a step is full
	for trip, length := range lengths {
		id := tripID(trip)
		n.Commit(0, ride(id, "rita", "ann", "")[:4]...)
		var stretches []partition.Stretch
		for at := range length {
			stretches = append(stretches, partition.Stretch{TripID: id, DriverID: "ann", Points: []partition.TrailPoint{{At: at}}})
		}
		n.Commit(0, partition.TrailCommand(stretches))
		n.Dispatch(0, dispatch.Command{At: 100, Act: &dispatch.Act{TripID: id, Action: dispatch.Complete, By: dispatch.ByDriver, DriverID: "ann"}})
		if points, err := storedPoints(n.Machines[0], id); err != nil || int64(len(points)) != length {
			t.Fatalf("trip %d has %d points, %v", trip, len(points), err)
		}
	}

	for step := 0; ; step++ {
		command, err := n.Machines[0].PruneCommand(partition.Cutoffs{Trails: 100}, false)
		if err != nil || len(command) > maxStepBytes || step > 10 {
			t.Fatalf("step %d has %d bytes, %v", step, len(command), err)
		}
		if command == nil {
			break
		}
		n.Commit(0, command, command) // any command may come twice
		if step == 1 {
			n.Reopen(0)
		}
	}
	for trip := range lengths {
		if points, err := n.Machines[0].Trail(tripID(trip)); err != nil || len(points) > 0 {
			t.Errorf("trip %d keeps %d points, %v", trip, len(points), err)
		}
	}
}

func TestABookingsKeyIsKeptFromItsTripsEnd(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	booking := func(trip int, at int64) dispatch.Command {
		return dispatch.Command{At: at, Version: dispatch.Newest, Book: &dispatch.Book{
			TripID: tripID(trip), Key: "k", MaxOpenRides: 1, Request: dispatch.Request{RiderID: "rita", Kind: dispatch.Ride, Seats: 1},
		}}
	}
	book := func(trip int, at int64) string { return n.Dispatch(0, booking(trip, at)).TripID }
	pruneUntil := func(cutoff int64) { prune(t, n, partition.Cutoffs{Receipts: cutoff}) }
	first := book(0, 100)
	if pruneUntil(400); book(1, 400) != first {
		t.Error("the key of an open trip expired")
	}
	n.Dispatch(0, dispatch.Command{At: 500, Version: dispatch.Newest, Act: &dispatch.Act{TripID: first, Action: dispatch.Cancel, By: dispatch.ByRider}})
	if pruneUntil(499); book(2, 600) != first {
		t.Error("the key expired before its retention had run from the end")
	}
	pruning, _ := n.Machines[0].PruneCommand(partition.Cutoffs{Receipts: 500}, false)
	if partitiontest.Decode[dispatch.Result](t, n.Commit(0, pruning, partition.Command(booking(3, 600)))).TripID != tripID(3) {
		t.Error("the key never expires")
	}
	if book(4, 600) != tripID(3) {
		t.Error("a key that was used again in the batch that pruned it is lost")
	}
}
