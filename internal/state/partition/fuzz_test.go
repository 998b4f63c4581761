package partition_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/internal/test/testkit"
)

const rideSteps = 5

// midRide is partition 0 of two, with a trip stopped after each step of a ride
// and messages in its outbox. It also gives the commands that could come next.
func midRide(t testing.TB) (n *partitiontest.Node, next [][]byte) {
	n = partitiontest.New(t, 1, nil)
	for i := range rideSteps {
		name := string(rune('a' + i))
		commands := ride(tripID(i), "rider-"+name, "driver-"+name, "city")
		n.Commit(0, commands[:i+1]...)
		next = append(next, commands[(i+1)%rideSteps])
	}
	disk := n.Disks[0]
	n = partitiontest.New(t, 2, nil)
	n.Disks[0] = disk
	n.Reopen(0)
	n.Commit(0, ride(partition.TripID{Partition: 1}.String(), "far", "", "city")[0])
	n.Machines[0].MarkDelivered(1, 1)
	return n, append(next, n.Machines[0].TrimCommand(), partition.DeliverCommand(2, dispatch.Newest, []partition.Batch{n.Machines[0].Undelivered(1, 1)}))
}

// A command is refused, or leaves a state that loads again.
func FuzzCommand(f *testing.F) {
	start, next := midRide(f)
	for _, command := range next {
		f.Add(command)
	}
	for _, c := range []dispatch.Command{
		{Book: &dispatch.Book{}}, {Shift: &dispatch.Shift{}}, {Board: &dispatch.Board{}}, {Register: &dispatch.Register{}},
		{Amend: &dispatch.Amend{TripID: tripID(4)}}, {Settle: &dispatch.Settle{}}, {Sightings: []dispatch.Sighting{{}}},
		{Round: &dispatch.Round{Pairings: []dispatch.Pairing{{}}}},
	} {
		f.Add(partition.Command(c))
	}
	// Every kind of message, with none of the parts that it should carry.
	for kind := range dispatch.MessageType(16) {
		for i := range rideSteps + 1 {
			bare := dispatch.Message{Type: kind, TripID: tripID(i), Attempt: 1, DriverID: "driver-b", RiderID: "rider-b"}
			f.Add(partition.DeliverCommand(2, dispatch.Newest, []partition.Batch{{Source: 1, FirstSeq: 1, Messages: []dispatch.Message{bare}}}))
		}
	}
	f.Add([]byte{wire.Version, 0xa1, 0x03, 0x9a, 0x00, 0x3f, 0xff, 0xff}) // four million marks, and none present
	f.Fuzz(func(t *testing.T, command []byte) {
		n := partitiontest.New(t, 2, nil)
		n.Disks[0].Values = maps.Clone(start.Disks[0].Values)
		n.Reopen(0)
		testkit.BoundedAllocation(t, len(command), func() {
			if _, err := n.Machines[0].Apply(command, true); err == nil {
				n.Commit(0)
				n.Reopen(0)
			}
		})
	})
}

// A snapshot with any one record replaced loads, or is refused with an error.
func FuzzSnapshotRecord(f *testing.F) {
	start, _ := midRide(f)
	values := start.Disks[0].Values
	for _, key := range slices.Sorted(maps.Keys(values)) {
		f.Add(key, values[key])
		f.Add(key, wire.Marshal[*int](nil))
		f.Add(key, wire.Marshal(struct{}{}))
	}
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		disk := &partitiontest.Disk{Values: maps.Clone(values)}
		disk.Set([]byte(key), value)
		testkit.BoundedAllocation(t, len(value), func() {
			if machine, err := partition.NewSet(2).Open(0, disk); err == nil {
				machine.Close()
			} else if slices.Equal(value, values[key]) && len(value) > 0 {
				t.Fatalf("an undamaged snapshot was refused: %v", err)
			}
		})
	})
}
