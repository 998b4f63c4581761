package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/api"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// Who may make a request. Ann drives Rita's trip; Bob and Sam have no part in it.
const (
	dispatcher  = " dispatcher:dee"
	forOperator = "operator:olga"
	forStaff    = forOperator + " backend"
	forConsole  = forOperator + dispatcher
	forDesk     = forStaff + dispatcher
	forAnn      = forStaff + " driver:ann"
	forRita     = forDesk + " rider:rita"
	forBoth     = forRita + " driver:ann"
	forRiders   = forRita + " rider:sam rider:ann"
	forTokens   = forRiders + " driver:ann driver:bob driver:rita"
	forAnyone   = forTokens + " monitor none"
)

const ends = `"pickup":{"lat":1,"lng":1},"dropoff":{"lat":1,"lng":2}`

// accessRow is a request, and who may make it. path is empty if it is the pattern's.
type accessRow struct{ pattern, path, body, allowed string }

func driverActionRows() (rows []accessRow) {
	for _, rule := range dispatch.ActionRules {
		body := `{"driver_id":"ann"}`
		if rule.Reason != "" {
			body = `{"driver_id":"ann","reason":"why"}`
		}
		if rule.By == dispatch.ByDriver && rule.Action != dispatch.Cancel {
			rows = append(rows, accessRow{"POST /v1/trips/{id}/" + string(rule.Action), "", body, forAnn})
		}
	}
	return rows
}

// accessTable has at least one request for each route.
var accessTable = append(driverActionRows(), []accessRow{
	{"/", "/v1/nothing", "", forAnyone},
	{"GET /{$}", "/", "", forAnyone},
	{"GET /healthz", "", "", forAnyone},
	{"GET /readyz", "", "", forAnyone},
	{"GET /metrics", "", "", forStaff + " monitor"},
	{"GET /openapi.json", "", "", forAnyone},
	{"GET /debug/pprof/", "", "", forOperator},
	{"GET /debug/pprof/", "/debug/pprof/heap", "", forOperator},
	{"GET /debug/pprof/profile", "/debug/pprof/profile?seconds=1", "", forOperator},
	{"GET /debug/pprof/trace", "/debug/pprof/trace?seconds=0.01", "", forOperator},
	{"POST /v1/tokens", "", `{"role":"rider","subject":"rita"}`, forStaff},
	{"POST /v1/tokens/revoke", "", `{"role":"rider"}`, forDesk},
	{"POST /v1/tokens/revoke", "", `{"role":"backend","subject":"a/b"}`, forStaff},
	{"POST /v1/tokens/revoke", "", `{"role":"monitor","subject":"a/b"}`, forStaff},
	{"POST /v1/tokens/revoke", "", `{"role":"operator","subject":"a/b"}`, forOperator},
	{"POST /v1/tokens/revoke", "", `{"role":"dispatcher","subject":"a/b"}`, forOperator},
	{"PUT /v1/riders/{id}/profile", "/v1/riders/rita/profile", `{"name":"Rita"}`, forStaff + " rider:rita"},
	{"PUT /v1/riders/{id}/profile", "/v1/riders/rita/profile", `{"card":{"customer":"cus_1","payment_method":"pm_1"}}`, forStaff},
	{"PATCH /v1/riders/{id}/profile", "/v1/riders/rita/profile", `{"card":null}`, forStaff},
	{"GET /v1/riders/{id}/profile", "/v1/riders/rita/profile", "", forRita},
	{"PUT /v1/drivers/{id}/profile", "/v1/drivers/ann/profile", `{"suspended":false}`, forStaff},
	{"PATCH /v1/drivers/{id}/profile", "/v1/drivers/ann/profile", `{"name":"Ann"}`, forAnn + dispatcher},
	{"PATCH /v1/riders/{id}/profile", "/v1/riders/rita/profile", `{"suspended":false}`, forDesk},
	{"PATCH /v1/drivers/{id}/profile", "/v1/drivers/ann/profile", `{"vehicles":["van"]}`, forStaff},
	{"DELETE /v1/riders/{id}", "/v1/riders/%01", "", forDesk},
	{"DELETE /v1/drivers/{id}", "/v1/drivers/%01", "", forDesk},
	{"GET /v1/riders/{id}/erasure", "/v1/riders/rita/erasure", "", forDesk},
	{"GET /v1/drivers/{id}/erasure", "/v1/drivers/ann/erasure", "", forDesk},
	{"GET /v1/erasures", "", "", forStaff},
	{"GET /v1/riders/{id}/data", "/v1/riders/rita/data", "", forStaff + " rider:rita"},
	{"GET /v1/drivers/{id}/data", "/v1/drivers/ann/data", "", forAnn},
	{"GET /v1/drivers/{id}/profile", "/v1/drivers/ann/profile", "", forAnn + dispatcher},
	{"POST /v1/trips/{id}/rating", "", `{"stars":5,"by":"rider"}`, forRita},
	{"POST /v1/trips/{id}/rating", "", `{"stars":5,"by":"driver"}`, forAnn + dispatcher},

	{"POST /v1/drivers/{id}/location", "/v1/drivers/ann/location", `{"lat":5,"lng":5}`, forAnn},
	{"GET /v1/drivers/{id}", "/v1/drivers/ann", "", forAnn + dispatcher},
	{"PUT /v1/drivers/{id}", "/v1/drivers/ann", `{"status":"available"}`, forAnn + dispatcher},
	{"GET /v1/drivers/{id}/stream", "/v1/drivers/ann/stream", "", forAnn},
	{"GET /v1/trips/{id}/stream", "", "", forBoth},
	{"POST /v1/locations", "", `{"locations":[{"driver_id":"ann","lat":5,"lng":5}]}`, forStaff},
	{"GET /v1/nearby", "/v1/nearby?lat=1&lng=1", "", forRiders},
	{"PUT /v1/vehicles/{id}", "/v1/vehicles/van", `{"seats":6,"tags":[]}`, forStaff},
	{"GET /v1/vehicles/{id}", "/v1/vehicles/van", "", forDesk},
	{"DELETE /v1/vehicles/{id}", "/v1/vehicles/none", "", forStaff},
	{"GET /v1/vehicles", "", "", forDesk},
	{"POST /v1/vehicles", "", `{"vehicles":[{"id":"van","seats":6}]}`, forStaff},
	{"GET /v1/drivers", "", "", forDesk},
	{"GET /v1/reports/trips", "", "", forDesk},
	{"GET /v1/airports/{id}/queue", "/v1/airports/jfk/queue", "", forDesk},

	{"POST /v1/trips", "", `{"rider_id":"rita",` + ends + `}`, forRita},
	{"POST /v1/trips", "", `{"rider_id":"rita","payment":{"customer":"cus_1","payment_method":"pm_1"},` + ends + `}`, forDesk},
	{"GET /v1/trips", "", "", forTokens},
	{"GET /v1/trips", "/v1/trips?rider_id=rita&driver_id=ann", "", forBoth},
	{"GET /v1/trips/{id}", "", "", forBoth},
	{"GET /v1/trips/{id}", "/v1/trips/{id}?after_version=1", "", forBoth},
	{"PATCH /v1/trips/{id}", "", `{"note":"ring twice"}`, forRita},
	{"PATCH /v1/trips/{id}", "", `{"metadata":{"order":"7"}}`, forDesk},
	{"POST /v1/trips", "", `{"rider_id":"rita","metadata":{"order":"7"},` + ends + `}`, forDesk},
	{"POST /v1/trips/{id}/stops/{stop_id}/done", "/v1/trips/{id}/stops/1/done", `{"driver_id":"ann"}`, forAnn},
	{"POST /v1/trips/{id}/stops/{stop_id}/fail", "/v1/trips/{id}/stops/1/fail", `{"driver_id":"ann","reason":"why"}`, forAnn},
	{"POST /v1/trips/{id}/fail", "", `{"driver_id":"ann","reason":"why","return":true}`, forAnn},
	{"PUT /v1/trips/{id}/extras/{name}", "/v1/trips/{id}/extras/tolls", `{"driver_id":"ann","amount":1}`, forAnn},
	{"GET /v1/trips/{id}/trail", "", "", forBoth},
	{"GET /v1/trips/{id}/route", "", "", forBoth},
	{"GET /v1/trips/{id}/explain", "", "", forDesk},
	{"POST /v1/trips/{id}/accept", "", `{"driver_id":"bob"}`, forStaff},
	{"POST /v1/trips/{id}/cancel", "", `{"by":"driver","driver_id":"ann"}`, forAnn + dispatcher},
	{"POST /v1/trips/{id}/cancel", "", `{"by":"rider","driver_id":"ann"}`, forRita},
	{"POST /v1/trips/{id}/cancel", "", `{"by":"operator","driver_id":"ann"}`, forDesk},
	{"POST /v1/trips/{id}/assign", "", `{"driver_id":"ann"}`, forDesk},
	{"POST /v1/trips", "", `{"rider_id":"rita","driver_id":"ann",` + ends + `}`, forDesk},
	{"POST /v1/drivers/{id}/hail", "/v1/drivers/ann/hail", `{"seats":100}`, forAnn},
	{"POST /v1/drivers/{id}/hail", "/v1/drivers/ann/hail", `{"seats":100,"rider_id":"rita"}`, forStaff},
	{"POST /v1/trips/{id}/review", "", `{"decision":"waive","reason":"why"}`, forDesk},
	{"POST /v1/trips/{id}/force-complete", "", `{"reason":"why"}`, forDesk},

	{"POST /v1/quotes", "", "{" + ends + "}", forRiders},
	{"POST /v1/quotes", "", `{"discount":{"amount":1},` + ends + "}", forDesk},
	{"POST /v1/trips", "", `{"rider_id":"rita","quote_id":"none",` + ends + `}`, forRita},
	{"POST /v1/trips", "", `{"rider_id":"rita","agreed_price":0,` + ends + `}`, forDesk},
	{"POST /v1/trips", "", `{"rider_id":"rita","discount":{"amount":1},` + ends + `}`, forDesk},
	{"PATCH /v1/trips/{id}", "", `{"agreed_price":1,"quote_id":"none"}`, forDesk},
	{"GET /v1/surge", "", "", forAnn + dispatcher + " driver:bob driver:rita"},
	{"GET /v1/surge/overrides", "", "", forDesk},
	{"PUT /v1/surge/overrides/{id}", "/v1/surge/overrides/x", `{"zone":"a/b","factor":2,"until":"2100-01-01T00:00:00Z"}`, forOperator},
	{"DELETE /v1/surge/overrides/{id}", "/v1/surge/overrides/x", "", forOperator},
	{"GET /v1/tariffs", "", "", forDesk},
	{"PUT /v1/tariffs/{city}", "/v1/tariffs/oslo", `{"currency":"NOK","time_zone":"UTC","base":1,"per_km":1,"per_minute":1}`, forOperator},
	{"GET /v1/tariffs/{city}", "/v1/tariffs/oslo", "", forDesk},
	{"DELETE /v1/tariffs/{city}", "/v1/tariffs/oslo", "", forOperator},
	{"GET /v1/currencies", "", "", forTokens},
	{"GET /v1/ledger", "", "", forTokens},
	{"GET /v1/ledger", "/v1/ledger?trip_id={id}", "", forBoth},
	{"GET /v1/ledger", "/v1/ledger?trip_id={id}&account=driver:ann", "", forAnn + dispatcher},
	{"GET /v1/ledger", "/v1/ledger?account=platform", "", forDesk},
	{"GET /v1/balances", "/v1/balances?account=Rider:rita", "", forRita},
	{"POST /v1/trips/{id}/tips", "", `{"amount":1}`, forRita},
	{"POST /v1/trips/{id}/refunds", "", `{"amount":1,"reason":"why"}`, forDesk},
	{"POST /v1/trips/{id}/adjustments", "", `{"amount":1,"party":"driver","reason":"why"}`, forDesk},
	{"POST /v1/trips/{id}/payment/retry", "", `{}`, forRita},
	{"POST /v1/trips/{id}/payment/retry", "", `{"payment":{"customer":"cus_1","payment_method":"pm_1"}}`, forDesk},
	{"POST /v1/trips", "", `{"rider_id":"rita","payment":{"method":"account"},` + ends + `}`, forDesk},
	{"POST /v1/trips/{id}/receipts", "", `{"amount":1}`, forDesk},
	{"POST /v1/trips/{id}/payouts", "", `{"amount":1}`, forDesk},
	{"POST /v1/trips/{id}/payment/waive", "", `{"reason":"why"}`, forDesk},
	{"POST /v1/trips/{id}/payment/cash", "", `{}`, forOperator},
	{"POST /v1/trips", "", `{"rider_id":"rita","payment":{"method":"account","account_id":"acme"},` + ends + `}`, forDesk},
	{"POST /v1/trips/{id}/payment/paid", "", `{"via":"cash","reason":"why"}`, forDesk},
	{"GET /v1/trips/{id}/receipt", "", "", forBoth},
	{"POST /v1/settlements", "", `{"kind":"driver_payout","account":"driver:ann","amount":1,"currency":"USD"}`, forStaff},
	{"GET /v1/statements", "/v1/statements?account=driver:ann", "", forAnn + dispatcher},
	{"GET /v1/statements", "/v1/statements?account=account:rita&format=csv", "", forDesk},
	{"GET /v1/payments", "", "", forDesk},
	{"POST /v1/payments/retry", "", `{}`, forDesk},
	{"GET /v1/events", "", "", forStaff},
	{"POST /v1/webhooks", "", `{"url":"none"}`, forOperator},
	{"GET /v1/webhooks", "", "", forConsole},
	{"GET /v1/webhooks/{id}", "", "", forOperator},
	{"PATCH /v1/webhooks/{id}", "", `{}`, forOperator},
	{"POST /v1/webhooks/{id}/secret", "", `{}`, forOperator},
	{"POST /v1/webhooks/{id}/replay", "", `{"since":"2020-01-01T00:00:00Z"}`, forOperator},
	{"DELETE /v1/webhooks/{id}", "", "", forOperator},

	{"GET /v1/locate", "/v1/locate?lat=1&lng=1", "", forDesk},
	{"GET /v1/fences", "", "", forDesk},
	{"PUT /v1/fences/{layer}", "/v1/fences/parks", `{"type":"FeatureCollection","features":[]}`, forOperator},
	{"GET /v1/fences/{layer}", "/v1/fences/parks", "", forDesk},
	{"DELETE /v1/fences/{layer}", "/v1/fences/parks", "", forOperator},
	{"GET /v1/roads", "", "", forDesk},
	{"PUT /v1/roads/{name}", "/v1/roads/oslo", "not a map", forOperator},
	{"POST /v1/roads/{name}/history", "/v1/roads/oslo/history", `{"trips":[]}`, forOperator},
	{"DELETE /v1/roads/{name}", "/v1/roads/oslo", "", forOperator},
	{"POST /v1/routes", "", `{"from":{"lat":1,"lng":1},"to":{"lat":1,"lng":2}}`, forTokens},
	{"POST /v1/routes/matrix", "", `{"from":[{"lat":1,"lng":1}],"to":[{"lat":1,"lng":2}]}`, forDesk},
	{"GET /v1/cluster", "", "", forDesk},
	{"POST /v1/cluster/init", "", `{}`, forOperator},
	{"POST /v1/cluster/check", "", "", forOperator},
	{"DELETE /v1/cluster/nodes/{id}", "/v1/cluster/nodes/none", "", forOperator},
	{"PUT /v1/cluster/region", "", `{"name":"?"}`, forOperator},
	{"GET /v1/regions", "", "", forDesk},
	{"GET /v1/regions/{name}", "/v1/regions/eu", "", forDesk},
	{"PUT /v1/regions/{name}", "/v1/regions/eu", `{"urls":["none"],"area":{}}`, forOperator},
	{"DELETE /v1/regions/{name}", "/v1/regions/eu", "", forOperator},
	{"POST /v1/regions/{name}/reclaim", "/v1/regions/eu/reclaim", "", forOperator},
	{"POST /peer/hello", "", "", forAnyone}, // each checks the regions' own signature
	{"POST /peer/{call}", "/peer/changes", "", forAnyone},
	{"GET /v1/recovery", "", "", forOperator},
	{"GET /v1/recovery/differences", "/v1/recovery/differences?partition=0", "", forOperator},
	{"POST /v1/recovery", "", `{"plan":"none"}`, forOperator},
	{"GET /v1/backup", "", "", forStaff},
	{"POST /v1/restore", "", "not a backup", forOperator},
	{"GET /console/{file...}", "/console/main.js", "", forAnyone},
	{"GET /v1/console/map", "", "", forConsole},
	{"GET /v1/console/streets", "", "", forConsole},
	{"GET /v1/console/activity", "", "", forConsole},
	{"GET /v1/console/stuck", "", "", forConsole},
	{"GET /v1/console/upcoming", "", "", forConsole},
	{"GET /v1/console/people", "/v1/console/people?q=ann", "", forConsole},
	{"GET /v1/places", "/v1/places?q=high", "", forDesk},
	{"GET /v1/arrivals", "/v1/arrivals?lat=1&lng=1", "", forDesk},
	{"GET /v1/trips/{id}/arrivals", "", "", forDesk},
	{"POST /v1/fares/sample", "", `{"tariff":{"currency":"NOK","time_zone":"UTC","base":1,"per_km":1,"per_minute":1},"distance_m":1,"duration_s":1}`, forDesk},
	{"GET /v1/settings", "", "", forDesk},
	{"PATCH /v1/settings", "", `{}`, forOperator},
}...)

func TestEveryRouteHasARuleAndARowInTheTable(t *testing.T) {
	tested := map[string]bool{}
	for _, row := range accessTable {
		tested[row.pattern] = true
	}
	for pattern, stated := range api.Rules() {
		if !stated || !tested[pattern] {
			t.Errorf("%s: has a rule: %v; has a row in accessTable: %v", pattern, stated, tested[pattern])
		}
		delete(tested, pattern)
	}
	if len(tested) > 0 {
		t.Errorf("these are not routes: %v", tested)
	}
}

// secured is a node with a secret.
type secured struct {
	url string
	key []byte
}

// token is for a caller written as "role:subject".
func (s secured) token(t *testing.T, caller string, ttl time.Duration) string {
	role, subject, _ := strings.Cut(caller, ":")
	return testkit.Must(auth.Sign(s.key, auth.Caller{Role: auth.Role(role), Subject: subject}, time.Now().Add(ttl)))(t)
}

func (s secured) as(t *testing.T, caller string) *client.Client {
	c := testkit.Must(client.New(client.Config{URLs: []string{s.url}, Token: s.token(t, caller, time.Hour), Timeout: patience}))(t)
	t.Cleanup(c.Close)
	return c
}

func (s secured) curl(t *testing.T, caller, request, body string) response {
	t.Helper()
	w := &world{T: t, urls: []string{s.url}}
	if caller == "none" {
		return w.curl(request, body)
	}
	return w.curl(request, body, "Authorization", "Bearer "+s.token(t, caller, time.Hour))
}

// world is a backend's.
func (s secured) world(t *testing.T) *world {
	w := newWorld(t, []string{s.url})
	w.Client = s.as(t, "backend")
	w.nodes = []*client.Client{w.Client}
	return w
}

func TestWithASecret(t *testing.T) {
	t.Parallel()
	shared := testkit.Must(auth.ParseSecret(auth.GenerateSecret()))(t)
	cluster := testnode.New(t, func(_ int, c *node.Config) { c.Dev, c.Secret = true, shared })
	cluster.Add()
	s := secured{url: cluster.URLs()[0], key: shared.TokenKeys()[0]}
	s.curl(t, forOperator, "PUT /v1/tariffs/default",
		`{"currency":"USD","time_zone":"UTC","base":500,"per_km":100,"per_minute":10,"commission_percent":20}`).want(t, 200)
	s.curl(t, forOperator, "PATCH /v1/settings", `{"offer_timeout_s":120}`).want(t, 200)

	// The table takes backups, which pause the delivery of outboxes, and a held-up offer goes to another driver.
	t.Run("table", s.testTable)
	for name, test := range map[string]func(*testing.T){
		"views": s.testViews, "operators": s.testOperatorActions, "tokens": s.testTokens, "upcoming": s.testUpcomingWork, "details": s.testDetails,
		"books": s.testBooks,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (s secured) testTable(t *testing.T) {
	w := s.world(t)
	ann := client.DriverAction{DriverID: "ann"}
	id := testkit.Must(w.RequestTrip(t.Context(), client.TripRequest{RiderID: "rita", Pickup: w.town, Dropoff: w.north(900)}))(t).ID
	testkit.Must(testnode.AwaitOffer(t.Context(), w.Client, id, "ann", w.town))(t)
	testkit.Must(w.Accept(t.Context(), id, ann))(t)
	testkit.Must(w.Start(t.Context(), id, ann))(t)
	testkit.Must(w.Complete(t.Context(), id, ann))(t)

	for _, row := range accessTable {
		request := row.pattern
		if method, _, ok := strings.Cut(row.pattern, " "); !ok {
			request = "GET " + row.path
		} else if row.path != "" {
			request = method + " " + row.path
		}
		for caller := range strings.FieldsSeq(forAnyone) {
			got := s.curl(t, caller, strings.ReplaceAll(request, "{id}", id), row.body)
			var right bool
			switch {
			case slices.Contains(strings.Fields(row.allowed), caller):
				right = got.status < 500 && !slices.Contains([]int{401, 403, 405, 429}, got.status)
			case caller == "none":
				right = got.status == http.StatusUnauthorized && got.header.Get("WWW-Authenticate") != ""
			default:
				right = got.status == http.StatusForbidden
			}
			if !right {
				t.Errorf("%s %s as %s: %d %.200q; it is for %s", request, row.body, caller, got.status, got.body, row.allowed)
			}
		}
	}

	for _, list := range []string{"GET /v1/trips", "GET /v1/ledger"} {
		for caller := range strings.FieldsSeq(strings.TrimPrefix(forTokens, forDesk)) {
			got := s.curl(t, caller, list, "")
			if own := caller == "driver:ann" || caller == "rider:rita"; got.status != 200 || strings.Contains(got.body, id) != own {
				t.Errorf("%s as %s: %d %s", list, caller, got.status, got.body)
			}
		}
	}
}

// wantHidden fails if a reply's JSON holds any of the texts.
func wantHidden[T any](t *testing.T, what string, reply T, texts ...string) {
	t.Helper()
	data := string(testkit.Must(json.Marshal(reply))(t))
	for _, text := range texts {
		if strings.Contains(data, text) {
			t.Errorf("%s shows %s: %s", what, text, data)
		}
	}
}

func (s secured) testViews(t *testing.T) {
	w, ctx := s.world(t), t.Context()
	first, second := w.park("first", w.north(100)), w.park("second", w.north(600))
	rider, leaver, driver := s.as(t, "rider:"+w.id("rita")), s.as(t, "driver:"+first.DriverID), s.as(t, "driver:"+second.DriverID)
	const located = `"driver_location":{`

	cars := testkit.Must(rider.Nearby(ctx, client.NearbyQuery{Center: w.town}))(t)
	if wantHidden(t, "a rider's nearby", cars, `"id"`); len(cars.Drivers) != 2 {
		t.Errorf("a rider finds %+v", cars)
	}
	for _, car := range cars.Drivers {
		if car.Point == w.north(100) || car.Point == w.north(600) {
			t.Errorf("a rider sees exactly where a car is: %+v", car)
		}
	}
	s.curl(t, "rider:rita", "GET /v1/nearby?lat=1&lng=1&requires=ramp", "").wantProblem(t, 403, "forbidden", "requires")
	wantHidden(t, "a rider's quote", testkit.Must(rider.Quote(ctx, client.QuoteRequest{Pickup: &w.town, Dropoff: new(w.north(900))}))(t), "commission")

	id := testkit.Must(rider.RequestTrip(ctx, w.ride("rita")))(t).ID
	if w.awaitTrip(id, client.TripOffered, first.DriverID).DriverLocation == nil {
		t.Error("a backend does not see the car that has the offer")
	}
	wantHidden(t, "a rider's offered trip", testkit.Must(rider.Trip(ctx, id))(t), located, first.DriverID, `_eta":"`)

	testkit.Must(leaver.Accept(ctx, id, first))(t)
	leave := client.Cancellation{By: client.ByDriver, DriverID: first.DriverID, Reason: "flat tyre", IdempotencyKey: "once"}
	testkit.Must(leaver.Cancel(ctx, id, leave))(t)
	w.awaitTrip(id, client.TripOffered, second.DriverID)
	wantHidden(t, "the next driver's trip", testkit.Must(driver.Accept(ctx, id, second))(t), first.DriverID, "flat tyre")
	wantHidden(t, "the first driver's retry", testkit.Must(leaver.Cancel(ctx, id, leave))(t), second.DriverID, located)
	if read, late := statusOf(leaver.Trip(ctx, id)), statusOf(leaver.Accept(ctx, id, first)); read != 403 || late != 409 {
		t.Errorf("the first driver's read gives %d, and a late accept %d", read, late)
	}

	accepted := testkit.Must(rider.Trip(ctx, id))(t)
	if wantHidden(t, "a rider's accepted trip", accepted, first.DriverID, "flat tyre", "commission"); accepted.DriverLocation == nil {
		t.Error("a rider does not see the car on its way")
	}
	testkit.Must(driver.Start(ctx, id, second))(t)
	testkit.Must(driver.Heartbeat(ctx, second.DriverID, fixAt(w.town)))(t)
	if fare := testkit.Must(driver.Complete(ctx, id, second))(t).Fare; fare.Commission == 0 {
		t.Errorf("a driver does not see the commission: %+v", fare)
	}
	wantHidden(t, "a rider's ended trip", testkit.Must(rider.Trip(ctx, id))(t), located, "commission")
	listed := testkit.Must(rider.TripPage(ctx, client.TripFilter{}, ""))(t)
	if wantHidden(t, "a rider's list", listed, first.DriverID, "commission"); len(listed.Trips) != 1 {
		t.Errorf("a rider lists %+v", listed)
	}
	wantHidden(t, "a rider's trip as it is sent", s.curl(t, "rider:"+w.id("rita"), "GET /v1/trips/"+id, "").body, "commission")
	for request, body := range map[string]string{"POST /v1/trips/" + id + "/tips": `{"amount":100}`, "GET /v1/ledger?trip_id=" + id: ""} {
		got := s.curl(t, "rider:"+w.id("rita"), request, body)
		got.want(t, 200, `"account":"rider:`)
		wantHidden(t, request, got.body, "driver:", "platform")
	}
}

func (s secured) testOperatorActions(t *testing.T) {
	w, ctx, olga := s.world(t), t.Context(), s.as(t, forOperator)
	wantLast := func(trip client.Trip, want string) {
		t.Helper()
		c := trip.History[len(trip.History)-1]
		if got := fmt.Sprintf("%s by %s (%s): %s", c.Status, c.By, c.Actor, c.Reason); got != want {
			t.Errorf("the history ends with %q, want %q", got, want)
		}
	}
	wantLast(testkit.Must(w.Cancel(ctx, w.request("a"), client.Cancellation{By: client.ByOperator, Reason: "storm"}))(t), "cancelled by operator (backend): storm")
	wantLast(testkit.Must(olga.Cancel(ctx, w.request("b"), client.Cancellation{By: client.ByRider, Reason: "rang"}))(t), "cancelled by rider (operator:olga): rang")

	wantLast(testkit.Must(s.as(t, "dispatcher:dee").Cancel(ctx, w.request("d"), client.Cancellation{By: client.ByRider}))(t), "cancelled by rider (dispatcher:dee): ")

	car, id := w.park("car", w.town), w.request("c")
	w.awaitTrip(id, client.TripOffered, car.DriverID)
	testkit.Must(w.Accept(ctx, id, car))(t)
	force := "POST /v1/trips/" + id + "/force-complete"
	s.curl(t, forOperator, force, `{"reason":"early"}`).wantProblem(t, 409, "wrong_state", "cancel it instead")
	testkit.Must(w.Start(ctx, id, car))(t)
	s.curl(t, forOperator, force, `{"reason":" "}`).wantProblem(t, 422, "invalid_field", "reason")
	for range 2 {
		ended := testkit.Must(olga.ForceComplete(ctx, id, client.ForcedCompletion{Reason: "dead phone"}))(t)
		if wantLast(ended, "completed by operator (operator:olga): dead phone"); ended.Fare.Total != ended.Quote.Total {
			t.Errorf("billed %+v for the quote %+v", ended.Fare, ended.Quote)
		}
	}
	w.awaitDriver(car.DriverID, client.DriverAvailable)
	for _, person := range []string{"rider:" + w.id("c"), "driver:" + car.DriverID} {
		wantHidden(t, person+"'s trip", testkit.Must(s.as(t, person).Trip(ctx, id))(t), "olga", "dead phone")
	}
}

func (s secured) testTokens(t *testing.T) {
	issued := testkit.Must(s.as(t, "backend").IssueToken(t.Context(), client.TokenRequest{Role: "rider", Subject: "una", TTLS: 600}))(t)
	if left := time.Until(issued.ExpiresAt); left > 601*time.Second || left < 600*time.Second-patience {
		t.Errorf("the token lasts %v", left)
	}
	w := &world{T: t, urls: []string{s.url}}
	send := func(header string) response { return w.curl("GET /v1/trips?rider_id=una", "", "Authorization", header) }
	send("Bearer "+issued.Token).want(t, 200)
	send("bearer   "+issued.Token).want(t, 200)
	send(issued.Token).wantProblem(t, 401, "token_required", "Authorization: Bearer")
	send("Bearer nonsense").wantProblem(t, 401, "token_invalid", "JWT")
	send("Bearer "+s.token(t, forOperator, -time.Minute)).wantProblem(t, 401, "token_expired", "expired")
	send("Bearer "+secured{key: []byte("another cluster's")}.token(t, forOperator, time.Hour)).wantProblem(t, 401, "token_invalid", "secret")
	s.curl(t, "backend", "POST /v1/tokens", `{"role":"operator","subject":"me"}`).wantProblem(t, 422, "invalid_field", "role")
	s.curl(t, "backend", "POST /v1/tokens", `{"role":"dispatcher","subject":"me"}`).wantProblem(t, 422, "invalid_field", "role")
	s.curl(t, "backend", "POST /v1/tokens", `{"role":"rider"}`).wantProblem(t, 422, "invalid_field", "subject is required")
	monitor := "Bearer " + testkit.Must(s.as(t, "backend").IssueToken(t.Context(), client.TokenRequest{Role: "monitor"}))(t).Token
	w.curl("GET /metrics", "", "Authorization", monitor).want(t, 200, "hailring_ready")
	send(monitor).wantProblem(t, 403, "forbidden", "monitor")
	s.curl(t, forOperator, "GET /debug/pprof/cmdline", "").want(t, 404)
	s.curl(t, "none", "GET /openapi.json", "").want(t, 200, `"scheme":"bearer"`, `"security":[{"token":["operator"]},{"token":["backend"]}]`)
}
