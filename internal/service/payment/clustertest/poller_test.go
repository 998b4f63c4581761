package clustertest

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

const quickPoll = 50 * time.Millisecond

// charged completes a card trip, and gives its id and its charge's.
func (f *firm) charged(t *testing.T) (id, charge string) {
	id = f.ride(t, "pm_ok")
	return id, f.settled(t, id, client.PaymentSucceeded).Transfers[0].Reference
}

func (f *firm) awaitPayment(t *testing.T, id, what string, met func(client.Payment) bool) (p client.Payment) {
	t.Helper()
	testkit.Await(t, what, func() bool {
		p = testkit.Must(f.Trip(t.Context(), id))(t).Payment
		return met(p)
	})
	return p
}

// awaitPoll returns once a poll that began after the call has ended.
func (f *firm) awaitPoll(t *testing.T) {
	polls := func() string {
		_, rest, _ := strings.Cut(curl(t, "GET", f.url+"/metrics", ""), `hailring_stripe_polls_total{result="succeeded"} `)
		count, _, _ := strings.Cut(rest, "\n")
		return count
	}
	for range 2 {
		before := polls()
		testkit.Await(t, "a poll", func() bool { return polls() != before })
	}
}

func (f *firm) eventsAbout(t *testing.T, id string) (types []string) {
	for _, e := range testkit.Must(f.Events(t.Context(), client.EventQuery{Limit: 1000}))(t).Events {
		if e.Subject == id && !strings.HasPrefix(e.Type, "trip.") {
			types = append(types, e.Type)
		}
	}
	return types
}

const paid = "payment stripe -1000, payment rider 1000"

func TestWhatHappensAtStripeReachesTheLedger(t *testing.T) {
	f, ctx := startFirm(t), t.Context()

	t.Run("a dispute is opened, lost and overturned", func(t *testing.T) {
		id, charge := f.charged(t)
		f.fake.Dispute(charge, stripetest.Inquiry)
		f.awaitPoll(t)
		f.wantLedger(t, id, paid)
		for _, step := range []struct {
			status stripetest.DisputeStatus
			want   string
		}{{stripetest.Disputed, "open"}, {stripetest.Lost, "lost"}, {stripetest.Won, "won"}} {
			f.fake.Dispute(charge, step.status)
			f.awaitPayment(t, id, "the dispute to be "+step.want, func(p client.Payment) bool { return len(p.Reversals) == 1 && p.Reversals[0].Status == step.want })
		}
		f.wantLedger(t, id, paid, "dispute platform -1000, dispute stripe 1000", "dispute stripe -1000, dispute platform 1000")
		if got := f.eventsAbout(t, id); !slices.Equal(got, []string{"payment.succeeded", "dispute.opened", "dispute.lost", "dispute.won"}) {
			t.Errorf("the events are %q", got)
		}
	})

	t.Run("a dashboard refund is posted beside Hailring's, though its event is late", func(t *testing.T) {
		id, charge := f.charged(t)
		testkit.Must(f.Refund(ctx, id, client.Refund{Amount: 300, Reason: "late"}))(t)
		f.settled(t, id, client.PaymentSucceeded)
		f.fake.HideEvents(charge, true)
		refund := f.fake.RefundInDashboard(charge, 300)
		f.awaitPoll(t)
		f.fake.HideEvents(charge, false)
		f.awaitPayment(t, id, "the refund", func(p client.Payment) bool { return p.Refunded == 600 })
		f.awaitPoll(t)
		const refunded = "refund platform -300, refund rider 300, repayment rider -300, repayment stripe 300"
		f.wantLedger(t, id, paid, refunded, refunded)
		if last := f.entries(t, client.LedgerFilter{TripID: id})[12]; last.Actor != "stripe" || last.Reference != refund {
			t.Errorf("got %+v", last)
		}
	})

	t.Run("a refund that fails later is due again, and can be retried", func(t *testing.T) {
		id, _ := f.charged(t)
		testkit.Must(f.Refund(ctx, id, client.Refund{Amount: 400, Reason: "late", DriverShare: true}))(t)
		f.fake.FailRefund(f.settled(t, id, client.PaymentSucceeded).Transfers[1].Reference)
		if p := f.awaitPayment(t, id, "the failure", func(p client.Payment) bool { return p.Status == client.PaymentFailed }); p.Owed != -400 || p.Code != "expired_or_canceled_card" {
			t.Errorf("got %+v", p)
		}
		testkit.Must(f.RetryPayment(ctx, id, client.PaymentRetry{}))(t)
		f.settled(t, id, client.PaymentSucceeded)
		f.awaitPoll(t)
		const sent = "repayment rider -400, repayment stripe 400"
		f.wantLedger(t, id, paid, "refund platform -80, refund driver -320, refund rider 400", sent, "repayment stripe -400, repayment rider 400", sent)
	})

	t.Run("a charge that the rider paid in the app is found by its refund", func(t *testing.T) {
		id := f.ride(t, stripetest.NeedsRider)
		charge := f.settled(t, id, client.PaymentFailed).Transfers[0].Reference
		f.fake.Authenticate(charge)
		f.fake.RefundInDashboard(charge, 1000)
		f.awaitPayment(t, id, "the refund", func(p client.Payment) bool { return p.Refunded == 1000 })
		f.wantLedger(t, id, paid, "refund platform -1000, refund rider 1000, repayment rider -1000, repayment stripe 1000")
	})

	t.Run("Stripe's units are converted", func(t *testing.T) {
		f.price(t, "ISK", 1000)
		id, charge := f.charged(t)
		f.fake.RefundInDashboard(charge, 250_00)
		f.awaitPayment(t, id, "the refund", func(p client.Payment) bool { return p.Refunded == 250 })
	})
}

func TestARestoredClusterCatchesUpWithStripe(t *testing.T) {
	f, ctx := startFirm(t), t.Context()
	id, charge := f.charged(t)
	payout := client.SettlementRequest{Kind: client.EntryDriverPayout, Account: "driver:d1", Amount: 800, Currency: "USD", IdempotencyKey: "week 1"}
	recorded := testkit.Must(f.Settle(ctx, payout))(t)
	declined := f.ride(t, stripetest.Declined)
	f.settled(t, declined, client.PaymentFailed)
	at, driver := client.Point{Lat: 20, Lng: 20}, client.DriverAction{DriverID: "late"}
	request := client.TripRequest{RiderID: "eve", Pickup: at, Dropoff: client.Point{Lat: 20.01, Lng: 20}, Payment: &client.Card{Customer: "cus_eve", PaymentMethod: "pm_ok"}}
	open := testkit.Must(f.RequestTrip(ctx, request))(t).ID
	testkit.Must(testnode.AwaitOffer(ctx, f.Client, open, driver.DriverID, at))(t)
	testkit.Must(f.Accept(ctx, open, driver))(t)
	testkit.Must(f.Start(ctx, open, driver))(t)
	download := testkit.Must(f.Backup(ctx))(t)
	backup := testkit.Must(io.ReadAll(download))(t)
	download.Close()
	f.fake.Dispute(charge, stripetest.Lost)
	cash := client.OtherPayment{Via: client.ViaCash, Reason: "paid in the car"}
	testkit.Must(f.MarkPaid(ctx, declined, cash))(t)
	f.settled(t, declined, client.PaymentPaidOtherwise)
	testkit.Must(f.Complete(ctx, open, driver))(t)
	f.fake.RefundInDashboard(f.settled(t, open, client.PaymentSucceeded).Transfers[0].Reference, 300)

	// The new cluster reads the dispute's events before it has the trip.
	cluster := testnode.Start(t, 1, func(_ int, c *node.Config) {
		c.StripeKey, c.StripeURL, c.StripePoll = stripetest.Key, f.fake.URL, quickPoll
	})
	f.Client, f.url = cluster.Client(), cluster.URLs()[0]
	f.awaitPoll(t)
	testkit.Must(f.Restore(ctx, bytes.NewReader(backup), int64(len(backup))))(t)
	f.awaitPayment(t, id, "the dispute", func(p client.Payment) bool { return p.Disputed == 1000 })
	if again := testkit.Must(f.Settle(ctx, payout))(t); again != recorded || f.balance(t, "driver:d1") != 0 {
		t.Errorf("the payout was %+v, and is %+v", recorded, again)
	}

	testkit.Must(f.RetryPayment(ctx, declined, client.PaymentRetry{Payment: &client.Card{Customer: "cus_bob", PaymentMethod: "pm_new"}}))(t)
	if p := f.settled(t, declined, client.PaymentFailed); p.Code != "paid_before_restore" {
		t.Errorf("a fare that was paid in cash gave %+v", p)
	}
	testkit.Must(f.MarkPaid(ctx, declined, cash))(t)
	f.settled(t, declined, client.PaymentPaidOtherwise)

	f.awaitPoll(t) // which finds no charge for the refund
	if testkit.Must(f.Complete(ctx, open, driver))(t).Fare == nil {
		testkit.Must(f.ReviewFare(ctx, open, client.FareDecision{Decision: client.ChargeFare, Reason: "it took place"}))(t)
	}
	if p := f.settled(t, open, client.PaymentSucceeded); p.Refunded != 300 {
		t.Errorf("a charge that was refunded after the backup gave %+v", p)
	}
}

func TestADeclinedFareIsNeverCollectedTwice(t *testing.T) {
	f, ctx := startFirm(t), t.Context()
	cash := client.OtherPayment{Via: client.ViaCash, Reason: "paid in the car"}

	id := f.ride(t, stripetest.NeedsRider)
	charge := f.settled(t, id, client.PaymentFailed).Transfers[0].Reference
	testkit.Must(f.MarkPaid(ctx, id, cash))(t)
	if p := f.settled(t, id, client.PaymentPaidOtherwise); p.Paid != 1000 || p.Owed != 0 || f.fake.Authenticate(charge) {
		t.Errorf("the payment is %+v, or the rider could still pay by card", p)
	}
	if retry, again := codeOf(f.RetryPayment(ctx, id, client.PaymentRetry{})), codeOf(f.MarkPaid(ctx, id, cash)); retry != "nothing_to_retry" || again != "nothing_owed" {
		t.Errorf("a retry gave %s, and marking it again %s", retry, again)
	}
	f.wantLedger(t, id, "cash driver -1000, cash rider 1000")
	if e := f.entries(t, client.LedgerFilter{TripID: id})[3]; e.Actor != "operator" || e.Reason != cash.Reason {
		t.Errorf("got %+v", e)
	}
	testkit.Must(f.Refund(ctx, id, client.Refund{Amount: 100, Reason: "late"}))(t)
	testkit.Must(f.RecordPayout(ctx, id, client.Settlement{Amount: 100}))(t) // there is no charge to refund

	id = f.ride(t, stripetest.NeedsRider)
	f.fake.Authenticate(f.settled(t, id, client.PaymentFailed).Transfers[0].Reference)
	testkit.Must(f.MarkPaid(ctx, id, cash))(t)
	f.settled(t, id, client.PaymentSucceeded)
	f.wantLedger(t, id, paid)
}
