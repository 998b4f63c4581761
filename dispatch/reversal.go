package dispatch

import (
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// The kinds of event about a dispute. They are of Version2.
const (
	EventDisputeOpened  = "dispute.opened"
	EventDisputeWon     = "dispute.won"
	EventDisputeLost    = "dispute.lost"
	EventDisputeUpdated = "dispute.updated"
)

const (
	// maxReversals bounds the record of one trip.
	maxReversals = 200
	// stripeActor is the Actor of what is posted from a Report.
	stripeActor = "stripe"
)

// The refusals of a Report.
const (
	UnknownCharge    Code = "unknown_charge"
	UnknownRefund    Code = "unknown_refund"
	TooManyReversals Code = "too_many_reversals"
)

// Reversal is a refund or a dispute of one charge, as Stripe has it.
type Reversal struct {
	Cause     fare.Cause     `cbor:"1,keyasint"` // ForRefund or ForDispute
	Reference string         `cbor:"2,keyasint"`
	Amount    int64          `cbor:"3,keyasint"`
	Status    ReversalStatus `cbor:"4,keyasint"`
	Code      string         `cbor:"5,keyasint,omitempty"` // a dispute's reason, or why a refund failed
	// Returned is how much of a dispute's Amount the firm has had back.
	Returned int64 `cbor:"6,keyasint,omitempty"`
	// Own says that Hailring asked for the refund, so that one of the Transfers stands for it.
	Own bool `cbor:"7,keyasint,omitempty"`

	// The rest is set when it is recorded.

	Charge string `cbor:"8,keyasint,omitempty"`
	// Granted is the part of a refund that was not due to the rider already.
	Granted int64 `cbor:"9,keyasint,omitempty"`
	// Replaced is the index in Transfers of the failed refund that this one stands in for.
	Replaced *int `cbor:"10,keyasint,omitempty"`
	// Covered is how much of the refunds that were never sent a lost dispute has paid the rider.
	Covered int64 `cbor:"11,keyasint,omitempty"`
}

// ReversalStatus is how far a Reversal has come.
type ReversalStatus string

// The statuses of a refund, and those of a dispute.
const (
	RefundSent   ReversalStatus = "succeeded"
	RefundFailed ReversalStatus = "failed"

	DisputeOpen ReversalStatus = "open"
	DisputeLost ReversalStatus = "lost"
	DisputeWon  ReversalStatus = "won"
)

// after orders the statuses as they can follow each other. A bank may overturn a lost dispute.
func (s ReversalStatus) after(other ReversalStatus) bool {
	order := []ReversalStatus{RefundSent, RefundFailed, DisputeOpen, DisputeLost, DisputeWon}
	return slices.Index(order, s) > slices.Index(order, other)
}

// Report is what Stripe had on record about one successful charge, at some time. It is of
// Version2. Every change goes one way, so reports may come in any order and any number of times.
type Report struct {
	Charge    Movement   `cbor:"1,keyasint"`
	Reversals []Reversal `cbor:"2,keyasint,omitempty"`
}

// Disputed is what banks have taken back, and not returned.
func (t *Trip) Disputed() (total int64) {
	for _, r := range t.Payment.Reversals {
		if r.Cause == fare.ForDispute {
			total += r.Amount - r.Returned
		}
	}
	return total
}

// reversed is how much of a charge has gone back with no Transfer to stand for it.
func (p *Payment) reversed(charge string) (total int64) {
	for _, r := range p.Reversals {
		switch {
		case r.Charge != charge:
		case r.Cause == fare.ForDispute:
			total += r.Amount - r.Returned
		case r.Status == RefundSent:
			total += r.Granted
		}
	}
	return total
}

func (s *step) report(r *Report) Result {
	charge := r.Charge
	if t := s.Trip(charge.TripID); t != nil && charge.Transfer < len(t.Payment.Transfers) {
		s.adopt(t.ID, &charge) // its answer may still be on its way, or the rider has paid it in the app
	}
	t := s.editTrip(charge.TripID)
	if t == nil || !slices.ContainsFunc(t.Payment.Transfers, func(x Transfer) bool { return x.collected() && x.Reference == charge.Reference }) {
		return Result{Refusal: refuse(UnknownCharge, "the ledger has no payment %s", charge.Reference)}
	}
	s.actor = stripeActor
	p := &t.Payment
	var result Result
	for _, now := range r.Reversals {
		// An event keeps the trip as it was, so each step works on copies.
		p.Transfers, p.Reversals = slices.Clone(p.Transfers), slices.Clone(p.Reversals)
		now.Charge = charge.Reference
		own := slices.IndexFunc(p.Transfers, func(x Transfer) bool { return x.Reference == now.Reference })
		known := slices.IndexFunc(p.Reversals, func(x Reversal) bool { return x.Reference == now.Reference })
		switch {
		case own >= 0:
			s.refundBounced(t, own, now)
		case now.Own:
			unanswered := func(x Transfer) bool {
				return x.Charge == now.Charge && (x.Status == TransferPending || x.Status == TransferFailed)
			}
			if now.Status == RefundSent && !slices.ContainsFunc(p.Transfers, unanswered) { // a restore has forgotten it
				result.Refusal = refuse(UnknownRefund, "the ledger has no repayment %s", now.Reference)
			}
		case known < 0 && len(p.Reversals) >= maxReversals:
			result.Refusal = refuse(TooManyReversals, "the trip has had %d disputes and refunds from Stripe, which is the limit", maxReversals)
		case now.Cause == fare.ForDispute:
			s.followDispute(t, known, now)
		case known < 0:
			s.addRefund(t, now)
		case now.Status.after(p.Reversals[known].Status):
			s.undoRefund(t, &p.Reversals[known], now.Code)
		}
	}
	s.coverRefunds(t)
	s.PutTrip(t)
	return result
}

// coverRefunds counts what a lost dispute has given the rider against the refunds that were
// never sent, so that the rider is not paid twice. They are due again if it is overturned.
func (s *step) coverRefunds(t *Trip) {
	p := &t.Payment
	for i, r := range p.Reversals {
		var covered int64
		if r.Status == DisputeLost {
			sent := p.sum(func(x Transfer) bool {
				return x.Cause == fare.ForRefund && (x.Status == TransferPending || x.Status == TransferSucceeded)
			})
			covered = min(r.Amount-r.Returned, r.Covered+max(0, p.Refunded-p.Repaid-sent))
		}
		if covered == r.Covered {
			continue
		}
		p.Transfers, p.Reversals = slices.Clone(p.Transfers), slices.Clone(p.Reversals)
		for j, x := range p.Transfers {
			if covered > r.Covered && x.Cause == fare.ForRefund && x.Status == TransferFailed {
				p.Transfers[j].Status = TransferPaidOtherwise // any rest is due by hand
			}
		}
		change := covered - r.Covered
		p.Reversals[i].Covered, p.Repaid, s.actor = covered, p.Repaid+change, stripeActor
		s.announce(t, EventDisputeUpdated, r.transaction(max(change, -change), s.postReversal(t, r, fare.ForDispute, fare.Move(change, t.Payer(), fare.Platform))))
	}
}

// payable is what may be paid out by hand. An open dispute may yet give the rider the same money.
func (t *Trip) payable() int64 {
	due := t.repayable()
	for _, r := range t.Payment.Reversals {
		if r.Status == DisputeOpen {
			due -= r.Amount - r.Returned
		}
	}
	return max(0, due)
}

// refundBounced fails one of Hailring's own refunds that had succeeded. It is due to the rider again.
func (s *step) refundBounced(t *Trip, transfer int, r Reversal) {
	x := &t.Payment.Transfers[transfer]
	if r.Status != RefundFailed || x.Status != TransferSucceeded {
		return
	}
	x.Status, x.Code = TransferFailed, r.Code
	s.announceOutcome(t, transfer, s.postLater(t, fare.Posting{
		Cause: fare.ForRepayment, Lines: fare.Move(x.Amount, fare.Stripe, t.Payer()), Reference: x.Reference, Reason: r.Code,
	}))
}

// addRefund posts a refund that was made at Stripe. It first pays what is due to the rider
// already, as when it stands in for a refund that failed, and only the rest is a new grant.
func (s *step) addRefund(t *Trip, r Reversal) {
	p := &t.Payment
	if r.Status == RefundFailed { // kept, so that an older report cannot post it
		p.Reversals = append(p.Reversals, r)
		s.announce(t, EventRefundFailed, r.transaction(r.Amount, 0))
		return
	}
	if i := slices.IndexFunc(p.Transfers, func(x Transfer) bool {
		return x.Status == TransferFailed && x.Charge == r.Charge && x.Amount == r.Amount
	}); i >= 0 {
		p.Transfers[i].Status, r.Replaced = TransferPaidOtherwise, &i
	}
	r.Granted = max(0, min(r.Amount-t.repayable(), t.Paid()-p.Refunded))
	p.Reversals, p.Refunded = append(p.Reversals, r), p.Refunded+r.Granted
	if r.Granted > 0 {
		s.announce(t, EventRefundGranted, r.transaction(r.Granted, s.postReversal(t, r, fare.ForRefund, t.refundLines(r.Granted, 0))))
	}
	p.Repaid += r.Amount
	s.announce(t, EventRefundSucceeded, r.transaction(r.Amount, s.postReversal(t, r, fare.ForRepayment, fare.Move(r.Amount, t.Payer(), fare.Stripe))))
}

// undoRefund takes back all that addRefund posted: whoever made the refund at Stripe will make the next one there.
func (s *step) undoRefund(t *Trip, r *Reversal, code string) {
	r.Status, r.Code = RefundFailed, code
	if r.Replaced != nil {
		t.Payment.Transfers[*r.Replaced].Status = TransferFailed
	}
	t.Payment.Refunded, t.Payment.Repaid = t.Payment.Refunded-r.Granted, t.Payment.Repaid-r.Amount
	if r.Granted > 0 {
		s.postReversal(t, *r, fare.ForRefund, t.refundLines(-r.Granted, 0))
	}
	s.announce(t, EventRefundFailed, r.transaction(r.Amount, s.postReversal(t, *r, fare.ForRepayment, fare.Move(r.Amount, fare.Stripe, t.Payer()))))
}

// followDispute has the platform bear what the bank holds. known is the dispute's index, or -1.
func (s *step) followDispute(t *Trip, known int, now Reversal) {
	p := &t.Payment
	if known < 0 {
		opened := now
		opened.Status, opened.Returned = DisputeOpen, 0
		known, p.Reversals = len(p.Reversals), append(p.Reversals, opened)
		s.announce(t, EventDisputeOpened, now.transaction(now.Amount, s.postReversal(t, now, fare.ForDispute, fare.Move(now.Amount, fare.Platform, fare.Stripe))))
		p.Reversals = slices.Clone(p.Reversals)
	}
	r := &p.Reversals[known]
	var kind string
	x := r.transaction(r.Amount, 0)
	if back := min(now.Returned, r.Amount) - r.Returned; back > 0 {
		r.Returned += back
		kind, x = EventDisputeUpdated, r.transaction(back, s.postReversal(t, *r, fare.ForDispute, fare.Move(back, fare.Stripe, fare.Platform)))
	}
	if now.Status.after(r.Status) {
		if r.Status, kind = now.Status, EventDisputeLost; r.Status == DisputeWon {
			kind = EventDisputeWon
		}
	}
	s.announce(t, kind, x)
}

func (s *step) postReversal(t *Trip, r Reversal, cause fare.Cause, lines []fare.Line) int {
	return s.postLater(t, fare.Posting{Cause: cause, Lines: lines, Reference: r.Reference, Reason: r.Code})
}

func (r Reversal) transaction(amount int64, posting int) Transaction {
	return Transaction{Cause: r.Cause, Amount: amount, Posting: posting, Reason: r.Code, Reference: r.Reference}
}
