package api_test

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

func collectIDs[T any](w *world, items iter.Seq2[T, error], id func(T) string) (ids []string) {
	w.Helper()
	for item, err := range items {
		if err != nil {
			w.Fatal(err)
		}
		ids = append(ids, id(item))
	}
	return ids
}

func (w *world) vehicleIDs(filter client.VehicleFilter) []string {
	return collectIDs(w, w.Vehicles(w.Context(), filter), func(v client.FleetVehicle) string { return v.ID })
}

func TestTheFleetOnThreeNodes(t *testing.T) {
	t.Parallel()
	cluster := testnode.Start(t, 3)
	newWorld(t, cluster.URLs()).change(patient)
	runInOrder(t, cluster.URLs(), anImportIsListedAndFiltered, aBadImportChangesNothing, aVehicleIsDeletedOnceItIsFree, driversAreListed)
}

func anImportIsListedAndFiltered(w *world) {
	var fleet []client.ImportedVehicle
	for i := range 300 {
		v := client.VehicleUpdate{Seats: 4 + i%3, Plate: fmt.Sprintf("AB-%03d", i), Make: "Škoda", Tags: [][]string{nil, {"pets", "lift"}}[i%2]}
		fleet = append(fleet, client.ImportedVehicle{ID: fmt.Sprintf("car é%03d", i), VehicleUpdate: v})
	}
	request := client.VehicleImport{Vehicles: fleet, IdempotencyKey: "monday"}
	if got := testkit.Must(w.ImportVehicles(w.Context(), request))(w.T); got != (client.ImportResult{Imported: 300}) {
		w.Fatalf("got %+v", got)
	}
	testkit.Must(w.UpdateDriver(w.Context(), w.id("ann"), shiftIn(fleet[7].ID)))(w.T)
	for name, c := range map[string]struct {
		filter client.VehicleFilter
		wanted func(i int) bool
	}{
		"all":     {client.VehicleFilter{PageSize: 7}, func(int) bool { return true }},
		"make":    {client.VehicleFilter{Search: "škoda", PageSize: 500}, func(int) bool { return true }},
		"plate":   {client.VehicleFilter{Search: "ab 12"}, func(i int) bool { return i/10 == 12 }},
		"fitting": {client.VehicleFilter{Seats: 5, Requires: []string{"pets"}, PageSize: 30}, func(i int) bool { return i%3 > 0 && i%2 == 1 }},
		"in use":  {client.VehicleFilter{InUse: new(true)}, func(i int) bool { return i == 7 }},
		"free":    {client.VehicleFilter{InUse: new(false)}, func(i int) bool { return i != 7 }},
	} {
		var want []string
		for i, v := range fleet {
			if c.wanted(i) {
				want = append(want, v.ID)
			}
		}
		if got := w.vehicleIDs(c.filter); !slices.Equal(got, want) {
			w.Errorf("%s: got %v, want %v", name, got, want)
		}
	}

	testkit.Must(w.PutVehicle(w.Context(), fleet[0].ID, client.VehicleUpdate{Seats: 9}))(w.T)
	testkit.Must(w.ImportVehicles(w.Context(), request))(w.T)
	if v := testkit.Must(w.Vehicle(w.Context(), fleet[0].ID))(w.T); v.Seats != 9 || v.Plate != "" {
		w.Errorf("a retry of the import undid a later edit: %+v", v)
	}
	w.curl("GET /v1/vehicles?cursor=*", "").wantProblem(w.T, 422, "invalid_field", "cursor")
}

func aBadImportChangesNothing(w *world) {
	for last, detail := range map[string]string{
		`{"id":"b","seats":0}`:                "vehicles[1].seats",
		`{"id":"b/c","seats":4}`:              "vehicles[1]: vehicle id",
		`{"id":"b","seats":4,"plate":"A\nB"}`: "vehicles[1]: plate",
		`{"id":"good","seats":4}`:             "vehicles[1] has the id of vehicles[0]",
	} {
		w.curl("POST /v1/vehicles", `{"vehicles":[{"id":"good","seats":4},`+last+`]}`).wantProblem(w.T, 422, "invalid_field", detail)
	}
	w.curl("GET /v1/vehicles?search=good", "").want(w.T, 200, `{"vehicles":[],"cursor":null}`)
}

func aVehicleIsDeletedOnceItIsFree(w *world) {
	const body = `{"seats":4,"plate":"GONE"}`
	w.curl("PUT /v1/vehicles/old", body, "Idempotency-Key", "put").want(w.T, 200)
	testkit.Must(w.UpdateDriver(w.Context(), w.id("ann"), shiftIn("old")))(w.T)
	w.curl("DELETE /v1/vehicles/old", "").wantProblem(w.T, 409, "vehicle_taken", w.id("ann"))
	testkit.Must(w.UpdateDriver(w.Context(), w.id("ann"), endShift))(w.T)
	w.curl("DELETE /v1/vehicles/old", "", "Idempotency-Key", "delete").want(w.T, 204)
	w.curl("PUT /v1/vehicles/old", body, "Idempotency-Key", "put").want(w.T, 200, "GONE")

	w.curl("GET /v1/vehicles/old", "").wantProblem(w.T, 404, "vehicle_not_found", "old")
	w.curl("DELETE /v1/vehicles/old", "").wantProblem(w.T, 404, "vehicle_not_found", "old")
	w.curl("GET /v1/vehicles?search=old", "").want(w.T, 200, `"vehicles":[]`)
	w.curl("PUT /v1/drivers/"+w.id("ann"), `{"status":"available","vehicle_id":"old"}`).wantProblem(w.T, 422, "vehicle_not_found", "old")

	w.curl("PUT /v1/vehicles/old", body).want(w.T, 200)
	w.curl("DELETE /v1/vehicles/old", "", "Idempotency-Key", "delete").want(w.T, 204)
	w.curl("GET /v1/vehicles/old", "").want(w.T, 200, "GONE")
}

func driversAreListed(w *world) {
	var roaming []string // they have sent only heartbeats, so have no record
	var fixes []client.DriverFix
	for i := range 40 {
		roaming = append(roaming, w.id(fmt.Sprintf("r%02d", i)))
		fixes = append(fixes, client.DriverFix{DriverID: roaming[i], Fix: fixAt(w.north(20_000))})
	}
	testkit.Must(w.UpdateDriver(w.Context(), w.id("off"), endShift))(w.T)
	testkit.Must(w.UpdateDriver(w.Context(), w.id("ann"), shiftIn(w.register("van", 6, "ramp"))))(w.T)
	ann := w.park("ann", w.town)
	trip := w.awaitTrip(w.request("rita"), client.TripOffered, ann.DriverID)
	testkit.Must(w.Accept(w.Context(), trip.ID, ann))(w.T)
	w.awaitDriver(ann.DriverID, client.DriverOnTrip)
	lat, lng := w.town.Lat, w.town.Lng
	w.curl("PUT /v1/fences/cities", fmt.Sprintf(`{"type":"FeatureCollection","features":[{"type":"Feature","id":"town","properties":{},
		"geometry":{"type":"Polygon","coordinates":[[[%[1]v,%[3]v],[%[2]v,%[3]v],[%[2]v,%[4]v],[%[1]v,%[4]v],[%[1]v,%[3]v]]]}}]}`,
		lng-.1, lng+.1, lat-.1, lat+.1)).want(w.T, 200)

	for _, c := range []struct {
		filter client.DriverFilter
		want   []string
	}{
		{client.DriverFilter{PageSize: 3}, append([]string{ann.DriverID, w.id("off")}, roaming...)},
		{client.DriverFilter{Status: client.DriverAvailable, PageSize: 7}, roaming},
		{client.DriverFilter{Status: client.DriverOffline}, []string{w.id("off")}},
		{client.DriverFilter{Status: client.DriverOnTrip}, []string{ann.DriverID}},
		{client.DriverFilter{Requires: []string{"ramp"}}, []string{ann.DriverID}},
		{client.DriverFilter{City: "town"}, []string{ann.DriverID}},
	} {
		testkit.Must(w.Heartbeats(w.Context(), fixes))(w.T)
		got := collectIDs(w, w.Drivers(w.Context(), c.filter), func(d client.Driver) string { return d.ID })
		if got = slices.DeleteFunc(got, func(id string) bool { return !strings.HasSuffix(id, w.id("")) }); !slices.Equal(got, c.want) {
			w.Errorf("%+v: got %v, want %v", c.filter, got, c.want)
		}
	}
}

func TestARideShowsItsCarAndIsReported(t *testing.T) {
	t.Parallel()
	w := devWorld(t)
	ctx := t.Context()
	w.curl("GET /v1/reports/trips", "").want(t, 200, `"rows":[]`, `"served_share":null`, `"revenue":[]`)
	testkit.Must(w.UpdateDriver(ctx, w.id("ann"), shiftIn(w.register("cab", 4))))(t)
	car := client.VehicleUpdate{Seats: 4, Plate: "AB12 CDE", Make: "Toyota", Model: "Prius", Colour: "silver"}
	testkit.Must(w.PutVehicle(ctx, w.id("cab"), car))(t) // reaches the driver who has it
	ann := w.park("ann", w.town)
	trip := w.awaitTrip(w.request("rita"), client.TripOffered, ann.DriverID)
	testkit.Must(w.Accept(ctx, trip.ID, ann))(t)
	w.curl("GET /v1/trips/"+trip.ID, "").want(t, 200, `"plate":"AB12 CDE","make":"Toyota","model":"Prius","colour":"silver"`)
	testkit.Must(w.Start(ctx, trip.ID, ann))(t)
	trip = testkit.Must(w.ForceComplete(ctx, trip.ID, client.ForcedCompletion{Reason: "flat phone"}))(t)
	w.curl("POST /v1/trips/"+trip.ID+"/tips", `{"amount":50}`).want(t, 200)
	w.curl("POST /v1/trips/"+trip.ID+"/refunds", `{"amount":20,"reason":"late"}`).want(t, 200)
	testkit.Must(w.UpdateDriver(ctx, ann.DriverID, endShift))(t)
	testkit.Must(w.Cancel(ctx, w.request("sam"), client.Cancellation{By: client.ByRider}))(t)
	w.request("tom")

	report := testkit.Must(w.TripReport(ctx, client.ReportQuery{TimeZone: "Asia/Kathmandu", Interval: client.WholePeriod, GroupBy: client.GroupByDriver}))(t)
	waitS := int64(trip.History[len(trip.History)-2].Time.Sub(trip.CreatedAt).Round(time.Second).Seconds())
	want := client.TripFigures{
		Requests: 3, Open: 1, Completed: 1, Cancelled: 1, CancelledBy: client.Cancellations{Rider: 1}, ServedShare: new(0.5),
		Wait:    &client.Waits{Count: 1, P50S: waitS, P90S: waitS, P95S: waitS, P99S: waitS, MaxS: waitS},
		Revenue: []client.Revenue{{Currency: "USD", Fares: trip.Fare.Total, Refunds: 20, Net: trip.Fare.Total - 20, Tips: 50}},
	}
	if !reflect.DeepEqual(report.Total, want) || len(report.Rows) != 2 || string(report.Rows[1].DriverID) != ann.DriverID || report.Rows[1].Requests != 1 {
		t.Errorf("got %+v, want the total %+v", report, want)
	}

	w.curl("GET /v1/reports/trips?from=2026-03-08&to=2026-03-09&time_zone=America/New_York", "").
		want(t, 200, `"from":"2026-03-08T00:00:00-05:00","to":"2026-03-09T00:00:00-04:00"`)
	for query, detail := range map[string]string{
		"time_zone=Mars/Tharsis": "time_zone", "time_zone=Local": "time_zone", "interval=week": "interval", "from=01/02/2026": "from",
		"from=2026-03-01&to=2026-03-01": "after from", "from=2024-01-01&to=2026-01-01": "400 days", "from=0001-01-01&to=0001-01-02": "1970",
	} {
		w.curl("GET /v1/reports/trips?"+query, "").wantProblem(t, 422, "invalid_field", detail)
	}
}
