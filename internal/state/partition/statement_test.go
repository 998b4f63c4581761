package partition_test

import (
	"fmt"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/internal/test/testkit"
)

func handIn(i int, at int64) []byte {
	return partition.Command(dispatch.Command{At: at, Version: dispatch.Version2, Settlement: &dispatch.Settlement{
		ID: tripID(i), Key: fmt.Sprint(i), Cause: fare.ForCashHandedIn, Account: "driver:d", Amount: int64(i), Currency: "USD",
	}})
}

func TestAStatementsPagesCountEachEntryOnce(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	var commands [][]byte
	for i := 1; i <= 2200; i++ { // ten in each millisecond, so that a page ends among equal times
		commands = append(commands, handIn(i, int64(1000+(i+4)/10)))
	}
	n.Commit(0, commands...)
	n.Dispatch(0, dispatch.Command{At: 5000, Version: dispatch.Version2, Tick: true})
	n.Commit(0, handIn(9999, 1100)) // dated within the period, and committed after it was closed

	q := partition.StatementQuery{Account: "driver:d", From: 1010, To: 1215}
	var opening, next, pages int64 = 0, 96, 0
	for more := true; more; pages++ {
		page := testkit.Must(n.Machines[0].Statement(q))(t)
		for _, b := range page.Opening {
			opening += b.Amount
		}
		for _, e := range page.Entries {
			if e.Amount != next {
				t.Fatalf("got %+v, want number %d", e, next)
			}
			next++
		}
		if more = page.Next != nil; more {
			q.After = *page.Next
		}
	}
	if opening != 95*96/2 || next != 2146 || pages != 2 {
		t.Errorf("%d pages open with %d, and end before number %d", pages, opening, next)
	}
}
