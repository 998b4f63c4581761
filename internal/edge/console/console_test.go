package console_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/console/browsertest"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// markup is a text that would make an element if the page took it for HTML.
const markup = `<img class=injected src=x>`

var town = client.Point{Lat: 59.91, Lng: 10.75}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// desk is someone at the console of a node that has a secret and takes cards.
type desk struct {
	*browsertest.Page
	t       *testing.T
	cluster *testnode.Cluster
	api     *client.Client // an operator's
	key     []byte
	stripe  *stripetest.Server
	proxy   *faultyProxy
}

// TestAShiftAtTheConsole shares one node and one browser among its parts. A dispatcher does all that a dispatcher may.
func TestAShiftAtTheConsole(t *testing.T) {
	secret := must(auth.ParseSecret(auth.GenerateSecret()))
	d := desk{t: t, key: secret.TokenKeys()[0], stripe: stripetest.Start()}
	t.Cleanup(d.stripe.Close)
	d.cluster = testnode.New(t, func(_ int, c *node.Config) {
		c.Dev, c.Secret, c.StripeKey, c.StripeURL = true, secret, stripetest.Key, d.stripe.URL
	})
	d.cluster.Add()
	d.api = d.as(auth.Operator, "")
	must(d.api.PatchSettings(t.Context(), client.SettingsPatch{PositionTTLS: new(3600.0), OfferTimeoutS: new(3600.0), DriverSilenceS: new(3600.0)}))
	d.proxy = startProxy(t, d.cluster.URLs()[0])
	d.Page = browsertest.Open(t, d.proxy.url)
	d.signInAsDispatcher()

	for _, part := range []struct {
		name string
		run  func(desk)
	}{
		{"with no driver, Fit finds the city, and names lie inside their shapes", desk.lookAtFences},
		{"counts are totals, and a driver is picked by mouse, key or finger", desk.pickDrivers},
		{"a booking by street names", desk.bookByName},
		{"a booking by clicks, with slow and lost replies", desk.bookThroughMishaps},
		{"a booking at risk is edited and assigned", desk.rescueBooking},
		{"the price shown is the price billed", desk.agreePrices},
		{"an edit keeps a price, or shows the new one", desk.editPrices},
		{"held fares and failed payments", desk.workTheQueues},
		{"a trip's money story", desk.readTheStory},
		{"a dialog names its trip and closes on leaving", desk.leaveDialogs},
		{"money with a lost reply moves once", desk.repeatLostRequests},
		{"slips are refused in whole units", desk.makeSlips},
		{"people are found, suspended, signed out and erased", desk.dealWithPeople},
		{"searches and pages of trips", desk.searchTrips},
		{"what fails to load says so, and recovers", desk.loseSections},
		{"a dispatcher sees the office and changes none of it", desk.lookRoundTheOffice},
		{"an operator signs in", desk.signInAsOperator},
		{"a tariff with its sample, and surge", desk.editTariff},
		{"settings", desk.editSettings},
		{"small windows", desk.useSmallWindows},
		{"a crowd, and then silence", desk.watchACrowdFallSilent},
		{"regions", desk.seeRegions},
		{"raster tiles", desk.setTiles},
		{"a booking that found no driver", desk.missBooking},
		{"the node stops", func(d desk) { d.cluster.Stop(0); d.AwaitText("#lost", "Lost contact") }},
	} {
		t.Run(part.name, func(t *testing.T) {
			d := d
			d.Page, d.t = d.In(t), t
			defer d.proxy.mend()
			part.run(d)
			d.Await(`!document.querySelector(".injected")`)
		})
	}
}

func (d desk) token(role auth.Role, subject string) string {
	return must(auth.Sign(d.key, auth.Caller{Role: role, Subject: subject}, time.Now().Add(time.Hour)))
}

func (d desk) as(role auth.Role, subject string) *client.Client {
	api := must(client.New(client.Config{URLs: d.cluster.URLs(), Token: d.token(role, subject)}))
	d.t.Cleanup(api.Close)
	return api
}

func (d desk) signIn(token string) {
	d.Fill("#token", token)
	d.Press("#sign-in button")
}

func (d desk) signInAsDispatcher() {
	d.Await(`document.querySelector("#sign-in").open`)
	d.signIn("no token")
	d.AwaitText("#sign-in-error", "three parts")
	d.signIn(d.token(auth.Backend, ""))
	d.AwaitText("#sign-in-error", "not an operator")
	d.signIn(" Bearer " + d.token(auth.Dispatcher, "dée"))
	d.AwaitText("#caller", "dée (dispatcher)")
	d.AwaitText("#health", "Healthy")
	d.AwaitText("#list", "No trip is stuck")
	d.UseMap()
}

func (d desk) signInAsOperator() {
	d.Press("#sign-out")
	d.Await(`document.querySelector("#sign-in").open`)
	d.signIn(d.token(auth.Operator, "olga"))
	d.AwaitText("#caller", "olga (operator)")
	d.UseMap()
}

// visit goes to an address, and returns once the page has seen it.
func (d desk) visit(hash string) {
	d.t.Helper()
	d.Await(fmt.Sprintf(`(window.arrived = location.hash === %[1]q, addEventListener("hashchange", () => { window.arrived = true; }, {once: true}), location.hash = %[1]q)`, "#"+hash))
	d.Await("window.arrived")
}

func (d desk) reload() {
	d.t.Helper()
	d.Do(chromedp.Reload())
	d.Await(`document.querySelector("#list h2")`)
	d.UseMap()
}

func (d desk) awaitValue(selector, want string) {
	d.t.Helper()
	d.Await(fmt.Sprintf("document.querySelector(%q).value === %q", selector, want))
}

func (d desk) trip(id string) client.Trip { return must(d.api.Trip(d.t.Context(), id)) }

func (d desk) park(driverID string, at client.Point) {
	must(d.api.Heartbeat(d.t.Context(), driverID, client.Fix{Lat: at.Lat, Lng: at.Lng}))
}

func (d desk) setTariff(tariff client.Tariff) {
	tariff.TimeZone = "UTC"
	must(d.api.PutTariff(d.t.Context(), client.DefaultTariff, tariff))
}

// cancelAtEnd keeps a trip that is still open from the parts that follow.
func (d desk) cancelAtEnd(id string) {
	d.t.Cleanup(func() { _, _ = d.api.Cancel(context.Background(), id, client.Cancellation{By: client.ByOperator}) })
}

var rides atomic.Int64

// ride is a trip far from every other, at a fixed fare.
type ride struct {
	currency string
	fare     int64
	card     string  // the default is one that works
	startsAt float64 // degrees from the pickup
}

func (d desk) start(r ride) (client.Trip, client.DriverAction) {
	ctx, n := d.t.Context(), rides.Add(1)
	d.setTariff(client.Tariff{Currency: r.currency, Base: r.fare})
	at, driver := client.Point{Lat: 10, Lng: float64(n%170 + 1)}, client.DriverAction{DriverID: fmt.Sprint("driver-", n)}
	card := &client.Card{Customer: "cus_1", PaymentMethod: "pm_1"}
	if r.card != "" {
		card.PaymentMethod = r.card
	}
	d.park(driver.DriverID, client.Point{Lat: at.Lat - r.startsAt, Lng: at.Lng})
	trip := must(d.api.RequestTrip(ctx, client.TripRequest{
		RiderID: fmt.Sprint("rider-", n), Pickup: at, Dropoff: client.Point{Lat: 10.0001 + r.startsAt, Lng: at.Lng}, Payment: card,
	}))
	d.cancelAtEnd(trip.ID)
	must(testnode.AwaitOffer(ctx, d.api, trip.ID, driver.DriverID, client.Point{Lat: at.Lat - r.startsAt, Lng: at.Lng}))
	must(d.api.Accept(ctx, trip.ID, driver))
	return must(d.api.Start(ctx, trip.ID, driver)), driver
}

// finish makes a whole ride, and waits for Stripe's answer.
func (d desk) finish(r ride) client.Trip {
	trip, driver := d.start(r)
	must(d.api.Complete(d.t.Context(), trip.ID, driver))
	return d.settled(trip.ID)
}

func (d desk) settled(id string) (trip client.Trip) {
	testkit.Await(d.t, "Stripe's answer", func() bool {
		trip = d.trip(id)
		return trip.Payment.Status != client.PaymentPending
	})
	return trip
}

// open opens a trip, and then the dialog of one of its actions.
func (d desk) open(trip client.Trip, action string) {
	d.t.Helper()
	d.visit("desk?id=" + trip.ID)
	d.AwaitText("#detail", trip.ID)
	d.Press(`#detail [data-key="` + action + `"]`)
	d.AwaitText("#confirm", trip.ID)
}

// confirm fills in the open dialog, where an empty text is left out, and sends it.
func (d desk) confirm(amount, reason string) {
	d.t.Helper()
	if amount != "" {
		d.Fill("#amount", amount)
	}
	if reason != "" {
		d.Fill("#reason", reason)
	}
	d.Press("#confirm-go")
}
