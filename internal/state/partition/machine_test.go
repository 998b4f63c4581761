package partition_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/internal/test/testkit"
)

func tripID(n int) string { return partition.TripID{TimeMs: int64(n)}.String() }

// ride lists the commands of a whole trip in a cluster of one partition.
func ride(id, rider, driver, city string) [][]byte {
	act := func(action dispatch.Action) []byte {
		return partition.Command(dispatch.Command{Act: &dispatch.Act{TripID: id, Action: action, By: dispatch.ByDriver, DriverID: driver}})
	}
	return [][]byte{
		partition.Command(dispatch.Command{At: 1, Book: &dispatch.Book{
			TripID: id, Key: id, City: city, MaxOpenRides: 1000, Request: dispatch.Request{RiderID: rider, Kind: dispatch.Ride, Seats: 1},
		}}),
		partition.Command(dispatch.Command{Round: &dispatch.Round{
			OfferTimeoutMs: 1000, Pairings: []dispatch.Pairing{{TripID: id, DriverID: driver, Attempt: 1}},
		}}),
		act(dispatch.Accept), act(dispatch.Start), act(dispatch.Complete),
	}
}

func TestTripIDs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	last := ""
	for timeMs := int64(1); timeMs < 1<<48; timeMs += 1 + timeMs/3 {
		id := partition.TripID{TimeMs: timeMs, Partition: random.IntN(1 << 10), Home: random.IntN(1 << 10), Region: random.IntN(1 << 12), Random: random.Uint64N(1 << 40)}
		text := id.String()
		if got, ok := partition.ParseTripID(text, 1<<10); !ok || got != id || text <= last || url.QueryEscape(text) != text {
			t.Fatalf("%+v is %q, after %q, and reads back as %+v, %v", id, text, last, got, ok)
		}
		last = text
	}
	good := partition.TripID{TimeMs: 1 << 40, Partition: 63, Home: 63, Random: 1<<40 - 1}.String()
	for _, bad := range []string{
		"", "nope", good + "0", good[1:], strings.ToUpper(good), good[:23] + "\n", good[:23] + "\xff",
		partition.TripID{Partition: 64}.String(), partition.TripID{Home: 64}.String(),
	} {
		if _, ok := partition.ParseTripID(bad, 64); ok {
			t.Errorf("%q passes for an id", bad)
		}
	}
}

func TestUnknownFormatsAreErrors(t *testing.T) {
	for name, command := range map[string][]byte{
		"empty":            nil,
		"newer version":    {wire.Version + 1, 0xA0},
		"unknown command":  wire.Marshal(map[int]int{99: 1}),
		"unknown dispatch": wire.Marshal(map[int]map[int]int{1: {99: 1}}),
		"unknown message":  partition.DeliverCommand(1, dispatch.Newest, []partition.Batch{{FirstSeq: 1, Messages: []dispatch.Message{{Type: 99}}}}),
	} {
		if _, err := partitiontest.New(t, 1, nil).Machines[0].Apply(command, false); err == nil {
			t.Errorf("%s was applied", name)
		}
	}
}

// Replicas batch commands differently and restart at different times.
func TestStateDependsOnlyOnTheCommands(t *testing.T) {
	var commands [][]byte
	for i := range 20 {
		commands = append(commands, ride(tripID(i), fmt.Sprint("r", i%3), fmt.Sprint("d", i%7), "")[:5-i/15*(i%4)]...)
	}
	whole, stepwise := partitiontest.New(t, 1, nil), partitiontest.New(t, 1, nil)
	whole.Commit(0, commands...)
	for _, command := range commands {
		stepwise.Commit(0, command)
		stepwise.Reopen(0)
	}
	for i := range 20 {
		if a, b := encoded(whole.Machines[0].Trip(tripID(i))), encoded(stepwise.Machines[0].Trip(tripID(i))); a != b {
			t.Errorf("trip %d differs:\n%s\n%s", i, a, b)
		}
		driver := fmt.Sprint("d", i%7)
		if a, b := encoded(whole.Machines[0].Driver(driver)), encoded(stepwise.Machines[0].Driver(driver)); a != b {
			t.Errorf("%s differs:\n%s\n%s", driver, a, b)
		}
	}
	if !maps.EqualFunc(compared(whole.Disks[0]), compared(stepwise.Disks[0]), bytes.Equal) {
		t.Error("a comparison of these replicas would fence one")
	}
}

func compared(disk *partitiontest.Disk) map[string][]byte {
	values := maps.Clone(disk.Values)
	maps.DeleteFunc(values, func(key string, _ []byte) bool { return partition.Hidden(disk, []byte(key)) })
	return values
}

func TestMalformedCommandsFailTheirCheck(t *testing.T) {
	set := partition.NewSet(1)
	for _, good := range ride(tripID(1), "rita", "ann", "") {
		if err := set.Check(good); err != nil {
			t.Error(err)
		}
	}
	for name, bad := range map[string][]byte{
		"not CBOR":         {wire.Version, 0xFF},
		"unknown command":  wire.Marshal(map[int]int{99: 1}),
		"a newer version":  partition.Command(dispatch.Command{Version: dispatch.Newest + 1, Round: &dispatch.Round{}}),
		"an unknown act":   partition.Command(dispatch.Command{Act: &dispatch.Act{}}),
		"a bad trip id":    ride("nope", "rita", "ann", "")[0],
		"an empty message": partition.DeliverCommand(1, dispatch.Newest, []partition.Batch{{FirstSeq: 1, Messages: []dispatch.Message{{Type: dispatch.MsgCreate}}}}),
	} {
		if set.Check(bad) == nil {
			t.Errorf("%s would be proposed", name)
		}
	}
}

func encoded[T any](record *T, err error) string { return fmt.Sprintf("%+v %v", *record, err) }

func TestOnlyWhatIsInPlayIsLoaded(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	for i := range 200 {
		n.Commit(0, ride(tripID(i), fmt.Sprint("r", i), fmt.Sprint("d", i), "")...)
	}
	n.Commit(0, ride(tripID(200), "rita", "dan", "")[:3]...)
	for _, when := range []string{"running", "reopened"} {
		m := n.Machines[0]
		if open, _ := m.OpenTrips(); len(open) != 1 || open[0].Status != dispatch.Accepted {
			t.Errorf("%s: open trips are %+v", when, open)
		}
		if n.Set.Driver(0, "d7") != nil || n.Set.Driver(0, "dan").Status() != dispatch.DriverOnTrip {
			t.Errorf("%s: memory should hold dan and not d7", when)
		}
		if trip, err := m.Trip(tripID(7)); err != nil || trip.Status != dispatch.Completed {
			t.Errorf("%s: the finished trip is %+v, %v", when, trip, err)
		}
		n.Disks[0].Reads = 0
		if n.Reopen(0); n.Disks[0].Reads != 8 {
			t.Errorf("opening read %d keys, want the clock, the count of events, a trip, a driver and four that are absent", n.Disks[0].Reads)
		}
	}
}

func TestASnapshotReportsTheDriversItFrees(t *testing.T) {
	heard := map[string]dispatch.DriverStatus{}
	behind := partitiontest.New(t, 1, func(_ int, d *dispatch.Driver) { heard[d.ID] = d.Status() })
	ahead := partitiontest.New(t, 1, nil)
	behind.Commit(0, ride(tripID(1), "rita", "dan", "")[:3]...)
	if heard["dan"] != dispatch.DriverOnTrip {
		t.Fatalf("heard %v", heard)
	}
	ahead.Commit(0, slices.Concat(ride(tripID(1), "rita", "dan", ""), ride(tripID(2), "rob", "eve", "")[:2])...)

	old := behind.Machines[0]
	behind.Disks[0] = ahead.Disks[0]
	behind.Reopen(0)
	if want := (map[string]dispatch.DriverStatus{"dan": dispatch.DriverAvailable, "eve": dispatch.DriverOffered}); !maps.Equal(heard, want) {
		t.Errorf("heard %v, want %v", heard, want)
	}
	if _, err := old.AwaitTrip(context.Background(), tripID(1), func(*dispatch.Trip) bool { return false }); !errors.Is(err, partition.ErrClosed) {
		t.Errorf("the old machine answered %v", err)
	}
}

func TestListEqualsBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	// One name is a prefix of the next, which an index must not confuse.
	name := func(prefix string) string { return prefix + strings.Repeat("0", random.IntN(3)) }
	nodes := []*partitiontest.Node{partitiontest.New(t, 1, nil), partitiontest.New(t, 1, nil)}
	var all []*dispatch.Trip
	for i := range 120 {
		n, steps, driver := nodes[random.IntN(2)], 5, name("d")
		if random.IntN(4) == 0 {
			steps, driver = 1+random.IntN(4), fmt.Sprint("busy", i)
		}
		n.Commit(0, ride(tripID(i), name("r"), driver, name(""))[:steps]...)
		trip, _ := n.Machines[0].Trip(tripID(i))
		all = append(all, trip)
	}

	sometimes := func(value string) string { return []string{"", value}[random.IntN(2)] }
	for range 60 {
		like := all[random.IntN(len(all))]
		f := partition.Filter{Status: dispatch.Status(sometimes(string(like.Status))), City: sometimes(like.City), RiderID: sometimes(like.RiderID), DriverID: sometimes(like.DriverID)}
		var got, want []string
		for _, trip := range slices.Backward(all) {
			if (f.Status == "" || f.Status == trip.Status) && (f.City == "" || f.City == trip.City) &&
				(f.RiderID == "" || f.RiderID == trip.RiderID) && (f.DriverID == "" || f.DriverID == trip.DriverID) {
				want = append(want, trip.ID)
			}
		}
		limit := 1 + random.IntN(20)
		for cursor := "~"; cursor != ""; {
			page := partition.Merge([]partition.Page{list(t, nodes[0], f, cursor, limit), list(t, nodes[1], f, cursor, limit)}, limit)
			if len(page.Trips) > limit {
				t.Fatalf("a page of %d with limit %d", len(page.Trips), limit)
			}
			for _, trip := range page.Trips {
				got = append(got, trip.ID)
			}
			cursor = page.Floor
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%+v in pages of %d:\ngot  %v\nwant %v", f, limit, got, want)
		}
	}
}

func TestListReadsABoundedNumberOfTrips(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	n.Commit(0, ride(tripID(0), "rita", "dan", "porto")...)
	for i := 1; i < 2700; i++ {
		cancel := dispatch.Command{Act: &dispatch.Act{TripID: tripID(i), Action: dispatch.Cancel, By: dispatch.ByRider}}
		n.Commit(0, ride(tripID(i), "rita", "", "lisbon")[0], partition.Command(cancel))
	}
	f := partition.Filter{RiderID: "rita", City: "porto"}
	first := list(t, n, f, "", 500)
	if len(first.Trips) != 0 || first.Floor == "" {
		t.Fatalf("the first page should stop short, and is %+v", first)
	}
	if second := list(t, n, f, first.Floor, 500); len(second.Trips) != 1 || second.Floor != "" {
		t.Errorf("the second page is %+v", second)
	}
}

func list(t *testing.T, n *partitiontest.Node, f partition.Filter, before string, limit int) partition.Page {
	return testkit.Must(n.Machines[0].List(f, before, limit))(t)
}
