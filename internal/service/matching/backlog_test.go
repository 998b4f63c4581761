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

func TestAnEditedTripTakesItsNewPlaceInTheBacklog(t *testing.T) {
	booked := func(id string, at int64) *dispatch.Trip {
		return &dispatch.Trip{ID: id, Status: dispatch.Scheduled, Request: dispatch.Request{PickupAt: at}}
	}
	var b backlog
	other := booked("b", 2000)
	b.update([]*dispatch.Trip{booked("a", 1000), other})
	b.update([]*dispatch.Trip{booked("a", 3000), other})
	if len(b.order) != 2 || b.order[1] != b.byID["a"] || b.order[1].dueAt != 3000 || len(b.byTrip) != 2 {
		t.Errorf("the backlog has %v, by id %v", b.order, b.byID)
	}
}
