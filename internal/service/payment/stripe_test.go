package payment

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v85"
	"github.com/stripe/stripe-mock/embedded"
	"github.com/stripe/stripe-mock/server"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/testkit"
)

func connect(t *testing.T, key, url string) *Stripe { return testkit.Must(NewStripe(key, url, nil))(t) }

func startFake(t *testing.T) (*stripetest.Server, *Stripe) {
	fake := stripetest.Start()
	t.Cleanup(fake.Close)
	return fake, connect(t, stripetest.Key, fake.URL)
}

func chargeOf(tripID, method string) attempt {
	return attempt{tripID: tripID, currency: "USD", Transfer: dispatch.Transfer{
		Cause: fare.ForFare, Amount: 1250, Attempt: 1, Since: time.Now().UnixMilli(),
		Card: &dispatch.Card{Customer: "cus_" + tripID, PaymentMethod: method},
	}}
}

func refundOf(charge attempt, reference string) attempt {
	charge.index, charge.Cause, charge.Amount, charge.Card, charge.Charge = 1, fare.ForRefund, 300, nil, reference
	return charge
}

// conclude advances an attempt until it has a verdict, as the payer does.
func conclude(t *testing.T, s *Stripe, a attempt) dispatch.Outcome {
	t.Helper()
	for range 50 {
		if outcome, err := s.advance(t.Context(), a); err == nil {
			if a.Outcome = outcome; outcome.Status != dispatch.TransferPending {
				return outcome
			}
		}
	}
	t.Fatalf("%s never got a verdict", a.key())
	return dispatch.Outcome{}
}

func TestVerdicts(t *testing.T) {
	fake, s := startFake(t)
	for i, c := range []struct {
		method string
		faults []stripetest.Fault
		code   string // empty for a success
	}{
		{method: "pm_ok"},
		{method: stripetest.Slow},
		{method: stripetest.Declined, code: "insufficient_funds"},
		{method: stripetest.NeedsRider, code: "authentication_required"},
		{method: stripetest.Missing, code: "resource_missing"},
		{"pm_ok", []stripetest.Fault{stripetest.RateLimit, stripetest.LockTimeout, stripetest.FailBefore}, ""},
		{"pm_ok", []stripetest.Fault{stripetest.FailAfter}, ""},
		{"pm_ok", []stripetest.Fault{stripetest.DropAfter, stripetest.Reject}, ""},
		{"pm_ok", []stripetest.Fault{stripetest.Reject}, "parameter_unknown"},
		{stripetest.Declined, []stripetest.Fault{stripetest.FailAfter}, "insufficient_funds"},
	} {
		a := chargeOf(fmt.Sprint(i), c.method)
		fake.FailNext(c.faults...)
		got := conclude(t, s, a)
		status, charges := dispatch.TransferSucceeded, 1
		if c.code != "" {
			status, charges = dispatch.TransferFailed, 0
		}
		if got.Status != status || got.Code != c.code || len(fake.Charges(a.tripID)) != charges {
			t.Errorf("%+v: got %+v, and the charges %v", c, got, fake.Charges(a.tripID))
		}
		if keys := slices.Compact(fake.Keys(a.tripID)); !slices.Equal(keys, []string{"hailring-" + a.tripID + "-0-1"}) {
			t.Errorf("%+v: sent the keys %q", c, keys)
		}
	}
}

func TestAVerdictSaysWhetherMoneyMoved(t *testing.T) {
	fake, s := startFake(t)
	random := rand.New(rand.NewPCG(1, 2))
	faults := []stripetest.Fault{
		stripetest.None, stripetest.RateLimit, stripetest.LockTimeout, stripetest.FailBefore, stripetest.FailAfter, stripetest.DropAfter, stripetest.Reject,
	}
	fake.FailBy(func() stripetest.Fault { return faults[random.IntN(len(faults))] })
	check := func(a attempt, moved func(string) []stripetest.Movement) dispatch.Outcome {
		got := conclude(t, s, a)
		if got.Status == dispatch.TransferSucceeded { // a new leader, who has not heard
			got = conclude(t, s, a)
		}
		m := moved(a.tripID)
		if got.Status == dispatch.TransferFailed && len(m) > 0 ||
			got.Status == dispatch.TransferSucceeded && (len(m) != 1 || m[0].ID != got.Reference || m[0].Amount != a.Amount) {
			t.Errorf("%s: got %+v, and Stripe moved %+v", a.key(), got, m)
		}
		return got
	}
	for i := range 60 {
		a := chargeOf(fmt.Sprint(i), "pm_ok")
		if got := check(a, fake.Charges); got.Status == dispatch.TransferSucceeded {
			check(refundOf(a, got.Reference), fake.Refunds)
		}
	}
}

func TestAnExpiredKeyDoesNotChargeAgain(t *testing.T) {
	for _, dated := range []time.Duration{-25 * time.Hour, 365 * 24 * time.Hour} {
		fake, s := startFake(t)
		a := chargeOf("old", "pm_ok")
		a.Since += dated.Milliseconds()
		a = attemptAt(&dispatch.Trip{
			ID: a.tripID, CreatedAt: a.Since, Fare: &fare.Fare{Currency: a.currency}, Payment: dispatch.Payment{Transfers: []dispatch.Transfer{a.Transfer}},
		}, 0, 0)
		first := conclude(t, s, a)
		refund := conclude(t, s, refundOf(a, first.Reference))
		fake.ForgetKeys()
		if conclude(t, s, a) != first || conclude(t, s, refundOf(a, first.Reference)) != refund || len(fake.Movements()) != 2 {
			t.Errorf("for a trip dated %v from now, Stripe moved %+v", dated, fake.Movements())
		}
	}
}

func TestARestoredTripMovesNoMoneyTwice(t *testing.T) {
	fake, s := startFake(t)
	charge := chargeOf("restored", "pm_ok")
	paid := conclude(t, s, charge)
	refund := refundOf(charge, paid.Reference)
	repaid := conclude(t, s, refund)
	fake.ForgetKeys()

	for made, a := range map[dispatch.Outcome]attempt{paid: charge, repaid: refund} {
		a.restored = true
		if got := conclude(t, s, a); got != made {
			t.Errorf("the same %s gives %+v, want %+v", a.Cause, got, made)
		}
		a.Amount += 100
		differs := conclude(t, s, a)
		if differs.Status != dispatch.TransferFailed || differs.Code != codeMovedBefore || differs.Reference != made.Reference {
			t.Errorf("a larger %s gives %+v", a.Cause, differs)
		}
		a.Attempt, a.Previous = 2, differs.Reference
		if got := conclude(t, s, a); got != made {
			t.Errorf("its retry gives %+v, want %+v", got, made)
		}
	}
	if moved := fake.Movements(); len(moved) != 2 {
		t.Errorf("Stripe moved %+v", moved)
	}

	refund.restored, refund.index = true, 2
	if got := conclude(t, s, refund); got.Status != dispatch.TransferSucceeded || len(fake.Refunds(charge.tripID)) != 2 {
		t.Errorf("a refund that the old cluster never made gives %+v", got)
	}
}

func TestARetryAndTheRiderCannotBothPay(t *testing.T) {
	fake, s := startFake(t)
	for _, riderFirst := range []bool{true, false} {
		a := chargeOf(fmt.Sprint(riderFirst), stripetest.NeedsRider)
		declined := conclude(t, s, a)
		if riderFirst {
			fake.Authenticate(declined.Reference)
		}
		a.Attempt, a.Previous, a.Card.PaymentMethod = 2, declined.Reference, "pm_ok"
		got := conclude(t, s, a)
		fake.Authenticate(declined.Reference)
		if charges := fake.Charges(a.tripID); len(charges) != 1 || charges[0].ID != got.Reference || (got.Reference == declined.Reference) != riderFirst {
			t.Errorf("rider first: %v: got %+v, and the charges %+v", riderFirst, got, charges)
		}
	}
}

func TestAWrongKeyIsNoVerdictAndIsNotLogged(t *testing.T) {
	fake, _ := startFake(t)
	_, err := connect(t, "sk_test_wrong", fake.URL).advance(t.Context(), chargeOf("a", "pm_ok"))
	if err == nil || !strings.Contains(describe(err), "--stripe-key") || strings.Contains(describe(err), "sk_test") {
		t.Errorf("got %s", describe(err))
	}
}

func TestAmountsAreInStripesUnits(t *testing.T) {
	fake, s := startFake(t)
	for currency, want := range map[string]int64{"USD": 300000, "HUF": 300000, "JPY": 300000, "KWD": 300000, "MGA": 3000, "ISK": 30000000, "UGX": 30000000} {
		a := chargeOf(currency, "pm_ok")
		a.currency, a.Amount = currency, 300000
		conclude(t, s, a)
		if got := fake.Charges(currency)[0]; got.Amount != want || got.Currency != strings.ToLower(currency) {
			t.Errorf("%s: got %+v", currency, got)
		}
	}
}

func TestBadFlags(t *testing.T) {
	for _, c := range [][3]string{
		{"", "http://127.0.0.1:1", "needs --stripe-key"},
		{"pk_test_1", "http://127.0.0.1:1", "starts with sk_"},
		{"sk_test_1", "127.0.0.1:1", "must start with https://"},
		{"sk_test_1", "http://stripe.invalid", "loopback"},
	} {
		if _, err := NewStripe(c[0], c[1], nil); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

// stripe-mock holds each request to Stripe's OpenAPI document, and answers with fixtures.
func TestStripeMockTakesEveryRequest(t *testing.T) {
	t.Parallel()
	spec := testkit.Must(server.LoadSpec(embedded.OpenAPISpec, ""))(t)
	fixtures := testkit.Must(server.LoadFixtures(embedded.OpenAPIFixtures, ""))(t)
	stub := testkit.Must(server.NewStubServer(fixtures, spec, false, false))(t)
	mock := httptest.NewServer(http.HandlerFunc(stub.HandleRequest))
	defer mock.Close()
	api := connect(t, "sk_test_123", mock.URL).api

	charge := chargeOf("a", "pm_card_visa")
	for _, c := range []struct {
		op     operation
		a      attempt
		prefix string
	}{{charges{api: api}, charge, "pi_"}, {refunds{api}, refundOf(charge, "pi_1"), "re_"}} {
		made, err := c.op.create(t.Context(), c.a)
		if err != nil || !strings.HasPrefix(made.Reference, c.prefix) {
			t.Fatalf("create: %+v, %v", made, err)
		}
		if read, err := c.op.read(t.Context(), made.Reference); err != nil || read.Reference != made.Reference {
			t.Errorf("read: %+v, %v", read, err)
		}
		if _, err := c.op.withdraw(t.Context(), made.Reference); err != nil {
			t.Errorf("withdraw: %v", err)
		}
		if found, err := c.a.find(t.Context(), c.op); err != nil || found.Status != "" {
			t.Errorf("find among fixtures: %+v, %v", found, err)
		}
	}
	if _, err := api.V1PaymentIntents.Create(t.Context(), &stripe.PaymentIntentCreateParams{Currency: new("usd")}); err == nil {
		t.Error("stripe-mock took a charge with no amount, so it checks nothing")
	}
}
