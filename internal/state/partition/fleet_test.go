package partition_test

import (
	"fmt"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestAnImportOutlivesACrashAndARecovery(t *testing.T) {
	const partitions, vehicles = 3, 30
	n, c := partitiontest.New(t, partitions, nil), &dispatch.Import{Token: 1}
	for i := range vehicles {
		c.Vehicles = append(c.Vehicles, dispatch.Vehicle{ID: fmt.Sprint("car", i), Seats: 4})
	}
	registered := func() (count int) {
		for _, m := range n.Machines {
			count += len(testkit.Must(m.Vehicles(partition.VehicleFilter{}, "", vehicles))(t).Items)
		}
		return count
	}
	n.Dispatch(0, dispatch.Command{Version: dispatch.Version2, Import: c})
	n.Reopen(0)
	before := registered()
	n.Commit(1, partition.DeliverCommand(0, dispatch.Version2, []partition.Batch{n.Machines[0].Undelivered(1, vehicles)}))
	if midway := registered(); midway == before || midway == vehicles {
		t.Fatalf("%d vehicles are registered, and were %d before one partition heard", midway, before)
	}

	// A recovery empties the outboxes, once it has resent these.
	for _, m := range testkit.Must(n.Machines[0].Creates(nil))(t).Creates {
		home, _ := partition.Place(m.Home(), "", partitions)
		n.Dispatch(home, dispatch.Command{Version: dispatch.Version2, Repair: new(dispatch.Resend(m))})
	}
	if got := registered(); got != vehicles {
		t.Errorf("%d of %d vehicles are registered", got, vehicles)
	}
}
