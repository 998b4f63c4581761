package clustertest

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/internal/test/testkit"
)

// persist repeats a call as a client does, while the cluster says to try again.
func persist[T any](c *cluster, call func() (T, error)) (T, error) {
	for {
		reply, err := call()
		f, _ := errors.AsType[*fault.Error](err)
		if f == nil || f.Kind != fault.Unavailable && f.Code != "too_many_open_rides" || c.ctx.Err() != nil {
			return reply, err
		}
	}
}

// wholeTrip books a ride through one node and drives it to its end. It fails if
// the driver is found on another trip.
func (c *cluster) wholeTrip(via int, rider, key string, pickup geo.Point, driving *sync.Map) error {
	n := c.node(via)
	booking, err := persist(c, func() (trips.Booking, error) { return n.Request(c.ctx, key, rideFrom(rider, pickup)) })
	view := trips.View{Trip: &dispatch.Trip{Version: 1}}
	for err == nil && view.Status != dispatch.Offered {
		after := view.Version
		view, err = persist(c, func() (trips.View, error) { return n.Wait(c.ctx, booking.ID, after, patience) })
	}
	if err != nil {
		return err
	}
	if other, taken := driving.LoadOrStore(view.DriverID, booking.ID); taken {
		return fmt.Errorf("%s has both %s and %s", view.DriverID, other, booking.ID)
	}
	for _, action := range []dispatch.Action{dispatch.Accept, dispatch.Start, dispatch.Complete} {
		if action == dispatch.Complete {
			driving.Delete(view.DriverID)
		}
		a := trips.Action{TripID: booking.ID, Action: action, DriverID: view.DriverID}
		if _, err := persist(c, func() (trips.View, error) { return n.Act(c.ctx, a) }); err != nil {
			return err
		}
	}
	return nil
}

// Riders on both sides of a shard border compete for too few drivers, while the
// two other nodes, and the partitions they lead, stop in turn.
func TestNothingIsLostOrDoubledWhenLeadersStop(t *testing.T) {
	c := start(t, 8)
	const drivers = 4
	for i := range drivers {
		c.park(fmt.Sprint("d", i), geo.Point{Lat: 51.48 + float64(i)/1000})
	}
	var (
		riders    sync.WaitGroup
		driving   sync.Map
		completed atomic.Int64
		enough    atomic.Bool
	)
	defer riders.Wait()
	defer enough.Store(true)
	for i := range 8 {
		riders.Go(func() {
			for key := 0; !enough.Load(); key++ {
				if err := c.wholeTrip(0, fmt.Sprint("r", i), fmt.Sprint(key), geo.Point{Lat: 51.48, Lng: float64(i%2)/100 - 0.005}, &driving); err != nil {
					t.Error(err)
					return
				}
				completed.Add(1)
			}
		})
	}
	more := func() {
		t.Helper()
		want := completed.Load() + 12
		testkit.Await(t, "more trips", func() bool { return completed.Load() >= want })
	}
	for _, victim := range []int{1, 2} {
		more()
		c.Stop(victim)
		more()
		c.Restart(victim)
	}
	enough.Store(true)
	riders.Wait()

	for i := range 3 {
		c.Stop(i)
	}
	for i := range 3 {
		c.Restart(i)
	}
	listed := c.listAll(t, 0)
	for _, view := range listed {
		if view.Status != dispatch.Completed || view.Version != 5 {
			t.Errorf("after a restart: %+v", view.Trip)
		}
	}
	if int64(len(listed)) != completed.Load() {
		t.Errorf("%d trips were completed, and %d are stored", completed.Load(), len(listed))
	}
	for i := range drivers {
		c.awaitDriver(fmt.Sprint("d", i), dispatch.DriverAvailable)
	}
}

// BenchmarkWholeTrips has 512 riders in 40 cities book, accept, start and
// complete, on three nodes in this one process, without HTTP.
func BenchmarkWholeTrips(b *testing.B) {
	c := start(b, 64)
	spot := func(i int) geo.Point {
		return geo.Point{Lat: float64(i%40) + float64(i/40%10)/100, Lng: 10 + float64(i/400)/100}
	}
	for i := range 4000 {
		c.parked.Store(fmt.Sprint("d", i), spot(i))
	}
	c.park("d0", spot(0))
	var (
		riders  sync.WaitGroup
		driving sync.Map
		started atomic.Int64
	)
	b.ResetTimer()
	for i := range 512 {
		riders.Go(func() {
			for n := started.Add(1); n <= int64(b.N); n = started.Add(1) {
				if err := c.wholeTrip(i, fmt.Sprint("r", i), fmt.Sprint(n), spot(int(n)%4000), &driving); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	riders.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "trips/s")
}
