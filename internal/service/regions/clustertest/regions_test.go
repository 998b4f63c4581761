package clustertest

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/test/testkit"
)

func newFederation(t *testing.T) *federation {
	f := &federation{west: newRegion(t, "west", 2), east: newRegion(t, "east", 3)}
	for r, currency := range map[*region]string{f.west: "GBP", f.east: "EUR"} {
		testkit.Must(r.PutTariff(t.Context(), "default", client.Tariff{Currency: currency, TimeZone: "UTC", Base: 300, PerKm: 200, PerMinute: 50}))(t)
		testkit.Must(r.PatchSettings(t.Context(), client.SettingsPatch{MatchIntervalMs: new(50), OfferTimeoutS: new(120.0)}))(t)
	}
	return f
}

func TestTwoRegions(t *testing.T) {
	t.Parallel()
	f := newFederation(t)
	west, east, ctx := f.west, f.east, t.Context()
	veteran := phone{"veteran", east, at(-3, 90_000)}
	veteran.start(t)
	old := east.book(t, "rita", at(-2, 90_000))
	east.cancel(t, old.ID)
	f.join(t)

	t.Run("a request goes to the region that holds its pickup or trip", func(t *testing.T) {
		rita, pickup := west.as(auth.Rider, "rita"), at(-1, 50_000)
		for _, p := range []client.Point{pickup, at(20, 1000)} { // the second is in no area
			if quote := testkit.Must(rita.Quote(ctx, client.QuoteRequest{Pickup: &p, Dropoff: &p}))(t); quote.Currency != "EUR" {
				t.Errorf("a quote at %v is in %s", p, quote.Currency)
			}
		}
		request := client.TripRequest{RiderID: "rita", Pickup: pickup, Dropoff: pickup, IdempotencyKey: "once"}
		trip := testkit.Must(rita.RequestTrip(ctx, request))(t)
		if again := testkit.Must(east.RequestTrip(ctx, request))(t); again.ID != trip.ID {
			t.Errorf("one key made trips %s and %s", trip.ID, again.ID)
		}
		_, err := west.as(auth.Rider, "eve").Trip(ctx, trip.ID)
		wantProblem(t, "a stranger's read", err, http.StatusForbidden, "own")
		testkit.Must(rita.Cancel(ctx, trip.ID, client.Cancellation{By: client.ByRider}))(t)
		testkit.Must(rita.Trip(ctx, old.ID))(t) // its id names no region

		home := west.book(t, "rita", at(-1, -50_000))
		_, err = rita.EditTrip(ctx, home.ID, client.TripEdit{Pickup: &pickup})
		wantProblem(t, "moving a pickup across the border", err, http.StatusConflict, "another region")
		testkit.Must(rita.EditTrip(ctx, home.ID, client.TripEdit{Pickup: new(at(-1, -40_000)), Dropoff: &pickup}))(t)
		west.cancel(t, home.ID)
		var listed []string
		for trip, err := range rita.Trips(ctx, client.TripFilter{PageSize: 1}) {
			listed = append(listed, testkit.Must(trip, err)(t).ID)
		}
		if want := []string{home.ID, trip.ID, old.ID}; !slices.Equal(listed, want) {
			t.Errorf("the rider's trips are %v, want %v", listed, want)
		}
	})

	t.Run("a driver from before the regions stays in theirs", func(t *testing.T) {
		veteran.via = west
		veteran.start(t)
		if home := f.home(t, "veteran"); home != "east" {
			t.Errorf("the driver belongs to %q", home)
		}
	})

	t.Run("a rider at the border gets the nearest car, at the pickup's tariff", func(t *testing.T) {
		testkit.Must(east.PutVehicle(ctx, "van", client.VehicleUpdate{Seats: 7}))(t)
		testkit.Must(east.UpdateDriver(ctx, "near", client.DriverUpdate{Status: client.DriverAvailable, VehicleID: "van"}))(t)
		near, far := phone{"near", east, at(1, 100)}, phone{"far", west, at(1, -5000)}
		near.start(t)
		far.start(t)
		for _, r := range []*region{west, east} {
			testkit.Await(t, r.name+" to see both sides", func() bool {
				found := testkit.Must(r.Nearby(ctx, client.NearbyQuery{Center: at(1, -100), RadiusM: 6000}))(t).Drivers
				return len(found) == 2 && found[0].ID == "near" && found[1].ID == "far"
			})
		}
		west.awaitPrompt(t, at(1, -100))
		trip := east.bookAtBorder(t, at(1, -100), near, far)
		if trip.DriverID != "near" || trip.Vehicle == nil || trip.Vehicle.Seats != 7 {
			t.Fatalf("the trip went to %s in %+v", trip.DriverID, trip.Vehicle)
		}
		batch := testkit.Must(east.Heartbeats(ctx, []client.DriverFix{
			{DriverID: "veteran", Fix: client.Fix{Lat: veteran.at.Lat, Lng: veteran.at.Lng}}, {DriverID: "near", Fix: client.Fix{Lat: near.at.Lat, Lng: near.at.Lng}},
		}))(t)
		if batch.Accepted != 2 || len(batch.Drivers) != 1 || batch.Drivers[0].Offer.TripID != trip.ID {
			t.Errorf("a batch in the driver's old region gave %+v", batch)
		}
		driver, action := east.as(auth.Driver, "near"), client.DriverAction{DriverID: "near"}
		testkit.Must(driver.Accept(ctx, trip.ID, action))(t)
		testkit.Must(driver.Arrive(ctx, trip.ID, action))(t)
		testkit.Must(driver.Start(ctx, trip.ID, action))(t)
		if done := testkit.Must(east.ForceComplete(ctx, trip.ID, client.ForcedCompletion{Reason: "test"}))(t); done.Fare == nil || done.Fare.Currency != "GBP" {
			t.Errorf("the fare is %+v", done.Fare)
		}

		_, err := east.UpdateDriver(ctx, "next", client.DriverUpdate{Status: client.DriverAvailable, VehicleID: "van"})
		wantProblem(t, "taking a van that is abroad", err, http.StatusConflict, "another driver")
		testkit.Must(driver.UpdateDriver(ctx, "near", client.DriverUpdate{Status: client.DriverOffline}))(t)
		testkit.Await(t, "the van to be free at home", func() bool {
			_, err := east.UpdateDriver(ctx, "next", client.DriverUpdate{Status: client.DriverAvailable, VehicleID: "van"})
			return err == nil
		})
	})

	t.Run("a driver who crosses is handed over between trips", func(t *testing.T) {
		cross := phone{"cross", west, at(2, -20_000)}
		cross.start(t)
		trip := awaitOffer(t, west, west.book(t, "cy", cross.at).ID, cross)
		cross.via, cross.at = east, at(2, 20_000)
		fixes := make(chan client.Fix, 1)
		fixes <- client.Fix{Lat: cross.at.Lat, Lng: cross.at.Lng}
		for d, err := range east.StreamDriver(ctx, "cross", fixes) { // a stream is relayed too
			if testkit.Must(d, err)(t).Offer != nil {
				break
			}
		}
		testkit.Must(cross.report(ctx))(t)
		f.awaitSync(t)
		if home := f.home(t, "cross"); home != "west" {
			t.Errorf("with an offer, the driver belongs to %q", home)
		}
		west.cancel(t, trip.ID)
		testkit.Await(t, "the handover", func() bool { cross.start(t); return f.home(t, "cross") == "east" })
		if shown := west.consoleMap(t); strings.Contains(shown, `"cross"`) {
			t.Errorf("the west's console still shows the driver: %s", shown)
		}
		testkit.Await(t, "the east's car among the arrivals, asked for in the west", func() bool {
			return len(testkit.Must(west.Arrivals(ctx, client.ArrivalQuery{Pickup: cross.at}))(t).Drivers) == 1
		})
		east.cancel(t, awaitOffer(t, east, east.book(t, "di", cross.at).ID, cross).ID)
		if events := testkit.Must(west.Events(ctx, client.EventQuery{}))(t).Events; !slices.ContainsFunc(events, func(e client.Event) bool {
			return e.Type == "driver.handed_over" && *e.Data.Handover == client.Handover{DriverID: "cross", Region: "east"}
		}) {
			t.Error("the handover has no event")
		}
	})

	t.Run("a trip may name another region's driver", func(t *testing.T) {
		named, assigned := phone{"named", east, at(3, 3000)}, phone{"assigned", east, at(3.5, 40_000)}
		spare := phone{"spare", west, at(3, -4000)}
		named.start(t)
		other := awaitOffer(t, east, east.book(t, "flo", named.at).ID, named)
		spare.start(t)
		f.awaitSync(t)
		trip := testkit.Must(west.RequestTrip(ctx, client.TripRequest{RiderID: "ed", Pickup: at(3, -3000), Dropoff: at(3, -4000), DriverID: "named"}))(t)
		f.awaitSync(t) // meanwhile the trip waits for the driver to answer
		east.cancel(t, other.ID)
		if trip = awaitOffer(t, west, trip.ID, named, spare); trip.DriverID != "named" {
			t.Fatalf("the trip went to %s", trip.DriverID)
		}

		assigned.start(t)
		assignment, inland := client.Assignment{DriverID: "assigned"}, at(3.5, -40_000)
		later := testkit.Must(west.RequestTrip(ctx, client.TripRequest{RiderID: "gus", Pickup: inland, Dropoff: inland, PickupAt: time.Now().Add(time.Hour)}))(t)
		testkit.Must(west.Assign(ctx, later.ID, assignment))(t)
		crowd := testkit.Must(west.RequestTrip(ctx, client.TripRequest{RiderID: "hal", Pickup: inland, Dropoff: inland, Seats: 6}))(t)
		_, err := west.Assign(ctx, crowd.ID, assignment)
		wantProblem(t, "assigning too small a car", err, http.StatusConflict, "6 seats")
		west.cancel(t, crowd.ID)
		_, err = west.Assign(ctx, crowd.ID, assignment)
		wantProblem(t, "assigning a cancelled trip", err, http.StatusConflict, "cancelled")
		if home := f.home(t, "assigned"); home != "east" {
			t.Errorf("a driver who got no offer belongs to %q", home)
		}
		if trip = testkit.Must(west.Assign(ctx, trip.ID, client.Assignment{DriverID: "assigned"}))(t); trip.DriverID != "assigned" {
			t.Errorf("the trip was assigned to %s", trip.DriverID)
		}
		west.cancel(t, trip.ID)
	})

	t.Run("an event's id names its region, and no person who could be erased", func(t *testing.T) {
		for _, r := range []*region{west, east} {
			testkit.Must(r.PatchProfile(ctx, client.ByRider, "both", client.ProfileUpdate{Name: &r.name}))(t)
			testkit.Await(t, "an event that names the "+r.name, func() bool {
				return slices.ContainsFunc(testkit.Must(r.Events(ctx, client.EventQuery{Limit: 1000}))(t).Events, func(e client.Event) bool {
					return e.Subject == "rider:both" && strings.HasSuffix(e.ID, "."+r.name) && !strings.Contains(e.ID, "both")
				})
			})
		}
	})

	t.Run("a stranger cannot call as a region", func(t *testing.T) {
		r := testkit.Must(http.NewRequestWithContext(ctx, http.MethodPost, west.cluster.URLs()[0]+"/peer/changes", strings.NewReader("\x01\xf6")))(t)
		r.Header.Set("Hailring-Region", "east "+testkit.Must(east.Cluster(ctx))(t).ClusterID)
		reply, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		if body, _ := io.ReadAll(reply.Body); !bytes.Contains(body, []byte("region_refused")) {
			t.Errorf("an unsigned call was answered with %q", body)
		}
	})

	t.Run("a booking is retried after the border has moved across its pickup", func(t *testing.T) {
		request := client.TripRequest{RiderID: "ivy", Pickup: at(-4, -50_000), Dropoff: at(-4, -51_000), IdempotencyKey: "before"}
		trip := testkit.Must(west.RequestTrip(ctx, request))(t)
		f.draw(t, -1)
		for _, r := range f.regions() {
			east.awaitPrompt(t, at(-4, -111_000))
			if again := testkit.Must(r.RequestTrip(ctx, request))(t); again.ID != trip.ID {
				t.Errorf("one key made trip %s, and then %s in the %s", trip.ID, again.ID, r.name)
			}
		}
		request.IdempotencyKey = "after"
		if quote := testkit.Must(west.RequestTrip(ctx, request))(t).Quote; quote.Currency != "EUR" {
			t.Errorf("a new booking is in %s", quote.Currency)
		}
		f.cut(t)
		request.RiderID = "jo"
		testkit.Must(east.RequestTrip(ctx, request))(t)
	})
}

func TestThreeRegions(t *testing.T) {
	t.Parallel()
	f := newFederation(t)
	f.north = newRegion(t, "north", 1)
	f.join(t)
	west, east, ctx := f.west, f.east, t.Context()
	f.awaitSync(t)

	// The east is the nearer neighbour, and the north has the nearer car.
	far, near, stranded := phone{"far", east, at(8.99, 3000)}, phone{"near", f.north, at(9.001, -100)}, phone{"stranded", f.north, at(10, 0)}
	for _, p := range []phone{stranded, far, near} {
		p.start(t)
	}
	if trip := west.bookAtBorder(t, at(8.99, -100), near, far); trip.DriverID != "near" || f.home(t, "near") != "west" {
		t.Errorf("the trip went to %s, and the nearer car belongs to %q", trip.DriverID, f.home(t, "near"))
	}

	f.awaitSync(t)
	f.north.cluster.Stop(0)
	f.north = nil
	f.cut(t)
	_, err := west.once().ReclaimDrivers(ctx, "north")
	wantProblem(t, "a reclaim while a third region is cut off", err, http.StatusServiceUnavailable, `"east"`)
	wantProblem(t, "a deletion while a third region is cut off", west.once().DeleteRegion(ctx, "north", false), http.StatusServiceUnavailable, `"east"`)
	f.mend(t)
	testkit.Await(t, "the reclaim", func() bool { _, err := west.ReclaimDrivers(ctx, "north"); return err == nil })
	for _, r := range []*region{east, west} {
		testkit.Await(t, "the deletion", func() bool { return r.DeleteRegion(ctx, "north", false) == nil })
	}
	stranded.via, stranded.at = east, at(1, -50_000)
	if stranded.start(t); f.home(t, "stranded") != "west" {
		t.Errorf("the reclaimed driver belongs to %q", f.home(t, "stranded"))
	}
}

func TestACutLink(t *testing.T) {
	t.Parallel()
	f := newFederation(t)
	f.join(t)
	west, east, ctx := f.west, f.east, t.Context()
	local, foreign := phone{"local", west, at(1, -5000)}, phone{"foreign", east, at(1, 100)}
	local.start(t)
	foreign.start(t)
	abroad := east.book(t, "rita", at(-1, 50_000))
	f.awaitSync(t)
	f.cut(t)

	_, err := west.once().RequestTrip(ctx, client.TripRequest{RiderID: "bob", Pickup: foreign.at, Dropoff: foreign.at})
	wantProblem(t, "a booking across the cut", err, http.StatusServiceUnavailable, `"east"`)
	_, err = west.once().Trip(ctx, abroad.ID)
	wantProblem(t, "a read across the cut", err, http.StatusServiceUnavailable, `"east"`)
	_, err = west.once().Nearby(ctx, client.NearbyQuery{Center: foreign.at})
	wantProblem(t, "a search across the cut", err, http.StatusServiceUnavailable, `"east"`)
	_, err = west.once().Heartbeat(ctx, "foreign", client.Fix{Lat: 1, Lng: -0.001})
	wantProblem(t, "the heartbeat of the other side's driver", err, http.StatusServiceUnavailable, `"east"`)
	if near := testkit.Must(west.Nearby(ctx, client.NearbyQuery{Center: at(1, -100)}))(t); !near.Partial || !slices.Equal(near.UnreachableRegions, []string{"east"}) {
		t.Errorf("a search at the border gave %+v", near)
	}
	if page := testkit.Must(west.TripPage(ctx, client.TripFilter{RiderID: "rita"}, ""))(t); !slices.Equal(page.UnreachableRegions, []string{"east"}) {
		t.Errorf("the rider's list gave %+v", page)
	}
	if trip := awaitOffer(t, west, west.book(t, "bob", at(1, -100)).ID, local, foreign); trip.DriverID != "local" {
		t.Errorf("a ride at the border went to %s", trip.DriverID)
	}

	// Neither local work nor a batch's new driver waits for the first probe of new URLs.
	testkit.Must(west.PutRegion(ctx, "east", client.RegionRequest{URLs: []string{f.carry(t, east)}, Area: box(0, -9, 5, 9)}))(t)
	testkit.Must(west.Driver(ctx, "local"))(t)
	if batch := testkit.Must(west.Heartbeats(ctx, []client.DriverFix{{DriverID: "new", Fix: client.Fix{Lat: 4, Lng: -1}}}))(t); batch.Accepted != 1 {
		t.Errorf("a batch with a new driver gave %+v", batch)
	}
	testkit.Await(t, "the batch's fix to be found", func() bool {
		return len(testkit.Must(west.Nearby(ctx, client.NearbyQuery{Center: client.Point{Lat: 4, Lng: -1}}))(t).Drivers) == 1
	})

	// Both sides write.
	testkit.Must(west.PatchProfile(ctx, client.ByRider, "pat", client.ProfileUpdate{Name: new("Pat"), Suspended: new(true)}))(t)
	testkit.Must(east.PatchProfile(ctx, client.ByRider, "pat", client.ProfileUpdate{Phone: new("+1 555 0100"), Suspended: new(false)}))(t)
	lost := west.as(auth.Rider, "lou")
	testkit.Must(east.RevokeTokens(ctx, client.Revocation{Role: "rider", Subject: "lou"}))(t)

	// The one exception: a new driver is heard on both sides, and the later one gives them a trip.
	inWest, inEast := phone{"twice", west, at(2, -50_000)}, phone{"twice", east, at(2, 50_000)}
	inWest.start(t)
	inEast.start(t)
	first := awaitOffer(t, east, east.book(t, "cy", inEast.at).ID, inEast)
	testkit.Must(east.Accept(ctx, first.ID, client.DriverAction{DriverID: "twice"}))(t)
	f.mend(t)
	for _, r := range []*region{west, east} {
		if p := testkit.Must(r.Profile(ctx, client.ByRider, "pat"))(t); p.Name != "Pat" || p.Phone != "+1 555 0100" || !p.Suspended {
			t.Errorf("%s has the profile %+v", r.name, p)
		}
	}
	_, err = lost.TripPage(ctx, client.TripFilter{}, "")
	wantProblem(t, "a token that the other region revoked", err, http.StatusUnauthorized, "revoked")
	testkit.Await(t, "the first region to serve the trip in the second", func() bool { d, _ := inWest.report(ctx); return d.Status == client.DriverOnTrip })
	second := west.book(t, "di", inWest.at)
	_, err = west.Assign(ctx, second.ID, client.Assignment{DriverID: "twice"})
	wantProblem(t, "assigning the driver meanwhile", err, http.StatusConflict, `"east"`)
	east.cancel(t, first.ID)
	awaitOffer(t, west, second.ID, inWest)
}

func TestADeadRegionReturnsFromABackup(t *testing.T) {
	t.Parallel()
	f := newFederation(t)
	f.join(t)
	west, east, ctx := f.west, f.east, t.Context()
	stranded := phone{"stranded", east, at(1, 50_000)}
	stranded.start(t)
	phone{"resting", east, at(3, 50_000)}.start(t)
	_, err := west.ReclaimDrivers(ctx, "east")
	wantProblem(t, "reclaiming from a live region", err, http.StatusConflict, "is up")
	wantProblem(t, "deleting a live region", west.DeleteRegion(ctx, "east", false), http.StatusConflict, "is up")
	// A booking that still waits when the region returns, beside the driver whom its backup remembers.
	waiting := east.book(t, "rita", at(2, 50_000))
	stream := testkit.Must(east.Backup(ctx))(t)
	backup := testkit.Must(io.ReadAll(stream))(t)
	stream.Close()
	f.awaitSync(t)

	east.cluster.Stop(0)
	if taken := testkit.Must(west.ReclaimDrivers(ctx, "east"))(t); taken.Drivers != 2 {
		t.Errorf("%d drivers were reclaimed", taken.Drivers)
	}
	stranded.via, stranded.at = west, at(1, -50_000)
	trip := awaitOffer(t, west, west.book(t, "bob", stranded.at).ID, stranded)

	east.found(3)
	testkit.Must(east.Restore(ctx, bytes.NewReader(backup), int64(len(backup))))(t)
	testkit.Await(t, "the restored region to end a shift", func() bool {
		_, err := east.UpdateDriver(ctx, "resting", client.DriverUpdate{Status: client.DriverOffline})
		return err == nil
	})
	if d, err := (phone{"resting", west, at(3, -50_000)}).report(ctx); d.Status != client.DriverOffline {
		t.Errorf("a driver who went offline is %s in the region that reclaimed them: %v", d.Status, err)
	}
	stranded.via, stranded.at = east, at(2, 50_000)
	testkit.Await(t, "the restored region to relay the driver", func() bool {
		d, _ := stranded.report(ctx)
		return d.Offer != nil && d.Offer.TripID == trip.ID
	})
	other := phone{"other", east, at(2, 51_000)}
	history := awaitOffer(t, west, waiting.ID, other).History
	if slices.ContainsFunc(history, func(c client.Change) bool { return c.DriverID == "stranded" }) {
		t.Errorf("the restored region promised a reclaimed driver: %+v", history)
	}
}

func TestAForgottenRegionsDriversWorkOn(t *testing.T) {
	t.Parallel()
	f := newFederation(t)
	f.join(t)
	driver := phone{"ann", f.east, at(1, 50_000)}
	driver.start(t)
	if err := f.west.DeleteRegion(t.Context(), "east", true); err != nil {
		t.Fatal(err)
	}
	newcomer := phone{"bea", f.west, at(2, 50_000)}
	driver.via = f.west
	for _, p := range []phone{driver, newcomer} {
		awaitOffer(t, f.west, f.west.book(t, "for "+p.id, p.at).ID, p)
	}
}
