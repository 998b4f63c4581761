package console_test

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	generated "github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/edge/console/browsertest"
	"github.com/hailring/hailring/internal/test/testkit"
)

// corner is where a numbered avenue meets a numbered street of the town, both from 0.
func corner(avenue, street int) client.Point {
	return client.Point{Lat: town.Lat + 0.002*float64(street), Lng: town.Lng + 0.004*float64(avenue)}
}

func (d desk) loadStreets() {
	names := [2][]string{{"Åsen Avenue", "Birch Avenue", "Cedar Avenue", "&lt;img class=injected src=x&gt;"}, {"1st Street", "2nd Street", "3rd Street", "4th Street"}}
	var file generated.File
	for i := range 16 {
		file.AddNode(int64(i+1), geo.Point(corner(i/4, i%4).Coordinates()), nil)
	}
	for i := range int64(4) {
		file.AddWay(i+1, []int64{4*i + 1, 4*i + 2, 4*i + 3, 4*i + 4}, road.Tags{{"highway", "secondary"}, {"name", names[0][i]}})
		file.AddWay(i+5, []int64{i + 1, i + 5, i + 9, i + 13}, road.Tags{{"highway", "secondary"}, {"name", names[1][i]}})
	}
	must(d.api.LoadMap(d.t.Context(), markup, bytes.NewReader(file.Bytes()), int64(len(file.Bytes())), client.MapOptions{}))
}

func near(a, b client.Point) bool {
	return geo.DistanceM(geo.Point(a.Coordinates()), geo.Point(b.Coordinates())) < 10
}

// onlyTripOf waits for the page to show the rider's trip.
func (d desk) onlyTripOf(riderID string) client.Trip {
	d.t.Helper()
	d.AwaitText("#detail .facts", riderID)
	trips := must(d.api.TripPage(d.t.Context(), client.TripFilter{RiderID: riderID}, "")).Trips
	if len(trips) != 1 {
		d.t.Fatalf("%s has %d trips", riderID, len(trips))
	}
	d.cancelAtEnd(trips[0].ID)
	return trips[0]
}

func (d desk) bookByName() {
	d.setTariff(client.Tariff{Currency: "USD", Base: 300, PerKm: 200})
	d.loadStreets()
	must(d.api.PutProfile(d.t.Context(), client.ByRider, "r-77", client.ProfileUpdate{
		Name: new("Rita Ødegård"), Phone: new("+47 555 01 234"), Card: &client.SavedCard{Customer: "cus_1", PaymentMethod: "pm_1"},
	}))
	d.reload()
	d.AwaitText("#roads-credit", "© OpenStreetMap contributors")
	d.Type("#map", "b")
	d.Await(`document.activeElement.name === "phone"`)
	d.Fill(`[name="phone"]`, "555-01234")
	d.Press("#callers button")
	d.Fill(`[name="payment"]`, "card")
	d.Fill(`[name="phone"]`, "555-01234") // another number may be another person, with another card
	d.awaitValue(`[name="rider_id"]`, "")
	d.awaitValue(`[name="payment"]`, "")
	d.Press("#callers button")
	d.awaitValue(`[name="name"]`, "Rita Ødegård")
	d.Fill(`[name="payment"]`, "card")

	d.Fill(`[name="pickup"]`, "injected")
	d.AwaitText(`[role="option"]`, markup)
	d.Type(`[name="pickup"]`, "asen & 2\r")
	d.Await(`document.activeElement.name === "dropoff"`)
	d.Type(`[name="dropoff"]`, "4 st at cedar\r")
	d.AwaitText("#arrival", "min")
	pickup, dropoff := corner(0, 1), corner(2, 3)
	quote := must(d.api.Quote(d.t.Context(), client.QuoteRequest{Pickup: &pickup, Dropoff: &dropoff}))
	d.AwaitText("#price", fmt.Sprintf("$%.2f", float64(quote.Total)/100))
	d.Await(painted("#map", "accent") + " > 500") // its route
	d.awaitName("Cedar Avenue")

	d.visit("trips") // the form waits
	d.AwaitText("#new-booking", "Resume booking")
	d.Press("#new-booking")
	d.AwaitText("#price", "$")
	d.Press("#booking .primary")
	trip := d.onlyTripOf("r-77")
	if !near(trip.Pickup, pickup) || !near(trip.Dropoff, dropoff) || trip.Pickup.Address != "Åsen Avenue & 2nd Street" ||
		trip.Quote.Total != quote.Total || !trip.Quote.Fixed || trip.Payment.Method != client.PayCard || trip.Contact.Phone != "555-01234" {
		d.t.Errorf("booked %+v, for %+v", trip, trip.Quote)
	}
}

func (d desk) clickAt(p client.Point, times int) {
	d.t.Helper()
	d.Click(d.OnMap(p.Lat, p.Lng), times)
}

// release lets the held replies go, and waits for the page to get the one whose URL has the text.
func (d desk) release(text string) {
	d.t.Helper()
	d.Await(fmt.Sprintf(`(window.released = false, new PerformanceObserver((list, observer) => {
		if (list.getEntries().some(r => r.name.includes(%q))) { window.released = true; observer.disconnect(); }
	}).observe({type: "resource"}), true)`, text))
	d.proxy.mend()
	d.Await("window.released")
}

func (d desk) bookThroughMishaps() {
	d.visit("desk?book=new")
	d.Fill(`[name="phone"]`, "+47 1")

	// An answer to what was typed before must not stand for what is typed now.
	d.proxy.inject(holdReply, "q=birch")
	d.Fill(`[name="pickup"]`, "birch")
	testkit.Await(d.t, "the first search", d.proxy.hasStruck)
	d.Fill(`[name="pickup"]`, "cedar")
	d.AwaitText(`[role="listbox"]`, "Cedar Avenue")
	d.release("q=birch")
	d.Type(`[name="pickup"]`, "\r")
	d.awaitValue(`[name="pickup"]`, "Cedar Avenue")

	d.Fill(`[name="pickup"]`, "")
	d.clickAt(town, 1) // on a car
	d.Await(`document.querySelector('[name="pickup"]').value.includes(" near ")`)
	d.Fill(`[name="dropoff"]`, fmt.Sprint(town.Lat+0.00001, ", ", town.Lng+0.00001))
	d.Press(`[name="dropoff"]`)
	d.AwaitText("#price", "$")
	d.Press("#booking .primary")
	d.AwaitText("#booking footer", "The drop-off is where the pickup is")

	d.proxy.inject(holdReply, "POST /v1/quotes")
	d.Fill(`[name="dropoff"]`, "birch & 3rd")
	d.Press(`[name="dropoff"]`)
	d.awaitValue(`[name="dropoff"]`, "Birch Avenue & 3rd Street")
	d.Press("#booking .primary")
	d.AwaitText("#booking footer", "The price has not come yet")
	d.proxy.mend()
	d.AwaitText("#price", "$")

	d.proxy.inject(loseReply, "POST /v1/trips$")
	d.Press("#booking .primary")
	d.AwaitText("#booking footer", "It may have gone through")
	d.Await(`document.querySelector('[name="phone"]').matches(":disabled")`)
	d.Press(`[data-key="discard"]`)
	d.AwaitText("#confirm", "does not cancel it")
	d.Press("#confirm-back")
	d.proxy.inject(holdReply, "POST /v1/trips$")
	d.Press("#booking .primary")
	d.AwaitText("#booking .primary", "Sending…")
	d.Await(`document.querySelector('[data-key="discard"]').disabled`)
	d.proxy.mend()
	if trip := d.onlyTripOf("+471"); !near(trip.Pickup, town) {
		d.t.Errorf("the pickup is %+v", trip.Pickup)
	}
}

func (d desk) rescueBooking() {
	ctx := d.t.Context()
	book := func(rider string, in time.Duration, requires ...string) client.Trip {
		trip := must(d.api.RequestTrip(ctx, client.TripRequest{
			RiderID: rider, Pickup: corner(3, 3), Dropoff: corner(0, 0), PickupAt: time.Now().Add(in), Requires: requires, Note: "ring twice",
		}))
		d.cancelAtEnd(trip.ID)
		return trip
	}
	book("sooner", 15*time.Minute)
	trip := book(markup, 25*time.Minute, "ramp")
	d.park("close", corner(3, 2))
	d.visit("trips")
	d.visit("desk")
	const upcoming = `[data-section="the bookings"] `
	d.AwaitText(upcoming+"li:nth-child(1)", "No car near")
	d.AwaitText(upcoming+"li:nth-child(2)", "sooner")
	d.Press(upcoming + "a")
	d.AwaitText("#detail .banner", "No car that fits")
	d.Await(`/Pickup time.*\d:\d\d.*in 2\d min/.test(document.querySelector("#detail .facts").textContent)`)

	d.Press(`[data-key="edit"]`)
	d.Fill(`[name="requires"]`, "")
	d.Press(`[data-key="add-stop"]`)
	d.Type(`[name="stop1"]`, "birch & 4\r")
	d.awaitValue(`[name="stop1"]`, "Birch Avenue & 4th Street")
	d.AwaitText("#price", "$")
	d.Fill(`[name="note"]`, "mine")
	must(d.api.EditTrip(ctx, trip.ID, client.TripEdit{Note: new("theirs")}))
	d.Press("#edit .primary")
	d.AwaitText("#edit footer", "Someone else has changed the note")
	d.Fill(`[name="note"]`, "ring twice")
	d.Press("#edit .primary")
	d.AwaitText("#detail .history", "Birch Avenue & 4th Street")
	if got := d.trip(trip.ID); got.Note != "theirs" || len(got.Requires) > 0 || len(got.Stops) != 1 || !got.PickupAt.Equal(*trip.PickupAt) {
		d.t.Errorf("the edit made %+v", got)
	}

	assignFirst := func(want string) {
		d.Press(`[data-key="assign"]`)
		d.Press(`[data-section="the drivers"] button`)
		d.confirm("", "")
		d.AwaitText("#toast", want)
	}
	assignFirst("The booking now names close.")
	d.Press(`[data-key="edit"]`)
	d.Fill(`[name="pickup_at"]`, "")
	d.AwaitText("#price", "$")
	d.Press("#edit .primary")
	d.AwaitText("#detail .summary", "Offered")
	next := must(d.api.TripArrivals(ctx, trip.ID)).Drivers[0].DriverID
	assignFirst("Offered to " + next)
	if got := d.trip(trip.ID); string(got.DriverID) != next || next == "close" {
		d.t.Errorf("the trip is with %s, and %s was next", got.DriverID, next)
	}
}

func (d desk) searchTrips() {
	ctx := d.t.Context()
	for i := range 31 {
		trip := must(d.api.RequestTrip(ctx, client.TripRequest{RiderID: fmt.Sprint("paged-", i), Pickup: town, Dropoff: corner(1, 1), PickupAt: time.Now().Add(48 * time.Hour)}))
		d.cancelAtEnd(trip.ID)
	}
	d.visit("trips")
	d.Fill("#search-by", "city")
	d.Await(`location.hash.includes("by=city")`)
	d.Type("#search-text", "nowhere\r")
	d.AwaitText("#list", "No trips found")
	d.Type("#search-text", "Sankt Olav\r")
	d.AwaitText("#list", "paged-30")

	d.Press("#older")
	d.Await(`!document.querySelector("#list").textContent.includes("paged-30")`)
	d.Press("#list a.row")
	d.AwaitText("#detail .facts", "CitySankt Olav")
	first := browsertest.Eval[string](d.Page, `document.querySelector("#list a.row b").textContent`)
	d.Await("(history.back(), true)")
	d.Await(`document.querySelector("#detail").hidden`)
	if d.AwaitText("#list li:first-child", first); !strings.HasPrefix(first, "paged-") {
		d.t.Errorf("the second page begins with %s", first)
	}

	d.visit("trips")
	d.Press("#list a.row")
	d.AwaitText("#detail .facts", "Sankt Olav")
	d.Press("#older")
	d.AwaitText("#list", "Newest")
	d.Press("#detail .close")
	d.Await(`document.querySelector("#detail").hidden && location.hash.includes("cursor=")`)
}

func (d desk) missBooking() {
	ctx, nowhere := d.t.Context(), client.Point{Lat: -30, Lng: -30}
	must(d.api.PatchSettings(ctx, client.SettingsPatch{SearchTimeoutS: new(0.1)}))
	must(d.api.RequestTrip(ctx, client.TripRequest{RiderID: "stranded", Pickup: nowhere, Dropoff: client.Point{Lat: -30.1, Lng: -30}, PickupAt: time.Now().Add(time.Second)}))
	d.visit("desk")
	d.AwaitText("#missed", "stranded")
	must(d.api.PatchSettings(ctx, client.SettingsPatch{SearchTimeoutS: new(300.0)}))
	d.Await(`Number(document.querySelector("#badge").textContent) > 0`)
	d.Press("#missed a")
	d.AwaitText("#detail .banner", "No driver was found")
}

func (d desk) loseSections() {
	trip := d.finish(plainRide)
	d.proxy.inject(loseRequest, "/trail|/explain|/ledger|/openapi")
	d.visit("desk?id=" + trip.ID)
	sections := map[string]string{"the trail": "", "the explanation": "Chosen", "the ledger": "Card charged"}
	for name := range sections {
		d.AwaitText(`[data-section="`+name+`"]`, "Could not load "+name)
	}
	d.AwaitText("#detail", "Total$5.80")
	d.proxy.mend()
	for name, text := range sections { // by themselves
		d.Await(fmt.Sprintf(`(e => !e.querySelector(".error") && e.lastChild.textContent.includes(%q))(document.querySelector('[data-section=%q]'))`, text, name))
	}

	d.proxy.inject(loseRequest, "/openapi")
	d.visit("settings")
	d.AwaitText("#list", "Could not load the settings")
	d.proxy.inject(holdReply, "/openapi")
	d.Press(`#list [data-key="retry"]`)
	d.AwaitText("#list", "Loading…")
	d.proxy.mend()
	d.awaitValue(`[name="offer_timeout_s"]`, "3600")
}
