package outbox

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/ring"
)

func TestADeliveryShrinksUntilItIsTaken(t *testing.T) {
	const (
		partitions, to = 3, 0
		trips          = 200
		maxBytes       = 16 << 10
	)
	for name, refusal := range map[string]error{
		"by the log":       fault.New(fault.TooLarge, "too_large", "over the limit"),
		"by the transport": fault.New(fault.Unavailable, "unavailable", "no answer in time"),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := partitiontest.New(t, partitions, nil)
				for i := range trips {
					rider := fmt.Sprint(i, strings.Repeat("r", 1000))
					id := partition.TripID{TimeMs: int64(i), Partition: to, Home: ring.Partition(rider, partitions)}
					n.Dispatch(id.Home, dispatch.Command{Book: &dispatch.Book{TripID: id.String(), Key: "k", Request: dispatch.Request{RiderID: rider, Seats: 1}}})
				}
				r := &Relay{
					config: Config{Log: slog.New(slog.DiscardHandler)}, wake: make([]chan struct{}, partitions),
					sources: map[int]*partition.Machine{1: n.Machines[1], 2: n.Machines[2]},
				}
				r.deliver = func(_ context.Context, to int, batches []partition.Batch) ([]partition.Mark, error) {
					command := partition.DeliverCommand(1, dispatch.Newest, batches)
					if len(command) > maxBytes {
						return nil, refusal
					}
					return partitiontest.Decode[[]partition.Mark](t, n.Commit(to, command)), nil
				}
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second) // of the bubble's time
				defer cancel()
				r.supply(ctx, to)
				if open, _ := n.Machines[to].OpenTrips(); len(open) != trips {
					t.Fatalf("%d of %d trips arrived", len(open), trips)
				}
			})
		})
	}
}
