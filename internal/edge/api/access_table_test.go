package api_test

import (
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/edge/api"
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
