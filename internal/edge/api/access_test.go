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
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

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
