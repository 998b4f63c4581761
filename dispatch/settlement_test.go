package dispatch_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/wire"
)

func (w *world) posted(account fare.Account) (sum int64) {
	for _, p := range w.at("t").postings {
		for _, line := range p.Lines {
			if line.Account == account {
				sum += line.Amount
			}
		}
	}
	return sum
}

// report tells trip "t" of what has happened to its fare's charge.
func (w *world) report(reversals ...dispatch.Reversal) {
	w.t.Helper()
	charge := dispatch.Movement{TripID: "t", Cause: fare.ForFare, Amount: 1000, Outcome: dispatch.Outcome{Status: dispatch.TransferSucceeded, Reference: "fare"}}
	if refusal := w.apply("t", dispatch.Command{Report: &dispatch.Report{Charge: charge, Reversals: reversals}}).Refusal; refusal != nil {
		w.t.Fatal(refusal)
	}
}

// answerTransfer is Stripe's answer about the transfer that follows the fare's charge.
func (w *world) answerTransfer(status dispatch.TransferStatus, reference string) {
	const transfer = 1
	attempt := w.trip("t").Payment.Transfers[transfer].Attempt
	w.apply("t", dispatch.Command{Settle: &dispatch.Settle{TripID: "t", Transfer: transfer, Attempt: attempt, Outcome: dispatch.Outcome{Status: status, Reference: reference}}})
}

func refundAtStripe(id string, amount int64, status dispatch.ReversalStatus) dispatch.Reversal {
	return dispatch.Reversal{Cause: fare.ForRefund, Reference: id, Amount: amount, Status: status}
}

func TestRefundsInAnyPartsTakeBackTheDriversShareExactly(t *testing.T) {
	for seed := range uint64(100) {
		random, w := rand.New(rand.NewPCG(seed, 7)), paidTrip(t, nil)
		// Of 1000, the driver has 613 and a toll of 150.
		w.trip("t").Fare = &fare.Fare{Currency: "USD", Total: 1000, Commission: 137, Items: []fare.Item{
			{Amount: 750}, {Amount: 150, Payee: fare.ToDriver}, {Amount: 100, Payee: fare.ToGovernment},
		}}
		w.trip("t").Payment.Tipped = 200
		for left := int64(1200); left > 0; {
			part := 1 + random.Int64N(left)
			w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: part, DriverShare: true}, "")
			left -= part
		}
		w.wantPosted(1200, -613-200, -137-150-100)
	}
}

func TestARefundOfATipAloneComesAllFromTheDriver(t *testing.T) {
	w := paidTrip(t, &dispatch.Card{})
	w.trip("t").Fare.Commission, w.trip("t").Payment.Transfers[0].Status = 200, dispatch.TransferFailed
	w.amend(dispatch.Amend{Cause: fare.ForTip, Amount: 300}, "")
	w.answerTransfer(dispatch.TransferSucceeded, "tip")
	w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: 300, DriverShare: true}, "")
	w.wantPosted(300, 0, 0)
}

func TestOnlyVersion2RecordsWhoAsked(t *testing.T) {
	w := paidTrip(t, nil)
	adjustment := dispatch.Amend{Cause: fare.ForAdjustment, Amount: 1, Key: "k", Actor: "operator:olga"}
	w.amend(adjustment, "")
	adjustment.Actor = "operator:omar" // a colleague's retry is still a retry
	w.amend(adjustment, "")
	adjustment.Key = "other"
	w.amendAt(dispatch.Version1, adjustment, "")
	if p := w.at("t").postings; len(p) != 2 || p[0].Actor != "operator:olga" || p[1].Actor != "" {
		t.Errorf("got %+v", p)
	}
}

func TestReportsMayComeInAnyOrderAndAgain(t *testing.T) {
	dispute := func(status dispatch.ReversalStatus, returned int64) dispatch.Reversal {
		return dispatch.Reversal{Cause: fare.ForDispute, Reference: "du", Amount: 1000, Status: status, Returned: returned}
	}
	// Stripe's record over time: one refund fails and another replaces it, and a lost dispute is overturned.
	history := [][]dispatch.Reversal{
		{refundAtStripe("a", 300, dispatch.RefundSent)},
		{refundAtStripe("a", 300, dispatch.RefundFailed)},
		{refundAtStripe("a", 300, dispatch.RefundFailed), refundAtStripe("b", 250, dispatch.RefundSent)},
		{dispute(dispatch.DisputeOpen, 0)}, {dispute(dispatch.DisputeLost, 0)}, {dispute(dispatch.DisputeLost, 250)}, {dispute(dispatch.DisputeWon, 1000)},
	}
	for seed := range uint64(200) {
		random, w := rand.New(rand.NewPCG(seed, 8)), paidTrip(t, &dispatch.Card{})
		var before [][]byte
		for _, i := range random.Perm(2 * len(history)) {
			w.report(history[i%len(history)]...)
			for _, e := range w.at("t").events[len(before):] {
				before = append(before, wire.Marshal(e))
			}
		}
		w.wantPosted(0, 0, -250)
		if trip := w.trip("t"); w.posted(fare.Stripe) != 250 || trip.Payment.Refunded != 250 || trip.Owed() != 0 || trip.Disputed() != 0 {
			t.Fatalf("seed %d: Stripe has %d, and the payment is %+v", seed, w.posted(fare.Stripe), trip.Payment)
		}
		counts := map[string]int{}
		for i, e := range w.at("t").events {
			if counts[e.Kind]++; !slices.Equal(before[i], wire.Marshal(e)) {
				t.Fatalf("seed %d: event %d changed after it was made", seed, i)
			}
			if e.Kind == dispatch.EventDisputeOpened && e.Trip.Disputed() != 1000 {
				t.Fatalf("seed %d: the dispute opened with %d", seed, e.Trip.Disputed())
			}
		}
		if counts[dispatch.EventDisputeOpened] != 1 || counts[dispatch.EventDisputeWon] != 1 || counts[dispatch.EventRefundFailed] != 1 {
			t.Fatalf("seed %d: the events are %v", seed, counts)
		}
	}
}

func TestADashboardRefundNeverDoublesOneOfHailrings(t *testing.T) {
	for name, c := range map[string]struct {
		own, dashboard, granted int64
		status                  dispatch.TransferStatus
	}{
		"it replaces one that failed":     {300, 300, 300, dispatch.TransferFailed},
		"it pays one that was waived":     {300, 500, 500, dispatch.TransferWaived},
		"it gets there first":             {1000, 1000, 1000, dispatch.TransferPending},
		"it is beside one that succeeded": {300, 300, 600, dispatch.TransferSucceeded},
	} {
		t.Run(name, func(t *testing.T) {
			w := paidTrip(t, &dispatch.Card{})
			w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: c.own}, "")
			w.answerTransfer(c.status, "own")
			w.report(refundAtStripe("dashboard", c.dashboard, dispatch.RefundSent))
			w.wantPosted(0, 0, -c.granted)
			w.amend(dispatch.Amend{Cause: fare.ForPayment}, dispatch.NothingToRetry)
			w.answerTransfer(dispatch.TransferWaived, "") // if it was pending
			w.amend(dispatch.Amend{Cause: fare.ForPayout, Amount: 1}, dispatch.PaymentTooLarge)
		})
	}
}

func TestWhatTheBankHoldsCannotBeRefundedToo(t *testing.T) {
	w := paidTrip(t, &dispatch.Card{})
	w.amend(dispatch.Amend{Cause: fare.ForTip, Amount: 200}, "")
	w.answerTransfer(dispatch.TransferSucceeded, "tip")
	w.report(dispatch.Reversal{Cause: fare.ForDispute, Reference: "du", Amount: 1000, Status: dispatch.DisputeOpen})
	w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: 201}, dispatch.RefundTooLarge)
	if x := w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: 200}, "").Trip.Payment.Transfers[2]; x.Charge != "tip" {
		t.Errorf("the refund is %+v", x)
	}
}

func TestATripTakesOnlySoManyReversals(t *testing.T) {
	w := paidTrip(t, &dispatch.Card{})
	report := dispatch.Report{Charge: dispatch.Movement{TripID: "t", Outcome: dispatch.Outcome{Reference: "fare"}}}
	for i := range 201 {
		report.Reversals = append(report.Reversals, refundAtStripe(fmt.Sprint(i), 1, dispatch.RefundSent))
	}
	if refusal := w.apply("t", dispatch.Command{Report: &report}).Refusal; refusal == nil || refusal.Code != dispatch.TooManyReversals {
		t.Errorf("got %+v", refusal)
	}
	w.wantPosted(0, 0, -200)
}

func TestALostDisputePaysTheRefundThatWasNeverSent(t *testing.T) {
	for _, failsFirst := range []bool{true, false} {
		w, payout := paidTrip(t, &dispatch.Card{}), dispatch.Amend{Cause: fare.ForPayout, Amount: 1000}
		dispute := dispatch.Reversal{Cause: fare.ForDispute, Reference: "du", Amount: 1000, Status: dispatch.DisputeOpen}
		w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: 1000}, "")
		if w.report(dispute); failsFirst {
			w.answerTransfer(dispatch.TransferWaived, "")
			w.amend(payout, dispatch.PaymentTooLarge)
		}
		dispute.Status = dispatch.DisputeLost
		w.report(dispute)
		w.answerTransfer(dispatch.TransferFailed, "")
		w.report(dispute)
		w.wantPosted(0, 0, -1000)
		w.amend(payout, dispatch.PaymentTooLarge)
		w.amend(dispatch.Amend{Cause: fare.ForPayment}, dispatch.NothingToRetry)

		dispute.Status, dispute.Returned = dispatch.DisputeWon, 1000
		w.report(dispute)
		if w.amend(payout, "").Trip.Owed() != 0 {
			t.Errorf("the payment is %+v", w.trip("t").Payment)
		}
		w.wantPosted(0, 0, -1000)
	}
}

func TestARefundIsFailedAgainIfItsReplacementFails(t *testing.T) {
	w := paidTrip(t, &dispatch.Card{})
	w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: 300}, "")
	w.answerTransfer(dispatch.TransferFailed, "own")
	w.report(refundAtStripe("dashboard", 300, dispatch.RefundSent))
	w.report(refundAtStripe("dashboard", 300, dispatch.RefundFailed))
	w.wantPosted(300, 0, -300)
	w.amend(dispatch.Amend{Cause: fare.ForPayment}, "")
}

func TestARefundThatARestoreForgotIsNoticed(t *testing.T) {
	own := refundAtStripe("own", 300, dispatch.RefundSent)
	own.Own = true
	w, report := paidTrip(t, &dispatch.Card{}), dispatch.Report{Charge: dispatch.Movement{TripID: "t", Outcome: dispatch.Outcome{Reference: "fare"}}, Reversals: []dispatch.Reversal{own}}
	if refusal := w.apply("t", dispatch.Command{Report: &report}).Refusal; refusal == nil || refusal.Code != dispatch.UnknownRefund {
		t.Errorf("got %+v", refusal)
	}
	w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: 300}, "")
	w.report(own) // its answer is on its way
}
