package clustertest

import (
	"errors"
	"fmt"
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

// Every trip costs 1000, of which the platform has 200.
var tariff = client.Tariff{Currency: "USD", TimeZone: "UTC", Base: 1000, CommissionPercent: 20}

func codeOf[T any](_ T, err error) string {
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		return problem.Code
	}
	return fmt.Sprint(err)
}

type town struct {
	*client.Client
	rides int
}

// ride completes a trip of bob's, each time with a new driver in a new place. An empty method is cash.
func (w *town) ride(t *testing.T, method string) string {
	t.Helper()
	if method == "" {
		return w.rideWith(t, nil)
	}
	return w.rideWith(t, &client.Card{Customer: "cus_bob", PaymentMethod: method})
}

func (w *town) rideWith(t *testing.T, payment *client.Card) string {
	t.Helper()
	w.rides++
	at, driver := client.Point{Lat: 10, Lng: float64(w.rides)}, client.DriverAction{DriverID: fmt.Sprint("d", w.rides)}
	request := client.TripRequest{RiderID: "bob", Pickup: at, Dropoff: client.Point{Lat: 10.01, Lng: at.Lng}, Payment: payment}
	id := testkit.Must(testnode.RequestAgain(t.Context(), w.Client, request))(t).ID
	testkit.Must(testnode.AwaitOffer(t.Context(), w.Client, id, driver.DriverID, at))(t)
	if code := codeOf(w.Tip(t.Context(), id, client.Tip{Amount: 100})); code != "wrong_state" {
		t.Errorf("a tip before the end gave %s", code)
	}
	testkit.Must(w.Accept(t.Context(), id, driver))(t)
	testkit.Must(w.Start(t.Context(), id, driver))(t)
	testkit.Must(w.Complete(t.Context(), id, driver))(t)
	return id
}

func (w *town) settled(t *testing.T, id string, want client.PaymentStatus) (p client.Payment) {
	t.Helper()
	testkit.Await(t, "the payment to settle", func() bool {
		p = testkit.Must(w.Trip(t.Context(), id))(t).Payment
		return p.Status != client.PaymentPending
	})
	if p.Status != want {
		t.Fatalf("the payment is %+v, want %s", p, want)
	}
	return p
}

func (w *town) entries(t *testing.T, filter client.LedgerFilter) (entries []client.LedgerEntry) {
	t.Helper()
	for e, err := range w.Ledger(t.Context(), filter) {
		entries = append(entries, testkit.Must(e, err)(t))
	}
	return entries
}

func (w *town) wantLedger(t *testing.T, id string, want ...string) {
	t.Helper()
	var got []string
	for _, e := range w.entries(t, client.LedgerFilter{TripID: id, PageSize: 2}) {
		account, _, _ := strings.Cut(e.Account, ":")
		got = append(got, fmt.Sprint(e.Kind, " ", account, " ", e.Amount))
	}
	if want = append([]string{"fare rider -1000, fare driver 800, fare platform 200"}, want...); strings.Join(got, ", ") != strings.Join(want, ", ") {
		t.Errorf("the ledger has %q, want %q", got, want)
	}
}

func TestMoneyInACluster(t *testing.T) {
	t.Parallel()
	fake := stripetest.Start()
	t.Cleanup(fake.Close)
	cluster := testnode.New(t, func(_ int, c *node.Config) { c.StripeKey, c.StripeURL = stripetest.Key, fake.URL })
	for range 3 {
		cluster.Add()
	}
	ctx, w := t.Context(), &town{Client: cluster.Client()}
	testkit.Must(w.Init(ctx, client.InitRequest{Partitions: 8}))(t)
	cluster.AwaitHealthy()
	testkit.Must(w.PutTariff(ctx, "default", tariff))(t)
	cluster.Configure(client.SettingsPatch{OfferTimeoutS: new(600.0)}) // and every node has the tariff

	t.Run("cash", func(t *testing.T) {
		id := w.ride(t, "")
		tip := client.Tip{Amount: 150, IdempotencyKey: "k"}
		first, again := testkit.Must(w.Tip(ctx, id, tip))(t), testkit.Must(w.Tip(ctx, id, tip))(t)
		if len(first.Entries) != 2 || !slices.Equal(first.Entries, again.Entries) || again.Payment.Paid != 1150 {
			t.Errorf("a tip gave %+v, and then %+v", first, again)
		}
		testkit.Must(w.Adjust(ctx, id, client.Adjustment{Party: client.ByDriver, Amount: -30, Reason: "toll"}))(t)
		testkit.Must(w.Refund(ctx, id, client.Refund{Amount: 1100, Reason: "late"}))(t)
		for i, c := range [][2]string{
			{codeOf(w.Tip(ctx, id, client.Tip{Amount: 151, IdempotencyKey: "k"})), "idempotency_key_reused"},
			{codeOf(w.Tip(ctx, id, client.Tip{Amount: 1 << 62})), "invalid_field"},
			{codeOf(w.Tip(ctx, "nothing", tip)), "trip_not_found"},
			{codeOf(w.Refund(ctx, id, client.Refund{Amount: 51, Reason: "late"})), "refund_too_large"},
			{codeOf(w.Refund(ctx, id, client.Refund{Amount: 1, Reason: " "})), "invalid_field"},
			{codeOf(w.Adjust(ctx, id, client.Adjustment{Party: client.ByRider, Reason: "none"})), "invalid_field"},
			{codeOf(w.RetryPayment(ctx, id, client.PaymentRetry{})), "nothing_to_retry"},
			{codeOf(w.RetryPayment(ctx, id, client.PaymentRetry{Payment: &client.Card{Customer: "cus_1", PaymentMethod: "4242424242424242"}})), "invalid_field"},
			{codeOf(w.LedgerPage(ctx, client.LedgerFilter{}, "abc")), "invalid_field"},
			{codeOf(w.LedgerPage(ctx, client.LedgerFilter{From: time.Now()}, "")), "invalid_field"},
			{codeOf(w.Balances(ctx, "bob")), "invalid_field"},
		} {
			if c[0] != c[1] {
				t.Errorf("refusal %d is %s, want %s", i, c[0], c[1])
			}
		}
		w.wantLedger(t, id, "cash driver -1000, cash rider 1000", "tip rider -150, tip driver 150", "cash driver -150, cash rider 150",
			"adjustment platform 30, adjustment driver -30", "refund platform -1100, refund rider 1100")
		if w.settled(t, id, client.PaymentNone); len(fake.Keys(id)) > 0 {
			t.Error("Stripe heard of a cash trip")
		}
	})

	t.Run("a statement takes dates", func(t *testing.T) {
		for from, want := range map[string]string{"2001-01-01": `"amount":200`, "2200-01-01": `"entries":[]`, "01/02/2026": "from must be a date"} {
			if body := curl(t, "GET", cluster.URLs()[0]+"/v1/ledger?account=platform&from="+from, ""); !strings.Contains(body, want) {
				t.Errorf("from=%s gave %s", from, body)
			}
		}
	})

	t.Run("a refund spans the fare and the tip", func(t *testing.T) {
		fake.FailNext(stripetest.RateLimit)
		id := w.ride(t, stripetest.Slow)
		w.settled(t, id, client.PaymentSucceeded)
		testkit.Must(w.Tip(ctx, id, client.Tip{Amount: 200}))(t)
		w.settled(t, id, client.PaymentSucceeded)
		testkit.Must(w.Refund(ctx, id, client.Refund{Amount: 1050, Reason: "late"}))(t)
		w.settled(t, id, client.PaymentSucceeded)
		w.wantLedger(t, id, "payment stripe -1000, payment rider 1000", "tip rider -200, tip driver 200", "payment stripe -200, payment rider 200",
			"refund platform -1050, refund rider 1050", "repayment rider -1000, repayment stripe 1000", "repayment rider -50, repayment stripe 50")
	})

	t.Run("a decline is retried with another card", func(t *testing.T) {
		id := w.ride(t, stripetest.Declined)
		if p := w.settled(t, id, client.PaymentFailed); p.Code != "insufficient_funds" || p.Paid != 0 {
			t.Errorf("got %+v", p)
		}
		w.wantLedger(t, id)
		testkit.Must(w.RetryPayment(ctx, id, client.PaymentRetry{Payment: &client.Card{Customer: "cus_bob", PaymentMethod: "pm_new"}}))(t)
		if p := w.settled(t, id, client.PaymentSucceeded); p.Code != "" || p.Paid != 1000 || p.Transfers[0].Attempt != 2 {
			t.Errorf("got %+v", p)
		}
	})

	t.Run("the nodes restart while Stripe has the charge", func(t *testing.T) {
		fake.FailNext(stripetest.HangAfter)
		id := w.ride(t, "pm_ok")
		testkit.Await(t, "Stripe to take the money", func() bool { return len(fake.Charges(id)) > 0 })
		for i := range 3 {
			cluster.Restart(i)
			cluster.AwaitHealthy()
		}
		w.Client = cluster.Client()
		w.settled(t, id, client.PaymentSucceeded)
		if keys := fake.Keys(id); len(keys) < 2 || len(slices.Compact(keys)) != 1 || len(fake.Charges(id)) != 1 {
			t.Errorf("the keys %q made the charges %+v", fake.Keys(id), fake.Charges(id))
		}
		w.wantLedger(t, id, "payment stripe -1000, payment rider 1000")
	})

	t.Run("statements and balances agree with the whole ledger", func(t *testing.T) {
		byAccount := map[string][]client.LedgerEntry{}
		for _, e := range w.entries(t, client.LedgerFilter{PageSize: 4}) {
			byAccount[e.Account] = append(byAccount[e.Account], e)
		}
		if len(byAccount) != w.rides+3 {
			t.Fatalf("%d rides made %d accounts", w.rides, len(byAccount))
		}
		var total int64
		for account, want := range byAccount {
			slices.SortStableFunc(want, func(a, b client.LedgerEntry) int { return a.Time.Compare(b.Time) })
			if got := w.entries(t, client.LedgerFilter{Account: account, PageSize: 3}); !slices.Equal(got, want) {
				t.Errorf("the statement of %s is %+v, want %+v", account, got, want)
			}
			var sum int64
			for _, e := range want {
				sum += e.Amount
			}
			typed := strings.ToUpper(account[:1]) + account[1:]
			if got := testkit.Must(w.Balances(ctx, typed))(t); !slices.Equal(got.Balances, []client.Balance{{Currency: "USD", Amount: sum}}) {
				t.Errorf("the balance of %s is %+v, want %d", account, got, sum)
			}
			total += sum

			from, to := want[len(want)/3].Time, want[len(want)-1].Time
			want = slices.DeleteFunc(want, func(e client.LedgerEntry) bool { return e.Time.Before(from) || !e.Time.Before(to) })
			if got := w.entries(t, client.LedgerFilter{Account: account, From: from, To: to, PageSize: 3}); !slices.Equal(got, want) {
				t.Errorf("a period of %s is %+v, want %+v", account, got, want)
			}
		}
		if total != 0 {
			t.Errorf("the ledger sums to %d", total)
		}
	})
}
