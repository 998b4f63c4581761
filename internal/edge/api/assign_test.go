package api_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

func TestNamedDrivers(t *testing.T) {
	t.Parallel()
	urls := testnode.Start(t, 3).URLs()
	w := newWorld(t, urls)
	w.change(patient)
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 300, PerKm: 200, BookingFee: 75})
	runTogether(t, urls, assignAndMove, oneCourierForAShop, namedGoesFirst, namedIsAway, streetHail)
}

func (w *world) assign(tripID string, driver client.DriverAction) (client.Trip, error) {
	return w.Assign(w.Context(), tripID, client.Assignment{DriverID: driver.DriverID})
}

func (w *world) wantRefused(code, detail string) func(client.Trip, error) {
	return func(_ client.Trip, err error) {
		w.Helper()
		if p, ok := errors.AsType[*client.Problem](err); !ok || p.Status != 409 || p.Code != code || !strings.Contains(p.Detail, detail) {
			w.Errorf("got %v, want 409 %s with %q", err, code, detail)
		}
	}
}

func assignAndMove(w *world) {
	ctx := w.Context()
	ann, far := w.park("ann", w.north(100)), w.park("far", w.north(30_000))
	id := w.request("rita")
	w.awaitTrip(id, client.TripOffered, ann.DriverID)
	testkit.Must(w.Accept(ctx, id, ann))(w.T)

	off, busy := w.park("off", w.north(200)), w.park("busy", w.north(300))
	w.retire(off)
	other := w.request("sam")
	w.awaitTrip(other, client.TripOffered, busy.DriverID)
	w.wantRefused("driver_busy", "yet to answer an offer")(w.assign(id, busy))
	testkit.Must(w.Accept(ctx, other, busy))(w.T)
	w.awaitDriver(busy.DriverID, client.DriverOnTrip)
	w.wantRefused("driver_busy", "neither share with nor follow")(w.assign(id, busy))
	w.wantRefused("driver_unavailable", "is offline")(w.assign(id, off))
	w.wantRefused("driver_unavailable", "no position")(w.assign(id, client.DriverAction{DriverID: "nobody"}))
	if same := testkit.Must(w.assign(id, ann))(w.T); statuses(same) != "searching offered accepted" {
		w.Errorf("the refusals, and naming its own driver, left the trip %s", statuses(same))
	}

	move := client.Assignment{DriverID: far.DriverID, Reason: "flat tyre", IdempotencyKey: "move"}
	moved := testkit.Must(w.Assign(ctx, id, move))(w.T)
	if last := moved.History[len(moved.History)-1]; statuses(moved) != "searching offered accepted searching offered" ||
		string(moved.DriverID) != far.DriverID || last.By != client.ByOperator || last.Reason != "flat tyre" {
		w.Errorf("the move gave %+v", moved)
	}
	w.awaitDriver(ann.DriverID, client.DriverAvailable)
	w.wantRefused("wrong_driver", "another driver")(w.Start(ctx, id, ann))
	testkit.Must(w.assign(id, ann))(w.T)
	if retry := testkit.Must(w.Assign(ctx, id, move))(w.T); string(retry.DriverID) != ann.DriverID {
		w.Errorf("a retry of the first move took the trip to %s", retry.DriverID)
	}
	testkit.Must(w.Accept(ctx, id, ann))(w.T)
	testkit.Must(w.Start(ctx, id, ann))(w.T)
	w.wantRefused("wrong_state", "in_progress")(w.assign(id, far))
	w.awaitDriver(far.DriverID, client.DriverAvailable)

	large := w.ride("tom")
	large.Seats = 6
	w.wantRefused("vehicle_unfit", "6 seats")(w.assign(testkit.Must(w.RequestTrip(ctx, large))(w.T).ID, far))
	w.curl("POST /v1/trips/"+id+"/assign", `{"driver_id":"a/b"}`).wantProblem(w.T, 422, "invalid_field", "driver_id")
}

func oneCourierForAShop(w *world) {
	w.park("near", w.north(50))
	cy := w.park("cy", w.north(3000))
	for i := range 3 {
		parcel := w.ride("shop")
		parcel.Kind, parcel.DriverID, parcel.Dropoff = client.KindDelivery, cy.DriverID, w.north(2000+100*float64(i))
		testkit.Must(w.RequestTrip(w.Context(), parcel))(w.T)
	}
	eventually(w.T, "the named courier has all three parcels", func() bool {
		d := testkit.Must(w.Driver(w.Context(), cy.DriverID))(w.T)
		if d.Offer != nil {
			testkit.Must(w.Accept(w.Context(), d.Offer.TripID, cy))(w.T)
		}
		return len(d.Stops) == 6
	})
}

func namedGoesFirst(w *world) {
	near, named := w.park("near", w.north(50)), w.park("named", w.north(900))
	booking := w.ride("rita")
	booking.DriverID, booking.PickupAt = named.DriverID, time.Now().Add(time.Minute)
	id := testkit.Must(w.RequestTrip(w.Context(), booking))(w.T).ID
	w.awaitTrip(id, client.TripOffered, named.DriverID)
	testkit.Must(w.Decline(w.Context(), id, named))(w.T)
	w.awaitTrip(id, client.TripOffered, near.DriverID)
}

func namedIsAway(w *world) {
	near, booking := w.park("near", w.north(50)), w.ride("rita")
	booking.DriverID = w.id("away")
	w.awaitTrip(testkit.Must(w.RequestTrip(w.Context(), booking))(w.T).ID, client.TripOffered, near.DriverID)
}

func streetHail(w *world) {
	ctx, ann, hail := w.Context(), client.DriverAction{DriverID: w.id("ann")}, client.Hail{IdempotencyKey: "once"}
	w.wantRefused("driver_unavailable", "no position")(w.Hail(ctx, ann.DriverID, hail))
	w.driveThrough(ann, 0)
	trip := testkit.Must(w.Hail(ctx, ann.DriverID, hail))(w.T)
	if statuses(trip) != "in_progress" || !trip.Hailed || trip.Quote != nil || trip.DropoffEta != nil || trip.RiderID != trip.ID {
		w.Errorf("the hail gave %+v", trip)
	}
	if d := w.awaitDriver(ann.DriverID, client.DriverOnTrip); len(d.Stops) != 1 || !d.Stops[0].Hailed || d.Stops[0].Eta != nil {
		w.Errorf("the driver has the stops %+v", d.Stops)
	}
	w.driveThrough(ann, 30, 60, 90, 120)
	if again := testkit.Must(w.Hail(ctx, ann.DriverID, hail))(w.T); again.ID != trip.ID {
		w.Errorf("a retry from further on gave trip %s, not %s", again.ID, trip.ID)
	}
	w.wantRefused("driver_busy", "street hail")(w.Hail(ctx, ann.DriverID, client.Hail{}))
	booked := w.request("rita")
	w.wantRefused("driver_busy", "street hail")(w.assign(booked, ann))
	testkit.Must(w.Cancel(ctx, booked, client.Cancellation{By: client.ByRider}))(w.T)

	done := testkit.Must(w.Complete(ctx, trip.ID, ann))(w.T)
	if f := done.Fare; f == nil || f.Basis != "trail" || f.DistanceM < 85 || f.Total < 317 || f.Total > 325 || done.Dropoff == done.Pickup || done.Payment.Owed != 0 {
		w.Errorf("120 m were billed %+v, to %v, with %+v", f, done.Dropoff, done.Payment)
	}
	w.awaitDriver(ann.DriverID, client.DriverAvailable)
	w.curl("POST /v1/drivers/"+ann.DriverID+"/hail", "").want(w.T, 201, `"hailed":true`)
}

func (s secured) testUpcomingWork(t *testing.T) {
	w, ctx := s.world(t), t.Context()
	ann, bea, rita := s.as(t, "driver:"+w.id("ann")), s.as(t, "driver:"+w.id("bea")), s.as(t, "rider:"+w.id("rita"))
	upcoming := func(ctx context.Context, driver *client.Client) []client.Trip {
		return testkit.Must(driver.TripPage(ctx, client.TripFilter{Status: client.TripScheduled}, ""))(t).Trips
	}
	booking := w.ride("rita")
	booking.DriverID, booking.PickupAt = w.id("ann"), time.Now().Add(24*time.Hour).Truncate(time.Second)
	id := testkit.Must(w.RequestTrip(ctx, booking))(t).ID
	if got := upcoming(ctx, ann); len(got) != 1 || got[0].PickupAt == nil || !got[0].PickupAt.Equal(booking.PickupAt) || len(upcoming(ctx, bea)) != 0 {
		t.Errorf("the named driver's upcoming work is %+v", got)
	}
	wantHidden(t, "the rider's booking", testkit.Must(rita.Trip(ctx, id))(t), w.id("ann"))

	renamed := testkit.Must(w.assign(id, client.DriverAction{DriverID: w.id("bea")}))(t)
	if renamed.Status != client.TripScheduled || renamed.Version != 2 || len(upcoming(ctx, ann)) != 0 || len(upcoming(ctx, bea)) != 1 {
		t.Errorf("assigning a scheduled trip gave %+v", renamed)
	}
	if was, is := statusOf(ann.Trip(ctx, id)), statusOf(bea.Trip(ctx, id)); was != 403 || is != 200 {
		t.Errorf("the old driver reads it with %d, and the new with %d", was, is)
	}
}
