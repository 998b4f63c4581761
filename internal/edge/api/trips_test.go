package api_test

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

func wholeRide(w *world) {
	ctx := w.Context()
	w.park("far", w.north(900))
	near := w.park("near", w.north(100))
	id := testkit.Must(w.nodes[0].RequestTrip(ctx, w.ride("rider")))(w.T).ID

	w.awaitTrip(id, client.TripOffered, near.DriverID)
	var driver client.Driver
	eventually(w.T, "a heartbeat carries the offer", func() bool { // a follower answers for a slow leader, and may be behind
		driver = testkit.Must(w.nodes[1].Heartbeat(ctx, near.DriverID, fixAt(w.north(100))))(w.T)
		return driver.Offer != nil
	})
	if driver.Status != client.DriverOffered || driver.Offer.TripID != id || driver.Offer.Pickup != w.town {
		w.Fatalf("the heartbeat's reply is %+v", driver)
	}
	near.OfferID = driver.Offer.ID

	testkit.Must(w.nodes[2].Accept(ctx, id, near))(w.T)
	driver = w.awaitDriver(near.DriverID, client.DriverOnTrip)
	stops := []client.Stop{{TripID: id, Type: client.StopPickup, Point: w.town}, {TripID: id, Type: client.StopDropoff, Point: w.north(2000)}}
	sameStop := func(got, want client.Stop) bool {
		want.Eta = got.Eta
		return got == want && got.Eta != nil
	}
	if driver.Offer != nil || !slices.EqualFunc(driver.Stops, stops, sameStop) {
		w.Fatalf("after accepting, the driver is %+v", driver)
	}
	if ride := driver.Stops[1].Eta.Sub(*driver.Stops[0].Eta); ride.Round(time.Second) != 400*time.Second {
		w.Errorf("2 km at 18 km/h is estimated at %v", ride)
	}
	eventually(w.T, "the rider sees the car", func() bool {
		car := testkit.Must(w.nodes[0].Trip(ctx, id))(w.T).DriverLocation
		return car != nil && metresBetween(car.Point(), w.north(100)) < 1
	})
	w.awaitNearby(client.NearbyQuery{Center: w.town}, w.id("far"))

	testkit.Must(w.nodes[0].Arrive(ctx, id, near))(w.T)
	testkit.Must(w.nodes[1].Start(ctx, id, near))(w.T)
	eventually(w.T, "only the drop-off is left", func() bool {
		return slices.EqualFunc(testkit.Must(w.Driver(ctx, near.DriverID))(w.T).Stops, stops[1:], sameStop)
	})
	testkit.Must(w.nodes[2].Complete(ctx, id, near))(w.T)

	for _, node := range w.nodes {
		trip := testkit.Must(node.Trip(ctx, id))(w.T)
		if statuses(trip) != "searching offered accepted arrived in_progress completed" ||
			string(trip.DriverID) != near.DriverID || trip.DriverLocation != nil {
			w.Errorf("the finished trip is %+v", trip)
		}
	}
	w.awaitNearby(client.NearbyQuery{Center: w.town}, near.DriverID, w.id("far"))
}

func twoRidersOneDriver(w *world) {
	driver := w.park("driver", w.north(50))
	var ids [2]string
	var errs [2]error
	var riders sync.WaitGroup
	for i := range ids {
		riders.Go(func() {
			trip, err := w.nodes[i].RequestTrip(w.Context(), w.ride(fmt.Sprint("rider", i)))
			ids[i], errs[i] = trip.ID, err
		})
	}
	riders.Wait()
	winner, loser := testkit.Must(ids[0], errs[0])(w.T), testkit.Must(ids[1], errs[1])(w.T)
	eventually(w.T, "one of the trips is offered", func() bool {
		winner, loser = loser, winner
		return testkit.Must(w.Trip(w.Context(), winner))(w.T).Status == client.TripOffered
	})
	if offer := w.awaitDriver(driver.DriverID, client.DriverOffered).Offer; offer.TripID != winner {
		w.Fatalf("trip %s is offered, and the driver has %+v", winner, offer)
	}

	// Many matching rounds pass during this poll.
	if other := testkit.Must(w.PollTrip(w.Context(), loser, 1, 300*time.Millisecond))(w.T); statuses(other) != "searching" {
		w.Errorf("the other trip is %+v", other)
	}
	testkit.Must(w.Cancel(w.Context(), winner, client.Cancellation{By: client.ByRider}))(w.T)
	w.awaitTrip(loser, client.TripOffered, driver.DriverID)
}

func cancelRacesAccept(w *world) {
	driver := w.park("driver", w.north(50))
	for round := range 4 {
		id := w.request(fmt.Sprint("rider", round))
		w.awaitTrip(id, client.TripOffered, driver.DriverID)
		accepted := make(chan int, 1)
		go func() { accepted <- statusOf(w.nodes[0].Accept(w.Context(), id, driver)) }()
		testkit.Must(w.nodes[1].Cancel(w.Context(), id, client.Cancellation{By: client.ByRider}))(w.T)

		want := map[int]string{200: "searching offered accepted cancelled", 409: "searching offered cancelled"}[<-accepted]
		if got := statuses(testkit.Must(w.Trip(w.Context(), id))(w.T)); got != want {
			w.Errorf("the history is %q, want %q", got, want)
		}
		if got := statusOf(w.Accept(w.Context(), id, driver)); got != 409 {
			w.Errorf("an accept after the cancel gave %d", got)
		}
		w.awaitDriver(driver.DriverID, client.DriverAvailable)
	}
}

func driverCancels(w *world) {
	first, second := w.park("first", w.north(50)), w.park("second", w.north(500))
	id := w.request("rider")
	w.awaitTrip(id, client.TripOffered, first.DriverID)
	testkit.Must(w.Accept(w.Context(), id, first))(w.T)
	testkit.Must(w.Cancel(w.Context(), id, client.Cancellation{By: client.ByDriver, DriverID: first.DriverID, Reason: "flat tyre"}))(w.T)
	trip := w.awaitTrip(id, client.TripOffered, second.DriverID)
	if c := trip.History[3]; c.Status != client.TripSearching || c.By != client.ByDriver || c.Reason != "flat tyre" {
		w.Errorf("the cancel is recorded as %+v", c)
	}

	// With only the first driver left, nobody gets it.
	trip = testkit.Must(w.Decline(w.Context(), id, second))(w.T)
	w.awaitNearby(client.NearbyQuery{Center: w.town}, first.DriverID, second.DriverID)
	if later := testkit.Must(w.PollTrip(w.Context(), id, trip.Version, 300*time.Millisecond))(w.T); later.Status != client.TripSearching {
		w.Errorf("the trip is %+v", later)
	}
}

func driverDeclines(w *world) {
	first, second := w.park("first", w.north(50)), w.park("second", w.north(500))
	id := w.request("rider")
	w.awaitTrip(id, client.TripOffered, first.DriverID)
	testkit.Must(w.Decline(w.Context(), id, first))(w.T)
	w.awaitTrip(id, client.TripOffered, second.DriverID)
	w.awaitDriver(first.DriverID, client.DriverAvailable)
}

func actionsOutOfTurn(w *world) {
	ctx, driver := w.Context(), w.park("driver", w.north(50))
	stranger := client.DriverAction{DriverID: w.id("stranger")}
	id := w.request("rider")
	w.awaitTrip(id, client.TripOffered, driver.DriverID)
	want := func(what string, got, want int) {
		w.Helper()
		if got != want {
			w.Errorf("%s gave %d, want %d", what, got, want)
		}
	}
	want("starting an offer", statusOf(w.Start(ctx, id, driver)), 409)
	want("another's accept", statusOf(w.Accept(ctx, id, stranger)), 409)
	want("accepting another offer", statusOf(w.Accept(ctx, id, client.DriverAction{DriverID: driver.DriverID, OfferID: "old"})), 409)
	accepted := testkit.Must(w.Accept(ctx, id, driver))(w.T)
	want("accepting again", statusOf(w.Accept(ctx, id, driver)), 200)
	want("completing before the start", statusOf(w.Complete(ctx, id, driver)), 409)
	if now := testkit.Must(w.Trip(ctx, id))(w.T); now.Version != accepted.Version || now.Status != client.TripAccepted {
		w.Errorf("the trip changed to %+v", now)
	}
	want("starting without arriving", statusOf(w.Start(ctx, id, driver)), 200)
	want("the rider's late cancel", statusOf(w.Cancel(ctx, id, client.Cancellation{By: client.ByRider})), 409)
	want("the driver's late cancel", statusOf(w.Cancel(ctx, id, client.Cancellation{By: client.ByDriver, DriverID: driver.DriverID})), 409)
	want("the operator's cancel", statusOf(w.Cancel(ctx, id, client.Cancellation{By: client.ByOperator})), 200)
	want("an unknown trip", statusOf(w.Accept(ctx, "nothing", driver)), 404)
	w.awaitDriver(driver.DriverID, client.DriverAvailable)
}

func retriedActions(w *world) {
	ctx, driver := w.Context(), w.park("driver", w.north(50))
	id := w.request("rider")
	w.awaitTrip(id, client.TripOffered, driver.DriverID)
	keyed := client.DriverAction{DriverID: driver.DriverID, IdempotencyKey: "accept-1"}
	testkit.Must(w.Accept(ctx, id, keyed))(w.T)
	testkit.Must(w.Start(ctx, id, driver))(w.T)
	if trip := testkit.Must(w.Accept(ctx, id, keyed))(w.T); trip.Status != client.TripInProgress {
		w.Errorf("the retried accept gave %+v", trip)
	}
	if got := statusOf(w.Accept(ctx, id, driver)); got != 409 {
		w.Errorf("a new accept gave %d", got)
	}
}

func idempotentRequests(w *world) {
	ctx, request := w.Context(), w.ride("rider")
	request.IdempotencyKey = "key"
	id := testkit.Must(w.RequestTrip(ctx, request))(w.T).ID
	for _, node := range w.nodes {
		if again := testkit.Must(node.RequestTrip(ctx, request))(w.T); again.ID != id {
			w.Errorf("the same key gave %s and %s", id, again.ID)
		}
	}
	elsewhere, otherRider := request, request
	elsewhere.Dropoff, otherRider.RiderID = w.north(3000), w.id("other")
	if got := statusOf(w.RequestTrip(ctx, elsewhere)); got != 422 {
		w.Errorf("the key with another body gave %d", got)
	}
	if got := statusOf(w.RequestTrip(ctx, w.ride("rider"))); got != 409 {
		w.Errorf("a second open ride gave %d", got)
	}
	if testkit.Must(w.RequestTrip(ctx, otherRider))(w.T).ID == id {
		w.Error("two riders shared a key")
	}
	testkit.Must(w.Cancel(ctx, id, client.Cancellation{By: client.ByRider}))(w.T)
	eventually(w.T, "the key gives the cancelled trip", func() bool {
		again := testkit.Must(w.RequestTrip(ctx, request))(w.T)
		return again.ID == id && again.Status == client.TripCancelled
	})
}

func longPoll(w *world) {
	id := w.request("rider")
	trip := w.awaitTrip(id, client.TripSearching, "")

	w.curl("GET /v1/trips/"+id+"?after_version=1&wait_s=0", "").want(w.T, 200, `"version":1,`)

	// This wait outlasts the 5 s limit on other requests.
	const wait = 5200 * time.Millisecond
	start := time.Now()
	once := testkit.Must(client.New(client.Config{URLs: w.urls, SingleAttempt: true, AttemptTimeout: patience, Timeout: patience}))(w.T)
	defer once.Close()
	if same := testkit.Must(once.PollTrip(w.Context(), id, trip.Version, wait))(w.T); same.Version != trip.Version || time.Since(start) < wait {
		w.Errorf("an idle poll gave version %d after %v", same.Version, time.Since(start))
	}

	woken := make(chan client.TripStatus, len(w.nodes))
	for _, node := range w.nodes {
		go func() {
			changed, _ := node.PollTrip(w.Context(), id, trip.Version, time.Minute)
			woken <- changed.Status
		}()
	}
	start = time.Now()
	testkit.Must(w.Cancel(w.Context(), id, client.Cancellation{By: client.ByRider}))(w.T)
	for range w.nodes {
		if status := <-woken; status != client.TripCancelled || time.Since(start) > 50*time.Second {
			w.Errorf("a poll gave %q after %v", status, time.Since(start))
		}
	}
}

func tripList(w *world) {
	ctx, driver := w.Context(), w.park("driver", w.north(50))
	var ids []string
	for i := range 5 {
		// Pickups far apart put the trips in several partitions.
		request := w.ride("rider")
		request.Pickup.Lat -= float64(i)
		trip := testkit.Must(testnode.RequestAgain(ctx, w.Client, request))(w.T)
		if ids = append(ids, trip.ID); i == 0 {
			w.awaitTrip(trip.ID, client.TripOffered, driver.DriverID)
			testkit.Must(w.Accept(ctx, trip.ID, driver))(w.T)
			testkit.Must(w.Start(ctx, trip.ID, driver))(w.T)
			testkit.Must(w.Complete(ctx, trip.ID, driver))(w.T)
		} else if i < 4 {
			testkit.Must(w.Cancel(ctx, trip.ID, client.Cancellation{By: client.ByRider}))(w.T)
		}
	}

	// A trip can be read at its rider's home before its own partition lists it.
	rider := w.id("rider")
	eventually(w.T, "the last trip is listed", func() bool {
		return len(testkit.Must(w.TripPage(ctx, client.TripFilter{RiderID: rider}, ""))(w.T).Trips) >= len(ids)
	})
	for filter, want := range map[client.TripFilter][]string{
		{RiderID: rider, PageSize: 2}:                               ids,
		{RiderID: rider, Status: client.TripCancelled, PageSize: 1}: ids[1:4],
		{RiderID: rider, Status: client.TripSearching}:              ids[4:],
		{DriverID: driver.DriverID}:                                 ids[:1],
		{RiderID: rider, City: "atlantis"}:                          nil,
	} {
		var got []string
		for trip, err := range w.Trips(ctx, filter) {
			got = append(got, testkit.Must(trip, err)(w.T).ID)
		}
		if slices.Reverse(got); !slices.Equal(got, want) {
			w.Errorf("%+v lists %v, oldest first; want %v", filter, got, want)
		}
	}
	if page := testkit.Must(w.TripPage(ctx, client.TripFilter{RiderID: rider, PageSize: 2}, ""))(w.T); len(page.Trips) != 2 || page.Cursor == "" {
		w.Errorf("the first page is %+v", page)
	}
	w.curl("GET /v1/trips?rider_id=nobody", "").want(w.T, 200, `{"trips":[],"cursor":null}`)
}

func scheduledTrip(w *world) {
	request := w.ride("rider")
	request.PickupAt = time.Now().Add(24 * time.Hour).Truncate(time.Second).In(time.FixedZone("", 5*3600))
	trip := w.awaitTrip(testkit.Must(w.RequestTrip(w.Context(), request))(w.T).ID, client.TripScheduled, "")
	if !trip.PickupAt.Equal(request.PickupAt) {
		w.Errorf("pickup_at is %v, want %v", trip.PickupAt, request.PickupAt)
	}
}

func offerExpires(w *world) {
	first, second := w.park("first", w.north(50)), w.park("second", w.north(500))
	w.change(client.SettingsPatch{OfferTimeoutS: new(0.3)})
	id := w.request("rider")

	eventually(w.T, "both drivers are asked, and the first again", func() bool {
		offers := map[string]int{}
		for _, change := range testkit.Must(w.Trip(w.Context(), id))(w.T).History {
			if change.Status == client.TripOffered {
				offers[change.DriverID]++
			}
		}
		return offers[first.DriverID] >= 2 && offers[second.DriverID] >= 1
	})
	testkit.Must(w.Cancel(w.Context(), id, client.Cancellation{By: client.ByOperator}))(w.T)
	w.awaitNearby(client.NearbyQuery{Center: w.town}, first.DriverID, second.DriverID)
}

func searchTimesOut(w *world) {
	w.change(client.SettingsPatch{SearchTimeoutS: new(0.3)})
	w.awaitTrip(w.request("rider"), client.TripUnmatched, "")
	eventually(w.T, "the rider may ask again", func() bool { return statusOf(w.RequestTrip(w.Context(), w.ride("rider"))) == 200 })
}
