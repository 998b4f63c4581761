package api_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

const plainTariff = `"currency":"USD","time_zone":"UTC","base":300,"per_km":200,"per_minute":50`

// devWorld has a node to itself, with a default tariff.
func devWorld(t *testing.T) *world {
	cluster := testnode.New(t, func(_ int, c *node.Config) { c.Dev = true })
	cluster.Add()
	w := newWorld(t, cluster.URLs())
	w.change(patient)
	w.curl("PUT /v1/tariffs/default", "{"+plainTariff+"}").want(t, 200)
	return w
}

// operations gives each path's methods, and whether they take a JSON body.
func operations(t *testing.T, url string) map[string]map[string]bool {
	var document struct {
		Paths map[string]map[string]struct {
			RequestBody struct{ Content map[string]json.RawMessage }
		}
	}
	if err := json.Unmarshal([]byte(curl(t, url, "GET /openapi.json", "").body), &document); err != nil {
		t.Fatal(err)
	}
	paths := map[string]map[string]bool{}
	for path, methods := range document.Paths {
		paths[path] = map[string]bool{}
		for method, op := range methods {
			content := op.RequestBody.Content
			paths[path][strings.ToUpper(method)] = content == nil || content["application/json"] != nil
		}
	}
	return paths
}

func TestAMisspeltNameIsRefusedWithTheNearest(t *testing.T) {
	server, _ := serve(t, nil)
	const ride = `{"rider_id":"r",` + ends
	for _, tc := range []struct{ request, body, unknown, nearest string }{
		{"POST /v1/trips", ride + `,"pickupAt":"2030-01-02T15:04:05Z"}`, "pickupAt", "pickup_at"},
		{"POST /v1/trips", ride + `,"paymentMethod":"pm_1"}`, "paymentMethod", "payment"},
		{"POST /v1/trips", ride + `,"payment":{"customer":"cus_1","paymentMethod":"pm_1"}}`, "payment.paymentMethod", "payment.payment_method"},
		{"POST /v1/trips", `{"RIDER_ID":null,` + ends + `}`, "RIDER_ID", "rider_id"},
		{"POST /v1/quotes", `{"pickup":{"lat":1,"long":2}}`, "pickup.long", "pickup.lng"},
		{"GET /v1/trips?riderId=r", "", "riderId", "rider_id"},
		{"GET /v1/trips?limit=1&driver;id", "", "driver;id", "driver_id"},
		{"PUT /v1/tariffs/default", "{" + plainTariff + `,"minimum_fare":500}`, "minimum_fare", "minimum"},
		{"PUT /v1/tariffs/default", "{" + plainTariff + `,"periods":[{"from":"22:00","to":"06:00","factor":2,"day":["sat"]}]}`, "periods[0].day", "periods[0].days"},
		{"PATCH /v1/settings", `{"offer_timeout":30}`, "offer_timeout", "offer_timeout_s"},
		{"PUT /v1/drivers/d", `{"status":"available","vehicle":"van"}`, "vehicle", "vehicle_id"},
		{"PUT /v1/fences/parks?id_prop=x", `{}`, "id_prop", "id_property"},
	} {
		curl(t, server.URL, tc.request, tc.body).wantProblem(t, 422, "invalid_field", `"`+tc.unknown+`": the nearest known is "`+tc.nearest+`"`)
	}
}

func TestEveryRouteRefusesUnknownNames(t *testing.T) {
	server, _ := serve(t, nil)
	fixes := map[string]bool{"/v1/locations": true, "/v1/drivers/{id}/location": true}
	for path, methods := range operations(t, server.URL) {
		for method, takesJSON := range methods {
			request := method + " " + regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "x")
			curl(t, server.URL, request+"?oops=1", "").wantProblem(t, 422, "invalid_field", `unknown query parameter "oops"`)
			if takesJSON && !fixes[path] {
				curl(t, server.URL, request, `{"oops":1}`).wantProblem(t, 422, "invalid_field", `unknown field "oops"`)
			}
		}
	}
}

func TestTheRefusalOfUnknownNamesIsBounded(t *testing.T) {
	server, _ := serve(t, nil)
	var fields, parameters []string
	for i := range 200 {
		name := strings.Repeat("x", 100+i)
		fields, parameters = append(fields, `"\n`+name+`":1`), append(parameters, "%FF"+name)
	}
	for request, body := range map[string]string{
		"POST /v1/trips": "{" + strings.Join(fields, ",") + "}", "GET /v1/trips?" + strings.Join(parameters, "&"): "",
	} {
		got := curl(t, server.URL, request, body)
		if got.wantProblem(t, 422, "invalid_field", `unknown`); len(got.body) > 1000 {
			t.Errorf("the refusal has %d bytes", len(got.body))
		}
	}
}

func TestFixesIgnoreExtras(t *testing.T) {
	t.Parallel()
	w := devWorld(t)
	const fix = `"lat":5,"lng":5,"battery":{"level":80}`
	w.curl("POST /v1/drivers/ann/location", "{"+fix+"}").want(t, 200)
	w.curl("POST /v1/locations", `{"gateway":"g1","locations":[{"driver_id":"ann",`+fix+`}]}`).want(t, 200, `"accepted":1`)
	w.curl("POST /v1/quotes", `{"trail":[{"time":"2026-01-02T15:04:05Z",`+fix+`},{"time":"2026-01-02T15:04:15Z","lat":5.001,"lng":5}]}`).
		want(t, 200, `"basis":"trail"`)
}

func TestWhatAGetReturnsCanBeSentBack(t *testing.T) {
	t.Parallel()
	w := devWorld(t)
	sendBack := func(method, path string) {
		t.Helper()
		read := w.curl("GET "+path, "")
		read.want(t, 200)
		w.curl(method+" "+path, read.body).want(t, 200)
	}
	w.curl("PUT /v1/vehicles/van", `{"seats":6,"tags":["ramp"]}`).want(t, 200)
	w.curl("PUT /v1/drivers/bob", `{"status":"available","vehicle_id":"van"}`).want(t, 200)
	w.curl("PUT /v1/fences/parks", `{"type":"Polygon","coordinates":[[[1,1],[2,1],[2,2],[1,1]]]}`).want(t, 200)
	w.curl("PUT /v1/tariffs/oslo", "{"+plainTariff+`,"periods":[{"from":"22:00","to":"06:00","factor":2,"days":["sat"]}],`+
		`"zone_fees":[{"zone":"parks/0","pickup":1}],"flat_fares":[{"from":"parks/0","to":"parks/1","amount":9}]}`).want(t, 200, "warnings")
	w.curl("PUT /v1/drivers/bob/profile", `{"name":"Bob","vehicles":["van"],"metadata":{"a":"b"}}`).want(t, 200)
	w.curl("PUT /v1/riders/sam/profile", `{"card":{"customer":"cus_1","payment_method":"pm_1"},"suspended":true}`).want(t, 200)
	w.curl("PUT /v1/cluster/region", `{"name":"eu"}`).want(t, 200)
	w.curl("PUT /v1/regions/eu", `{"urls":["https://eu.example"],"area":{"type":"Polygon","coordinates":[[[1,1],[2,1],[2,2],[1,1]]]}}`).want(t, 200)
	endpoint := httptest.NewServer(http.NotFoundHandler())
	defer endpoint.Close()
	hook := testkit.Must(w.CreateWebhook(t.Context(), client.WebhookRequest{URL: endpoint.URL}))(t)
	examples := map[string]string{
		"/v1/drivers/{id}/profile": "/v1/drivers/bob/profile", "/v1/riders/{id}/profile": "/v1/riders/sam/profile", "/v1/regions/{name}": "/v1/regions/eu",
		"/v1/drivers/{id}": "/v1/drivers/bob", "/v1/vehicles/{id}": "/v1/vehicles/van", "/v1/fences/{layer}": "/v1/fences/parks",
		"/v1/tariffs/{city}": "/v1/tariffs/oslo", "/v1/settings": "/v1/settings", "/v1/webhooks/{id}": "/v1/webhooks/" + hook.ID,
		"/v1/trips/{id}": "/v1/trips/" + w.book(client.TripRequest{Stops: []client.TripStop{{Point: w.north(500), PIN: "1234"}}, PickupAt: time.Now().Add(time.Hour)}).ID,
	}
	for path, methods := range operations(t, w.urls[0]) {
		_, readable := methods["GET"]
		for method := range methods {
			if !readable || method != "PUT" && method != "PATCH" {
				continue
			}
			if examples[path] == "" {
				t.Fatalf("%s %s has no example", method, path)
			}
			sendBack(method, examples[path])
		}
	}

	ann, id := w.park("ann", w.town), w.request("rita")
	path := "/v1/drivers/" + ann.DriverID
	w.awaitTrip(id, client.TripOffered, ann.DriverID)
	sendBack("PUT", path)
	testkit.Must(w.Accept(t.Context(), id, ann))(t)
	w.curl("PUT "+path, `{"status":"offline"}`).want(t, 200)
	w.awaitDriver(ann.DriverID, client.DriverOnTrip)
	sendBack("PUT", path)
	w.curl("PUT "+path, `{"status":"offered"}`).wantProblem(t, 422, "invalid_field", "status must be one of available, offline")
	w.curl("PUT "+path, `{"status":"on_trip","vehicle_id":"van"}`).wantProblem(t, 422, "invalid_field", "vehicle_id")
	testkit.Must(w.Cancel(t.Context(), id, client.Cancellation{By: client.ByOperator, Reason: "storm"}))(t)
	w.awaitDriver(ann.DriverID, client.DriverOffline) // sending on_trip back has not undone the end of the shift
}
