package dispatch

import "github.com/hailring/hailring/dispatch/fare"

// The kinds of event about a trip's money. They are of Version2.
const (
	EventPaymentSucceeded = "payment.succeeded"
	EventPaymentFailed    = "payment.failed"
	EventPaymentWaived    = "payment.waived"
	EventTipAdded         = "tip.added"
	EventRefundGranted    = "refund.granted"
	EventRefundSucceeded  = "refund.succeeded"
	EventRefundFailed     = "refund.failed"
	EventRefundWaived     = "refund.waived"
	EventAdjustmentPosted = "adjustment.posted"
	EventReviewCharged    = "review.charged"
	EventReviewWaived     = "review.waived"
)

// Transaction is what an event about money reports.
type Transaction struct {
	Cause    fare.Cause `cbor:"1,keyasint"`
	Amount   int64      `cbor:"2,keyasint,omitempty"`
	Currency string     `cbor:"3,keyasint"`
	Posting  int        `cbor:"4,keyasint,omitempty"` // 0 if nothing was posted
	Transfer *int       `cbor:"5,keyasint,omitempty"` // the index in Transfers
	Reason   string     `cbor:"6,keyasint,omitempty"`
	Party    Party      `cbor:"7,keyasint,omitempty"` // whom an adjustment credits
	Actor    string     `cbor:"190,keyasint,omitempty"`
	// Reference is Stripe's id for a Reversal.
	Reference string `cbor:"191,keyasint,omitempty"`
}

// announce emits an event with the trip as it now stands. It counts in the trip, so put that afterwards.
func (s *step) announce(t *Trip, kind string, x Transaction) {
	if s.version < Version2 || kind == "" {
		return
	}
	t.Payment.Events++
	x.Actor = s.actor
	shown := t.forEvent()
	shown.Payment.Amendments, shown.Payment.Denied = nil, nil
	if t.Fare != nil {
		x.Currency = t.Fare.Currency
	} else if t.Terms != nil {
		x.Currency = t.Terms.Currency
	}
	s.Emit(Event{Trip: shown, Kind: kind, Number: t.Payment.Events, Transaction: &x})
}

// announceAmendment is silent on a request that only sets transfers going, since their outcomes follow.
func (s *step) announceAmendment(t *Trip, a *Amend, posting int) {
	kind := map[fare.Cause]string{
		fare.ForTip: EventTipAdded, fare.ForRefund: EventRefundGranted, fare.ForAdjustment: EventAdjustmentPosted,
		fare.ForReceipt: EventPaymentSucceeded, fare.ForPayout: EventRefundSucceeded,
	}[a.Cause]
	s.announce(t, kind, Transaction{Cause: a.Cause, Amount: a.Amount, Posting: posting, Reason: a.Reason, Party: a.Party})
}

// announceOutcome is silent on a transfer that is still pending.
func (s *step) announceOutcome(t *Trip, transfer, posting int) {
	x := t.Payment.Transfers[transfer]
	kinds := map[TransferStatus]string{TransferSucceeded: EventPaymentSucceeded, TransferFailed: EventPaymentFailed, TransferWaived: EventPaymentWaived, TransferPaidOtherwise: EventPaymentSucceeded}
	if x.Cause == fare.ForRefund {
		kinds = map[TransferStatus]string{TransferSucceeded: EventRefundSucceeded, TransferFailed: EventRefundFailed, TransferWaived: EventRefundWaived}
	}
	cause := x.Cause
	if x.Status == TransferPaidOtherwise {
		cause = x.Instead
	}
	s.announce(t, kinds[x.Status], Transaction{Cause: cause, Amount: x.Amount, Posting: posting, Transfer: &transfer, Reason: x.Waiver})
}

func (s *step) announceDecision(t *Trip) {
	if t.Review.Status == ReviewWaived {
		s.announce(t, EventReviewWaived, Transaction{Cause: fare.ForFare, Reason: t.Review.Reason})
	} else if t.Fare != nil {
		s.announce(t, EventReviewCharged, Transaction{Cause: fare.ForFare, Amount: t.Fare.Total, Posting: 1, Reason: t.Review.Reason})
	}
}
