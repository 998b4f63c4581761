package api_test

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// firm is three nodes with a secret and a fake Stripe.
type firm struct {
	cluster *testnode.Cluster
	key     []byte
	stripe  *stripetest.Server
	ahead   *atomic.Int64 // how far the last node's clock is
}

func (f firm) at(node int) secured { return secured{url: f.cluster.URLs()[node], key: f.key} }

// wantEverywhere sends a request to each node with a token, or as a caller written as "role:subject".
func (f firm) wantEverywhere(t *testing.T, bearer, request, body string, status int, part string) {
	t.Helper()
	if !strings.HasPrefix(bearer, "eyJ") {
		bearer = f.at(0).token(t, bearer, time.Hour)
	}
	for _, url := range f.cluster.URLs() {
		eventually(t, fmt.Sprint(request, " gives ", status, " with ", part), func() bool { // a write waits only a second for a node
			r := curl(t, url, request, body, "Authorization", "Bearer "+bearer)
			return r.status == status && strings.Contains(r.body, part)
		})
	}
}

func (w *world) suspend(role client.Party, id string, suspended bool) {
	w.Helper()
	if p := testkit.Must(w.PatchProfile(w.Context(), role, id, client.ProfileUpdate{Suspended: &suspended}))(w.T); p.Suspended != suspended {
		w.Fatalf("the profile is %+v", p)
	}
}

// startRide has a parked driver take a booking.
func (w *world) startRide(id string, driver client.DriverAction) {
	w.Helper()
	w.awaitTrip(id, client.TripOffered, driver.DriverID)
	testkit.Must(w.Accept(w.Context(), id, driver))(w.T)
	testkit.Must(w.Start(w.Context(), id, driver))(w.T)
}

func TestPeople(t *testing.T) {
	t.Parallel()
	shared := testkit.Must(auth.ParseSecret(auth.GenerateSecret()))(t)
	f := firm{key: shared.TokenKeys()[0], stripe: stripetest.Start(), ahead: new(atomic.Int64)}
	t.Cleanup(f.stripe.Close)
	f.cluster = testnode.New(t, func(i int, c *node.Config) {
		if c.Secret, c.StripeKey, c.StripeURL = shared, stripetest.Key, f.stripe.URL; i == 2 {
			c.Env.WallClock = func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }
		}
	})
	for range 3 {
		f.cluster.Add()
	}
	testkit.Must(f.at(2).as(t, forOperator).Init(t.Context(), client.InitRequest{Partitions: 4}))(t)
	f.at(0).curl(t, forOperator, "PUT /v1/tariffs/default", "{"+plainTariff+"}").want(t, 200)
	f.cluster.AwaitHealthy()
	f.cluster.Configure(client.SettingsPatch{OfferTimeoutS: new(120.0)})

	t.Run("together", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"profiles": f.testProfiles, "cards": f.testCardsAndRatings, "vehicles": f.testVehicles,
			"suspension": f.testSuspension, "underway": f.testRideUnderWay, "erased": f.testErasedTokens,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
	t.Run("revocation", f.testRevocation) // alone, since it moves a clock
	t.Run("restarts", f.testRestarts)
}

func (f firm) testProfiles(t *testing.T) {
	const path, own = " /v1/riders/pia/profile", "rider:pia"
	s := f.at(1)
	s.curl(t, own, "GET"+path, "").wantProblem(t, 404, "profile_not_found", "pia")
	s.curl(t, "backend", "PUT"+path, `{"name":"Pia Secret","phone":"+4712345","card":{"customer":"cus_1","payment_method":"pm_1"},"metadata":{"a":"1","b":"2"}}`).want(t, 200)
	s.curl(t, own, "PATCH"+path, `{"phone":null,"language":"pt-BR","metadata":{"a":null,"c":"3"}}`).
		want(t, 200, `"name":"Pia Secret","phone":"","language":"pt-BR"`, `"b":"2"`, `"c":"3"`)
	s.curl(t, own, "PUT"+path, `{"name":"Pia"}`).want(t, 200, `"language":"","metadata":{},"card":{"customer":"cus_1"`)

	whole := s.curl(t, own, "GET"+path, "").body
	s.curl(t, own, "PUT"+path, whole).want(t, 200, whole)
	s.curl(t, own, "PUT"+path, strings.Replace(whole, "pm_1", "pm_2", 1)).wantProblem(t, 403, "forbidden", "card")
	s.curl(t, own, "PATCH"+path, `{"suspended":false}`).wantProblem(t, 403, "forbidden", "suspended")
	s.curl(t, "backend", "PATCH"+path, `{"metadata":{"kept":"x"}}`).want(t, 200)
	var keys []string
	for i := range 50 {
		keys = append(keys, fmt.Sprintf(`"%d":"x"`, i))
	}
	for body, complaint := range map[string]string{
		`"language":"no such tongue"`: "BCP 47", `"vehicles":["van"]`: "only for a driver", `"card":{"customer":"4242424242424242"}`: "card.customer",
		`"metadata":{"":"x"}`: "key of metadata", `"metadata":{` + strings.Join(keys, ",") + `}`: "at most 50 keys",
	} {
		s.curl(t, "backend", "PATCH"+path, `{"suspended":true,`+body+`}`).want(t, 422, complaint)
	}
	f.wantEverywhere(t, own, "GET"+path, "", 200, `"suspended":false`)

	// A late retry undoes nothing, and a backend's PUT clears all but a suspension.
	backend, once := s.as(t, "backend"), client.ProfileUpdate{Suspended: new(false), IdempotencyKey: "once"}
	testkit.Must(backend.PatchProfile(t.Context(), client.ByRider, "pia", once))(t)
	s.curl(t, "backend", "PATCH"+path, `{"suspended":true}`).want(t, 200)
	testkit.Must(backend.PatchProfile(t.Context(), client.ByRider, "pia", once))(t)
	if p := testkit.Must(backend.PutProfile(t.Context(), client.ByRider, "pia", client.ProfileUpdate{}))(t); !p.Suspended || p.Card != nil || p.Name != "" {
		t.Errorf("the profile is %+v", p)
	}

	feed := s.curl(t, "backend", "GET /v1/events?limit=1000", "")
	feed.want(t, 200, `"type":"profile.suspended","subject":"rider:pia"`, `{"profile":{"role":"rider","id":"pia","fields":["name","phone","card","metadata"],"actor":"backend"}}`)
	wantHidden(t, "the feed", feed.body, "Secret", "4712345")
}

func (f firm) testCardsAndRatings(t *testing.T) {
	w, ctx := f.at(0).world(t), t.Context()
	rider, car, ride := f.at(1).as(t, "rider:"+w.id("rita")), w.park("car", w.town), w.ride("rita")
	setCard := func(method string) {
		testkit.Must(w.PatchProfile(ctx, client.ByRider, ride.RiderID, client.ProfileUpdate{Card: &client.SavedCard{Customer: "cus_1", PaymentMethod: method}}))(t)
	}
	ride.Payment, ride.IdempotencyKey = client.DefaultCard(), "once"
	if status := statusOf(rider.RequestTrip(ctx, ride)); status != 422 {
		t.Errorf("a booking with no default card gives %d", status)
	}
	setCard(stripetest.Declined)
	id := testkit.Must(rider.RequestTrip(ctx, ride))(t).ID
	setCard("pm_good")
	if again := testkit.Must(rider.RequestTrip(ctx, ride))(t); again.ID != id {
		t.Errorf("the retry made trip %s beside %s", again.ID, id)
	}
	w.startRide(id, car)
	rate := "POST /v1/trips/" + id + "/rating"
	f.at(2).curl(t, "rider:"+ride.RiderID, rate, `{"stars":5}`).wantProblem(t, 409, "wrong_state", "in_progress")
	testkit.Must(w.ForceComplete(ctx, id, client.ForcedCompletion{Reason: "test"}))(t)
	awaitPayment := func(status client.PaymentStatus) {
		eventually(t, "the payment is "+string(status), func() bool { return testkit.Must(w.Trip(ctx, id))(t).Payment.Status == status })
	}
	awaitPayment(client.PaymentFailed)
	f.at(2).curl(t, "rider:"+ride.RiderID, "POST /v1/trips/"+id+"/payment/retry", `{"payment":{"method":"card"}}`).want(t, 200)
	f.at(2).curl(t, "rider:"+ride.RiderID, "POST /v1/trips/"+id+"/tips", `{"amount":100}`).want(t, 200)
	if awaitPayment(client.PaymentSucceeded); len(f.stripe.Charges(id)) != 2 {
		t.Errorf("Stripe has %+v, want the fare and the tip", f.stripe.Charges(id))
	}

	for range 2 {
		testkit.Must(rider.Rate(ctx, id, client.Rating{Stars: 5, IdempotencyKey: "once"}))(t)
	}
	f.at(2).curl(t, "rider:"+ride.RiderID, rate, `{"stars":5}`).wantProblem(t, 409, "already_rated", "rider")
	f.at(2).curl(t, "backend", rate, `{"stars":5}`).wantProblem(t, 422, "invalid_field", "by is required")
	f.at(2).curl(t, "driver:"+car.DriverID, rate, `{"stars":6}`).wantProblem(t, 422, "invalid_field", "at most 5")
	f.at(2).curl(t, "driver:"+car.DriverID, rate, `{"stars":3}`).want(t, 200, `"ratings":{"by_driver":3}`)
	f.at(2).curl(t, "backend", "GET /v1/trips/"+id, "").want(t, 200, `"ratings":{"by_rider":5,"by_driver":3}`)

	second := w.request("sam")
	w.startRide(second, car)
	testkit.Must(w.Complete(ctx, second, car))(t)
	testkit.Must(w.Rate(ctx, second, client.Rating{Stars: 2, By: client.ByRider}))(t)
	for path, want := range map[string]string{"drivers/" + car.DriverID: `{"mean":3.5,"count":2}`, "riders/" + ride.RiderID: `{"mean":3,"count":1}`} {
		eventually(t, path+" has "+want, func() bool {
			return strings.Contains(f.at(1).curl(t, "backend", "GET /v1/"+path+"/profile", "").body, want)
		})
	}
}

func (f firm) testVehicles(t *testing.T) {
	w, s, ctx := f.at(0).world(t), f.at(1), t.Context()
	silent, busy := w.id("silent"), w.park("busy", w.town)
	shift := func(driver, vehicle string) response {
		return s.curl(t, "driver:"+driver, "PUT /v1/drivers/"+driver, `{"status":"available","vehicle_id":"`+vehicle+`"}`)
	}
	for _, id := range []string{"own", "other", "third"} {
		testkit.Must(w.PutVehicle(ctx, id, client.VehicleUpdate{Seats: 4}))(t)
	}
	testkit.Must(w.PutProfile(ctx, client.ByDriver, silent, client.ProfileUpdate{Vehicles: &[]string{}}))(t)
	shift(silent, "own").wantProblem(t, 403, "vehicle_not_allowed", "own")
	testkit.Must(w.PutProfile(ctx, client.ByDriver, silent, client.ProfileUpdate{Vehicles: &[]string{"own"}}))(t)
	shift(silent, "other").wantProblem(t, 403, "vehicle_not_allowed", "other")

	// The drivers who keep a vehicle are the first to take one, and so would be the first to lose it.
	shift(busy.DriverID, "other").want(t, 200)
	w.startRide(w.request("rita"), busy)
	heard, longestSilence := time.Now(), time.Duration(0)
	shift(w.id("awake"), "third").want(t, 200)
	shift(silent, "own").want(t, 200)
	s.curl(t, forOperator, "PATCH /v1/settings", `{"vehicle_idle_s":2}`).want(t, 200)
	taken := func(vehicle string) bool { return testkit.Must(w.Vehicle(ctx, vehicle))(t).DriverID != "" }
	heartbeat := func() {
		sent := time.Now()
		testkit.Must(w.Heartbeat(ctx, w.id("awake"), fixAt(w.north(5000))))(t)
		heard, longestSilence = sent, max(longestSilence, time.Since(heard))
	}
	eventually(t, "the silent driver's vehicle is free", func() bool { heartbeat(); return !taken("own") })
	kept := taken("third")
	if heartbeat(); !kept && longestSilence < time.Second { // a starved machine can silence any driver
		t.Errorf("a driver lost a vehicle after %v of silence", longestSilence)
	}
	if d := testkit.Must(w.Driver(ctx, silent))(t); d.Status != client.DriverOffline || !taken("other") {
		t.Errorf("the silent driver is %s, or the one on a trip has lost the vehicle", d.Status)
	}
}

func (f firm) testSuspension(t *testing.T) {
	w, ctx := f.at(0).world(t), t.Context()
	fired := w.park("fired", w.north(100))
	id := w.request("rita")
	w.awaitTrip(id, client.TripOffered, fired.DriverID)
	other := w.park("other", w.north(900))
	w.suspend(client.ByDriver, fired.DriverID, true)
	w.awaitTrip(id, client.TripOffered, other.DriverID)
	w.awaitNearby(client.NearbyQuery{Center: w.town})

	own, path := "driver:"+fired.DriverID, "/v1/drivers/"+fired.DriverID
	eventually(t, "every node refuses the driver", func() bool {
		return !slices.ContainsFunc([]int{0, 1, 2}, func(i int) bool { return f.at(i).curl(t, own, "GET /v1/trips", "").status != 403 })
	})
	booking := `{"rider_id":"sam",` + ends
	for _, tc := range [][3]string{
		{own, "POST " + path + "/location", `{"lat":1,"lng":1}`}, {own, "GET " + path, ""}, {own, "PUT " + path + "/profile", "{}"},
		{own, "POST /v1/trips/" + id + "/accept", `{"driver_id":"` + fired.DriverID + `"}`}, {own, "GET " + path + "/stream", ""},
		{"backend", "PUT " + path, `{"status":"available"}`}, {"backend", "POST " + path + "/hail", "{}"},
		{"backend", "POST /v1/trips/" + id + "/assign", `{"driver_id":"` + fired.DriverID + `"}`},
		{"backend", "POST /v1/trips", booking + `,"driver_id":"` + fired.DriverID + `"}`},
	} {
		f.wantEverywhere(t, tc[0], tc[1], tc[2], 403, `"code":"suspended"`)
	}
	f.wantEverywhere(t, "rider:"+fired.DriverID, "GET /v1/trips", "", 200, "")

	later := w.ride("rita")
	later.PickupAt, later.IdempotencyKey = time.Now().Add(24*time.Hour), "later"
	tomorrow := testkit.Must(w.RequestTrip(ctx, later))(t).ID
	w.suspend(client.ByRider, later.RiderID, true)
	if trip := w.awaitTrip(id, client.TripCancelled, other.DriverID); trip.Fare != nil || trip.History[len(trip.History)-1].Reason != "rider_suspended" {
		t.Errorf("the suspended rider's trip is %+v", trip)
	}
	if again, status := testkit.Must(w.RequestTrip(ctx, later))(t), statusOf(w.RequestTrip(ctx, w.ride("rita"))); again.ID != tomorrow || again.Status != client.TripScheduled || status != 403 {
		t.Errorf("a retry gives %+v, and a new booking %d", again, status)
	}
	f.wantEverywhere(t, "backend", "POST /v1/trips/"+tomorrow+"/assign", `{"driver_id":"`+other.DriverID+`"}`, 403, "rider")

	w.suspend(client.ByDriver, fired.DriverID, false)
	w.awaitNearby(client.NearbyQuery{Center: w.town}, fired.DriverID, other.DriverID)

	// Nobody had heard of this one, who so has no record to mark.
	w.suspend(client.ByDriver, w.id("unseen"), true)
	testkit.Must(w.Heartbeat(ctx, w.id("unseen"), fixAt(w.town)))(t)
	last := w.request("sam")
	eventually(t, "another driver has the offer", func() bool {
		trip := testkit.Must(w.Trip(ctx, last))(t)
		return trip.Status == client.TripOffered && string(trip.DriverID) != w.id("unseen")
	})
}

func (f firm) testRideUnderWay(t *testing.T) {
	w, ctx := f.at(0).world(t), t.Context()
	car, id := w.park("car", w.town), w.request("rita")
	driver, rider := f.at(0).as(t, "driver:"+car.DriverID), f.at(0).as(t, "rider:"+w.id("rita"))
	w.awaitTrip(id, client.TripOffered, car.DriverID)
	testkit.Must(driver.Accept(ctx, id, car))(t)
	w.awaitDriver(car.DriverID, client.DriverOnTrip)
	w.suspend(client.ByDriver, car.DriverID, true)
	w.suspend(client.ByRider, w.id("rita"), true)

	testkit.Must(driver.Heartbeat(ctx, car.DriverID, fixAt(w.town)))(t)
	testkit.Must(driver.Arrive(ctx, id, car))(t)
	testkit.Must(driver.Start(ctx, id, car))(t)
	testkit.Must(rider.EditTrip(ctx, id, client.TripEdit{Note: new("the side door")}))(t)
	testkit.Must(rider.Trip(ctx, id))(t)
	var ended error
	for _, err := range driver.StreamDriver(ctx, car.DriverID, nil) {
		if ended = err; err == nil {
			testkit.Must(driver.Complete(ctx, id, car))(t)
		}
	}
	testkit.Must(driver.Complete(ctx, id, car))(t)
	if got := fmt.Sprint(statusOf(0, ended), statusOf(driver.Heartbeat(ctx, car.DriverID, fixAt(w.town))), statusOf(rider.Trip(ctx, id))); got != "403 403 403" {
		t.Errorf("after the ride, the stream, a heartbeat and a read give %s", got)
	}
	for _, person := range []string{"riders/" + w.id("rita"), "drivers/" + car.DriverID} {
		f.at(0).curl(t, "backend", "GET /v1/"+person+"/data", "").want(t, 200, id)
	}
}

func (f firm) testErasedTokens(t *testing.T) {
	w, ctx := f.at(0).world(t), t.Context()
	id, fix := w.id("ann"), fmt.Sprintf(`{"lat":%v,"lng":%v}`, w.town.Lat, w.town.Lng)
	old, path := f.at(0).token(t, "driver:"+id, time.Hour), "/v1/drivers/"+id
	testkit.Must(w.Heartbeat(ctx, id, fixAt(w.town)))(t)
	w.suspend(client.ByDriver, id, true)
	if e := testkit.Must(w.Erase(ctx, client.ByDriver, id, time.Minute))(t); e.Status != client.ErasureDone {
		t.Fatalf("the erasure is %+v", e)
	}
	f.wantEverywhere(t, old, "POST "+path+"/location", fix, 403, "suspended")
	f.wantEverywhere(t, "backend", "GET "+path+"/profile", "", 200, `"suspended":true`)
	f.wantEverywhere(t, "backend", "GET "+path, "", 404, "driver_not_found")

	w.suspend(client.ByDriver, id, false)
	eventually(t, "every node has the lift", func() bool {
		return !slices.ContainsFunc([]int{0, 1, 2}, func(i int) bool { return f.at(i).curl(t, "driver:"+id, "GET /v1/trips", "").status != 200 })
	})
	f.wantEverywhere(t, old, "POST "+path+"/location", fix, 401, "token_revoked")
	f.wantEverywhere(t, old, "GET /v1/trips", "", 401, "token_revoked")
	f.wantEverywhere(t, "backend", "GET "+path, "", 404, "driver_not_found")

	// The id is now a new person's, and so is this ride.
	car, trip := w.park("ann", w.town), w.request("rita")
	w.startRide(trip, car)
	w.awaitDriver(id, client.DriverOnTrip)
	f.wantEverywhere(t, "driver:"+id, "POST "+path+"/location", fix, 200, trip)
	f.wantEverywhere(t, old, "POST "+path+"/location", fix, 401, "token_revoked")
	f.wantEverywhere(t, old, "GET /v1/trips/"+trip, "", 401, "token_revoked")
}

func (f firm) testRevocation(t *testing.T) {
	backend, ctx := f.at(0).as(t, "backend"), t.Context()
	issue := func(node int) string {
		return testkit.Must(f.at(node).as(t, "backend").IssueToken(ctx, client.TokenRequest{Role: "rider", Subject: "una"}))(t).Token
	}
	undated := testkit.Must(jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"role": "rider", "sub": "una", "exp": time.Now().Add(time.Hour).Unix()}).SignedString(f.key))(t)
	f.wantEverywhere(t, undated, "GET /v1/trips", "", 200, "")
	f.ahead.Store(int64(1700 * time.Millisecond))
	early := issue(2)
	testkit.Must(backend.RevokeTokens(ctx, client.Revocation{Role: "rider", Subject: "una"}))(t)
	f.ahead.Store(0)
	f.wantEverywhere(t, issue(1), "GET /v1/trips", "", 200, "")
	f.wantEverywhere(t, undated, "GET /v1/trips", "", 401, "token_revoked")
	f.wantEverywhere(t, early, "GET /v1/trips", "", 401, "token_revoked")

	leaked := f.at(0).token(t, "backend:shop", time.Hour)
	testkit.Must(backend.RevokeTokens(ctx, client.Revocation{Role: "backend", Subject: "shop"}))(t)
	f.wantEverywhere(t, "backend:shop", "GET /v1/trips", "", 200, "")
	f.wantEverywhere(t, leaked, "GET /v1/trips", "", 401, "token_revoked")
	if metrics := f.at(0).curl(t, "backend", "GET /metrics", "").body; !regexp.MustCompile(`hailring_token_revocations_total [2-9]`).MatchString(metrics) {
		t.Error("the revocations are not counted")
	}
	f.at(0).curl(t, "backend", "GET /v1/events?limit=1000", "").
		want(t, 200, `"type":"tokens.revoked","subject":"tokens:rider:una"`, `{"profile":{"role":"backend","id":"shop","actor":"backend"}}`)
}

func (f firm) testRestarts(t *testing.T) {
	w := f.at(0).world(t)
	f.cluster.Stop(2)
	w.suspend(client.ByDriver, "gone", true)
	f.cluster.Restart(2)
	f.at(2).curl(t, "driver:gone", "POST /v1/drivers/gone/location", `{"lat":1,"lng":1}`).want(t, 403)
	f.cluster.AwaitHealthy() // so that the node's own replica has it
	file := testkit.Must(w.Backup(t.Context()))(t)
	backup := testkit.Must(io.ReadAll(file))(t)
	file.Close()

	// With no leader anywhere, a node that starts takes the standings from its own replica.
	for i := range 3 {
		f.cluster.Stop(i)
	}
	f.cluster.Restart(2)
	f.at(2).curl(t, "driver:gone", "POST /v1/drivers/gone/location", `{"lat":1,"lng":1}`).want(t, 403)
	f.at(2).curl(t, "driver:ann", "POST /v1/drivers/ann/location", `{"lat":1,"lng":1}`).want(t, 200)
	f.cluster.Stop(2)

	// They outlive a restore, into a cluster with another secret.
	shared := testkit.Must(auth.ParseSecret(auth.GenerateSecret()))(t)
	restored := firm{key: shared.TokenKeys()[0], cluster: testnode.New(t, func(_ int, c *node.Config) { c.Secret = shared })}
	for range 3 {
		restored.cluster.Add()
	}
	operator := restored.at(2).as(t, forOperator)
	testkit.Must(operator.Init(t.Context(), client.InitRequest{Partitions: 4}))(t)
	testkit.Must(operator.Restore(t.Context(), bytes.NewReader(backup), int64(len(backup))))(t)
	restored.wantEverywhere(t, "driver:gone", "GET /v1/trips", "", 403, "suspended")
	restored.at(0).world(t).suspend(client.ByDriver, "gone", false)
	restored.wantEverywhere(t, "driver:gone", "GET /v1/drivers/gone/profile", "", 200, `"suspended":false`)
}
