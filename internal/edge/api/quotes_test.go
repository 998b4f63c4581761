package api_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

func TestPricesKnownAhead(t *testing.T) {
	t.Parallel()
	stripe := stripetest.Start()
	t.Cleanup(stripe.Close)
	cluster := testnode.Start(t, 3, func(_ int, c *node.Config) { c.StripeKey, c.StripeURL = stripetest.Key, stripe.URL })
	urls := cluster.URLs()
	newWorld(t, urls).change(patient)
	runInOrder(t, urls, dealInputs, quoteOutlivesItsTariff, retryOutlivesItsQuote, editsAndFixedPrices, operatorsSurge, measuredSurge)
	t.Run("discountReachesTheCard", func(t *testing.T) { discountReachesTheCard(newWorld(t, urls), stripe) })

	status := cluster.AwaitHealthy()
	leader := status.Nodes[slices.IndexFunc(status.Nodes, func(n client.Node) bool { return n.ID == status.Partitions[0].Leader })]
	measurer := slices.IndexFunc(urls, func(url string) bool { return strings.HasSuffix(url, leader.HTTP) })
	cluster.Stop(measurer)
	t.Run("withoutItsLeader", func(t *testing.T) { measuredSurge(newWorld(t, slices.Delete(urls, measurer, measurer+1))) })
}

// quoted gives a request with the id of its quote, from the last node.
func (w *world) quoted(r client.TripRequest) (client.TripRequest, client.Fare) {
	w.Helper()
	quote := testkit.Must(w.nodes[len(w.nodes)-1].Quote(w.Context(), client.QuoteRequest{
		Pickup: &r.Pickup, Dropoff: &r.Dropoff, Stops: r.Stops, Kind: r.Kind, Seats: r.Seats, Requires: r.Requires, PickupAt: r.PickupAt, Discount: r.Discount,
	}))(w.T)
	r.QuoteID = quote.ID
	return r, quote
}

// post books at the first node.
func (w *world) post(r client.TripRequest, headers ...string) response {
	w.Helper()
	return w.curl("POST /v1/trips", string(testkit.Must(json.Marshal(r))(w.T)), headers...)
}

func (w *world) wantPrice(what string, f *client.Fare, total int64, fixed bool) {
	w.Helper()
	if f.Total != total || f.Fixed != fixed {
		w.Errorf("%s: got %s, fixed %v; want %d, fixed %v", what, itemsOf(f), f.Fixed, total, fixed)
	}
}

func dealInputs(w *world) {
	const booking = `{"rider_id": "bob", ` + ends
	w.curl("POST /v1/trips", booking+`, "agreed_price": 5}`).wantProblem(w.T, 422, "no_tariff", "no currency")
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 101})
	for body, detail := range map[string]string{
		`"agreed_price": -1`:                        "agreed_price must be at least 0",
		`"agreed_price": 1, "quote_id": "q"`:        "not both",
		`"discount": {"code": "A"}`:                 "discount needs an amount or a percent",
		`"discount": {"amount": 1, "percent": 1}`:   "discount needs an amount or a percent",
		`"discount": {"amount": 1, "max": 1}`:       "discount.max is only for a percent",
		`"discount": {"amount": 1, "code": "a\nb"}`: "discount.code",
	} {
		w.curl("POST /v1/trips", booking+", "+body+"}").wantProblem(w.T, 422, "invalid_field", detail)
	}
	w.curl("POST /v1/trips", booking+`, "quote_id": "q_AAAA"}`).wantProblem(w.T, 422, "quote_invalid", "quote_id")

	request := w.ride("bob")
	request.Discount = &client.Discount{Amount: 1}
	request, _ = w.quoted(request)
	for field, change := range map[string]func(*client.TripRequest){
		"pickup":    func(r *client.TripRequest) { r.Pickup = w.north(30) },
		"dropoff":   func(r *client.TripRequest) { r.Dropoff = w.north(2030) },
		"stops":     func(r *client.TripRequest) { r.Stops = []client.TripStop{{Point: w.north(9)}} },
		"kind":      func(r *client.TripRequest) { r.Kind = client.KindPool },
		"seats":     func(r *client.TripRequest) { r.Seats = 2 },
		"requires":  func(r *client.TripRequest) { r.Requires = []string{"xl"} },
		"pickup_at": func(r *client.TripRequest) { r.PickupAt = time.Now().Add(time.Hour) },
		"discount":  func(r *client.TripRequest) { r.Discount = nil },
	} {
		other := request
		change(&other)
		w.post(other).wantProblem(w.T, 422, "quote_mismatch", field+" differs")
	}
	request.Pickup, request.Seats, request.PickupAt = w.north(20), 1, time.Now()
	w.post(request).want(w.T, 201, `"total":100,`)

	for _, q := range []client.QuoteRequest{{DistanceM: 1, DurationS: 1}, {PickupAt: time.Now().Add(-time.Hour)}, {Trail: []client.QuoteFix{{Time: time.Now()}}}} {
		q.Pickup, q.Dropoff = &request.Pickup, &request.Dropoff
		if quote := testkit.Must(w.Quote(w.Context(), q))(w.T); quote.ID != "" || !quote.ExpiresAt.IsZero() {
			w.Errorf("%+v can be booked", q)
		}
	}
}

func quoteOutlivesItsTariff(w *world) {
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 303, PerKm: 1000, Rounding: &client.Rounding{Step: 100, CashOnly: true}})
	request := w.ride("rita")
	request.Dropoff = w.north(100)
	request, quote := w.quoted(request)
	if left := time.Until(quote.ExpiresAt); left < 4*time.Minute || left > 5*time.Minute || quote.Total != 400 {
		w.Errorf("the quote is %+v", quote)
	}
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 900, PerKm: 5000})
	id, ann := w.accepted(request, "ann", w.town)
	testkit.Must(w.Start(w.Context(), id, ann))(w.T)
	w.driveThrough(ann, 0, 30, 60, 90)
	w.wantPrice("the fare", testkit.Must(w.Complete(w.Context(), id, ann))(w.T).Fare, 400, true)

	testkit.Must(w.nodes[0].PutTariff(w.Context(), client.DefaultTariff, client.Tariff{Currency: "JPY", TimeZone: "UTC"}))(w.T)
	request.RiderID = w.id("sam")
	w.post(request).wantProblem(w.T, 409, "quote_expired", "in EUR, and the tariff in JPY")
}

func retryOutlivesItsQuote(w *world) {
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 102, QuoteTTLS: 2})
	var request client.TripRequest
	var quote client.Fare
	var first response
	eventually(w.T, "a quote is booked in time", func() bool {
		request, quote = w.quoted(w.ride("rita"))
		first = w.post(request, "Idempotency-Key", "once")
		return first.status != 409
	})
	eventually(w.T, "the quote expires", func() bool { return time.Now().After(quote.ExpiresAt) })
	if again := w.post(request, "Idempotency-Key", "once"); again.status != 201 || again.header.Get("Location") != first.header.Get("Location") {
		w.Errorf("got %+v after %+v", again, first)
	}
	w.post(request, "Idempotency-Key", "new").wantProblem(w.T, 409, "quote_expired", "ask for a new one")
	request, _ = w.quoted(request)
	w.post(request, "Idempotency-Key", "once").wantProblem(w.T, 422, "idempotency_key_reused", "")
	request.QuoteID = ""
	w.post(request).wantProblem(w.T, 409, "duplicate_request", "")
}

func editsAndFixedPrices(w *world) {
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 500, Classes: []client.Class{{Name: "xl", When: client.When{MinSeats: 5}, Base: new(int64(800))}}})
	request := w.ride("rita")
	request.PickupAt = time.Now().Add(time.Hour)
	request, _ = w.quoted(request)
	id := w.book(request).ID
	request.PickupAt, request.Seats, request.Dropoff = request.PickupAt.Add(time.Hour), 5, w.north(3000)
	request, _ = w.quoted(request)
	for _, step := range []struct {
		name  string
		edit  client.TripEdit
		total int64
		fixed bool
	}{
		{"a time and seats at the same price", client.TripEdit{PickupAt: &request.PickupAt, Seats: new(2), Note: new("hi")}, 500, true},
		{"a dearer class", client.TripEdit{Seats: new(5)}, 800, false},
		{"a new route with its quote", client.TripEdit{Dropoff: &request.Dropoff, QuoteID: request.QuoteID}, 800, true},
		{"an agreed price", client.TripEdit{AgreedPrice: new(int64(650))}, 650, true},
		{"a discount, and a cheaper class", client.TripEdit{Seats: new(1), Discount: &client.Discount{Percent: 50, Max: 100}}, 550, true},
		{"a new route", client.TripEdit{Dropoff: new(w.north(100))}, 400, false},
	} {
		w.wantPrice(step.name, w.edit(id, step.edit).Quote, step.total, step.fixed)
	}
	w.curl("PATCH /v1/trips/"+id, fmt.Sprintf(`{"note": "lost", "quote_id": %q}`, request.QuoteID)).wantProblem(w.T, 422, "quote_mismatch", "dropoff")
	w.curl("GET /v1/trips/"+id, "").want(w.T, 200, `"note":"hi"`, `"fields":["dropoff","quote_id"]`)
}

func discountReachesTheCard(w *world, stripe *stripetest.Server) {
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 103, CommissionPercent: 20})
	ann := w.park("ann", w.town)
	for _, tc := range []struct{ off, charged int64 }{{300, 700}, {5000, 0}} {
		request := w.ride("rita")
		request.AgreedPrice, request.Discount = new(int64(1000)), &client.Discount{Code: "SPRING", Amount: tc.off}
		request.Payment = &client.Card{Customer: "cus_1", PaymentMethod: "pm_1"}
		id := w.book(request).ID
		w.awaitTrip(id, client.TripOffered, ann.DriverID)
		testkit.Must(w.Accept(w.Context(), id, ann))(w.T)
		testkit.Must(w.Start(w.Context(), id, ann))(w.T)
		w.curl("POST /v1/trips/"+id+"/force-complete", `{"reason": "flat battery"}`).
			want(w.T, 200, fmt.Sprintf(`{"name":"discount:SPRING","amount":%d,"payee":"platform"}`, tc.charged-1000), fmt.Sprintf(`"commission":%d`, tc.charged-800))
		w.curl("GET /v1/ledger?trip_id="+id+"&account=driver:"+ann.DriverID, "").want(w.T, 200, `"amount":800`)
		eventually(w.T, "the card is settled", func() bool { return testkit.Must(w.Trip(w.Context(), id))(w.T).Payment.Status != client.PaymentPending })
		if charges := stripe.Charges(id); int64(len(charges)) != min(tc.charged, 1) || tc.charged > 0 && charges[0].Amount != tc.charged {
			w.Errorf("with %d off, Stripe took %+v", tc.off, charges)
		}
	}
}

// ritasWorld is a node with a secret, and the header of Rita's token in any role.
func ritasWorld(t *testing.T) (*world, func(auth.Role) []string) {
	secret := testkit.Must(auth.ParseSecret(auth.GenerateSecret()))(t)
	cluster := testnode.New(t, func(_ int, c *node.Config) { c.Dev, c.Secret = true, secret })
	cluster.Add()
	return newWorld(t, cluster.URLs()), func(role auth.Role) []string {
		return []string{"Authorization", "Bearer " + testkit.Must(auth.Sign(secret.TokenKeys()[0], auth.Caller{Role: role, Subject: "rita"}, time.Now().Add(time.Hour)))(t)}
	}
}

func TestARiderCannotUndoAnAgreedPrice(t *testing.T) {
	t.Parallel()
	w, as := ritasWorld(t)
	w.curl("PUT /v1/tariffs/default", "{"+plainTariff+"}", as(auth.Operator)...).want(t, 200)
	var quote client.Fare
	if err := json.Unmarshal([]byte(w.curl("POST /v1/quotes", "{"+ends+"}", as(auth.Rider)...).body), &quote); err != nil {
		t.Fatal(err)
	}
	path := w.curl("POST /v1/trips", `{"rider_id": "rita", "agreed_price": 99999, `+ends+"}", as(auth.Backend)...).header.Get("Location")
	requote := fmt.Sprintf(`{"quote_id": %q}`, quote.ID)
	for _, edit := range []string{`{"dropoff": {"lat": 1, "lng": 2.00001}}`, `{"seats": 6}`, `{"requires": ["limousine"]}`, requote} {
		w.curl("PATCH "+path, edit, as(auth.Rider)...).wantProblem(t, 409, "wrong_state", "the price is agreed")
	}
	w.curl("PATCH "+path, `{"note": "by the door"}`, as(auth.Rider)...).want(t, 200, `"total":99999,`)
	w.curl("PATCH "+path, requote, as(auth.Backend)...).want(t, 200, fmt.Sprintf(`"total":%d,`, quote.Total), `"fixed":true`)
}

func TestARiderCannotShedOrDodgeASurge(t *testing.T) {
	t.Parallel()
	w, as := ritasWorld(t)
	operator, rider := as(auth.Operator), as(auth.Rider)
	const way = `"pickup": {"lat": 1, "lng": 2}, "dropoff": {"lat": 1.1, "lng": 2}`
	surgeTo := func(factor float64) (quote client.Fare) {
		w.curl("PUT /v1/surge/overrides/rain", fmt.Sprintf(`{"zone": "zones/town", "factor": %v, "until": "2100-01-01T00:00:00Z"}`, factor), operator...).want(t, 200)
		eventually(t, "the surge is quoted", func() bool {
			quote = client.Fare{}
			return json.Unmarshal([]byte(w.curl("POST /v1/quotes", "{"+way+"}", rider...).body), &quote) == nil && max(quote.Surge, 1) == factor
		})
		return quote
	}
	w.curl("PUT /v1/fences/zones", `{"type": "FeatureCollection", "features": [
		{"type": "Feature", "id": "town", "properties": {"radius_m": 500}, "geometry": {"type": "Point", "coordinates": [2, 1]}},
		{"type": "Feature", "id": "airport", "properties": {"radius_m": 500}, "geometry": {"type": "Point", "coordinates": [2, 1.2]}}]}`, operator...).want(t, 200)
	w.curl("PUT /v1/tariffs/default", `{"currency": "EUR", "time_zone": "UTC", "base": 500, "per_km": 0, "per_minute": 0, "surge": {"max": 3, "sensitivity": 0, "require_quote": true},
		"flat_fares": [{"from": "zones/town", "to": "zones/airport", "amount": 3000}]}`, operator...).want(t, 200)
	quote := surgeTo(2)

	flat := w.curl("POST /v1/trips", `{"rider_id": "rita", "pickup": {"lat": 1, "lng": 2}, "dropoff": {"lat": 1.2, "lng": 2}}`, rider...).header.Get("Location")
	w.curl("PATCH "+flat, `{"note": "by the door"}`, rider...).want(t, 200)
	w.curl("PATCH "+flat, "{"+way+"}", rider...).wantProblem(t, 409, "quote_required", "a surge of 2")
	w.curl("PATCH "+flat, fmt.Sprintf(`{%s, "quote_id": %q}`, way, quote.ID), rider...).want(t, 200, `"total":1000,`)

	eventually(t, "a driver accepts", func() bool {
		w.curl("POST /v1/drivers/ann/location", `{"lat": 1, "lng": 2}`, operator...)
		return w.curl("POST "+flat+"/accept", `{"driver_id": "ann"}`, operator...).status == 200
	})
	cheaper := fmt.Sprintf(`{"quote_id": %q}`, surgeTo(1).ID)
	w.curl("PATCH "+flat, cheaper, rider...).wantProblem(t, 409, "wrong_state", "accepted the trip at its surge")
	w.curl("PATCH "+flat, cheaper, operator...).want(t, 200, `"total":500,`)
}
