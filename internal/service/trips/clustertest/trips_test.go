package clustertest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/ring"
)

func TestOneRide(t *testing.T) {
	c := start(t, 8)
	c.park("near", north(porto, 100))
	c.park("far", north(porto, 900))
	id := c.book("rita", porto)
	if offered := c.await(id, dispatch.Offered); offered.DriverID != "near" || offered.Version != 2 {
		t.Fatalf("offered as %+v", offered.Trip)
	}
	testkit.Await(t, "the car's position", func() bool {
		view, err := c.node(0).Get(c.ctx, id)
		return err == nil && view.DriverLocation != nil && geo.DistanceM(view.DriverLocation.Point, north(porto, 100)) < 1
	})
	_, err := c.node(1).Request(c.ctx, "second", rideFrom("rita", porto))
	wantFault(t, err, fault.Conflict, "too_many_open_rides")
	_, err = c.node(1).Act(c.ctx, trips.Action{TripID: id, Action: dispatch.Accept, DriverID: "far"})
	wantFault(t, err, fault.Conflict, "wrong_driver")

	// An action returns once the homes have heard, or else has waited its full time.
	settled := func(action dispatch.Action, status dispatch.Status, want dispatch.DriverStatus) bool {
		began := time.Now()
		c.act(id, action, "near", status)
		gaveUp := time.Since(began) >= forward.MaxWait
		if d, err := c.node(0).Driver(c.ctx, "near"); err != nil || d.Status() != want && !gaveUp {
			t.Errorf("after %s the driver is %+v, %v", action, d, err)
		}
		return !gaveUp
	}
	settled(dispatch.Accept, dispatch.Accepted, dispatch.DriverOnTrip)
	_, err = c.node(0).Act(c.ctx, trips.Action{TripID: id, Action: dispatch.Complete, DriverID: "near"})
	wantFault(t, err, fault.Conflict, "wrong_state")
	if view, err := c.node(0).Wait(c.ctx, id, 3, 30*time.Millisecond); err != nil || view.Version != 3 {
		t.Errorf("a poll with nothing new gave %+v, %v", view.Trip, err)
	}
	settled(dispatch.Start, dispatch.InProgress, dispatch.DriverOnTrip)
	if settled(dispatch.Complete, dispatch.Completed, dispatch.DriverAvailable) {
		c.book("rita", porto)
	}
	if done := c.act(id, dispatch.Complete, "near", dispatch.Completed); done.Version != 5 || done.DriverLocation != nil {
		t.Errorf("completed as %+v at %v", done.Trip, done.DriverLocation)
	}
}

func TestRematching(t *testing.T) {
	c := start(t, 8)
	drivers := []string{"cancels", "declines", "quits", "sleeps", "takes"}
	for i, id := range drivers {
		c.park(id, north(porto, float64(100+100*i)))
	}
	id := c.book("rita", porto)
	offeredTo := func(want string) {
		t.Helper()
		c.awaitDriver(want, dispatch.DriverOffered)
		if got := c.await(id, dispatch.Offered).DriverID; got != want {
			t.Fatalf("offered to %s, want %s", got, want)
		}
	}
	offeredTo("cancels")
	c.act(id, dispatch.Accept, "cancels", dispatch.Accepted)
	c.act(id, dispatch.Cancel, "cancels", dispatch.Searching)
	offeredTo("declines")
	c.act(id, dispatch.Decline, "declines", dispatch.Searching)
	offeredTo("quits")

	c.set(func(v *settings.Values) { v.OfferTimeoutS = 0.2 })
	if d, err := c.node(1).SetShift(c.ctx, "quits", dispatch.DriverOffline, "", ""); err != nil || d.Status() != dispatch.DriverOffline || d.Offer() != nil {
		t.Fatalf("offline: %+v, %v", d, err)
	}
	// The last two let it expire, in turn, until the search times out.
	testkit.Await(t, "three more offers", func() bool {
		view, err := c.node(0).Get(c.ctx, id)
		return err == nil && len(offers(view.Trip)) >= 6
	})
	c.set(func(v *settings.Values) { v.SearchTimeoutS = 0.1 })
	if got := offers(c.await(id, dispatch.Unmatched).Trip); !slices.Equal(got[:6], append(drivers, "sleeps")) {
		t.Errorf("offered to %v", got)
	}
	c.awaitDriver("sleeps", dispatch.DriverAvailable)
	c.awaitDriver("takes", dispatch.DriverAvailable)
}

func offers(t *dispatch.Trip) (drivers []string) {
	for _, change := range t.History {
		if change.Status == dispatch.Offered {
			drivers = append(drivers, change.DriverID)
		}
	}
	return drivers
}

func TestOneDriverAndTwoRidersInDifferentPartitions(t *testing.T) {
	const partitions = 8
	c := start(t, partitions)
	pickups := []geo.Point{{Lat: 51.48, Lng: 0.0002}, {Lat: 51.48, Lng: -0.0002}}
	if a, b := pickups[0].Geohash()[:4], pickups[1].Geohash()[:4]; ring.Partition(a, partitions) == ring.Partition(b, partitions) {
		t.Fatal("the pickups share a partition")
	}
	c.park("dan", pickups[0])
	ids := make([]string, 2)
	var riders sync.WaitGroup
	for i, pickup := range pickups {
		riders.Go(func() {
			booking, err := c.node(i).Request(c.ctx, "", rideFrom(fmt.Sprint("rider", i), pickup))
			if ids[i] = booking.ID; err != nil {
				t.Error(err)
			}
		})
	}
	riders.Wait()
	var offer *dispatch.Offer
	testkit.Await(t, "an offer", func() bool {
		d, _ := c.node(2).Driver(c.ctx, "dan")
		if offer = d.Offer(); offer == nil {
			return false
		}
		view, err := c.node(2).Get(c.ctx, offer.TripID) // until the trip has heard, the offer may lapse
		return err == nil && view.Status == dispatch.Offered
	})
	c.act(offer.TripID, dispatch.Accept, "dan", dispatch.Accepted)
	other := ids[1-slices.Index(ids, offer.TripID)]
	if view, err := c.node(0).Get(c.ctx, other); err != nil || view.Status != dispatch.Searching || view.Version != 1 {
		t.Errorf("the other trip is %+v, %v", view.Trip, err)
	}
	testkit.Must(c.node(0).Act(c.ctx, trips.Action{TripID: offer.TripID, Action: dispatch.Cancel, By: dispatch.ByRider}))(t)
	c.await(other, dispatch.Offered)
}

func TestATripCanBeReadAndCancelledBeforeItsCreateArrives(t *testing.T) {
	c := startWithoutRelays(t, 8)
	booking, err := c.node(0).Request(c.ctx, "k", rideFrom("rita", porto))
	id, _ := partition.ParseTripID(booking.ID, 8)
	if err != nil || booking.Trip != nil || id.Home == id.Partition {
		t.Fatalf("want a trip that is not readable yet, got %+v, %v", booking, err)
	}
	if view, err := c.node(1).Get(c.ctx, booking.ID); err != nil || view.Status != dispatch.Searching {
		t.Errorf("read %+v, %v", view.Trip, err)
	}
	changes := []func(ctx context.Context, id string) (trips.View, error){
		func(ctx context.Context, id string) (trips.View, error) {
			return c.node(1).SetExtra(ctx, "", dispatch.SetExtra{TripID: id, DriverID: "dan", Name: "tolls"})
		},
		func(ctx context.Context, id string) (trips.View, error) {
			return c.node(1).Visit(ctx, "", dispatch.Visit{TripID: id, DriverID: "dan", StopID: 1})
		},
		func(ctx context.Context, id string) (trips.View, error) {
			return c.node(1).Decide(ctx, "", dispatch.Decide{TripID: id, Waive: true, Reason: "none"})
		},
	}
	for i, change := range changes {
		briefly, cancel := context.WithTimeout(c.ctx, 300*time.Millisecond)
		_, err := change(briefly, booking.ID)
		if refusal, ok := errors.AsType[*fault.Error](err); err == nil || ok && refusal.Kind != fault.Unavailable {
			t.Errorf("change %d did not wait for the trip: %v", i, err)
		}
		cancel()
	}
	if view, err := c.node(2).Act(c.ctx, trips.Action{TripID: booking.ID, Action: dispatch.Cancel, By: dispatch.ByRider}); err != nil || view.Status != dispatch.Cancelled {
		t.Fatalf("cancelled %+v, %v", view.Trip, err)
	}

	close(c.relaying)
	testkit.Await(t, "the rider to be free", func() bool {
		_, err := c.node(0).Request(c.ctx, "next", rideFrom("rita", porto))
		return err == nil
	})
	if view := c.await(booking.ID, dispatch.Cancelled); view.Version != 2 {
		t.Errorf("the late Create left %+v", view.Trip)
	}
	testkit.Await(t, "the outbox to be trimmed", func() bool {
		machine, _ := c.node(0).machines.Machine(id.Home)
		trip, _ := machine.Booked(id.Partition, booking.ID)
		return trip == nil
	})

	id.Random++
	for _, unknown := range []string{id.String(), "nonsense", "\xff"} {
		_, err := c.node(0).Get(c.ctx, unknown)
		wantFault(t, err, fault.NotFound, "trip_not_found")
		for _, change := range changes {
			_, err := change(c.ctx, unknown)
			wantFault(t, err, fault.NotFound, "trip_not_found")
		}
		_, err = c.node(0).Act(c.ctx, trips.Action{TripID: unknown, Action: dispatch.Cancel, By: dispatch.ByRider})
		wantFault(t, err, fault.NotFound, "trip_not_found")
	}
}

func TestKeysPagesAndBadInput(t *testing.T) {
	c := start(t, 8)
	var ids []string
	for i := range 7 {
		request := rideFrom(fmt.Sprint("r", i), north(porto, 50_000*float64(i)))
		first := testkit.Must(c.node(i).Request(c.ctx, "k", request))(t)
		request.Kind, request.Seats = dispatch.Ride, 1
		if again, err := c.node(i+1).Request(c.ctx, "k", request); err != nil || again.ID != first.ID {
			t.Fatalf("the same key gave %s, then %s, %v", first.ID, again.ID, err)
		}
		ids = append(ids, c.await(first.ID, dispatch.Searching).ID)
	}
	_, err := c.node(0).Request(c.ctx, "k", rideFrom("r1", porto))
	wantFault(t, err, fault.Invalid, "idempotency_key_reused")
	testkit.Must(c.node(0).Act(c.ctx, trips.Action{TripID: ids[3], Action: dispatch.Cancel, By: dispatch.ByOperator}))(t)

	// A trip can be read at its rider's home before its own partition lists it.
	testkit.Await(t, "every trip to be listed", func() bool {
		page, err := c.node(0).List(c.ctx, trips.Query{})
		return err == nil && len(page.Trips) >= len(ids)
	})
	var listed []string
	for _, view := range c.listAll(t, 3) {
		listed = append(listed, view.ID)
	}
	slices.Sort(ids)
	if slices.Reverse(listed); !slices.Equal(listed, ids) {
		t.Errorf("listed %v, want %v", listed, ids)
	}

	request := func(change func(*dispatch.Request)) error {
		r := rideFrom("sam", porto)
		change(&r)
		_, err := c.node(0).Request(c.ctx, "", r)
		return err
	}
	act := func(a trips.Action) error {
		a.TripID, a.Action = ids[0], dispatch.Cancel
		_, err := c.node(0).Act(c.ctx, a)
		return err
	}
	_, badKey := c.node(0).Request(c.ctx, "\xff", rideFrom("sam", porto))
	_, badCursor := c.node(0).List(c.ctx, trips.Query{Cursor: "x"})
	_, badStatus := c.node(0).SetShift(c.ctx, "dan", dispatch.DriverOnTrip, "", "")
	for field, err := range map[string]error{
		"rider_id":        request(func(r *dispatch.Request) { r.RiderID = "a/b" }),
		"dropoff":         request(func(r *dispatch.Request) { r.Dropoff.Lat = math.NaN() }),
		"kind":            request(func(r *dispatch.Request) { r.Kind = "boat" }),
		"seats":           request(func(r *dispatch.Request) { r.Seats = -1 }),
		"requires":        request(func(r *dispatch.Request) { r.Requires = []string{""} }),
		"pickup_at":       request(func(r *dispatch.Request) { r.PickupAt = math.MaxInt64 }),
		"by":              act(trips.Action{By: dispatch.BySystem}),
		"driver_id":       act(trips.Action{By: dispatch.ByDriver}),
		"reason":          act(trips.Action{By: dispatch.ByRider, Reason: "\xff"}),
		"Idempotency-Key": badKey, "cursor": badCursor, "status": badStatus,
	} {
		if wantFault(t, err, fault.Invalid, "invalid_field"); err != nil && !strings.Contains(err.Error(), field) {
			t.Errorf("%q does not name %s", err, field)
		}
	}
}
