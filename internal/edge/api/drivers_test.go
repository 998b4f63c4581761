package api_test

import (
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
)

func metresBetween(a, b client.Point) float64 {
	return geo.DistanceM(geo.Point(a.Coordinates()), geo.Point(b.Coordinates()))
}

func batchWithBadFix(w *world) {
	a, c := w.id("a"), w.id("c")
	batch := []client.DriverFix{
		{DriverID: a, Fix: fixAt(w.north(10))},
		{DriverID: w.id("b"), Fix: client.Fix{Lat: 91, Lng: w.town.Lng}},
		{DriverID: c, Fix: fixAt(w.north(20))},
	}
	result := testkit.Must(w.Heartbeats(w.Context(), batch))(w.T)
	want := client.Rejection{Index: 1, Code: "invalid_field", Detail: "lat must be at most 90"}
	if result.Accepted != 2 || len(result.Rejected) != 1 || result.Rejected[0] != want || len(result.Drivers) != 0 {
		w.Errorf("got %+v", result)
	}
	w.awaitNearby(client.NearbyQuery{Center: w.town}, a, c)

	id := w.request("rider")
	eventually(w.T, "the batch's reply carries the offer", func() bool {
		busy := testkit.Must(w.Heartbeats(w.Context(), batch))(w.T).Drivers
		return len(busy) == 1 && busy[0].Offer.TripID == id
	})
	w.curl("POST /v1/locations", `{"locations":[]}`).want(w.T, 200, `{"accepted":0,"rejected":[],"drivers":[],"queues":[],"moves":[]}`)
}

func nearbyAcrossBorders(w *world) {
	for name, tc := range map[string]struct {
		driver, rider client.Point
		metres        float64
	}{
		"meridian":     {client.Point{Lat: 51.48, Lng: 0.0002}, client.Point{Lat: 51.48, Lng: -0.0002}, 28},
		"antimeridian": {client.Point{Lat: -16.8, Lng: 179.999}, client.Point{Lat: -16.8, Lng: -179.999}, 213},
		"far north":    {client.Point{Lat: 69, Lng: 19.1293}, client.Point{Lat: 69, Lng: 18}, 45_001},
		"pole":         {client.Point{Lat: 89.999, Lng: 10}, client.Point{Lat: 89.999, Lng: -170}, 222},
	} {
		id := w.park(name, tc.driver).DriverID
		if found := w.awaitNearby(client.NearbyQuery{Center: tc.rider, RadiusM: 50_000}, id); math.Round(found[0].DistanceM) != tc.metres {
			w.Errorf("%s: found %v m away, want %v", name, found[0].DistanceM, tc.metres)
		}
	}

	// Latitude 45 is a border between cells of every size.
	rider := client.Point{Lat: 44.9998, Lng: -100}
	w.park("same cell", client.Point{Lat: 44.9953, Lng: -100})
	next := w.park("next cell", client.Point{Lat: 45.00034, Lng: -100})
	w.awaitNearby(client.NearbyQuery{Center: rider, Limit: 1}, next.DriverID)
}

func fixesOutOfOrder(w *world) {
	id := w.id("driver")
	report := func(metres float64, at time.Time) client.Fix {
		fix := fixAt(w.north(metres))
		fix.Time, fix.Heading = at, new(12.3)
		return *testkit.Must(w.Heartbeat(w.Context(), id, fix))(w.T).Location
	}
	if got := report(100, time.Now().AddDate(1, 0, 0)); got.Time.After(time.Now()) {
		w.Errorf("a fix from next year is dated %v", got.Time)
	}
	if got := report(200, time.Now().Add(time.Millisecond)); metresBetween(got.Point(), w.north(200)) > 1 {
		w.Errorf("the driver is frozen at %+v", got)
	}
	// Any replica may take the late fix, so each must have the newer one.
	w.awaitNearby(client.NearbyQuery{Center: w.north(200), RadiusM: 5}, id)
	if got := report(300, time.Now().Add(-20*time.Second)); metresBetween(got.Point(), w.north(200)) > 1 {
		w.Errorf("the driver went back to %+v", got)
	}
	w.awaitNearby(client.NearbyQuery{Center: w.north(200), RadiusM: 5}, id)
	if got := testkit.Must(w.Driver(w.Context(), id))(w.T).Location; got.Heading == nil || *got.Heading != 12.3 || got.SpeedMps != nil {
		w.Errorf("the location is %+v", got)
	}
}

func goingOffline(w *world) {
	ctx, around := w.Context(), client.NearbyQuery{Center: w.town}
	if got := statusOf(w.Driver(ctx, w.id("driver"))); got != 404 {
		w.Errorf("an unknown driver gave %d", got)
	}
	id := w.park("driver", w.north(50)).DriverID
	offline := client.DriverUpdate{Status: client.DriverOffline, IdempotencyKey: "end of shift"}
	testkit.Must(w.UpdateDriver(ctx, id, offline))(w.T)
	w.awaitNearby(around)
	if d := testkit.Must(w.Heartbeat(ctx, id, fixAt(w.north(50))))(w.T); d.Status != client.DriverOffline {
		w.Errorf("a heartbeat made the driver %s", d.Status)
	}

	testkit.Must(w.UpdateDriver(ctx, id, client.DriverUpdate{Status: client.DriverAvailable}))(w.T)
	if d := testkit.Must(w.UpdateDriver(ctx, id, offline))(w.T); d.Status != client.DriverAvailable {
		w.Errorf("a late copy of the first request made the driver %s", d.Status)
	}
	w.awaitNearby(around, id)

	testkit.Must(w.UpdateDriver(ctx, w.id("new"), client.DriverUpdate{Status: client.DriverAvailable}))(w.T)
	if d := testkit.Must(w.Driver(ctx, w.id("new")))(w.T); d.Status != client.DriverAvailable || d.Location != nil {
		w.Errorf("before its first heartbeat, a driver is %+v", d)
	}
}

func silentDriver(w *world) {
	id := w.id("driver")
	testkit.Must(w.UpdateDriver(w.Context(), id, client.DriverUpdate{Status: client.DriverAvailable}))(w.T)
	testkit.Must(w.Heartbeat(w.Context(), id, fixAt(w.town)))(w.T)
	w.awaitNearby(client.NearbyQuery{Center: w.town}, id)

	w.change(client.SettingsPatch{PositionTTLS: new(0.3)})
	w.awaitNearby(client.NearbyQuery{Center: w.town})
	if d := w.awaitDriver(id, client.DriverOffline); d.Location != nil {
		w.Errorf("the silent driver is at %+v", d.Location)
	}

	w.change(patient)
	if d := testkit.Must(w.Heartbeat(w.Context(), id, fixAt(w.town)))(w.T); d.Status != client.DriverAvailable {
		w.Errorf("back on the air, the driver is %s", d.Status)
	}
}

func oddIDs(w *world) {
	for _, id := range []string{".", "..", "a b+c", "50%", "%2F", "é司机🚕", `"<q>"?#&\`, "location", strings.Repeat("é", 64)} {
		testkit.Must(w.Heartbeat(w.Context(), id, fixAt(w.town)))(w.T)
		if d := testkit.Must(w.Driver(w.Context(), id))(w.T); d.ID != id {
			w.Errorf("%q came back as %q", id, d.ID)
		}
		testkit.Must(w.UpdateDriver(w.Context(), id, client.DriverUpdate{Status: client.DriverOffline}))(w.T)
	}
}

// plainCurl checks the JSON itself, which the client's types would hide.
func plainCurl(w *world) {
	w.curl("POST /v1/drivers/"+url.PathEscape(w.id("driver"))+"/location", "\ufeff"+`{"lat":-40,"lng":-40,"LAT":200,"battery":{"level":1}}`).
		want(w.T, 200, `"status":"available"`, `"lat":-40,`, `"vehicle_id":null`, `"offer":null`, `"stops":[]`, `"move_to":null`)
	w.curl("GET /v1/nearby?lat=-60&lng=-60&requires=", "").want(w.T, 200, `{"drivers":[],"partial":false}`)

	body := `{"rider_id":"curl","seats":2.0,"kind":null,
		"pickup":{"lat":-50,"lng":-50},"dropoff":{"lat":-50,"lng":0}}`
	var created response
	eventually(w.T, "the trip is readable", func() bool {
		created = w.curl("POST /v1/trips", body, "Idempotency-Key", "1", "Accept", "text/html")
		return created.status != 202
	})
	created.want(w.T, 201, `"rider_id":"curl"`, `"kind":"ride"`, `"seats":2,`, `"pickup":{"lat":-50,"lng":-50}`, `"requires":[]`,
		`"driver_id":null`, `"city":null`, `"vehicle":null`, `"driver_location":null`, `"fare":null`)
	w.curl("GET "+created.header.Get("Location"), "").want(w.T, 200, `"rider_id":"curl"`)

	// Without a key, each request is a new one: the rider already has an open ride.
	w.curl("POST /v1/trips", body, "Content-Type", "").want(w.T, 409)
}
