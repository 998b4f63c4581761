package clustertest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// northOf is about so many kilometres from a point.
func northOf(p client.Point, km float64) client.Point {
	return client.Point{Lat: p.Lat + km/111.2, Lng: p.Lng}
}

func park(t *testing.T, api *client.Client, id string, at client.Point) {
	must(api.Heartbeat(t.Context(), id, client.Fix{Lat: at.Lat, Lng: at.Lng}))
}

// testArrivals relies on the default speed of 18 km/h.
func testArrivals(t *testing.T, api *client.Client) {
	ctx, town := t.Context(), client.Point{Lat: 20, Lng: 20}
	want := func(list func() (client.Arrivals, error), want string) {
		t.Helper()
		eventually(t, func() string {
			var got []string
			for _, a := range must(list()).Drivers {
				got = append(got, fmt.Sprintf("%s%s %.0f %v", a.DriverID, a.VehicleID, a.EtaS/60, a.Busy))
			}
			if strings.Join(got, ", ") != want {
				return fmt.Sprintf("the arrivals are %q, want %q", got, want)
			}
			return ""
		})
	}
	// The nearest car must first take its rider 3 km away.
	ride := must(api.RequestTrip(ctx, client.TripRequest{RiderID: "first", Pickup: town, Dropoff: northOf(town, 3)}))
	must(testnode.AwaitOffer(ctx, api, ride.ID, "near", town))
	must(api.Accept(ctx, ride.ID, client.DriverAction{DriverID: "near"}))
	park(t, api, "mid", northOf(town, 1.5))
	park(t, api, "far", northOf(town, 4.5))
	must(api.PutVehicle(ctx, "+van", client.VehicleUpdate{Seats: 8}))
	must(api.UpdateDriver(ctx, "far", client.DriverUpdate{Status: client.DriverAvailable, VehicleID: "+van"}))
	want(func() (client.Arrivals, error) { return api.TripArrivals(ctx, ride.ID) }, "mid 5 false, far+van 15 false")

	must(api.Start(ctx, ride.ID, client.DriverAction{DriverID: "near"}))
	const all = "mid 5 false, far+van 15 false, near 20 true"
	want(func() (client.Arrivals, error) { return api.Arrivals(ctx, client.ArrivalQuery{Pickup: town}) }, all)
	want(func() (client.Arrivals, error) { return api.Arrivals(ctx, client.ArrivalQuery{Pickup: town, Seats: 6}) }, "far+van 15 false")
	later := must(api.RequestTrip(ctx, client.TripRequest{RiderID: "later", Pickup: town, Dropoff: northOf(town, 1), PickupAt: time.Now().Add(time.Hour)}))
	want(func() (client.Arrivals, error) { return api.TripArrivals(ctx, later.ID) }, all)
	for _, id := range []string{ride.ID, later.ID} {
		must(api.Cancel(ctx, id, client.Cancellation{By: client.ByOperator}))
	}
}

func testUpcoming(t *testing.T, api *client.Client) {
	ctx := t.Context()
	served, empty, remote := client.Point{Lat: 30, Lng: 30}, client.Point{Lat: 31, Lng: 31}, client.Point{Lat: 32, Lng: 32}
	park(t, api, "ready", served)
	var ids []string
	book := func(rider string, at client.Point, in time.Duration, driverID string) string {
		ids = append(ids, must(api.RequestTrip(ctx, client.TripRequest{
			RiderID: rider, Pickup: at, Dropoff: northOf(at, 1), PickupAt: time.Now().Add(in), DriverID: driverID,
		})).ID)
		return ids[len(ids)-1]
	}
	book("tomorrow", empty, 24*time.Hour, "absent")
	book("named", served, 28*time.Minute, "absent")
	book("stranded", empty, 26*time.Minute, "")
	book("kept", served, 24*time.Minute, "ready")
	book("fine", served, 22*time.Minute, "")
	book("searching", empty, 4*time.Minute, "")
	late := book("late", remote, 3*time.Minute, "")
	must(testnode.AwaitOffer(ctx, api, late, "slow", northOf(remote, 9)))
	must(api.Accept(ctx, late, client.DriverAction{DriverID: "slow"}))

	const want = "late:late searching:no_driver stranded:no_car_near named:named_driver_unavailable fine: kept: tomorrow:"
	eventually(t, func() string {
		var got []string
		upcoming := must(api.UpcomingTrips(ctx))
		for _, trip := range upcoming.Trips {
			got = append(got, trip.RiderID+":"+string(trip.Risk))
		}
		if strings.Join(got, " ") != want || upcoming.Count != len(ids) {
			return fmt.Sprintf("%d upcoming: %q, want %q", upcoming.Count, got, want)
		}
		return ""
	})
	for _, id := range ids {
		must(api.Cancel(ctx, id, client.Cancellation{By: client.ByOperator}))
	}
}

func testMissed(t *testing.T, api *client.Client) {
	ctx, empty := t.Context(), client.Point{Lat: 31, Lng: 31}
	must(api.PatchSettings(ctx, client.SettingsPatch{SearchTimeoutS: new(0.1)}))
	for rider, at := range map[string]time.Time{"at-once": {}, "ahead": time.Now().Add(time.Second)} {
		id := must(api.RequestTrip(ctx, client.TripRequest{RiderID: rider, Pickup: empty, Dropoff: northOf(empty, 1), PickupAt: at})).ID
		testkit.Await(t, "the search to end", func() bool { return must(api.Trip(ctx, id)).Status == client.TripUnmatched })
	}
	eventually(t, func() string {
		if got := must(api.UpcomingTrips(ctx)); len(got.Missed) != 1 || got.Missed[0].RiderID != "ahead" || got.Count != 0 {
			return fmt.Sprintf("the bookings are %+v", got)
		}
		return ""
	})
}

// testSampleFare holds a sample against the quote of the same drive, once the tariff is in force.
func testSampleFare(t *testing.T, api *client.Client) {
	ctx, night := t.Context(), time.Date(2031, 1, 1, 23, 0, 0, 0, time.UTC)
	tariff := client.Tariff{Currency: "USD", TimeZone: "UTC", Base: 300, PerKm: 200, PerMinute: 50, Periods: []client.Period{{From: "22:00", To: "06:00", Factor: 2}}}
	sample := must(api.SampleFare(ctx, client.FareSample{Tariff: tariff, DistanceM: 5000, DurationS: 600, PickupAt: night}))
	if stored := must(api.Tariffs(ctx)).Tariffs; len(stored) > 0 {
		t.Errorf("a sample stored %+v", stored)
	}
	must(api.PutTariff(ctx, client.DefaultTariff, tariff))
	at := &client.Point{Lat: 1, Lng: 1}
	if quote := must(api.Quote(ctx, client.QuoteRequest{Pickup: at, Dropoff: at, DistanceM: 5000, DurationS: 600, PickupAt: night})); sample.Total != 3600 || quote.Total != 3600 {
		t.Errorf("the sample is %d and the quote %d, want 3600", sample.Total, quote.Total)
	}
}

func testPeople(t *testing.T, api *client.Client) {
	ctx := t.Context()
	must(api.PutProfile(ctx, client.ByRider, "r1", client.ProfileUpdate{Name: new("Zoë Quinn"), Phone: new("+44 20 7946 0958")}))
	must(api.PutProfile(ctx, client.ByDriver, "quinn-2", client.ProfileUpdate{Name: new("Al Quinnell")}))
	park(t, api, "quinn-2", client.Point{Lat: 40, Lng: 40})
	park(t, api, "quinn-3", client.Point{Lat: 40, Lng: 40})
	for rider, phone := range map[string]string{"79460111": "7946 0111", "clinic": "7946 0222"} {
		trip := must(api.RequestTrip(ctx, client.TripRequest{
			RiderID: rider, Pickup: client.Point{Lat: 41, Lng: 41}, Dropoff: client.Point{Lat: 41.1, Lng: 41}, Contact: &client.Contact{Name: "Quinn", Phone: phone},
		}))
		defer func() { must(api.Cancel(ctx, trip.ID, client.Cancellation{By: client.ByOperator})) }()
	}
	for text, want := range map[string]string{
		"quinn":         "79460111 Quinn, quinn-3 , r1 Zoë Quinn, quinn-2 Al Quinnell",
		"zoe q":         "r1 Zoë Quinn",
		"020 7946 0958": "r1 Zoë Quinn",
		"7946":          "79460111 Quinn",
		"946":           "",
		"7946 0111":     "79460111 Quinn",
		"7946 0222":     "",
		"clinic":        "clinic ",
		"?":             "",
	} {
		eventually(t, func() string {
			var got []string
			for _, p := range must(api.FindPeople(ctx, text)).People {
				got = append(got, p.ID+" "+p.Name)
			}
			if strings.Join(got, ", ") != want {
				return fmt.Sprintf("%q finds %q, want %q", text, got, want)
			}
			return ""
		})
	}
}
