package console_test

import (
	"fmt"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
)

var plainRide = ride{currency: "USD", fare: 580}

// wantRefunds waits until Stripe has been asked for all that the node has granted.
func (d desk) wantRefunds(trip client.Trip, want string) {
	d.t.Helper()
	d.settled(trip.ID)
	var got []string
	for _, m := range d.stripe.Refunds(trip.ID) {
		got = append(got, fmt.Sprint(m.Amount, " ", m.Currency))
	}
	if strings.Join(got, ", ") != want {
		d.t.Errorf("Stripe refunded %q, want %q", got, want)
	}
}

func (d desk) workTheQueues() {
	held, declined := d.finish(ride{currency: "USD", fare: 900, startsAt: 0.08}), d.finish(ride{currency: "USD", fare: 700, card: stripetest.Declined})
	d.visit("trips")
	d.visit("desk")
	d.AwaitText("#badge", "2")

	d.Press(`[data-section="the held fares"] a`)
	d.AwaitText("#detail .banner", "held for review")
	d.Press(`[data-key="charge"]`)
	d.confirm("6.50", "the rider confirms it")
	d.AwaitText(`[data-section="the ledger"]`, "Held fare chargedby dispatcher:dée · the rider confirms it")
	if fare := d.trip(held.ID).Fare; fare.Total != 650 {
		d.t.Errorf("the held trip was billed %+v", fare)
	}

	d.Press(`[data-section="the failed payments"] a`)
	d.AwaitText("#detail .banner", "insufficient funds")
	d.AwaitText(`[data-section="the ledger"]`, "Card charge for the fare: failed")
	d.Press(`[data-key="payment/paid"]`)
	d.confirm("", "paid at the door")
	d.AwaitText("#toast", "The payment is recorded")
	if got := d.settled(declined.ID).Payment; got.Status != client.PaymentPaidOtherwise {
		d.t.Errorf("the payment is %+v", got)
	}
	d.AwaitText("#list", "No trip is stuck, no fare is held and no payment has failed")
}

func (d desk) readTheStory() {
	trip, _ := d.start(ride{currency: "HUF", fare: 300000})
	d.open(trip, "force-complete")
	d.confirm("", markup)
	d.AwaitText("#detail .history", "by dispatcher:dée · "+markup)
	d.AwaitText("#detail", "TotalHUF\u00a03,000.00")
	d.settled(trip.ID)
	must(d.api.Tip(d.t.Context(), trip.ID, client.Tip{Amount: 50000}))
	for _, c := range [][3]string{{"refunds", "1000", "a detour"}, {"adjustments", "-200", "a dirty car"}} {
		d.open(trip, c[0])
		d.confirm(c[1], c[2])
		d.AwaitText("#toast", "HUF")
	}
	d.wantRefunds(trip, "100000 huf")
	for _, line := range []string{
		"Fare", "Card charged", "Tipby operator", "Refundby dispatcher:dée · a detour", "Refund sent to the card",
		"Adjustmentby dispatcher:dée · a dirty car", "driver:" + string(trip.DriverID) + " -HUF\u00a0200.00",
	} {
		d.AwaitText(`[data-section="the ledger"] li`, line)
	}
}

func (d desk) leaveDialogs() {
	finished := d.finish(plainRide)
	running, _ := d.start(ride{currency: "USD", fare: 910})
	for _, c := range []struct {
		trip        client.Trip
		action, sum string
	}{{finished, "refunds", "$5.80"}, {running, "cancel", "$9.10"}} {
		d.visit("trips")
		d.open(c.trip, c.action)
		d.AwaitText("#confirm", c.trip.RiderID)
		d.AwaitText("#confirm", c.sum)
		d.Await("(history.back(), true)")
		d.Await(`!document.querySelector("#confirm").open`)
	}

	d.open(running, "cancel")
	d.confirm("", "   ")
	d.AwaitText("#confirm-error", "Give a reason")
	d.Fill("#reason", "a breakdown")
	d.Await(`(document.querySelector("#confirm-go").dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true})), true)`)
	d.AwaitText("#confirm-go", "Cancel trip") // the second half of a double click confirms nothing
	d.Press("#confirm-go")
	d.AwaitText("#detail .history", "a breakdown")
}

func (d desk) repeatLostRequests() {
	const wentThrough = "The first request went through"
	lose := func(m mishap, trip client.Trip, action, amount string) {
		d.proxy.inject(m, "POST .*/"+action)
		d.open(trip, action)
		d.confirm(amount, "late")
		d.AwaitText("#confirm-error", "did not answer")
		d.proxy.mend()
		d.Press("#confirm-back")
	}
	repeat := func(trip client.Trip, action, amount, reason, want string) {
		d.open(trip, action)
		d.confirm(amount, reason)
		d.AwaitText("#toast", want)
	}
	trip := d.finish(plainRide)
	lose(loseReply, trip, "refunds", "2")
	repeat(trip, "refunds", "2", "late", wentThrough)

	lose(loseRequest, trip, "refunds", "1")
	repeat(trip, "refunds", "1", "late", "Refunded $1.00")
	repeat(trip, "refunds", "1", "late", "Refunded $1.00") // this one is meant

	lose(loseReply, trip, "refunds", "1.80") // nothing is then left
	d.reload()
	repeat(trip, "refunds", "1.80", "in other words", wentThrough)
	d.wantRefunds(trip, "200 usd, 100 usd, 100 usd, 180 usd")

	lose(loseReply, trip, "adjustments", "3")
	repeat(trip, "adjustments", "3", "late", wentThrough)
	if got := must(d.api.Balances(d.t.Context(), "driver:"+string(trip.DriverID))).Balances[0].Amount; got != 880 {
		d.t.Errorf("the driver has %d", got)
	}
}

func (d desk) makeSlips() {
	trip := d.finish(ride{currency: "KWD", fare: 5120})
	d.open(trip, "refunds")
	d.Type("#amount", "6")
	d.Wheel("#amount")
	d.awaitValue("#amount", "6")
	d.confirm("", "late")
	d.AwaitText("#confirm-error", "Cannot refund KWD\u00a06.000: KWD\u00a05.120 is left")
	d.confirm("1.234", "")
	d.AwaitText("#confirm-error", "multiple of KWD\u00a00.010")
	d.Press("#confirm-back")
	d.wantRefunds(trip, "")

	var checks []string
	for _, c := range must(d.api.Currencies(d.t.Context())) {
		want := strings.TrimSuffix("1234567"[:7-c.Digits]+"."+"1234567"[7-c.Digits:], ".")
		checks = append(checks, fmt.Sprintf("[%q, %q]", c.Code, want))
	}
	d.Await(`import("./console/lib/money.js").then(m => window.money = m.money)`)
	d.Await(fmt.Sprintf(`[%s].every(([code, want]) => money(1234567, code).replaceAll(",", "").endsWith(want))`, strings.Join(checks, ",")))
}
