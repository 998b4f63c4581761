package clustertest

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// firm is one node, with a fake Stripe.
type firm struct {
	town
	fake    *stripetest.Server
	url     string
	logPath string
}

func startFirm(t *testing.T) *firm {
	t.Parallel()
	f := &firm{fake: stripetest.Start(), logPath: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(f.fake.Close)
	log := testkit.Must(os.Create(f.logPath))(t)
	t.Cleanup(func() { log.Close() })
	cluster := testnode.Start(t, 1, func(_ int, c *node.Config) {
		c.StripePoll = quickPoll
		c.StripeKey, c.StripeURL, c.Log = stripetest.Key, f.fake.URL, slog.New(slog.NewTextHandler(log, nil))
	})
	cluster.Configure(client.SettingsPatch{OfferTimeoutS: new(600.0)})
	f.Client, f.url = cluster.Client(), cluster.URLs()[0]
	f.price(t, "USD", 1000)
	return f
}

func (f *firm) price(t *testing.T, currency string, fare int64) {
	testkit.Must(f.PutTariff(t.Context(), "default", client.Tariff{Currency: currency, TimeZone: "UTC", Base: fare, CommissionPercent: 20}))(t)
}

func (f *firm) balance(t *testing.T, account string) (sum int64) {
	for _, b := range testkit.Must(f.Balances(t.Context(), account))(t).Balances {
		sum += b.Amount
	}
	return sum
}

// curl sends no Idempotency-Key.
func curl(t *testing.T, method, url, body string) string {
	reply, err := http.DefaultClient.Do(testkit.Must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))(t))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return fmt.Sprintf("%d %s", reply.StatusCode, testkit.Must(io.ReadAll(reply.Body))(t))
}

func TestADriversBalanceIsWhatTheFirmOwes(t *testing.T) {
	f := startFirm(t)
	f.price(t, "USD", 5280)
	cash := f.ride(t, "")
	f.rides-- // the same driver again
	f.settled(t, f.ride(t, "pm_ok"), client.PaymentSucceeded)
	testkit.Must(f.Tip(t.Context(), cash, client.Tip{Amount: 25}))(t)
	if driver, rider := f.balance(t, "driver:d1"), f.balance(t, "rider:bob"); driver != 3168 || rider != 0 {
		t.Errorf("the driver has %d, and the rider %d", driver, rider)
	}
	if code := codeOf(f.PostCash(t.Context(), cash)); code != "nothing_owed" {
		t.Errorf("posting the cash again gave %s", code)
	}

	if p := testkit.Must(f.Refund(t.Context(), cash, client.Refund{Amount: 300, Reason: "late"}))(t).Payment; p.Owed != -300 {
		t.Errorf("a cash refund gave %+v", p)
	}
	testkit.Must(f.RecordPayout(t.Context(), cash, client.Settlement{Amount: 300}))(t)
	if driver, rider, external := f.balance(t, "driver:d1"), f.balance(t, "rider:bob"), f.balance(t, "external"); driver != 3168 || rider != 0 || external != 300 {
		t.Errorf("after the refund the driver has %d, the rider %d and external %d", driver, rider, external)
	}
}

func TestAnAccountIsOwedUntilItIsRecordedAsPaid(t *testing.T) {
	f := startFirm(t)
	id := f.rideWith(t, client.OnAccount())
	if p := testkit.Must(f.Tip(t.Context(), id, client.Tip{Amount: 25}))(t).Payment; p.Method != client.PayAccount || p.Paid != 0 || p.Owed != 1025 {
		t.Errorf("got %+v", p)
	}
	if p := testkit.Must(f.RecordReceipt(t.Context(), id, client.Settlement{Amount: 1025, Reason: "invoice 7"}))(t).Payment; p.Paid != 1025 || p.Owed != 0 {
		t.Errorf("got %+v", p)
	}
	if code := codeOf(f.RecordReceipt(t.Context(), id, client.Settlement{Amount: 1})); code != "payment_too_large" {
		t.Errorf("paying more gave %s", code)
	}
	f.wantLedger(t, id, "tip rider -25, tip driver 25", "receipt external -1025, receipt rider 1025")
}

func TestTheSameTipOrRefundTwiceWithNoKey(t *testing.T) {
	f := startFirm(t)
	id := f.ride(t, "pm_ok")
	for _, c := range [][2]string{{"tips", `{"amount":200}`}, {"refunds", `{"amount":1200,"reason":"x"}`}, {"adjustments", `{"amount":5,"party":"rider","reason":"x"}`}} {
		f.settled(t, id, client.PaymentSucceeded)
		path := "/v1/trips/" + id + "/" + c[0]
		first, second := curl(t, "POST", f.url+path, c[1]), curl(t, "POST", f.url+path, c[1])
		if !strings.HasPrefix(first, "200") || !strings.HasPrefix(second, "409") || !strings.Contains(second, "duplicate_request") {
			t.Errorf("%s gave %s, and then %s", c[0], first, second)
		}
	}
	if charges, refunds := f.fake.Charges(id), f.fake.Refunds(id); len(charges) != 2 || len(refunds) != 2 { // one for each charge
		t.Errorf("Stripe moved %+v and %+v", charges, refunds)
	}
}

func TestEveryCurrencyIsChargeable(t *testing.T) {
	f := startFirm(t)
	digits := testkit.Must(f.Currencies(t.Context()))(t)
	for _, c := range []struct {
		currency       string
		digits         int
		fare, atStripe int64
		badTip         int64
	}{{"HUF", 2, 300000, 300000, 17400}, {"MGA", 2, 300000, 3000, 250050}, {"KWD", 3, 5124, 5120, 1001}, {"USD", 2, 580, 580, 25}} {
		if !slices.Contains(digits, client.Currency{Code: c.currency, Digits: c.digits}) {
			t.Errorf("%s is not listed with %d digits", c.currency, c.digits)
		}
		f.price(t, c.currency, c.fare)
		id := f.ride(t, "pm_ok")
		paid := f.settled(t, id, client.PaymentSucceeded).Paid
		if code := codeOf(f.Tip(t.Context(), id, client.Tip{Amount: c.badTip})); code != "amount_not_chargeable" {
			t.Errorf("a tip of %d in %s gave %s", c.badTip, c.currency, code)
		}
		testkit.Must(f.Refund(t.Context(), id, client.Refund{Amount: paid, Reason: "late"}))(t)
		f.settled(t, id, client.PaymentSucceeded)
		if charged, refunded := f.fake.Charges(id)[0].Amount, f.fake.Refunds(id)[0].Amount; charged != c.atStripe || refunded != c.atStripe {
			t.Errorf("%d in %s was charged as %d and refunded as %d, want %d", c.fare, c.currency, charged, refunded, c.atStripe)
		}
		if rider := f.balance(t, "rider:bob"); rider != 0 {
			t.Errorf("%s leaves the rider at %d", c.currency, rider)
		}
	}
}

func TestWhatStripeFindsTooSmallIsWaived(t *testing.T) {
	f := startFirm(t)
	f.price(t, "KWD", 100)
	id := f.ride(t, "pm_ok")
	testkit.Must(f.Tip(t.Context(), id, client.Tip{Amount: 50}))(t)
	p := f.settled(t, id, client.PaymentWaived)
	if driver, rider := f.balance(t, "driver:d1"), f.balance(t, "rider:bob"); p.Waived != 100 || p.Tipped != 0 || p.Owed != 0 || driver != 80 || rider != 0 {
		t.Errorf("the driver has %d and the rider %d after %+v", driver, rider, p)
	}
}

func TestFailedTransfersAreListedRetriedAndWaived(t *testing.T) {
	f := startFirm(t)
	ids := func(payments func(func(client.TripPayment, error) bool)) (ids []string) {
		for p, err := range payments {
			ids = append(ids, testkit.Must(p, err)(t).TripID)
		}
		slices.Reverse(ids)
		return ids
	}
	awaitMetric := func(line string) {
		testkit.Await(t, line, func() bool { return strings.Contains(curl(t, "GET", f.url+"/metrics", ""), "\nhailring_"+line+"\n") })
	}
	declined := f.ride(t, stripetest.Declined)
	f.settled(t, declined, client.PaymentFailed)
	f.fake.TreatKeyAs(stripetest.LiveKey)
	missed := []string{f.ride(t, "pm_ok"), f.ride(t, "pm_ok")}
	awaitMetric("payments_failed 3")
	if got := ids(f.Payments(t.Context(), client.PaymentFilter{PageSize: 2})); !slices.Equal(got, append([]string{declined}, missed...)) {
		t.Errorf("the failed are %q", got)
	}
	testkit.Await(t, "the failure in the log", func() bool {
		return bytes.Contains(testkit.Must(os.ReadFile(f.logPath))(t), []byte("trip="+missed[0]+" kind=fare code=resource_missing"))
	})

	f.fake.TreatKeyAs(stripetest.TestKey)
	retried := ids(f.RetryPayments(t.Context(), "resource_missing"))
	if pending := ids(f.Payments(t.Context(), client.PaymentFilter{Status: client.PaymentPending})); !slices.Equal(retried, missed) || !slices.Equal(pending, missed) {
		t.Errorf("retried %q, and %q are pending, want %q", retried, pending, missed)
	}
	awaitMetric("payments_waiting 2")
	f.fake.TreatKeyAs(stripetest.RightKey)

	testkit.Must(f.WaivePayment(t.Context(), declined, client.Waiver{Reason: "goodwill"}))(t)
	f.settled(t, declined, client.PaymentWaived)
	f.wantLedger(t, declined, "waiver platform -1000, waiver rider 1000")
	for _, id := range missed {
		f.settled(t, id, client.PaymentSucceeded)
	}
	if awaitMetric("payments_failed 0"); len(f.fake.Movements()) != 2 {
		t.Errorf("Stripe moved %+v", f.fake.Movements())
	}
}
