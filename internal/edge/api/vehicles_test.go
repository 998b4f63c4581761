package api_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

var endShift = client.DriverUpdate{Status: client.DriverOffline}

func shiftIn(vehicleID string) client.DriverUpdate {
	return client.DriverUpdate{Status: client.DriverAvailable, VehicleID: vehicleID}
}

func (w *world) register(name string, seats int, tags ...string) string {
	w.Helper()
	return testkit.Must(w.PutVehicle(w.Context(), w.id(name), client.VehicleUpdate{Seats: seats, Tags: tags}))(w.T).ID
}

// wantDriving checks both ends of a claim.
func (w *world) wantDriving(driverID, vehicleID string) {
	w.Helper()
	d, v := testkit.Must(w.Driver(w.Context(), driverID))(w.T), testkit.Must(w.Vehicle(w.Context(), vehicleID))(w.T)
	if string(d.VehicleID) != vehicleID || string(v.DriverID) != driverID {
		w.Fatalf("%s is in %q, and %s is with %q", driverID, d.VehicleID, vehicleID, v.DriverID)
	}
}

func driversRaceForOneCar(w *world) {
	var drivers, own []string
	for i := range w.nodes {
		drivers, own = append(drivers, w.id(fmt.Sprint("driver", i))), append(own, w.register(fmt.Sprint("own", i), 4))
	}
	van := w.register("van", 6)
	for range 5 {
		for i, id := range drivers {
			testkit.Must(w.UpdateDriver(w.Context(), id, shiftIn(own[i])))(w.T)
		}
		eventually(w.T, "the van is free", func() bool { return testkit.Must(w.Vehicle(w.Context(), van))(w.T).DriverID == "" })
		got := make([]int, len(drivers))
		var racers sync.WaitGroup
		for i, node := range w.nodes {
			racers.Go(func() { got[i] = statusOf(node.UpdateDriver(w.Context(), drivers[i], shiftIn(van))) })
		}
		racers.Wait()
		if !slices.Equal(slices.Sorted(slices.Values(got)), []int{200, 409, 409}) {
			w.Fatalf("got %v", got)
		}
		winner := slices.Index(got, 200)
		for i, id := range drivers {
			if i != winner {
				w.wantDriving(id, own[i])
			}
		}
		w.wantDriving(drivers[winner], van)

		next := (winner + 1) % len(drivers)
		testkit.Must(w.nodes[winner].UpdateDriver(w.Context(), drivers[winner], endShift))(w.T)
		testkit.Must(w.nodes[next].UpdateDriver(w.Context(), drivers[next], shiftIn(van)))(w.T)
	}
}

func oneDriverRacesForTwoCars(w *world) {
	ann, cars := w.id("ann"), []string{w.register("a", 4), w.register("b", 4)}
	var racers sync.WaitGroup
	for i, car := range cars {
		racers.Go(func() {
			if got := statusOf(w.nodes[i].UpdateDriver(w.Context(), ann, shiftIn(car))); got != 200 && got != 409 {
				w.Errorf("got %d", got)
			}
		})
	}
	racers.Wait()
	won := slices.Index(cars, string(testkit.Must(w.Driver(w.Context(), ann))(w.T).VehicleID))
	if won < 0 {
		w.Fatal("neither request won")
	}
	w.wantDriving(ann, cars[won])
	testkit.Must(w.UpdateDriver(w.Context(), w.id("bea"), shiftIn(cars[1-won])))(w.T)
}

func tripInAVehicle(w *world) {
	van, cab := w.register("van", 6, "ramp", "pet"), w.register("cab", 4)
	near, far := w.park("near", w.north(10)), w.park("far", w.north(900))
	testkit.Must(w.UpdateDriver(w.Context(), far.DriverID, shiftIn(van)))(w.T)
	w.awaitNearby(client.NearbyQuery{Center: w.town, Limit: 1, Requires: []string{"ramp", "pet"}}, far.DriverID)
	w.awaitNearby(client.NearbyQuery{Center: w.town, Requires: []string{"ramp", "xl"}})

	request := w.ride("rider")
	request.Seats, request.Requires = 5, []string{"ramp"}
	id := testkit.Must(w.RequestTrip(w.Context(), request))(w.T).ID
	if v := w.awaitTrip(id, client.TripOffered, far.DriverID).Vehicle; fmt.Sprint(v) != fmt.Sprint(&client.Vehicle{ID: van, Seats: 6, Tags: []string{"pet", "ramp"}}) {
		w.Errorf("the trip is in %v", v)
	}
	act := func(action string) {
		w.curl("POST /v1/trips/"+id+"/"+action, fmt.Sprintf(`{"driver_id":%q}`, far.DriverID)).want(w.T, 200, `"seats":6`)
	}
	take := func(driver client.DriverAction, car string) response {
		return w.curl("PUT /v1/drivers/"+url.PathEscape(driver.DriverID), fmt.Sprintf(`{"status":"available","vehicle_id":%q}`, car))
	}
	take(far, cab).wantProblem(w.T, 409, "wrong_state", "cannot change vehicle")
	act("accept")
	act("start")
	w.register("van", 2, "xl")
	testkit.Must(w.UpdateDriver(w.Context(), far.DriverID, endShift))(w.T)
	take(near, van).wantProblem(w.T, 409, "vehicle_taken", van)
	act("complete")
	take(near, van).want(w.T, 200, van)

	w.awaitNearby(client.NearbyQuery{Center: w.town, Requires: []string{"xl"}}, near.DriverID)
	w.register("van", 2, "pet")
	w.awaitNearby(client.NearbyQuery{Center: w.town, Requires: []string{"pet"}}, near.DriverID)
	w.awaitNearby(client.NearbyQuery{Center: w.town, Requires: []string{"xl"}})
}

func vehicleInputs(w *world) {
	path, driver := "/v1/vehicles/"+url.PathEscape(w.id("car")), "PUT /v1/drivers/"+url.PathEscape(w.id("ann"))
	for body, field := range map[string]string{
		`{}`: "seats", `{"seats":0}`: "seats", `{"seats":101}`: "seats", `{"seats":2.5}`: "seats", `{"seats":4,"tags":"pet"}`: "tags",
		`{"seats":4,"tags":[""]}`: "tags[0]", `{"seats":4,"tags":["a","b,c"]}`: "tags[1]",
		`{"seats":4,"tags":["` + strings.Repeat("x", 129) + `"]}`:    "tags[0]",
		`{"seats":4,"tags":[` + strings.Repeat(`"a",`, 16) + `"a"]}`: "tags",
	} {
		w.curl("PUT "+path, body).wantProblem(w.T, 422, "invalid_field", field)
	}
	w.curl("GET "+path, "").wantProblem(w.T, 404, "vehicle_not_found", w.id("car"))
	claim := fmt.Sprintf(`{"status":"available","vehicle_id":%q}`, w.id("car"))
	w.curl(driver, claim).wantProblem(w.T, 422, "vehicle_not_found", "vehicle_id")
	w.curl(driver, `{"status":"available","vehicle_id":"a/b"}`).wantProblem(w.T, 422, "invalid_field", "vehicle_id")

	w.curl("PUT "+path, `{"seats":4}`, "Idempotency-Key", "1").want(w.T, 200, `"seats":4,"tags":[],"driver_id":null`)
	w.curl("PUT "+path, `{"seats":7,"tags":["xl","pet","xl"]}`).want(w.T, 200, `"tags":["pet","xl"]`)
	w.curl("PUT "+path, `{"seats":4}`, "Idempotency-Key", "1").want(w.T, 200, `"seats":7`)

	w.curl(driver, claim, "Idempotency-Key", "1").want(w.T, 200, w.id("car"))
	w.curl(driver, `{"status":"available","vehicle_id":null}`).want(w.T, 200, w.id("car"))
	w.curl(driver, strings.Replace(claim, "available", "offline", 1)).want(w.T, 200, `"vehicle_id":null`)
	w.curl(driver, claim, "Idempotency-Key", "1").want(w.T, 200, `"status":"offline"`, `"vehicle_id":null`)
	w.curl("GET "+path, "").want(w.T, 200, `"driver_id":null`)
}

func TestAFreeDriverKeepsTheVehicleOverARestart(t *testing.T) {
	t.Parallel()
	cluster := testnode.Start(t, 1)
	w := newWorld(t, cluster.URLs())
	van, cab, ann, bea := w.register("van", 6, "ramp"), w.register("cab", 4, "ramp"), w.id("ann"), w.id("bea")
	testkit.Must(w.UpdateDriver(w.Context(), ann, shiftIn(van)))(t)
	for _, update := range []client.DriverUpdate{shiftIn(cab), endShift, shiftIn("")} {
		testkit.Must(w.UpdateDriver(w.Context(), bea, update))(t)
	}
	cluster.Restart(0)
	cluster.AwaitHealthy()

	w = newWorld(t, cluster.URLs())
	for id, want := range map[string]string{ann: van, bea: ""} {
		if d := testkit.Must(w.Heartbeat(w.Context(), id, fixAt(w.town)))(t); string(d.VehicleID) != want {
			t.Errorf("%s is in %q, want %q", id, d.VehicleID, want)
		}
	}
	w.awaitNearby(client.NearbyQuery{Center: w.town, Requires: []string{"ramp"}}, ann)
	if got := statusOf(w.UpdateDriver(w.Context(), bea, shiftIn(van))); got != 409 {
		t.Errorf("a second driver got %d", got)
	}
}

func movesInReplies(w *world) {
	idle := w.park("idle", w.north(4000)).DriverID
	// The driver stands in the next shard, whose partition is busy only with a town far away.
	partitionAt := func(p client.Point) int { return testkit.Must(w.Locate(w.Context(), p))(w.T).Partition }
	far := w.ride("far")
	far.Pickup, far.Dropoff = client.Point{Lat: -40, Lng: -179}, client.Point{Lat: -41, Lng: -179}
	for want := partitionAt(w.north(4000)); partitionAt(far.Pickup) != want; {
		far.Pickup.Lng += 0.35
	}
	testkit.Must(w.RequestTrip(w.Context(), far))(w.T)
	for i := range 20 {
		request := w.ride(fmt.Sprint("rider", i))
		request.Requires = []string{"boat"} // so the driver stays free
		testkit.Must(w.RequestTrip(w.Context(), request))(w.T)
	}
	fix := fixAt(w.north(4000))
	eventually(w.T, "every kind of reply sends the driver to town", func() bool {
		batch := testkit.Must(w.Heartbeats(w.Context(), []client.DriverFix{{DriverID: idle, Fix: fix}}))(w.T)
		beat, read := testkit.Must(w.Heartbeat(w.Context(), idle, fix))(w.T).MoveTo, testkit.Must(w.Driver(w.Context(), idle))(w.T).MoveTo
		return beat != nil && read != nil && *read == *beat && metresBetween(*beat, w.town) < 2000 &&
			len(batch.Drivers) == 0 && slices.Equal(batch.Moves, []client.Move{{DriverID: idle, Point: *beat}})
	})
	if d := testkit.Must(w.UpdateDriver(w.Context(), idle, endShift))(w.T); d.MoveTo != nil {
		w.Errorf("an offline driver is sent to %v", d.MoveTo)
	}
}
