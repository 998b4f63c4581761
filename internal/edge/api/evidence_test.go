package api_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// TestMoneyFollowsTheCar has a cluster to itself, since a default tariff prices every trip.
func TestMoneyFollowsTheCar(t *testing.T) {
	t.Parallel()
	stripe := stripetest.Start()
	t.Cleanup(stripe.Close)
	urls := testnode.Start(t, 3, func(_ int, config *node.Config) { config.StripeKey, config.StripeURL = stripetest.Key, stripe.URL }).URLs()
	newWorld(t, urls).change(patient)
	runInOrder(t, urls, noFreeRides, silentDrivers)
	runTogether(t, urls,
		noShowNeedsTheCar, carDrivesAway, rideThatNeverWas, realEnds, deliveries, lateReport, bookedTwice,
	)
}

var meteredTariff = client.Tariff{
	Base: 300, PerKm: 200, PerMinute: 50, CancelFee: 500,
	ZoneFees:  []client.ZoneFee{{Zone: "zones/centre", Dropoff: 250}},
	FlatFares: []client.FlatFare{{From: "zones/airport", To: "zones/centre", Amount: 5200}},
}

// accepted has a driver who reports from a point take a booking.
func (w *world) accepted(request client.TripRequest, name string, at client.Point) (string, client.DriverAction) {
	w.Helper()
	id, driver := testkit.Must(w.RequestTrip(w.Context(), request))(w.T).ID, client.DriverAction{DriverID: w.id(name)}
	testkit.Must(testnode.AwaitOffer(w.Context(), w.Client, id, driver.DriverID, at))(w.T)
	testkit.Must(w.Accept(w.Context(), id, driver))(w.T)
	w.awaitDriver(driver.DriverID, client.DriverOnTrip)
	testkit.Must(w.Heartbeat(w.Context(), driver.DriverID, fixAt(at)))(w.T)
	return id, driver
}

// driveThrough reports a fix each second, from so many metres north of town.
func (w *world) driveThrough(driver client.DriverAction, metres ...float64) {
	w.Helper()
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for _, m := range metres {
		<-tick.C
		testkit.Must(w.Heartbeat(w.Context(), driver.DriverID, fixAt(w.north(m))))(w.T)
	}
}

func (w *world) retire(driver client.DriverAction) {
	w.curl("PUT /v1/drivers/"+driver.DriverID, `{"status": "offline"}`).want(w.T, 200)
}

func noFreeRides(w *world) {
	const booking = `{"rider_id": "bob", "pickup": {"lat": 1, "lng": 1}, "dropoff": {"lat": 1, "lng": 2}`
	const card = `, "payment": {"customer": "cus_1", "payment_method": "pm_1"}}`
	w.curl("POST /v1/trips", booking+card).wantProblem(w.T, 422, "no_tariff", "/v1/tariffs/default")
	first := w.curl("POST /v1/trips", booking+`, "kind": "delivery"}`, "Idempotency-Key", "before")
	w.setTariff("porto", meteredTariff)
	for _, end := range []string{card, "}"} {
		w.curl("POST /v1/trips", booking+end).wantProblem(w.T, 422, "no_tariff", "/v1/tariffs/default")
	}
	again := w.curl("POST /v1/trips", booking+`, "kind": "delivery"}`, "Idempotency-Key", "before")
	if again.status >= 300 || again.header.Get("Location") != first.header.Get("Location") {
		w.Errorf("a retry from before the tariff gave %d %s", again.status, again.body)
	}
	w.setTariff(client.DefaultTariff, meteredTariff)
}

// awaitGauge waits until the nodes' values of a gauge add up to what is wanted.
func (w *world) awaitGauge(name string, wanted func(sum int) bool) {
	w.Helper()
	line := regexp.MustCompile(`(?m)^hailring_` + name + ` (\d+)$`)
	eventually(w.T, name+" adds up", func() bool {
		sum := 0
		for _, url := range w.urls {
			sum += testkit.Must(strconv.Atoi(line.FindStringSubmatch(curl(w.T, url, "GET /metrics", "").body)[1]))(w.T)
		}
		return wanted(sum)
	})
}

func silentDrivers(w *world) {
	inGarage, garaged := w.accepted(w.ride("bea"), "garaged", w.north(400))
	lost, gone := w.accepted(w.ride("bob"), "gone", w.north(2000))
	w.retire(gone)
	w.change(client.SettingsPatch{DriverSilenceS: new(1.0)})
	defer w.change(client.SettingsPatch{DriverSilenceS: new(180.0)})

	if last := w.awaitTrip(lost, client.TripSearching, "").History[3]; last.Reason != "driver_silent" || last.DriverID != gone.DriverID {
		w.Errorf("the trip searches again after %+v", last)
	}
	w.awaitDriver(gone.DriverID, client.DriverOffline)
	w.awaitGauge("trips_driver_silent", func(sum int) bool { return sum == 1 })
	testkit.Must(w.Start(w.Context(), inGarage, garaged))(w.T)
	w.awaitGauge("trips_driver_silent", func(sum int) bool { return sum == 0 })
}

func deliveries(w *world) {
	order := func(name string) client.TripRequest {
		return client.TripRequest{RiderID: w.id(name), Kind: client.KindDelivery, Pickup: w.town, Dropoff: w.north(70)}
	}
	deliver := func(driver client.DriverAction, ids ...string) (fares []*client.Fare) {
		for _, id := range ids {
			testkit.Must(w.Start(w.Context(), id, driver))(w.T)
		}
		w.driveThrough(driver, 0, 70, 140, 210, 210, 140, 70)
		for _, id := range ids {
			fares = append(fares, testkit.Must(w.Complete(w.Context(), id, driver))(w.T).Fare)
		}
		return fares
	}
	id, driver := w.accepted(order("alone"), "ann", w.town)
	if f := deliver(driver, id)[0]; f.Basis != "trail" || f.DistanceM != 350 {
		w.Errorf("a delivery that drove 350 m alone is billed %+v", f)
	}
	first, _ := w.accepted(order("first"), "ann", w.town)
	second, _ := w.accepted(order("second"), "ann", w.town)
	for _, f := range deliver(driver, first, second) {
		if f.Basis != "direct" || f.DistanceM != 91 {
			w.Errorf("a delivery of 70 m that shared the car is billed %+v", f)
		}
	}
}

func noShowNeedsTheCar(w *world) {
	for name, tc := range map[string]struct {
		fromM float64
		in    time.Duration
		fee   bool
	}{"there": {fee: true}, "far": {fromM: 8900}, "early": {in: 4 * time.Minute}} {
		request := w.ride(name)
		if tc.in > 0 {
			request.PickupAt = time.Now().Add(tc.in)
		}
		id, driver := w.accepted(request, name, w.north(3000)) // a nearer car would not be sent for a booking yet
		w.driveThrough(driver, tc.fromM)
		testkit.Must(w.Arrive(w.Context(), id, driver))(w.T)
		w.retire(driver)
		trip := testkit.Must(w.Cancel(w.Context(), id, client.Cancellation{By: client.ByDriver, DriverID: driver.DriverID, Reason: client.ReasonNoShow}))(w.T)
		if trip.Status != client.TripCancelled || (trip.Fare != nil) != tc.fee {
			w.Errorf("%s: %s for %+v", name, trip.Status, trip.Fare)
		}
	}
}

func carDrivesAway(w *world) {
	for name, way := range map[string][]float64{"coming": {900, 800, 700}, "leaving": {1100, 1200, 1300}} {
		id, driver := w.accepted(w.ride(name), name, w.north(1000))
		w.driveThrough(driver, way...)
		w.retire(driver)
		if trip := testkit.Must(w.Cancel(w.Context(), id, client.Cancellation{By: client.ByRider}))(w.T); (trip.Fare != nil) != (name == "coming") {
			w.Errorf("with the car %s, the fee is %+v", name, trip.Fare)
		}
	}
}

func rideThatNeverWas(w *world) {
	for name, tc := range map[string]struct {
		decision client.FareDecision
		want     client.ReviewStatus
	}{
		"quote":  {client.FareDecision{Decision: client.ChargeFare}, client.ReviewCharged},
		"amount": {client.FareDecision{Decision: client.ChargeFare, Amount: 777}, client.ReviewCharged},
		"waive":  {client.FareDecision{Decision: client.WaiveFare}, client.ReviewWaived},
	} {
		request := w.ride(name)
		request.Payment = &client.Card{Customer: "cus_1", PaymentMethod: "pm_1"}
		id, driver := w.accepted(request, name, w.north(9500))
		testkit.Must(w.Start(w.Context(), id, driver))(w.T)
		w.retire(driver)
		trip := testkit.Must(w.Complete(w.Context(), id, driver))(w.T)
		listed := func(status client.ReviewStatus) bool {
			page := testkit.Must(w.TripPage(w.Context(), client.TripFilter{Review: status}, ""))(w.T)
			return slices.ContainsFunc(page.Trips, func(t client.Trip) bool { return t.ID == id })
		}
		if trip.Fare != nil || len(trip.Payment.Transfers) > 0 || trip.Review == nil || !listed(client.ReviewPending) {
			w.Fatalf("before the review: %+v", trip)
		}
		w.curl("GET /v1/ledger?trip_id="+id, "").want(w.T, 200, `"entries":[]`)
		w.awaitGauge("fares_awaiting_review", func(sum int) bool { return sum > 0 })

		tc.decision.Reason, tc.decision.IdempotencyKey = "asked the rider", "once"
		wantTotal := map[string]int64{"quote": trip.Quote.Total, "amount": 777}[name]
		for range 2 {
			trip = testkit.Must(w.ReviewFare(w.Context(), id, tc.decision))(w.T)
			if trip.Review.Status != tc.want || (trip.Fare == nil) != (wantTotal == 0) ||
				wantTotal > 0 && (trip.Fare.Total != wantTotal || len(trip.Payment.Transfers) != 1) {
				w.Errorf("%s: the review is %+v, the fare %+v and the payment %+v", name, trip.Review, trip.Fare, trip.Payment)
			}
		}
		if listed(client.ReviewPending) || !listed(tc.want) {
			w.Errorf("%s: the trip is not listed as %s alone", name, tc.want)
		}
		w.curl("POST /v1/trips/"+id+"/review", `{"decision": "charge", "reason": "again"}`).wantProblem(w.T, 409, "not_for_review", string(tc.want))
	}
}

func realEnds(w *world) {
	zone := func(id string, at client.Point) string {
		return fmt.Sprintf(`{"type": "Feature", "id": %q, "properties": {"radius_m": 150}, "geometry": {"type": "Point", "coordinates": [%v, %v]}}`, id, at.Lng, at.Lat)
	}
	w.curl("PUT /v1/fences/zones", `{"type": "FeatureCollection", "features": [`+zone("airport", w.town)+","+zone("centre", w.north(2000))+"]}").want(w.T, 200)
	for _, node := range w.nodes {
		eventually(w.T, "the zones reach every node", func() bool {
			return testkit.Must(node.Quote(w.Context(), client.QuoteRequest{Pickup: &w.town, Dropoff: new(w.north(2000))}))(w.T).Total == 5450
		})
	}
	id, driver := w.accepted(w.ride("bob"), "ann", w.town)
	testkit.Must(w.Start(w.Context(), id, driver))(w.T)
	w.driveThrough(driver, 0, 70, 140, 210, 280)
	trip := testkit.Must(w.Complete(w.Context(), id, driver))(w.T)
	if f := trip.Fare; trip.Quote.Total != 5450 || f.Basis != "trail" || f.DistanceM != 280 || len(f.Items) != 3 {
		w.Errorf("quoted %+v, and billed %+v", trip.Quote, f)
	}
}

func lateReport(w *world) {
	const slow = 3 * time.Hour
	id, driver := w.accepted(w.ride("bob"), "ann", w.town)
	testkit.Must(w.Start(w.Context(), id, driver))(w.T)
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for i := range 9 {
		<-tick.C
		fix := fixAt(w.north(float64(50 * i)))
		fix.Time = time.Now().Add(-slow)
		testkit.Must(w.Heartbeat(w.Context(), driver.DriverID, fix))(w.T)
		if i == 5 {
			driver.Time = fix.Time
		}
	}
	trip := testkit.Must(w.Complete(w.Context(), id, driver))(w.T)
	if f := trip.Fare; f.Basis != "trail" || f.DistanceM < 250 || f.DistanceM > 300 {
		w.Errorf("250 m, completed 150 m later, were billed %+v", f)
	}
	w.curl("POST /v1/trips/"+id+"/cancel", `{"by": "rider", "time": "2026-01-01T00:00:00Z"}`).wantProblem(w.T, 422, "invalid_field", "time is only for a driver")
}

func bookedTwice(w *world) {
	booking := fmt.Sprintf(`{"rider_id": %q, "pickup": {"lat": 1, "lng": 1}, "dropoff": {"lat": 1, "lng": 2}, "pickup_at": %q}`,
		w.id("bob"), time.Now().Add(24*time.Hour).Format(time.RFC3339))
	w.curl("POST /v1/trips", booking)
	var first client.TripPage
	eventually(w.T, "the booking is listed", func() bool {
		first = testkit.Must(w.TripPage(w.Context(), client.TripFilter{RiderID: w.id("bob")}, ""))(w.T)
		return len(first.Trips) > 0
	})
	w.curl("POST /v1/trips", booking).wantProblem(w.T, 409, "duplicate_request", first.Trips[0].ID)
	if second := w.curl("POST /v1/trips", booking, "Idempotency-Key", "a second car"); second.status >= 300 {
		w.Errorf("with a key: %d %s", second.status, second.body)
	}
}
