package payment

import (
	"testing"

	"github.com/stripe/stripe-go/v85"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

func TestADisputeIsReadByWhatHasMoved(t *testing.T) {
	for name, c := range map[string]struct {
		status   stripe.DisputeStatus
		moved    []int64 // in another currency than the charge's 1000
		want     dispatch.ReversalStatus
		returned int64
	}{
		"an inquiry":                    {stripe.DisputeStatusWarningClosed, nil, "", 0},
		"won, and not yet paid back":    {stripe.DisputeStatusWon, []int64{-900}, dispatch.DisputeOpen, 0},
		"won, at a worse rate":          {stripe.DisputeStatusWon, []int64{-900, 880}, dispatch.DisputeWon, 1000},
		"lost, after a third went back": {stripe.DisputeStatusLost, []int64{-900, 300}, dispatch.DisputeLost, 333},
		"resolved in the rider's favor": {stripe.DisputeStatusPrevented, []int64{-900}, dispatch.DisputeLost, 0},
	} {
		dispute := &stripe.Dispute{Status: c.status, Amount: 1000}
		for _, amount := range c.moved {
			dispute.BalanceTransactions = append(dispute.BalanceTransactions, &stripe.BalanceTransaction{Amount: amount})
		}
		if got := disputeReversal(dispute, &stripe.PaymentIntent{}); got.Status != c.want || got.Returned != c.returned {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWhatMayHaveBeenEnteredByHandIsLeftOut(t *testing.T) {
	found := finding{Early: []string{"early"}, Report: dispatch.Report{Reversals: []dispatch.Reversal{{Reference: "early"}, {Reference: "late"}}}}
	for version, want := range map[dispatch.Version]int{0: 1, dispatch.Version2: 2} {
		trip := &dispatch.Trip{Fare: &fare.Fare{Currency: "USD"}, Payment: dispatch.Payment{Transfers: []dispatch.Transfer{{Version: version}}}}
		if got := found.reportFor(attemptAt(trip, 0, 0)).Reversals; len(got) != want || got[want-1].Reference != "late" {
			t.Errorf("a charge of version %d gets %+v", version, got)
		}
	}
}

func TestARefundThatReplacesOneOfHailringsComesWithItsFailure(t *testing.T) {
	found := finding{Early: []string{"new"}, Report: dispatch.Report{
		Charge: dispatch.Movement{Outcome: dispatch.Outcome{Reference: "pi"}},
		Reversals: []dispatch.Reversal{
			{Cause: fare.ForRefund, Reference: "own", Amount: 300, Own: true, Status: dispatch.RefundFailed},
			{Cause: fare.ForRefund, Reference: "new", Amount: 300, Status: dispatch.RefundSent},
			{Cause: fare.ForDispute, Reference: "du"},
		},
	}}
	if got := found.reportFor(attempt{}).Reversals; len(got) != 3 {
		t.Errorf("a charge from before version 2 gets %+v", got)
	}
	trip := &dispatch.Trip{Payment: dispatch.Payment{Transfers: []dispatch.Transfer{{Charge: "pi", Outcome: dispatch.Outcome{Status: dispatch.TransferFailed}}}}}
	if found.holdBack(trip) {
		t.Error("it waits for a refund that has failed")
	}
	if trip.Payment.Transfers[0].Status = dispatch.TransferPending; !found.holdBack(trip) || len(found.Report.Reversals) != 1 {
		t.Errorf("beside a pending refund, it reports %+v", found.Report.Reversals)
	}
}
