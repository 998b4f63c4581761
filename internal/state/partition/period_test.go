package partition_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
)

const hourMs = 3600_000

// endTrips gives rita a trip each hour. Every tenth ends unmatched, and the rest are cancelled.
func endTrips(n *partitiontest.Node, from, to int, version dispatch.Version) {
	for i := from; i < to; i++ {
		id, at := tripID(i*hourMs), int64(i*hourMs+5)
		n.Dispatch(0, dispatch.Command{At: at, Version: version, Book: &dispatch.Book{
			TripID: id, Key: id, City: "porto", MaxOpenRides: 1, Request: dispatch.Request{RiderID: "rita", Kind: dispatch.Ride, Seats: 1},
		}})
		end := dispatch.Command{Version: version, Act: &dispatch.Act{TripID: id, Action: dispatch.Cancel, By: dispatch.ByRider}}
		if i%10 == 0 {
			end = dispatch.Command{Version: version, Round: &dispatch.Round{Due: []string{id}}}
		}
		n.Dispatch(0, end)
	}
}

func TestAPeriodOrAStatusReadsLittleElse(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	endTrips(n, 1, 300, dispatch.Newest)
	for name, c := range map[string]struct {
		filter partition.Filter
		trips  int
	}{
		"an old day":         {partition.Filter{Period: partition.Period{From: 24 * hourMs, To: 48 * hourMs}}, 24},
		"a rider's old day":  {partition.Filter{RiderID: "rita", Period: partition.Period{From: 24 * hourMs, To: 48 * hourMs}}, 24},
		"a rider and status": {partition.Filter{RiderID: "rita", Status: dispatch.Unmatched}, 29},
		"a city and status":  {partition.Filter{City: "porto", Status: dispatch.Unmatched}, 29},
		"a status of none":   {partition.Filter{RiderID: "rita", Status: dispatch.Completed}, 0},
	} {
		n.Disks[0].Reads = 0
		if page := list(t, n, c.filter, "", 100); len(page.Trips) != c.trips || page.Floor != "" || n.Disks[0].Reads > 2*(c.trips+1) {
			t.Errorf("%s: %d trips down to %q, from %d reads", name, len(page.Trips), page.Floor, n.Disks[0].Reads)
		}
	}
}

func TestListsSpanBothVersionsOfTheIndex(t *testing.T) {
	n, random := partitiontest.New(t, 1, nil), rand.New(rand.NewPCG(1, 1))
	endTrips(n, 1, 40, dispatch.Version1)
	endTrips(n, 40, 80, dispatch.Version2)
	for range 100 {
		f := partition.Filter{RiderID: "rita", Status: []dispatch.Status{"", dispatch.Cancelled, dispatch.Unmatched}[random.IntN(3)]}
		f.Period = partition.Period{From: random.Int64N(50)*hourMs + random.Int64N(10), To: (30+random.Int64N(60))*hourMs + random.Int64N(10)}
		var got, want []string
		for i := 79; i > 0; i-- {
			if at := int64(i*hourMs + 5); at >= f.Period.From && at < f.Period.To && (f.Status == "" || f.Status == dispatch.Unmatched == (i%10 == 0)) {
				want = append(want, tripID(i*hourMs))
			}
		}
		for cursor, limit := "~", 1+random.IntN(20); cursor != ""; {
			page := list(t, n, f, cursor, limit)
			for _, trip := range page.Trips {
				got = append(got, trip.ID)
			}
			cursor = page.Floor
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%+v:\ngot  %v\nwant %v", f, got, want)
		}
	}
}

func TestTheLedgerUpToATimeLeavesLaterTripsUnread(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	for day := range 30 {
		id := tripID(day * 24 * hourMs)
		n.Dispatch(0, dispatch.Command{At: int64(day * 24 * hourMs), Book: &dispatch.Book{
			TripID: id, Key: id, MaxOpenRides: 1, Request: dispatch.Request{RiderID: "rita", Kind: dispatch.Ride, Seats: 1},
			Terms: &fare.Terms{Rates: fare.Rates{Currency: "EUR", Base: 300}, Factor: fare.One},
		}})
		n.Commit(0, ride(id, "rita", "ann", "")[1:]...)
	}
	n.Disks[0].Reads = 0
	entries, err := n.Machines[0].Entries(partition.LedgerQuery{To: 3 * 24 * hourMs, Limit: 1000})
	if err != nil || len(entries) == 0 || entries[len(entries)-1].At != 3*24*hourMs || n.Disks[0].Reads != 4 {
		t.Errorf("%d reads gave %+v, %v", n.Disks[0].Reads, entries, err)
	}
}
