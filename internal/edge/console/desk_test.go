package console_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/console/browsertest"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// desk is an operator at the console of a node that takes cards.
type desk struct {
	*browsertest.Page
	t      *testing.T
	api    *client.Client
	stripe *stripetest.Server
	proxy  *lossyProxy
}

func TestAnOperatorsSlips(t *testing.T) {
	stripe := stripetest.Start()
	t.Cleanup(stripe.Close)
	cluster := testnode.Start(t, 1, func(_ int, c *node.Config) { c.StripeKey, c.StripeURL = stripetest.Key, stripe.URL })
	cluster.Configure(client.SettingsPatch{PositionTTLS: new(3600.0), OfferTimeoutS: new(3600.0)})
	proxy := startProxy(t, cluster.URLs()[0])
	page := browsertest.Open(t, proxy.url)
	page.AwaitText("#health", "Healthy")

	for _, part := range []struct {
		name string
		run  func(desk)
	}{
		{"a dialog names its trip and closes on leaving", desk.leaveDialogs},
		{"a refund with a lost reply is made once", desk.repeatLostRefunds},
		{"a refund that never arrived is made", desk.repeatUndeliveredRefund},
		{"the settings are the node's", desk.saveOverAnotherOperator},
		{"the wheel changes no number", desk.scrollOverNumbers},
		{"refusals are in whole units", desk.refundWrongAmounts},
		{"spaces are no reason", desk.cancelWithSpaces},
		{"card refunds in USD and HUF", desk.refundCards},
		{"digits are the node's", desk.showEveryCurrency},
		{"every search is understood", desk.searchEveryWay},
	} {
		t.Run(part.name, func(t *testing.T) { part.run(desk{page.In(t), t, cluster.Client(), stripe, proxy}) })
	}
}

var rides atomic.Int64

// start begins a card ride at a fixed fare, far from every other.
func (d desk) start(currency string, fare int64) (client.Trip, client.DriverAction) {
	ctx, n := d.t.Context(), rides.Add(1)
	must(d.api.PutTariff(ctx, client.DefaultTariff, client.Tariff{Currency: currency, TimeZone: "UTC", Base: fare}))
	at, driver := client.Point{Lat: 10, Lng: float64(n%170 + 1)}, client.DriverAction{DriverID: fmt.Sprint("driver-", n)}
	trip := must(d.api.RequestTrip(ctx, client.TripRequest{
		RiderID: fmt.Sprint("rider-", n), Pickup: at, Dropoff: client.Point{Lat: 10.0001, Lng: at.Lng},
		Payment: &client.Card{Customer: "cus_1", PaymentMethod: "pm_1"},
	}))
	must(testnode.AwaitOffer(ctx, d.api, trip.ID, driver.DriverID, at))
	must(d.api.Accept(ctx, trip.ID, driver))
	return must(d.api.Start(ctx, trip.ID, driver)), driver
}

// paid makes a whole ride, and waits for its charge.
func (d desk) paid(currency string, fare int64) client.Trip {
	trip, driver := d.start(currency, fare)
	must(d.api.Complete(d.t.Context(), trip.ID, driver))
	testkit.Await(d.t, "the charge", func() bool { return d.trip(trip).Payment.Paid == fare })
	return trip
}

func (d desk) trip(trip client.Trip) client.Trip { return must(d.api.Trip(d.t.Context(), trip.ID)) }

func (d desk) visit(hash string) { d.Await(fmt.Sprintf("location.hash = %q", hash)) }

func (d desk) open(trip client.Trip, action string) {
	d.visit("trips?id=" + trip.ID)
	d.AwaitText("#trip", trip.ID)
	d.Press(`[data-key="` + action + `"]`)
	d.AwaitText("#confirm", trip.ID)
}

func (d desk) refund(trip client.Trip, amount, reason string) {
	d.open(trip, "refunds")
	d.Type("#amount", amount)
	d.Type("#reason", reason+"\r")
}

// wantRefunds waits until Stripe has been asked for all that the node has granted.
func (d desk) wantRefunds(trip client.Trip, want string) {
	d.t.Helper()
	testkit.Await(d.t, "the refunds", func() bool { return d.trip(trip).Payment.Status != client.PaymentPending })
	var got []string
	for _, m := range d.stripe.Refunds(trip.ID) {
		got = append(got, fmt.Sprint(m.Amount, " ", m.Currency))
	}
	if strings.Join(got, ", ") != want {
		d.t.Errorf("Stripe refunded %q, want %q", got, want)
	}
}

func (d desk) leaveDialogs() {
	other, finished := d.paid("USD", 700), d.paid("USD", 580)
	running, _ := d.start("USD", 910)
	for _, c := range []struct {
		trip        client.Trip
		action, sum string
	}{{finished, "refunds", "$5.80"}, {running, "cancel", "$9.10"}, {running, "force-complete", "$9.10"}} {
		d.visit("trips?id=" + other.ID)
		d.AwaitText("#trip", other.ID)
		d.open(c.trip, c.action)
		d.AwaitText("#confirm", c.trip.RiderID)
		d.AwaitText("#confirm", c.sum)
		d.Await("(history.back(), true)")
		d.AwaitText("#trip", other.ID)
		d.Await(`!document.querySelector("#confirm").open`)
	}
}

func (d desk) repeatLostRefunds() {
	for _, c := range []struct {
		amount, secondReason, want string
		reload                     bool
	}{
		{"2", "late", "200 usd", false},
		{"4", "in other words", "400 usd", true}, // more than is then left
		{"5.80", "late", "580 usd", false},       // nothing is then left
	} {
		trip := d.paid("USD", 580)
		d.proxy.loseReplies.Store(true)
		d.refund(trip, c.amount, "late")
		d.AwaitText("#confirm-error", "did not answer")
		d.proxy.loseReplies.Store(false)
		d.Press("#confirm-back")
		if c.reload {
			d.Do(chromedp.Reload())
		}
		d.AwaitText("#trip", "Refunded$"+c.amount)
		d.refund(trip, c.amount, c.secondReason)
		d.AwaitText("#trip-outcome", "The first refund went through")
		d.wantRefunds(trip, c.want)
	}
}

func (d desk) repeatUndeliveredRefund() {
	trip := d.paid("USD", 580)
	d.proxy.loseRequests.Store(true)
	d.refund(trip, "2", "late")
	d.AwaitText("#confirm-error", "did not answer")
	d.proxy.loseRequests.Store(false)
	d.Press("#confirm-back")
	for range 2 { // the second is meant
		d.refund(trip, "2", "late")
		d.AwaitText("#trip-outcome", "Refunded $2.00")
	}
	d.wantRefunds(trip, "200 usd, 200 usd")
}

func (d desk) awaitValue(selector, want string) {
	d.t.Helper()
	d.Await(fmt.Sprintf("document.querySelector(%q).value === %q", selector, want))
}

func (d desk) saveOverAnotherOperator() {
	const edited, untouched = `[name="offer_timeout_s"]`, `[name="position_ttl_s"]`
	d.visit("settings")
	d.awaitValue(edited, "3600")
	must(d.api.PatchSettings(d.t.Context(), client.SettingsPatch{OfferTimeoutS: new(1800.0), PositionTTLS: new(2400.0)}))
	d.Type(edited, "3600\r")
	d.AwaitText("#settings-note", "Saved.")
	d.awaitValue(untouched, "2400")
	if held := must(d.api.Settings(d.t.Context())); held.OfferTimeoutS != 3600 || held.PositionTTLS != 2400 {
		d.t.Errorf("the node holds %+v", held)
	}

	must(d.api.PatchSettings(d.t.Context(), client.SettingsPatch{OfferTimeoutS: new(3000.0)}))
	d.Press("#settings button")
	d.AwaitText("#settings-note", "Nothing was edited")
	d.awaitValue(edited, "3000")
}

func (d desk) scrollOverNumbers() {
	scrollOver := func(selector string) {
		d.Type(selector, "3")
		d.Wheel(selector)
		d.awaitValue(selector, "3")
	}
	d.visit("settings")
	scrollOver(`[name="offer_timeout_s"]`)
	d.open(d.paid("USD", 580), "refunds")
	scrollOver("#amount")
}

func (d desk) refundWrongAmounts() {
	trip := d.paid("USD", 580)
	d.refund(trip, "6", "late")
	d.AwaitText("#confirm-error", "Cannot refund $6.00: $5.80 is left")
	d.wantRefunds(trip, "")

	d.refund(d.paid("KWD", 5120), "1.234", "late")
	d.AwaitText("#confirm-error", "multiple of KWD\u00a00.010")
}

func (d desk) cancelWithSpaces() {
	trip, _ := d.start("USD", 580)
	d.open(trip, "cancel")
	d.Type("#reason", "   \r")
	d.AwaitText("#confirm-error", "Give a reason")
	if got := d.trip(trip).Status; got != client.TripInProgress {
		d.t.Errorf("the trip is %s", got)
	}
	d.Type("#reason", "a breakdown\r")
	d.AwaitText("#trip .history", "a breakdown")
}

func (d desk) refundCards() {
	for _, c := range []struct {
		currency           string
		fare               int64
		shown, typed, want string
	}{
		{"USD", 1250, "Total$12.50", "2.55", "255 usd"},
		{"HUF", 300000, "TotalHUF\u00a03,000.00", "1000", "100000 huf"},
	} {
		trip := d.paid(c.currency, c.fare)
		d.refund(trip, c.typed, "a detour")
		d.AwaitText("#trip-outcome", "Refunded")
		d.AwaitText("#trip", c.shown)
		d.wantRefunds(trip, c.want)
	}
}

func (d desk) showEveryCurrency() {
	d.Await(`import("./console/money.js").then(m => window.money = m.money)`)
	for _, c := range must(d.api.Currencies(d.t.Context())) {
		want := "1234567"
		if c.Digits > 0 {
			want = want[:7-c.Digits] + "." + want[7-c.Digits:]
		}
		d.Await(fmt.Sprintf(`money(1234567, %q).replaceAll(",", "").endsWith(%q)`, c.Code, want))
	}
}

func (d desk) searchEveryWay() {
	trip := d.paid("USD", 580)
	d.visit("trips")
	for _, c := range []struct{ by, id string }{{"rider_id", trip.RiderID}, {"driver_id", string(trip.DriverID)}, {"city", ""}} {
		d.Await(fmt.Sprintf(`document.querySelector("#search-by").value = %q`, c.by))
		d.Type("#search-text", "nobody\r")
		d.AwaitText("#trips-note", "No trips found")
		d.Type("#search-text", "\b"+c.id+"\r")
		d.AwaitText("#trips", trip.RiderID)
	}
}
