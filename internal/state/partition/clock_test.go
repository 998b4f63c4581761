package partition_test

import (
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/internal/test/testkit"
)

const today, nextYear = 1 << 40, 1<<40 + 1<<35

func TestSettingBackRestartsTimersAndKeepsHistory(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	n.Commit(0, bookAt(today, tripID(0), "early"), bookAt(nextYear, tripID(1), "searching"))
	n.Commit(0, ride(tripID(2), "rita", "ann", "")[:2]...)
	if n.Commit(0, bookAt(today, tripID(3), "late")); n.Machines[0].Clock() != nextYear || n.Machines[0].SetBackCommand(today, dispatch.Version1) != nil {
		t.Fatal("time runs backwards under version 1")
	}
	if n.Machines[0].SetBackCommand(nextYear-dispatch.MaxAheadMs, dispatch.Newest) != nil {
		t.Error("a clock that is only a little behind sets the time back")
	}

	command := n.Machines[0].SetBackCommand(today+5, dispatch.Newest)
	n.Commit(0, command, command)
	n.Reopen(0)
	m := n.Machines[0]
	for trip, want := range []int64{today + 300, today + 305, today + 1005, today + 305} {
		if got := m.OpenTrip(tripID(trip)).Deadline(300); got != want {
			t.Errorf("trip %d is due %d ms from today, not %d", trip, got-today, want-today)
		}
	}
	if m.Clock() != today+5 || m.OpenTrip(tripID(1)).CreatedAt != nextYear || m.SetBackCommand(today+5, dispatch.Newest) != nil {
		t.Errorf("the clock is %d ms from today, and the trip is %+v", m.Clock()-today, m.OpenTrip(tripID(1)))
	}
}

func TestWhatIsDatedAheadExpiresWithTheSetBack(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	n.Commit(0, bookAt(nextYear, tripID(0), "ahead"))
	n.Commit(0, n.Machines[0].SetBackCommand(today, dispatch.Newest), bookAt(today+10, tripID(1), "sound"))
	n.Reopen(0)
	for _, step := range []struct {
		cutoff int64
		gone   uint64
	}{{today - 1, 0}, {today, 1}, {today + 10, 2}} {
		prune(t, n, partition.Cutoffs{Now: today + 1000, Events: step.cutoff, Receipts: step.cutoff})
		keys := uint64(0)
		for key := range n.Disks[0].Values {
			if key[0] == 'k' {
				keys++
			}
		}
		if floor := n.Machines[0].Feed().Floor; floor != step.gone || keys != 2-step.gone {
			t.Errorf("at %d ms from today, %d events are gone and %d keys are left", step.cutoff-today, floor, keys)
		}
	}
	if testkit.Must(n.Machines[0].PruneCommand(partition.Cutoffs{Now: today + 1000, Events: today + 10, Receipts: today + 10}, false))(t) != nil {
		t.Error("pruning never ends")
	}
}

func TestAQueueFollowsADriverWhoWasSightedByAClockThatWasAhead(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	sight := func(at int64, version dispatch.Version) int64 {
		n.Dispatch(0, dispatch.Command{At: at, Version: version, Sightings: []dispatch.Sighting{{DriverID: "ann", AirportID: "OPO", AtUs: at * 1000}}})
		return n.Set.Driver(0, "ann").QueuePlace.EnteredUs / 1000
	}
	sight(nextYear, dispatch.Version1)
	n.Commit(0, n.Machines[0].SetBackCommand(today, dispatch.Newest))
	if sight(today, dispatch.Version1) != nextYear || sight(today+1, dispatch.Newest) != today+1 || sight(today+2, dispatch.Newest) != today+1 {
		t.Errorf("the driver is %+v", n.Set.Driver(0, "ann"))
	}
}
