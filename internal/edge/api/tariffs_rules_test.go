package api_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
)

func tariffRuleInputs(w *world) {
	const unit, place = `"unit_amount": 1, "unit_m": 100`, `"currency": "KWD", "time_zone": "UTC", "base": 1, `
	for body, detail := range map[string]string{
		`"per_minute": 1`:                      "per_km is required unless the tariff has a meter",
		`"per_km": 1, "meter": {` + unit + `}`: "meter takes the place of per_km",
		`"meter": {` + unit + `}, "classes": [{"name": "a", "when": {"min_seats": 5}, "per_minute": 0}]`: "must give both",
		`"meter": {"unit_amount": 1}`:            "meter.unit_m is required",
		`"meter": {` + unit + `, "unit_s": 0.5}`: "meter.unit_s must be at least 1",
		`"meter": {` + unit + `, "rates": [{"after_m": 1, ` + unit + `}, {"after_m": 2, ` + unit + `}]}`: "meter.rates[1] would never apply",
	} {
		w.curl("PUT /v1/tariffs/default", "{"+place+body+"}").wantProblem(w.T, 422, "invalid_field", detail)
	}
	for body, detail := range map[string]string{
		`"holidays": ["02-30"]`:                                                    "holidays[0] must be a date",
		`"surcharges": [{"name": "a b", "amount": 1}]`:                             "surcharges[0].name must be",
		`"surcharges": [{"name": "a", "amount": 1, "payee": "me"}]`:                "surcharges[0].payee",
		`"surcharges": [{"name": "a", "amount": 1, "when": {"from": "10:00"}}]`:    "surcharges[0].when.to must be a time",
		`"surcharges": [{"name": "a", "amount": 1, "when": {"day": ["mon"]}}]`:     "surcharges[0].when.day",
		`"classes": [{"name": "a", "when": {"kinds": ["taxi"]}}]`:                  "classes[0].when.kinds[0]",
		`"classes": [{"name": "a", "when": {"pickup_zones": ["JFK"]}}]`:            "classes[0].when.pickup_zones[0] must name a fence",
		`"classes": [{"name": "a", "when": {}, "base": 1000000001}]`:               "classes[0].base must be at most",
		`"taxes": [{"name": "a", "percent": 1}, {"name": "a", "percent": 2}]`:      "taxes[1].name repeats",
		`"extras": [{"name": "a", "max": 1, "step": 2}]`:                           "extras[0].step must be at most max",
		`"rounding": {"step": 25}`:                                                 "rounding.step must be a multiple of 10",
		`"flat_fares": [{"from": "a/b", "to": "a/c", "amount": 1, "class": "xl"}]`: "flat_fares[0].class must name one of classes",
	} {
		w.curl("PUT /v1/tariffs/default", "{"+place+`"per_km": 0, "per_minute": 0, `+body+"}").wantProblem(w.T, 422, "invalid_field", detail)
	}
	w.curl("POST /v1/quotes", `{"pickup": {"lat": 1, "lng": 1}, "dropoff": {"lat": 1, "lng": 2}, "distance_m": 5}`).wantProblem(w.T, 422, "invalid_field", "duration_s")
}

func classesOnATrip(w *world) {
	w.setTariff(client.DefaultTariff, client.Tariff{
		Base: 503, Rounding: &client.Rounding{Step: 10, Mode: "down", CashOnly: true},
		Classes: []client.Class{{Name: "xl", When: client.When{MinSeats: 5}, Base: new(int64(907))}},
	})
	later := time.Now().Add(time.Hour)
	trip := w.book(client.TripRequest{PickupAt: later})
	for _, tc := range []struct {
		seats int
		want  string
	}{{5, "xl: base 907, distance 0, time 0, rounding -7 = 900"}, {4, ": base 503, distance 0, time 0, rounding -3 = 500"}} {
		if quote := w.edit(trip.ID, client.TripEdit{Seats: &tc.seats}).Quote; quote.Class+": "+itemsOf(quote) != tc.want {
			w.Errorf("with %d seats, the quote is %+v, want %s", tc.seats, quote, tc.want)
		}
	}
	if quote := w.book(client.TripRequest{PickupAt: later, Payment: &client.Card{Method: client.PayAccount}}).Quote; quote.Total != 503 {
		w.Errorf("on account, the quote is %+v", quote)
	}
}

func waitingAndExtras(w *world) {
	w.setTariff(client.DefaultTariff, client.Tariff{
		Base: 1000, CommissionPercent: 20, Waiting: client.Waiting{Pickup: &client.WaitingRate{FreeS: 1, PerMinute: 600, MaxS: 1}},
		Surcharges: []client.Surcharge{{Name: "levy", Amount: 30, Payee: client.PayeeGovernment}},
		Taxes:      []client.Tax{{Name: "vat", Percent: 10}}, Extras: []client.Extra{{Name: "tolls", Max: 900, TaxExempt: true}},
	})
	request := w.ride("rita")
	request.Dropoff = w.north(100)
	id, ann := w.accepted(request, "ann", w.town)
	put, tolls := "PUT /v1/trips/"+id+"/extras/", func(amount int) string { return fmt.Sprintf(`{"driver_id": %q, "amount": %d}`, ann.DriverID, amount) }
	w.curl(put+"tolls", tolls(1)).wantProblem(w.T, 409, "wrong_state", "accepted")
	testkit.Must(w.Arrive(w.Context(), id, ann))(w.T)
	w.driveThrough(ann, 0, 0)
	if trip := testkit.Must(w.Start(w.Context(), id, ann))(w.T); trip.WaitedS < 2 || !slices.Equal(trip.Extras, []client.TripExtra{{Name: "tolls", Max: 900}}) {
		w.Errorf("at the start, the trip is %+v", trip)
	}
	w.curl(put+"tolls", tolls(901)).wantProblem(w.T, 422, "extra_not_allowed", "from 0 to 900")
	w.curl(put+"bags", tolls(1)).wantProblem(w.T, 422, "extra_not_allowed", "it has tolls")
	w.curl(put+"tolls", `{"driver_id": "eve", "amount": 1}`).wantProblem(w.T, 409, "wrong_driver", "")
	w.curl(put+"tolls", tolls(800), "Idempotency-Key", "first").want(w.T, 200)
	testkit.Must(w.SetExtra(w.Context(), id, "tolls", client.ExtraAmount{DriverID: ann.DriverID, Amount: 554}))(w.T)
	w.curl(put+"tolls", tolls(554)).want(w.T, 200)
	w.curl(put+"tolls", tolls(800), "Idempotency-Key", "first").want(w.T, 200, `"extras":[{"name":"tolls","amount":554,`)

	trip := testkit.Must(w.Complete(w.Context(), id, ann))(w.T)
	const want = "base 1000, distance 0, time 0, surcharge:levy 30, waiting 10, extra:tolls 554, tax:vat 101 = 1695"
	if itemsOf(trip.Fare) != want || len(trip.ExtraChanges) != 2 {
		w.Errorf("got %s after %+v, want %s", itemsOf(trip.Fare), trip.ExtraChanges, want)
	}
	w.curl(put+"tolls", tolls(554)).wantProblem(w.T, 409, "wrong_state", "completed")
	w.curl(put+"tolls", tolls(800), "Idempotency-Key", "first").want(w.T, 200)
	w.curl("GET /v1/ledger?trip_id="+id, "").want(w.T, 200, `"amount":1362`, `"amount":202`, `"account":"government"`, `"amount":131`)
	w.curl("GET /metrics", "").want(w.T, 200, "hailring_extras_set_total 2")
}
