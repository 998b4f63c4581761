package partition_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/internal/test/testkit"
)

func keptEvents(t *testing.T, m *partition.Machine) (events []partition.Event) {
	t.Helper()
	stored := testkit.Must(m.Events(m.Feed().Floor, 1<<20, math.MaxInt))(t)
	for _, data := range stored {
		events = append(events, partitiontest.Decode[partition.Event](t, data))
	}
	return events
}

func pruneCommand(t *testing.T, m *partition.Machine, until partition.Cutoffs) []byte {
	return testkit.Must(m.PruneCommand(until, true))(t)
}

func prune(t *testing.T, n *partitiontest.Node, until partition.Cutoffs) {
	if command := testkit.Must(n.Machines[0].PruneCommand(until, false))(t); command != nil {
		n.Commit(0, command)
	}
}

func bookAt(at int64, id, key string) []byte {
	return partition.Command(dispatch.Command{At: at, Book: &dispatch.Book{
		TripID: id, Key: key, MaxOpenRides: 1000, Request: dispatch.Request{RiderID: key, Kind: dispatch.Ride, Seats: 1},
	}})
}

func TestEachChangeIsOneEventHoweverOftenItsCommandIsRepeated(t *testing.T) {
	node := partitiontest.New(t, 1, nil)
	for _, command := range ride(tripID(1), "rider", "driver", "") {
		node.Commit(0, command, command)
		node.Reopen(0)
		node.Commit(0, command)
	}
	var got []string
	for _, e := range keptEvents(t, node.Machines[0]) {
		got = append(got, fmt.Sprint(e.Trip.Version, " ", e.Type()))
	}
	want := []string{"1 trip.searching", "2 trip.offered", "3 trip.accepted", "4 trip.in_progress", "5 trip.completed"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnEventOfAnotherKindIsStoredLikeAnyOther(t *testing.T) {
	node, profile := partitiontest.New(t, 1, nil), dispatch.Event{Kind: "rider.edited", RecordID: "rita", Number: 7}
	node.Set.OnEvent(func(int, *dispatch.Trip) { t.Error("it was counted as a change of status") })
	node.Machines[0].Store().Emit(profile)
	node.Commit(0)
	node.Reopen(0)
	if got := keptEvents(t, node.Machines[0]); len(got) != 1 || got[0].Event != profile || got[0].ID() != "rita.rider.edited.7" {
		t.Errorf("got %+v", got)
	}
}

func TestPruningDropsWhatHasExpiredAndCountsWhatWasNotSent(t *testing.T) {
	node := partitiontest.New(t, 1, nil)
	for i := 1; i <= 10; i++ {
		node.Commit(0, bookAt(int64(100*i), tripID(i), fmt.Sprint("key", i)))
	}
	m := node.Machines[0]
	if pruneCommand(t, m, partition.Cutoffs{Events: 99, Receipts: 99}) != nil {
		t.Error("there is a command though nothing has expired")
	}
	m.MarkSent(4)
	command := pruneCommand(t, m, partition.Cutoffs{Events: 700, Receipts: 200})
	if missed := partitiontest.Decode[uint64](t, node.Commit(0, command)); missed != 3 {
		t.Errorf("%d events were missed, want 3", missed)
	}
	node.Reopen(0)
	m = node.Machines[0]
	if kept := keptEvents(t, m); len(kept) != 3 || kept[0].At != 800 {
		t.Errorf("kept %+v", kept)
	}
	if _, err := m.Events(6, 10, math.MaxInt); !errors.Is(err, partition.ErrPruned) {
		t.Errorf("a read across the gap gave %v", err)
	}

	booked := func(n int, key string) string {
		return partitiontest.Decode[dispatch.Result](t, node.Commit(0, bookAt(2000, tripID(n), key))).TripID
	}
	if booked(11, "key2") != tripID(11) || booked(12, "key3") != tripID(3) {
		t.Error("the second key should have expired, and the third not")
	}
	if node.Commit(0, command); booked(13, "key2") != tripID(11) {
		t.Error("a repeated prune deleted a key that is in use again")
	}
}

func TestReplicasPruneAlikeWhereverTheirBatchesEnd(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		leader, follower := partitiontest.New(t, 1, nil), partitiontest.New(t, 1, nil)
		var log [][]byte
		for now := int64(1); now <= 100; now++ {
			command := bookAt(now, tripID(int(now)), fmt.Sprint("key", random.IntN(8)))
			switch random.IntN(4) {
			case 0:
				command = pruneCommand(t, leader.Machines[0], partition.Cutoffs{Events: now - random.Int64N(9), Receipts: now - random.Int64N(9)})
			case 1:
				if len(log) > 0 {
					command = log[random.IntN(len(log))]
				}
			}
			if command != nil {
				leader.Commit(0, command)
				log = append(log, command)
			}
		}
		for batch := range slices.Chunk(log, 1+random.IntN(len(log))) {
			follower.Commit(0, batch...)
		}
		if leader.Machines[0].Feed().Floor == 0 || !maps.EqualFunc(leader.Disks[0].Values, follower.Disks[0].Values, bytes.Equal) {
			t.Fatalf("seed %d: the disks differ, or nothing was pruned", seed)
		}
	}
}
