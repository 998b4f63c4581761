package payment

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
)

// loseReply has Stripe carry out an attempt, and nobody hear of it.
func loseReply(t *testing.T, fake *stripetest.Server, s *Stripe, a attempt) {
	t.Helper()
	fake.FailNext(stripetest.FailAfter)
	var op operation = charges{api: s.api}
	if a.Cause == fare.ForRefund {
		op = refunds{s.api}
	}
	if _, err := op.create(t.Context(), a); err == nil {
		t.Fatal("the reply came")
	}
}

func TestARetryFindsWhatAWrongKeyCouldNotSee(t *testing.T) {
	fake, s := startFake(t)
	for i, mismatch := range []stripetest.Mismatch{stripetest.LiveKey, stripetest.OtherAccount} {
		failThenRetry := func(a attempt, change func(*attempt)) dispatch.Outcome {
			loseReply(t, fake, s, a)
			fake.TreatKeyAs(mismatch)
			for ; a.Attempt < 3; a.Attempt++ {
				if got := conclude(t, s, a); got.Code != "resource_missing" {
					t.Fatalf("the wrong key gave %+v", got)
				}
			}
			fake.TreatKeyAs(stripetest.RightKey)
			change(&a)
			return conclude(t, s, a)
		}
		a := chargeOf(fmt.Sprint(i), "pm_ok")
		paid := failThenRetry(a, func(a *attempt) {
			a.Customers, a.Card = []string{a.Card.Customer}, &dispatch.Card{Customer: "cus_other", PaymentMethod: "pm_other"}
		})
		repaid := failThenRetry(refundOf(a, paid.Reference), func(*attempt) {})
		charges, refunds := fake.Charges(a.tripID), fake.Refunds(a.tripID)
		if len(charges) != 1 || charges[0].ID != paid.Reference || len(refunds) != 1 || refunds[0].ID != repaid.Reference {
			t.Errorf("got %+v and %+v, and Stripe moved %+v and %+v", paid, repaid, charges, refunds)
		}
	}
}

func TestATestKeyGivesNoVerdictOnALiveCard(t *testing.T) {
	fake, s := startFake(t)
	a := chargeOf("a", "pm_ok")
	loseReply(t, fake, s, a)
	fake.TreatKeyAs(stripetest.TestKey)
	for _, a.Attempt = range []int{2, 1} {
		if got, err := s.advance(t.Context(), a); err == nil || !strings.Contains(describe(err), "test mode") {
			t.Errorf("attempt %d gave %+v, %v", a.Attempt, got, err)
		}
	}
	fake.TreatKeyAs(stripetest.RightKey)
	if got := conclude(t, s, a); got.Status != dispatch.TransferSucceeded || len(fake.Movements()) != 1 {
		t.Errorf("got %+v, and Stripe moved %+v", got, fake.Movements())
	}
}

func TestAReplayed500IsPendingForTheKeysLife(t *testing.T) {
	fake, s := startFake(t)
	a := chargeOf("a", "pm_ok")
	fake.FailNext(stripetest.FailStuck)
	for range 3 {
		if got, err := s.advance(t.Context(), a); err == nil || len(fake.Movements()) > 0 {
			t.Fatalf("got %+v, and Stripe moved %+v", got, fake.Movements())
		}
	}
	fake.ForgetKeys()
	if got := conclude(t, s, a); got.Status != dispatch.TransferSucceeded || len(fake.Movements()) != 1 {
		t.Errorf("got %+v, and Stripe moved %+v", got, fake.Movements())
	}
}

func TestAWaiverLeavesNothingToPayAndHidesNoPayment(t *testing.T) {
	fake, s := startFake(t)
	for method, want := range map[string]dispatch.TransferStatus{"pm_ok": dispatch.TransferSucceeded, stripetest.NeedsRider: dispatch.TransferWaived} {
		a := chargeOf(method, method)
		loseReply(t, fake, s, a)
		a.Attempt, a.Waiver = 2, "goodwill"
		if got := conclude(t, s, a); got.Status != want {
			t.Errorf("%s: got %+v", method, got)
		}
	}
	if fake.Authenticate("pi_1") || fake.Authenticate("pi_2") || len(fake.Movements()) != 1 {
		t.Errorf("Stripe moved %+v", fake.Movements())
	}
}

func TestAnAriaryTransferKeepsTheUnitsOfItsCharge(t *testing.T) {
	charge := func(version dispatch.Version, reference string) dispatch.Transfer {
		return dispatch.Transfer{Cause: fare.ForFare, Amount: 3000, Version: version, Outcome: dispatch.Outcome{Reference: reference}}
	}
	refund := func(of string) dispatch.Transfer {
		return dispatch.Transfer{Cause: fare.ForRefund, Amount: 3000, Version: dispatch.Version2, Charge: of}
	}
	trip := &dispatch.Trip{Fare: &fare.Fare{Currency: "MGA"}, Payment: dispatch.Payment{
		Transfers: []dispatch.Transfer{charge(0, "old"), refund("old"), charge(dispatch.Version2, "new"), refund("new")},
	}}
	for i, want := range [][2]int64{{3000, 1}, {3000, 1}, {30, 100}, {30, 100}} {
		if a := attemptAt(trip, i, 0); a.amount() != want[0] || a.step() != want[1] {
			t.Errorf("transfer %d is sent as %d, in steps of %d, want %v", i, a.amount(), a.step(), want)
		}
	}
}

func TestWhatFailedUnderAnotherKeyCanBeWaived(t *testing.T) {
	fake, s := startFake(t)
	a := chargeOf("t", stripetest.NeedsRider)
	a.Previous = conclude(t, s, a).Reference
	fake.TreatKeyAs(stripetest.LiveKey)
	a.Attempt, a.Waiver = 2, "a test card"
	if got, err := s.advance(t.Context(), a); a.Previous == "" || got.Status != dispatch.TransferWaived {
		t.Errorf("got %+v, %v", got, err)
	}
}
