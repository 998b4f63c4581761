package dispatch_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

func (w *world) wantTransactions(want ...string) {
	w.t.Helper()
	var got []string
	for i, e := range w.at("t").events {
		if got = append(got, fmt.Sprint(e.Kind, " ", e.Transaction.Cause, " ", e.Transaction.Amount)); e.Number != int64(i+1) {
			w.t.Errorf("event %d has the number %d", i+1, e.Number)
		}
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachMovementOfMoneyIsOneEvent(t *testing.T) {
	w, tip := paidTrip(t, &dispatch.Card{Customer: "a"}), dispatch.Amend{Cause: fare.ForTip, Amount: 200, Key: "once"}
	settleTip := func(status dispatch.TransferStatus) {
		answer := dispatch.Settle{TripID: "t", Transfer: 1, Attempt: w.trip("t").Payment.Transfers[1].Attempt, Outcome: dispatch.Outcome{Status: status}}
		w.apply("t", dispatch.Command{Version: dispatch.Version2, Settle: &answer})
	}
	w.amend(tip, "")
	w.amend(tip, "")
	for _, status := range []dispatch.TransferStatus{dispatch.TransferPending, dispatch.TransferFailed, dispatch.TransferFailed} {
		settleTip(status)
	}
	w.amend(dispatch.Amend{Cause: fare.ForPayment}, "")
	settleTip(dispatch.TransferSucceeded)
	w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: 1 << 40}, dispatch.RefundTooLarge)
	w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: 50}, "")
	w.wantTransactions("tip.added tip 200", "payment.failed tip 200", "payment.succeeded tip 200", "refund.granted refund 50")
	if failed := w.at("t").events[1].Trip; !failed.Payment.Has(dispatch.TransferFailed) {
		t.Errorf("a later command changed the event's trip: %+v", failed.Payment)
	}
}

func TestMoneyOutsideStripeHasEventsFromVersion2(t *testing.T) {
	w := paidTrip(t, nil)
	w.trip("t").Status = dispatch.Cancelled
	w.amendAt(dispatch.Version1, dispatch.Amend{Cause: fare.ForAdjustment, Amount: 1}, "")
	w.amend(dispatch.Amend{Cause: fare.ForAdjustment, Amount: -2}, "")
	w.amend(dispatch.Amend{Cause: fare.ForReceipt, Amount: 400}, "")
	w.amend(dispatch.Amend{Cause: fare.ForWaiver}, "")
	w.wantTransactions("adjustment.posted adjustment -2", "payment.succeeded receipt 400", "payment.waived waiver 600")
}

func TestADecidedReviewIsOneEvent(t *testing.T) {
	w := paidTrip(t, nil)
	w.trip("t").Fare, w.trip("t").Review = nil, &dispatch.Review{Status: dispatch.ReviewPending}
	for range 2 {
		w.apply("t", dispatch.Command{Version: dispatch.Version2, Decide: &dispatch.Decide{TripID: "t", Token: 7, Waive: true}})
	}
	w.wantTransactions("review.waived fare 0")
}
