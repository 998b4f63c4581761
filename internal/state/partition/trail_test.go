package partition_test

import (
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
)

func storedPoints(m *partition.Machine, tripID string) (points []partition.TrailPoint, err error) {
	stretches, err := m.Trail(tripID)
	for _, s := range stretches {
		points = append(points, s.Points...)
	}
	return points, err
}

func TestATrailFromStartToExpiry(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	stretch := func(trip int, driver string, at int64) partition.Stretch {
		return partition.Stretch{TripID: tripID(trip), DriverID: driver, Points: []partition.TrailPoint{{At: at, LatE7: -9e8, LngE7: 18e8}}}
	}
	add := func(stretches ...partition.Stretch) { n.Commit(0, partition.TrailCommand(stretches)) }
	want := func(trip int, times ...int64) {
		t.Helper()
		points, err := storedPoints(n.Machines[0], tripID(trip))
		if err != nil || !slices.EqualFunc(points, times, func(p partition.TrailPoint, at int64) bool { return p == stretch(0, "", at).Points[0] }) {
			t.Fatalf("trip %d has %v, %v; want the times %v", trip, points, err, times)
		}
	}
	prune := func(until int64) { prune(t, n, partition.Cutoffs{Trails: until}) }
	n.Commit(0, ride(tripID(1), "r1", "ann", "")[:4]...)
	n.Commit(0, ride(tripID(2), "r2", "bob", "")[:4]...)

	add(stretch(1, "ann", 20), stretch(1, "bob", 30), stretch(2, "bob", 30), stretch(3, "ann", 40))
	add(stretch(1, "ann", 10), stretch(1, "ann", 20))
	prune(50)
	n.Reopen(0)
	want(1, 10, 20)
	want(3)

	complete := &dispatch.Act{TripID: tripID(1), Action: dispatch.Complete, By: dispatch.ByDriver, DriverID: "ann"}
	n.Commit(0, partition.Command(dispatch.Command{At: 100, Act: complete}, stretch(1, "ann", 90)))
	add(stretch(1, "ann", 95))
	prune(99)
	want(1, 10, 20, 90)
	prune(100)
	want(1)
	want(2, 30)

	n.Dispatch(0, dispatch.Command{At: 200, Act: &dispatch.Act{TripID: tripID(2), Action: dispatch.Cancel, By: dispatch.ByOperator}})
	prune(200)
	add(stretch(2, "bob", 190))
	want(2, 190)
	prune(200)
	want(2)
}

func TestStretchesWithAndWithoutLagsShareATrail(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	n.Commit(0, ride(tripID(1), "r1", "ann", "")[:4]...)
	n.Commit(0, partition.TrailCommand([]partition.Stretch{
		{TripID: tripID(1), DriverID: "ann", Points: []partition.TrailPoint{{At: 10}}},
		{TripID: tripID(1), DriverID: "ann", Points: []partition.TrailPoint{{At: 20}, {At: 30}}, LagsMs: []int64{-60_000, 0}},
	}))
	n.Reopen(0)
	got, err := n.Machines[0].Trail(tripID(1))
	if err != nil || len(got) != 2 || got[0].Points[0].At != 10 || got[0].LagsMs != nil ||
		got[1].Points[1].At != 30 || !slices.Equal(got[1].LagsMs, []int64{-60_000, 0}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
