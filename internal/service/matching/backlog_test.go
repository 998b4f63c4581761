package matching

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
)

func TestTheBacklogIsWhatSortingAfreshWouldGive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var b backlog
	open, changes := map[string]*dispatch.Trip{}, map[*dispatch.Trip]int{}
	for round := range 300 {
		for i := range random.IntN(6) {
			trip := searching(fmt.Sprint(round, "-", i), random.Int64N(50))
			if random.IntN(3) == 0 {
				trip.Status = dispatch.Scheduled
			}
			open[trip.ID] = trip
		}
		for _, id := range slices.Sorted(maps.Keys(open)) {
			switch random.IntN(12) {
			case 0:
				delete(open, id)
			case 1:
				open[id] = searching(id, open[id].CreatedAt)
			case 2:
				open[id] = &dispatch.Trip{ID: id, Status: dispatch.Offered, CreatedAt: open[id].CreatedAt}
			}
		}
		want := slices.Collect(maps.Values(open))
		others, changed := b.update(want)
		for _, e := range changed {
			if changes[e.trip]++; changes[e.trip] > 1 {
				t.Fatalf("round %d: %s is new again", round, e.trip.ID)
			}
		}
		want = slices.DeleteFunc(want, func(trip *dispatch.Trip) bool { return trip.Status == dispatch.Offered })
		slices.SortFunc(want, func(a, b *dispatch.Trip) int {
			return cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), cmp.Compare(a.ID, b.ID))
		})
		same := func(e *backlogEntry, trip *dispatch.Trip) bool {
			return e.trip == trip && e.waiting == trip.Waiting() && changes[trip] == 1
		}
		if !slices.EqualFunc(b.order, want, same) || len(b.byID) != len(want) || len(b.byTrip) != len(want) || len(others) != len(open)-len(want) {
			t.Fatalf("round %d: the backlog is not the trips without a driver, in order", round)
		}
	}
}
