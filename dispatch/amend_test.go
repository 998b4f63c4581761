package dispatch_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

// amend sends a request about trip "t", and wants it refused with the code, or not if that is empty.
func (w *world) amend(a dispatch.Amend, want dispatch.Code) dispatch.Result {
	w.t.Helper()
	return w.amendAt(dispatch.Newest, a, want)
}

func (w *world) amendAt(version dispatch.Version, a dispatch.Amend, want dispatch.Code) dispatch.Result {
	w.t.Helper()
	a.TripID, a.Call = "t", cmp.Or(a.Call, w.token())
	a.Key = cmp.Or(a.Key, fmt.Sprint("call ", a.Call))
	result := w.apply("t", dispatch.Command{Version: version, Amend: &a})
	if got := cmp.Or(result.Refusal, &dispatch.Refusal{}); got.Code != want {
		w.t.Fatalf("%+v gave %+v, want %q", a, got, want)
	}
	return result
}

func (w *world) settleTip(status dispatch.TransferStatus) {
	const transfer = 1 // after the fare's
	attempt := w.trip("t").Payment.Transfers[transfer].Attempt
	w.apply("t", dispatch.Command{Settle: &dispatch.Settle{TripID: "t", Transfer: transfer, Attempt: attempt, Outcome: dispatch.Outcome{Status: status}}})
}

// wantPosted checks what the postings after the fare's add up to.
func (w *world) wantPosted(rider, driver, platform int64) {
	w.t.Helper()
	sums := map[fare.Account]int64{}
	for _, p := range w.at("t").postings {
		for _, line := range p.Lines {
			sums[line.Account] += line.Amount
		}
	}
	if sums["rider:r"] != rider || sums["driver:d"] != driver || sums[fare.Platform] != platform {
		w.t.Errorf("the postings come to %v, want rider %d, driver %d and platform %d", sums, rider, driver, platform)
	}
}

func TestAKeylessCopyIsRefusedAndACallsOwnRetryIsNot(t *testing.T) {
	for _, cause := range []fare.Cause{fare.ForTip, fare.ForRefund, fare.ForAdjustment} {
		w := paidTrip(t, nil)
		request := dispatch.Amend{Cause: cause, Amount: 300, Reason: "why", Keyless: true}
		first, copied := request, request
		first.Call, copied.Call = w.token(), w.token()
		if made, again := w.amend(first, ""), w.amend(first, ""); made.Posting != 2 || again.Posting != 2 {
			t.Errorf("a %s is posting %d, and its retry %d", cause, made.Posting, again.Posting)
		}
		if detail := w.amend(copied, dispatch.DuplicateRequest).Refusal.Detail; !strings.Contains(detail, "posting 2 of trip t") {
			t.Errorf("the refusal does not name the first: %s", detail)
		}
		w.amend(dispatch.Amend{Cause: cause, Amount: 300, Reason: "why"}, "")

		w.now += 10 * 60_000
		w.amend(copied, dispatch.WrongState) // a stray copy of the refused call
		w.amend(request, "")
	}
}

func TestVersion1KeepsItsResults(t *testing.T) {
	w := paidTrip(t, nil)
	tip := dispatch.Amend{Cause: fare.ForTip, Amount: 25, Keyless: true, Minimum: 50, Step: 10}
	w.amendAt(dispatch.Version1, tip, "")
	w.amendAt(dispatch.Version1, tip, "")
	w.wantPosted(-50, 50, 0)

	w = paidTrip(t, &dispatch.Card{Customer: "a"})
	w.amendAt(dispatch.Version1, tip, "")
	w.settleTip(dispatch.TransferFailed)
	w.amendAt(dispatch.Version1, dispatch.Amend{Cause: fare.ForPayment, Card: &dispatch.Card{Customer: "b"}}, "")
	if p := w.trip("t").Payment; p.Transfers[1].Version != 0 || p.Transfers[1].Customers != nil || p.Amendments[0].At != 0 {
		t.Errorf("an older node would not store %+v", p)
	}
}

func TestOldCashIsPostedOnce(t *testing.T) {
	w := paidTrip(t, nil)
	w.amendAt(dispatch.Version1, dispatch.Amend{Cause: fare.ForTip, Amount: 100}, "")
	w.amend(dispatch.Amend{Cause: fare.ForTip, Amount: 50}, "")
	w.amend(dispatch.Amend{Cause: fare.ForCash}, "")
	w.amend(dispatch.Amend{Cause: fare.ForCash}, dispatch.NothingOwed)
	w.wantPosted(1000, -1000, 0)
}

func TestACancelFeeStaysOwed(t *testing.T) {
	cancelled := func() *world {
		w := paidTrip(t, nil)
		w.trip("t").Status = dispatch.Cancelled
		return w
	}
	w, refund := cancelled(), dispatch.Amend{Cause: fare.ForRefund, Amount: 1000}
	w.amend(dispatch.Amend{Cause: fare.ForCash}, dispatch.NothingOwed)
	w.amend(refund, dispatch.RefundTooLarge)
	w.amend(dispatch.Amend{Cause: fare.ForReceipt, Amount: 1001}, dispatch.PaymentTooLarge)
	if trip := w.amend(dispatch.Amend{Cause: fare.ForReceipt, Amount: 400}, "").Trip; trip.Paid() != 400 || trip.Owed() != 600 {
		t.Errorf("paid %d, and owed %d", trip.Paid(), trip.Owed())
	}
	w.amend(dispatch.Amend{Cause: fare.ForWaiver}, "")
	w.amend(dispatch.Amend{Cause: fare.ForWaiver}, dispatch.NothingOwed)
	w.wantPosted(1000, 0, -600)

	// A refund was once the way to forgive it.
	w = cancelled()
	if trip := w.amendAt(dispatch.Version1, refund, "").Trip; trip.Owed() != 0 {
		t.Errorf("a refunded fee leaves %d owed", trip.Owed())
	}
	w.amend(dispatch.Amend{Cause: fare.ForPayout, Amount: 1}, dispatch.PaymentTooLarge)
}

func TestAWaivedRefundStaysDueToTheRider(t *testing.T) {
	w := paidTrip(t, &dispatch.Card{})
	payout := dispatch.Amend{Cause: fare.ForPayout, Amount: 300}
	w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: 300}, "")
	w.amend(dispatch.Amend{Cause: fare.ForWaiver}, dispatch.NothingOwed) // it is pending
	w.settleTip(dispatch.TransferFailed)
	w.amend(payout, dispatch.PaymentTooLarge) // a retry could still send it
	w.amend(dispatch.Amend{Cause: fare.ForWaiver, Transfer: new(0)}, dispatch.NothingOwed)
	w.amend(dispatch.Amend{Cause: fare.ForWaiver, Transfer: new(1)}, "")
	w.settleTip(dispatch.TransferWaived)
	w.wantPosted(300, 0, -300)
	if trip := w.amend(payout, "").Trip; trip.Owed() != 0 {
		t.Errorf("%d is owed", trip.Owed())
	}
	w.wantPosted(0, 0, -300)
}

func TestRoundingDownHappensOnce(t *testing.T) {
	w := paidTrip(t, &dispatch.Card{})
	w.amend(dispatch.Amend{Cause: fare.ForTip, Amount: 5124}, "")
	for range 2 {
		w.apply("t", dispatch.Command{Settle: &dispatch.Settle{TripID: "t", Transfer: 1, Attempt: 1, Step: 10}})
	}
	if x := w.trip("t").Payment.Transfers[1]; x.Amount != 5120 || x.Status != dispatch.TransferPending {
		t.Errorf("got %+v", x)
	}
	w.wantPosted(-5120, 5120, 0)
}

func TestARiderCannotUseUpTheRequestsOfStaff(t *testing.T) {
	w := paidTrip(t, nil)
	for range 100 {
		w.amend(dispatch.Amend{Cause: fare.ForTip, Amount: 1}, "")
	}
	w.amend(dispatch.Amend{Cause: fare.ForTip, Amount: 1}, dispatch.TooManyAmendments)
	for range 100 {
		w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: 1}, "")
	}
	w.amend(dispatch.Amend{Cause: fare.ForRefund, Amount: 1}, dispatch.TooManyAmendments)
}

func TestARidersRetriesWithTheDefaultCardLeaveRoomForStaff(t *testing.T) {
	w := paidTrip(t, &dispatch.Card{Customer: "a"})
	w.amend(dispatch.Amend{Cause: fare.ForTip, Amount: 100}, "")
	retry := dispatch.Amend{Cause: fare.ForPayment, Card: &dispatch.Card{}, DefaultCard: &dispatch.Card{Customer: "a"}}
	for range 99 {
		w.settleTip(dispatch.TransferFailed)
		w.amend(retry, "")
	}
	w.settleTip(dispatch.TransferFailed)
	w.amend(retry, dispatch.TooManyAmendments)
}
