package api_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

func TestChangesAndStops(t *testing.T) {
	t.Parallel()
	urls := testnode.Start(t, 3).URLs()
	w := newWorld(t, urls)
	w.change(patient)
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 300, PerKm: 200})
	runTogether(t, urls, editInputs, editsAtOnce, editWithADriver, editAtTheKerb, editInASharedCar, couriersRun)
}

// book fills in a request's rider and ends.
func (w *world) book(r client.TripRequest) client.Trip {
	w.Helper()
	r.RiderID, r.Pickup, r.Dropoff = cmp.Or(r.RiderID, w.id("booker")), cmp.Or(r.Pickup, w.town), cmp.Or(r.Dropoff, w.north(2000))
	return testkit.Must(w.Trip(w.Context(), testkit.Must(w.RequestTrip(w.Context(), r))(w.T).ID))(w.T)
}

func (w *world) edit(id string, e client.TripEdit) client.Trip {
	w.Helper()
	return testkit.Must(w.EditTrip(w.Context(), id, e))(w.T)
}

// awaitPlan waits until a heartbeat shows these stops, by their type and address.
func (w *world) awaitPlan(driver client.DriverAction, want string) {
	w.Helper()
	eventually(w.T, "the plan is "+want, func() bool {
		var plan []string
		for _, stop := range testkit.Must(w.Heartbeat(w.Context(), driver.DriverID, fixAt(w.town)))(w.T).Stops {
			plan = append(plan, strings.TrimSpace(string(stop.Type)+" "+stop.Address))
		}
		return strings.Join(plan, ", ") == want
	})
}

func addressed(p client.Point, address string) client.Point {
	p.Address = address
	return p
}

func editInputs(w *world) {
	trip := w.book(client.TripRequest{
		PickupAt: time.Now().Add(time.Hour), Note: "ring", Contact: &client.Contact{Name: "Rita"}, Metadata: map[string]string{"a": "1", "b": "2"},
	})
	patch := "PATCH /v1/trips/" + trip.ID
	const stop = `{"lat":1,"lng":1}`
	for body, detail := range map[string]string{
		`{"kind":"pool"}`: "kind cannot be edited", `{"pickup":null}`: "pickup cannot be null", `{"seats":0}`: "seats must be at least 1",
		`{"pin":"1234"}`: "pin is only for kind delivery", `{"stops":[{"lat":1,"lng":1,"pin":"12"}]}`: "pin must be 4 to 12 digits", `{"ready_at":"2030-01-01T00:00:00Z"}`: "only for kind delivery",
		`{"stops":[{"lat":0,"lng":0}]}`: "stops[0]", `{"stops":[{"id":9,"lat":1,"lng":1}]}`: "no stop 9",
		`{"stops":[` + strings.Repeat(stop+",", 20) + stop + `]}`: "at most 20", `{"metadata":{"":"x"}}`: "key of metadata",
	} {
		w.curl(patch, body).wantProblem(w.T, 422, "invalid_field", detail)
	}
	w.curl(patch, `{"note":"x"}`, "If-Match", "two").wantProblem(w.T, 422, "invalid_field", "If-Match")
	w.curl(patch, `{"note":"ring"}`).want(w.T, 200, `"version":1,`)

	const first = `{"note":"knock","metadata":{"a":null,"c":"3"}}`
	w.curl(patch, first, "If-Match", "1", "Idempotency-Key", "k").want(w.T, 200, `"version":2,`, `"fields":["note","metadata"]`)
	w.curl(patch, `{"note":"stale"}`, "If-Match", `"1"`).wantProblem(w.T, 412, "version_mismatch", "version 2")
	w.curl(patch, `{"note":null,"contact":null,"pickup_at":null}`, "If-Match", `"2"`).want(w.T, 200, `"status":"searching"`, `"contact":null`)
	w.curl(patch, first, "If-Match", "1", "Idempotency-Key", "k").want(w.T, 200, `"version":4,`)
	if got := testkit.Must(w.Trip(w.Context(), trip.ID))(w.T); got.Note != "" || fmt.Sprint(got.Metadata) != "map[b:2 c:3]" {
		w.Errorf("the trip is %+v", got)
	}
	testkit.Must(w.Cancel(w.Context(), trip.ID, client.Cancellation{By: client.ByRider}))(w.T)
	w.curl(patch, `{"note":"late"}`).wantProblem(w.T, 409, "wrong_state", "cancelled")
}

func editsAtOnce(w *world) {
	id, _ := w.accepted(w.ride("rita"), "ann", w.town)
	var edits sync.WaitGroup
	for i := range 6 {
		edits.Go(func() {
			e := client.TripEdit{Dropoff: new(w.north(float64(3000 + i))), Metadata: map[string]string{fmt.Sprint(i): "x"}}
			if _, err := w.nodes[i%len(w.nodes)].EditTrip(w.Context(), id, e); err != nil {
				w.Error(err)
			}
		})
	}
	edits.Wait()
	if trip := testkit.Must(w.Trip(w.Context(), id))(w.T); len(trip.Metadata) != 6 || len(trip.Edits) != 6 {
		w.Errorf("six edits left %v and %+v", trip.Metadata, trip.Edits)
	}
}

func editWithADriver(w *world) {
	ann, booked := w.park("ann", w.town), w.book(client.TripRequest{})
	id, patch := booked.ID, "PATCH /v1/trips/"+booked.ID
	w.awaitTrip(id, client.TripOffered, ann.DriverID)
	if trip := w.edit(id, client.TripEdit{Seats: new(6)}); trip.Status != client.TripSearching || trip.Seats != 6 {
		w.Fatalf("the offer should have been taken back: %+v", trip)
	}
	w.edit(id, client.TripEdit{Seats: new(2)})
	w.awaitTrip(id, client.TripOffered, ann.DriverID)
	testkit.Must(w.Accept(w.Context(), id, ann))(w.T)
	w.curl(patch, `{"seats":6}`).wantProblem(w.T, 409, "does_not_fit", "4 seats")
	w.curl(patch, `{"requires":["ramp"]}`).wantProblem(w.T, 409, "does_not_fit", "ramp")

	if trip := w.edit(id, client.TripEdit{PickupAt: new(time.Now().Add(time.Hour))}); trip.Status != client.TripScheduled {
		w.Fatalf("a postponed trip is %s", trip.Status)
	}
	w.awaitDriver(ann.DriverID, client.DriverAvailable)
	w.edit(id, client.TripEdit{PickupAt: &time.Time{}})
	w.awaitTrip(id, client.TripOffered, ann.DriverID)
	testkit.Must(w.Accept(w.Context(), id, ann))(w.T)
	testkit.Must(w.Start(w.Context(), id, ann))(w.T)
	w.curl(patch, `{"seats":3}`).wantProblem(w.T, 409, "wrong_state", "seats")
	trip := w.edit(id, client.TripEdit{Dropoff: new(addressed(w.north(1000), "Home")), Stops: &[]client.TripStop{{Point: addressed(w.north(2500), "Bank")}}})
	if twice := 2 * booked.Quote.DistanceM; trip.Quote.DistanceM < twice-2 || trip.Quote.DistanceM > twice+2 {
		w.Errorf("4 km are quoted as %+v, and 2 km were %+v", trip.Quote, booked.Quote)
	}
	w.awaitPlan(ann, "stop Bank, dropoff Home")
}

func editAtTheKerb(w *world) {
	request := w.ride("rita")
	request.Kind = client.KindPool
	id, ann := w.accepted(request, "ann", w.town)
	booked := testkit.Must(w.Start(w.Context(), id, ann))(w.T).Quote
	w.driveThrough(ann, 2000)
	if now := w.edit(id, client.TripEdit{Dropoff: new(w.north(10))}).Quote; now.Total != booked.Total {
		w.Errorf("a drop-off that is moved back to the pickup at the end is quoted %d, after %d", now.Total, booked.Total)
	}
}

func editInASharedCar(w *world) {
	pooled := func(rider string, toM float64) client.TripRequest {
		return client.TripRequest{RiderID: w.id(rider), Kind: client.KindPool, Seats: 2, Pickup: w.town, Dropoff: w.north(toM)}
	}
	w.accepted(pooled("far", 3000), "ann", w.town)
	near, _ := w.accepted(pooled("near", 1000), "ann", w.town)
	_, err := w.EditTrip(w.Context(), near, client.TripEdit{Dropoff: new(w.north(9000))})
	if err == nil || !strings.Contains(err.Error(), "later than promised") {
		w.Errorf("a long detour gave %v", err)
	}
	w.curl("PATCH /v1/trips/"+near, `{"seats":3}`).wantProblem(w.T, 409, "does_not_fit", "other trips")
	was := testkit.Must(w.Trip(w.Context(), near))(w.T).Promise
	if now := w.edit(near, client.TripEdit{Dropoff: new(w.north(2000))}).Promise; *now.MaxOnBoardS < 1.9**was.MaxOnBoardS {
		w.Errorf("twice the way is promised in %v s, after %v s", *now.MaxOnBoardS, *was.MaxOnBoardS)
	}
}

func couriersRun(w *world) {
	ctx, run := w.Context(), client.TripRequest{RiderID: w.id("shop"), Kind: client.KindDelivery, PIN: "864209"}
	run.Pickup, run.Dropoff = addressed(w.town, "Shop"), addressed(w.north(2100), "Last")
	for i := range 20 {
		run.Stops = append(run.Stops, client.TripStop{Point: w.north(float64(100 + 100*i)), PIN: "975310"})
	}
	id, ann := w.accepted(run, "ann", w.town)
	stop, by := "POST /v1/trips/"+id+"/stops/", fmt.Sprintf(`{"driver_id":%q`, ann.DriverID)
	w.awaitPlan(ann, "pickup Shop, "+strings.Repeat("stop, ", 20)+"dropoff Last")
	w.curl(stop+"1/done", by+"}").wantProblem(w.T, 409, "wrong_state", "accepted")
	quoted := testkit.Must(w.Start(ctx, id, ann))(w.T).Quote
	w.curl("POST /v1/trips/"+id+"/complete", by+"}").wantProblem(w.T, 409, "stops_pending", "stop 1")
	w.curl(stop+"21/done", by+"}").wantProblem(w.T, 404, "stop_not_found", "21")
	w.curl(stop+"1/done", by+`,"proof":{"pin":"0000"}}`).wantProblem(w.T, 409, "wrong_pin", "4")
	for n := 1; n < 20; n++ {
		proof := &client.Proof{Recipient: "Bea", PIN: "975310", Photos: []string{"s3://door.jpg"}}
		wantHidden(w.T, "a driver's reply", testkit.Must(w.CompleteStop(ctx, id, n, client.StopVisit{DriverID: ann.DriverID, Proof: proof}))(w.T), `"pin"`)
	}
	back := testkit.Must(w.FailStop(ctx, id, 20, client.StopFailure{DriverID: ann.DriverID, Reason: "refused", Return: true}))(w.T)
	if !back.Returning || back.Quote.DistanceM < 2*quoted.DistanceM-2 || back.Stops[0].Proof.Recipient != "Bea" {
		w.Errorf("after a return, the trip is %+v with the quote %+v", back, back.Quote)
	}
	w.awaitPlan(ann, "stop Last, dropoff Shop")
	w.curl("PATCH /v1/trips/"+id, w.curl("GET /v1/trips/"+id, "").body).want(w.T, 200, fmt.Sprintf(`"version":%d,"kind"`, back.Version))
	w.curl(stop+"21/done", by+"}").wantProblem(w.T, 409, "pin_required", "proof.pin")
	w.curl(stop+"21/done", by+`,"proof":{"pin":"864209"}}`).want(w.T, 200)
	w.edit(id, client.TripEdit{Note: new("use the back door")})
	w.curl("POST /v1/trips/"+id+"/complete", by+`,"proof":{"recipient":"Sal"}}`).want(w.T, 200, `"proof":{"recipient":"Sal"}`)

	var types []string
	for cursor := ""; !slices.Contains(types, "trip.completed"); {
		page := testkit.Must(w.Events(ctx, client.EventQuery{After: cursor, Wait: time.Second}))(w.T)
		for _, e := range page.Events {
			if wantHidden(w.T, "an event", e, `"pin"`); e.Subject == id {
				types = append(types, e.Type)
			}
		}
		cursor = page.Cursor
	}
	want := "trip.in_progress trip.stop_done trip.stop_failed trip.stop_done trip.updated trip.completed"
	if len(types) != 27 || strings.Join(slices.Compact(types[3:]), " ") != want {
		w.Errorf("the events are %v", types)
	}
}

func (s secured) testDetails(t *testing.T) {
	w, ctx := s.world(t), t.Context()
	ann := w.park("ann", w.town)
	id := w.book(client.TripRequest{
		Kind:   client.KindDelivery,
		Pickup: addressed(w.town, "Mill Lane"), Note: "two bags", Contact: &client.Contact{Phone: "+44 7700"}, PIN: "864209", Metadata: map[string]string{"order": "secret"},
		Stops: []client.TripStop{{Point: addressed(w.north(500), "Bank"), Contact: &client.Contact{Name: "Teller"}, PIN: "975310"}},
	}).ID
	driver, rider := "driver:"+ann.DriverID, "rider:"+w.id("booker")
	sees := func(caller, path string, shown []string, hidden ...string) {
		t.Helper()
		got := s.curl(t, caller, "GET "+path, "")
		got.want(t, 200, shown...)
		wantHidden(t, caller+"'s "+path, got.body, hidden...)
	}
	job, contacts, never := []string{"Mill Lane", "Bank", "two bags"}, []string{"+44 7700", "Teller"}, []string{`\"pin\"`, "secret", "edits"}
	w.awaitTrip(id, client.TripOffered, ann.DriverID)
	if edit := testkit.Must(s.as(t, rider).EditTrip(ctx, id, client.TripEdit{Seats: new(2)}))(t); edit.Status != client.TripOffered {
		t.Errorf("an edit that fits left the trip %s", edit.Status)
	}
	for _, path := range []string{"/v1/trips/" + id, "/v1/drivers/" + ann.DriverID} {
		sees(driver, path, job, slices.Concat(contacts, never)...)
	}
	testkit.Must(w.Accept(ctx, id, ann))(t)
	w.awaitDriver(ann.DriverID, client.DriverOnTrip)
	for _, path := range []string{"/v1/trips/" + id, "/v1/drivers/" + ann.DriverID} {
		sees(driver, path, slices.Concat(job, contacts), never...)
	}
	s.curl(t, rider, "PATCH /v1/trips/"+id, `{"pickup":{"lat":1,"lng":1}}`).wantProblem(t, 409, "wrong_state", "only an operator")
	sees(rider, "/v1/trips/"+id, []string{`"pin":"864209"`, `"pin":"975310"`}, "secret")
	sees("backend", "/v1/trips/"+id, []string{"secret", `"by":"rider","fields":["seats"]`})
	testkit.Must(w.Cancel(ctx, id, client.Cancellation{By: client.ByOperator}))(t)
	sees(driver, "/v1/trips", job, slices.Concat(contacts, never)...)
}
