package webhook

import (
	"fmt"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/internal/test/testkit"
)

// withEventsAt gives a partition with one event at each time.
func withEventsAt(t *testing.T, times ...int64) *partitiontest.Node {
	node := partitiontest.New(t, 1, nil)
	for _, at := range times {
		node.Dispatch(0, dispatch.Command{At: at, Book: &dispatch.Book{
			TripID: partition.TripID{TimeMs: at}.String(), Key: "k", MaxOpenRides: 1, Request: dispatch.Request{RiderID: fmt.Sprint(at), Kind: dispatch.Ride, Seats: 1},
		}})
	}
	return node
}

func TestAStartThatARecoveryLostSkipsNoNewEvent(t *testing.T) {
	before := withEventsAt(t, 10, 20, 30)
	hook := catalog.Webhook{ID: "w", Start: catalog.WebhookStart{
		Run: 2, At: 35, After: []catalog.EventMark{{Seq: 3, Fingerprint: before.Machines[0].Feed().HeadFingerprint}},
	}}
	want := func(node *partitiontest.Node, read uint64) {
		t.Helper()
		if got := testkit.Must(storedCursor(hook, 0, node.Machines[0], time.UnixMilli(100)))(t); got.Read != read {
			t.Errorf("it starts after event %d, want %d", got.Read, read)
		}
	}
	want(before, 3)
	want(withEventsAt(t, 10, 40), 1)
	want(withEventsAt(t, 10, 40, 50, 60), 1)

	// A stored cursor counts unless it is from before the last replay, or has been deleted.
	for _, c := range []struct{ run, read uint64 }{{1, 3}, {2, 1}, {3, 1}, {0, 3}} {
		before.Commit(0, partition.CursorCommand([]partition.Cursor{{Webhook: "w", Run: c.run, Read: 1}}))
		want(before, c.read)
	}
}
