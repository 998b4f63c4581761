package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// TestFares has a cluster to itself, since a default tariff prices every trip.
func TestFares(t *testing.T) {
	t.Parallel()
	urls := testnode.Start(t, 3).URLs()
	newWorld(t, urls).change(patient)
	runInOrder(t, urls,
		noTariff, tariffInputs, citiesAndZones, recordedDrive, tripKeepsItsTariff,
	)
}

// setTariff waits until every node has a tariff, which it knows by its base.
func (w *world) setTariff(city string, tariff client.Tariff) {
	w.Helper()
	tariff.Currency, tariff.TimeZone = "EUR", "UTC"
	testkit.Must(w.PutTariff(w.Context(), city, tariff))(w.T)
	for _, node := range w.nodes {
		eventually(w.T, "the tariff reaches every node", func() bool {
			got, err := node.Tariff(w.Context(), city)
			return err == nil && got.Base == tariff.Base
		})
	}
}

func (w *world) driveToTheEnd(id string, driver client.DriverAction) client.Trip {
	w.Helper()
	w.awaitTrip(id, client.TripOffered, driver.DriverID)
	for _, action := range []string{"accept", "start", "complete"} {
		w.curl("POST /v1/trips/"+id+"/"+action, fmt.Sprintf(`{"driver_id": %q}`, driver.DriverID)).want(w.T, 200)
	}
	return w.awaitTrip(id, client.TripCompleted, driver.DriverID)
}

func noTariff(w *world) {
	driver := w.park("ann", w.town)
	if trip := w.driveToTheEnd(w.request("bob"), driver); trip.Fare != nil || trip.Quote != nil {
		w.Errorf("the fare is %+v and the quote %+v", trip.Fare, trip.Quote)
	}
	w.curl("POST /v1/quotes", `{"pickup": {"lat": 1, "lng": 1}, "dropoff": {"lat": 1, "lng": 2}}`).wantProblem(w.T, 404, "tariff_not_found", "/v1/tariffs/default")
	w.curl("GET /v1/tariffs", "").want(w.T, 200, `{"tariffs":[]}`)
}

func tariffInputs(w *world) {
	const rates, place = `"base": 1, "per_km": 1, "per_minute": 1`, `"currency": "EUR", "time_zone": "UTC", `
	const valid = place + rates + ", "
	for body, detail := range map[string]string{
		place + `"base": 1, "per_km": 1`:                                                  "per_minute is required",
		place + `"base": 2.5, "per_km": 1, "per_minute": 1`:                               "base must be a whole number",
		`"currency": "euro", "time_zone": "UTC", ` + rates:                                "currency must be an ISO 4217",
		`"currency": "EUR", "time_zone": "Porto", ` + rates:                               "time_zone must be an IANA",
		valid + `"minimum": -1`:                                                           "minimum must be at least 0",
		valid + `"booking_fee": 1000000001`:                                               "booking_fee must be at most",
		valid + `"commission_percent": 101`:                                               "commission_percent must be at most 100",
		valid + `"periods": [{"from": "10pm", "to": "06:00", "factor": 2}]`:               "periods[0].from must be a time",
		valid + `"periods": [{"from": "22:00", "to": "06:00", "factor": 1e-9}]`:           "periods[0].factor must be from",
		valid + `"periods": [{"from": "1:00", "to": "2:00", "factor": 2, "days": ["x"]}]`: "periods[0].days[0] must be mon",
		valid + `"zone_fees": [{"zone": "JFK", "pickup": 1}]`:                             "zone_fees[0].zone must name a fence as LAYER/ID",
		valid + `"zone_fees": [{"zone": "airports/JFK", "pickup": 0}]`:                    "zone_fees[0] needs a pickup or a dropoff",
	} {
		w.curl("PUT /v1/tariffs/default", "{"+body+"}").wantProblem(w.T, 422, "invalid_field", detail)
	}

	typed := w.curl("PUT /v1/tariffs/Default", `{"currency": "eur", "time_zone": "Europe/Lisbon", "cancel_fee": 5, "commission_percent": 12.3,
		"periods": [{"from": "6:30", "to": "24:00", "factor": 1.1, "days": ["Friday", "SAT"]}], `+rates+"}")
	typed.want(w.T, 200, `"city":"default","currency":"EUR"`, `"no_show_fee":5`, `"commission_percent":12.3,`,
		`{"from":"06:30","to":"00:00","factor":1.1,"days":["fri","sat"]}`)
	w.curl("PUT /v1/tariffs/default", typed.body).want(w.T, 200, typed.body)
	for range 2 {
		w.curl("DELETE /v1/tariffs/default", "", "Idempotency-Key", "once").want(w.T, 204)
	}
	w.curl("DELETE /v1/tariffs/default", "").wantProblem(w.T, 404, "tariff_not_found", "default")
}

func citiesAndZones(w *world) {
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 100})
	w.setTariff("porto", client.Tariff{
		Base:      200,
		ZoneFees:  []client.ZoneFee{{Zone: "airports/OPO", Pickup: 30}},
		FlatFares: []client.FlatFare{{From: "airports/OPO", To: "cities/porto", Amount: 2500}},
	})
	w.curl("GET /v1/tariffs/porto", "").want(w.T, 200, `no city has the id \"porto\"`, `no fence \"airports/OPO\"`)
	for layer, fence := range map[string]struct {
		id      string
		radiusM int
	}{"cities": {"porto", 5000}, "airports": {"OPO", 500}} {
		w.curl("PUT /v1/fences/"+layer, fmt.Sprintf(
			`{"type": "Feature", "id": %q, "properties": {"radius_m": %d}, "geometry": {"type": "Point", "coordinates": [%v, %v]}}`,
			fence.id, fence.radiusM, w.town.Lng, w.town.Lat)).want(w.T, 200)
	}
	if got := w.curl("GET /v1/tariffs/porto", ""); strings.Contains(got.body, "warnings") {
		w.Errorf("with the fences loaded: %s", got.body)
	}
	for metres, want := range map[[2]float64]int64{{0, 2000}: 2530, {0, 9000}: 230, {2000, 0}: 200, {9000, 0}: 100} {
		got := testkit.Must(w.nodes[0].Quote(w.Context(), client.QuoteRequest{Pickup: new(w.north(metres[0])), Dropoff: new(w.north(metres[1]))}))(w.T)
		if got.Total != want {
			w.Errorf("from and to %v m: %+v, want %d", metres, got, want)
		}
	}
}

func recordedDrive(w *world) {
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 300, PerKm: 1000, Periods: []client.Period{{From: "22:00", To: "06:00", Factor: 2}}})
	start := time.Date(2026, time.March, 1, 5, 59, 50, 0, time.UTC)
	at := func(seconds int, metres float64) client.QuoteFix {
		p := w.north(metres)
		return client.QuoteFix{Lat: p.Lat, Lng: p.Lng, Time: start.Add(time.Duration(seconds) * time.Second)}
	}
	trail := []client.QuoteFix{at(20, 200), at(0, 0), at(10, 100), at(12, 5000), at(10, 100), at(30, 300), {Time: start.Add(-time.Hour * 9)}}
	if got := testkit.Must(w.Quote(w.Context(), client.QuoteRequest{Trail: trail}))(w.T); got.Total != 1200 || got.DistanceM != 300 || got.DurationS != 30 || got.Basis != "trail" {
		w.Errorf("a messy 300 m, begun at night: %+v", got)
	}
	got := testkit.Must(w.Quote(w.Context(), client.QuoteRequest{Trail: trail[:1], Pickup: &w.town, Dropoff: new(w.north(1000)), PickupAt: start}))(w.T)
	if got.Total != 3200 || got.Basis != "quote" || got.Fallback != "too_few_points" {
		w.Errorf("one point, with both ends: %+v", got)
	}
	w.curl("POST /v1/quotes", `{"trail": []}`).wantProblem(w.T, 422, "invalid_field", "two usable points")
	w.curl("POST /v1/quotes", `{"trail": [{"lat": 1, "lng": 1}]}`).wantProblem(w.T, 422, "invalid_field", "trail[0].time is required")
}

func tripKeepsItsTariff(w *world) {
	// The booking is for a minute with a factor of 3, and the driver starts before it.
	pickupAt := time.Now().UTC().Add(4 * time.Minute)
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 400, BookingFee: 200, Periods: []client.Period{
		{From: pickupAt.Format("15:04"), To: pickupAt.Add(time.Minute).Format("15:04"), Factor: 3}, {From: "00:00", To: "24:00", Factor: 1.5},
	}})
	request := w.ride("bob")
	request.PickupAt = pickupAt
	id, driver := w.accepted(request, "ann", w.north(3000))
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 9000})

	w.driveThrough(driver, 0)
	testkit.Must(w.Start(w.Context(), id, driver))(w.T)
	trip := testkit.Must(w.Complete(w.Context(), id, driver))(w.T)
	if trip.Quote == nil || trip.Quote.Total != 1400 || trip.Quote.DistanceM != 2600 || trip.Fare == nil || trip.Fare.Total != 800 {
		w.Errorf("the quote is %+v and the fare %+v", trip.Quote, trip.Fare)
	}
}
