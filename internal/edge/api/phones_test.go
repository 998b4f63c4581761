package api_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// TestPhones has a cluster to itself, since it needs a default tariff and an airport.
func TestPhones(t *testing.T) {
	t.Parallel()
	urls := testnode.Start(t, 3).URLs()
	w := newWorld(t, urls)
	w.change(client.SettingsPatch{OfferTimeoutS: new(600.0)})
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 300, PerKm: 200, PerMinute: 50})
	runTogether(t, urls,
		wrongClocksGetOffers, parkedPhone, clockSetBack, fastClockNewestFirst, misdatedQuote, unreliableFixStays,
		unreliableFixLosesOffers,
	)
}

func datedFix(p client.Point, at time.Time) client.Fix {
	return client.Fix{Lat: p.Lat, Lng: p.Lng, Time: at}
}

func (w *world) beat(id string, fix client.Fix) client.Driver {
	w.Helper()
	return testkit.Must(w.Heartbeat(w.Context(), id, fix))(w.T)
}

// phone sends a heartbeat each second until the test ends.
func (w *world) phone(name string, fix func() client.Fix) (id string) {
	id = w.id(name)
	w.beat(id, fix())
	w.keepReporting(id, time.Second, fix)
	return id
}

func (w *world) outcomeFor(tripID, driverID string) string {
	for _, c := range testkit.Must(w.Explain(w.Context(), tripID))(w.T).Candidates {
		if c.DriverID == driverID {
			return c.Outcome
		}
	}
	return ""
}

func wrongClocksGetOffers(w *world) {
	for i, wrong := range []time.Duration{-11 * time.Second, -45 * time.Second, -1024 * 7 * 24 * time.Hour, time.Hour} {
		id := w.phone(fmt.Sprint("driver", i), func() client.Fix { return datedFix(w.north(22), time.Now().Add(wrong)) })
		w.awaitNearby(client.NearbyQuery{Center: w.town}, id)
		trip := w.request(fmt.Sprint("rider", i))
		if w.awaitTrip(trip, client.TripOffered, id); w.outcomeFor(trip, id) != "chosen" {
			w.Errorf("with a clock %v out, the outcome is %q", wrong, w.outcomeFor(trip, id))
		}
	}
}

func parkedPhone(w *world) {
	w.curl("PUT /v1/fences/airports", fmt.Sprintf(
		`{"type": "Feature", "id": "OPO", "properties": {"radius_m": 1000}, "geometry": {"type": "Point", "coordinates": [%v, %v]}}`,
		w.town.Lng, w.town.Lat)).want(w.T, 200)
	parkedAt := time.Now()
	id := w.phone("parked", func() client.Fix { return datedFix(w.north(900), parkedAt) })
	eventually(w.T, "the driver has queued for longer than silence is allowed", func() bool {
		return testkit.Must(w.Driver(w.Context(), id))(w.T).Queue != nil && time.Since(parkedAt) > 12*time.Second
	})
	// Only the queue would prefer the parked driver to this one.
	nearer := w.park("nearer", w.town).DriverID
	w.awaitTrip(w.request("first"), client.TripOffered, id)
	w.awaitTrip(w.request("second"), client.TripOffered, nearer)

	outside := w.phone("outside", func() client.Fix { return datedFix(w.north(5000), parkedAt.Add(-time.Hour)) })
	w.awaitTrip(w.request("third"), client.TripOffered, outside)
}

func clockSetBack(w *world) {
	id := w.id("driver")
	w.beat(id, datedFix(w.town, time.Now()))
	w.awaitNearby(client.NearbyQuery{Center: w.town, RadiusM: 5}, id)
	setBack := func() client.Fix { return datedFix(w.north(500), time.Now().Add(-time.Hour)) }
	if at := w.beat(id, setBack()).Location; at.Point() != w.town {
		w.Errorf("one older fix moved the car to %+v", at)
	}
	w.phone("driver", setBack)
	if found := w.awaitNearby(client.NearbyQuery{Center: w.north(500), RadiusM: 5}, id); time.Since(found[0].Time) > patience {
		w.Errorf("the fix is dated %v", found[0].Time)
	}
}

func fastClockNewestFirst(w *world) {
	const fast, step = time.Minute, 4 * time.Second
	driver, request := client.DriverAction{DriverID: w.id("driver")}, w.ride("rider")
	corner := geo.Point(w.north(200).Coordinates())
	east := func(metres float64) client.Point {
		return client.Coordinates(geo.Toward(corner, geo.Point{Lat: corner.Lat, Lng: corner.Lng + 0.01}, metres)).Point()
	}
	request.Dropoff = east(200)
	id := testkit.Must(w.RequestTrip(w.Context(), request))(w.T).ID
	eventually(w.T, "the offer comes", func() bool { return w.beat(driver.DriverID, datedFix(w.town, time.Now().Add(fast))).Offer != nil })
	testkit.Must(w.Accept(w.Context(), id, driver))(w.T)
	testkit.Must(w.Start(w.Context(), id, driver))(w.T)

	startedAt, route := time.Now(), []client.Point{w.town, w.north(100), w.north(200), east(100), east(200)}
	eventually(w.T, "the drive is over", func() bool { return time.Since(startedAt) > 4*step })
	for i, p := range slices.Backward(route) {
		w.beat(driver.DriverID, datedFix(p, startedAt.Add(fast+time.Duration(i)*step)))
	}
	if at := testkit.Must(w.Driver(w.Context(), driver.DriverID))(w.T).Location; at.Point() != east(200) {
		w.Errorf("stored fixes moved the car back to %+v", at)
	}
	eventually(w.T, "the whole trail is read", func() bool { return testkit.Must(w.Trail(w.Context(), id))(w.T).Properties.DistanceM == 400 })
	if fare := testkit.Must(w.Complete(w.Context(), id, driver))(w.T).Fare; fare.DistanceM != 400 || fare.Basis != "trail" {
		w.Errorf("the fare is %+v", fare)
	}
}

func misdatedQuote(w *world) {
	start := time.Now()
	for _, test := range []struct {
		index int
		date  time.Time
		want  int64
	}{{5, time.Date(2007, time.May, 1, 0, 0, 0, 0, time.UTC), 583}, {0, start.Add(-3 * time.Hour), 555}} {
		trail := make([]client.QuoteFix, 11)
		for i := range trail {
			p := w.north(float64(i) * 100)
			trail[i] = client.QuoteFix{Lat: p.Lat, Lng: p.Lng, Time: start.Add(time.Duration(i) * 10 * time.Second)}
		}
		trail[test.index].Time = test.date
		if got := testkit.Must(w.Quote(w.Context(), client.QuoteRequest{Trail: trail}))(w.T); got.Total != test.want {
			w.Errorf("with fix %d dated %v: %+v, want %d", test.index, test.date, got, test.want)
		}
	}
}

func unreliableFixStays(w *world) {
	for _, accuracyM := range []float64{3000, -1} {
		id, now := w.id(fmt.Sprint("driver", accuracyM)), time.Now()
		good, bad := datedFix(w.town, now.Add(-time.Second)), datedFix(w.north(2000), now)
		good.AccuracyM, bad.AccuracyM = new(5.0), &accuracyM
		w.beat(id, good)
		if at := w.beat(id, bad).Location; at.Point() != w.town {
			w.Errorf("an accuracy of %v moved the car to %+v", accuracyM, at)
		}
	}
}

func unreliableFixLosesOffers(w *world) {
	var ids []string
	for i, accuracyM := range []float64{3000, -1, 5} {
		fix := fixAt(w.north(10 + float64(i*i)*200))
		fix.AccuracyM = &accuracyM
		ids = append(ids, w.phone(fmt.Sprint("driver", i), func() client.Fix { return fix }))
	}
	w.awaitNearby(client.NearbyQuery{Center: w.town}, ids...)
	trip := w.request("first")
	w.awaitTrip(trip, client.TripOffered, ids[2])
	for _, id := range ids[:2] {
		if got := w.outcomeFor(trip, id); got != "unreliable_position" {
			w.Errorf("the outcome of %s is %q", id, got)
		}
	}
	w.awaitTrip(w.request("second"), client.TripOffered, ids[0])
}

func TestThreeLapsedOffersPauseADriver(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testnode.Start(t, 1).URLs())
	w.change(client.SettingsPatch{OfferTimeoutS: new(1.0), SearchTimeoutS: new(600.0)})
	var mu sync.Mutex
	last := datedFix(w.town, time.Now())
	lastFix := func() client.Fix {
		mu.Lock()
		defer mu.Unlock()
		return last
	}
	id, trip := w.phone("ghost", lastFix), w.request("rider")
	awaitPause := func(offers int) {
		w.Helper()
		eventually(t, "the trip explains the pause", func() bool {
			got := testkit.Must(w.Trip(w.Context(), trip))(t)
			made := slices.DeleteFunc(got.History, func(c client.Change) bool { return c.Status != client.TripOffered })
			if len(made) > offers {
				t.Fatalf("%d offers were made, want %d", len(made), offers)
			}
			return len(made) == offers && w.outcomeFor(trip, id) == "paused"
		})
		w.awaitNearby(client.NearbyQuery{Center: w.town})
		batch := testkit.Must(w.Heartbeats(w.Context(), []client.DriverFix{{DriverID: id, Fix: lastFix()}}))(t)
		for _, d := range []client.Driver{w.beat(id, lastFix()), testkit.Must(w.Driver(w.Context(), id))(t), batch.Drivers[0]} {
			if d.Status != client.DriverPaused {
				t.Errorf("the driver is %s", d.Status)
			}
		}
	}
	awaitPause(3)

	if d := testkit.Must(w.UpdateDriver(w.Context(), id, client.DriverUpdate{Status: client.DriverAvailable}))(t); d.Status != client.DriverAvailable {
		t.Errorf("after a PUT, the driver is %s", d.Status)
	}
	awaitPause(6)

	mu.Lock()
	last.Time = time.Now()
	mu.Unlock()
	awaitPause(9)
}
