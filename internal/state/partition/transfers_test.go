package partition_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestTransfersThatFailedBeforeVersion2AreFound(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	machine := func() *partition.Machine { return n.Machines[0] }
	// More trips than one step of the indexing reads, as an older node stored them.
	var want []string
	for i := 1; i <= 2500; i++ {
		x := dispatch.Transfer{Cause: fare.ForFare, Amount: 100, Attempt: 1, Outcome: dispatch.Outcome{Status: dispatch.TransferSucceeded}}
		if i%500 == 0 || i == 2001 {
			x.Status, want = dispatch.TransferFailed, slices.Insert(want, 0, tripID(i))
		}
		n.Disks[0].Set([]byte("t"+tripID(i)), wire.Marshal(dispatch.Trip{
			ID: tripID(i), Status: dispatch.Completed, Fare: &fare.Fare{Total: 100}, Payment: dispatch.Payment{Transfers: []dispatch.Transfer{x}},
		}))
	}
	n.Disks[0].Set([]byte("n"), wire.Marshal([]partition.Balance{{Account: fare.Platform}}))
	n.Reopen(0)
	if _, err := machine().ListTransfers(dispatch.TransferFailed, "", "", 2); !errors.Is(err, partition.ErrNotIndexed) {
		t.Fatalf("a list before the index gave %v", err)
	}

	steps := 0
	err := machine().IndexFailures(func(command []byte) error {
		if steps++; steps == 2 { // it has been read as failed, and is not yet indexed
			n.Dispatch(0, dispatch.Command{At: 1000, Version: dispatch.Version2, Amend: &dispatch.Amend{TripID: tripID(500), Cause: fare.ForPayment}})
		}
		n.Commit(0, command)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	want = want[:len(want)-1]

	for range 2 {
		var got []string
		for page := (partition.Page{Floor: tripID(9999)}); page.Floor != ""; {
			page = testkit.Must(machine().ListTransfers(dispatch.TransferFailed, "", page.Floor, 2))(t)
			for _, trip := range page.Trips {
				got = append(got, trip.ID)
			}
		}
		var backlog partition.Backlog
		machine().AddBacklog(&backlog, time.UnixMilli(61_000))
		if !slices.Equal(got, want) || backlog != (partition.Backlog{Pending: 1, Failed: len(want), Longest: time.Minute}) {
			t.Errorf("listed %q, want %q, and counted %+v", got, want, backlog)
		}
		n.Reopen(0)
	}
}
