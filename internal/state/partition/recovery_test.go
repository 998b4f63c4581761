package partition_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/ring"
)

// applyOrReopen is Commit for a command that may be refused, or may replace the machine.
func applyOrReopen(t *testing.T, n *partitiontest.Node, p int, command []byte) (refusal error) {
	t.Helper()
	_, err := n.Machines[p].Apply(command, false)
	if _, refused := errors.AsType[*replica.Refusal](err); refused {
		return err
	}
	if err != nil && !errors.Is(err, replica.ErrReopen) {
		t.Fatal(err)
	}
	if n.Commit(p); err != nil {
		n.Reopen(p)
	}
	return nil
}

func TestASealedPartitionTakesEachStepOfOneAttemptOnce(t *testing.T) {
	n := partitiontest.New(t, 2, nil)
	home := ring.Partition("rita", 2)
	away := 1 - home
	book := func(i int) []byte {
		return ride(partition.TripID{TimeMs: int64(i), Partition: away}.String(), "rita", "", "")[0]
	}
	n.Commit(home, book(1))
	late := partition.DeliverCommand(1, dispatch.Newest, []partition.Batch{n.Machines[home].Undelivered(away, 1)})
	step := func(p int, s partition.RecoveryStep) error { return applyOrReopen(t, n, p, s.Command()) }
	register := func(seats int) []dispatch.Repair {
		return []dispatch.Repair{{Home: "van", Vehicle: &dispatch.Registration{Vehicle: dispatch.Vehicle{ID: "van"}, Claim: uint64(seats)}}}
	}

	for p := range 2 {
		_, _ = step(p, partition.RecoveryStep{Attempt: 7}), step(p, partition.RecoveryStep{Attempt: 8})
		if _, err := n.Set.Machine(p); !errors.Is(err, partition.ErrRecovering) || applyOrReopen(t, n, p, book(2)) == nil {
			t.Fatalf("a sealed partition serves: %v", err)
		}
		if step(p, partition.RecoveryStep{Attempt: 7, Number: 9, Open: true}) == nil {
			t.Fatal("an overtaken attempt opened the partition")
		}
		first := partition.RecoveryStep{Attempt: 8, Number: 1, Repairs: register(1)}
		for _, s := range []partition.RecoveryStep{
			first, {Attempt: 8, Number: 2, Repairs: register(2)}, first,
			{Attempt: 8, Number: 3, Relink: true}, {Attempt: 8, Number: 4, Open: true}, {Attempt: 8},
		} {
			if err := step(p, s); err != nil {
				t.Fatal(err)
			}
		}
		if van := testkit.Must(testkit.Must(n.Set.Machine(p))(t).Registration("van"))(t); van.Claim != 2 {
			t.Fatalf("a late copy of a step left %+v", van)
		}
	}

	n.Commit(away, late)
	n.Commit(home, book(3))
	n.Commit(away, partition.DeliverCommand(1, dispatch.Newest, []partition.Batch{n.Machines[home].Undelivered(away, 9)}))
	if open, _ := n.Machines[away].OpenTrips(); len(open) != 1 || open[0].ID != (partition.TripID{TimeMs: 3, Partition: away}).String() {
		t.Errorf("of a message from before and one from after, these arrived: %+v", open)
	}
}

func TestEventsThatMayNotHaveBeenCommittedGetNewIDs(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	commands := ride(tripID(1), "rita", "dan", "")
	n.Commit(0, commands[:2]...)
	committed := n.Machines[0].Feed().Head
	n.Commit(0, commands[2])
	for _, command := range [][]byte{
		partition.RebuiltStep(5, partition.Rebuilt{}, committed).Command(),
		partition.RecoveryStep{Attempt: 9}.Command(), partition.RecoveryStep{Attempt: 9, Number: 1, Open: true}.Command(), commands[3],
	} {
		if err := applyOrReopen(t, n, 0, command); err != nil {
			t.Fatal(err)
		}
	}
	var renamed []bool
	for _, data := range testkit.Must(n.Machines[0].Events(0, 9, 1<<20))(t) {
		renamed = append(renamed, strings.Count(partitiontest.Decode[partition.Event](t, data).ID(), ".") == 2)
	}
	if want := []bool{false, false, true, true}; !slices.Equal(renamed, want) {
		t.Errorf("which events have new ids: %v, want %v", renamed, want)
	}
}

func TestTiesAndDigestsComeWholeInPages(t *testing.T) {
	const trips = 300
	n := partitiontest.New(t, 1, nil)
	for i := range trips {
		n.Commit(0, ride(tripID(i+1), fmt.Sprint(strings.Repeat("r", 4000), i), fmt.Sprint("d", i), "")[:4+i%2]...)
	}
	var ties dispatch.Ties
	pages := 0
	for from := []byte(nil); pages == 0 || from != nil; pages++ {
		page := testkit.Must(n.Machines[0].Ties(from))(t)
		ties.Add(page.Ties)
		from = page.Next
	}
	if pages < 2 || len(ties.Trips) != trips/2 || len(ties.Drivers) != trips/2 || len(ties.Riders) != trips/2 {
		t.Errorf("%d pages have %d trips, %d drivers and %d riders", pages, len(ties.Trips), len(ties.Drivers), len(ties.Riders))
	}
	for after, seen := "", 0; seen < trips; {
		digests := testkit.Must(n.Machines[0].Digests(after, 70))(t)
		for _, d := range digests {
			if seen++; d.TripID != tripID(seen) {
				t.Fatalf("digest %d is of trip %s", seen, d.TripID)
			}
		}
		after = digests[len(digests)-1].TripID
	}
}
