package dispatch

import (
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

const (
	// codeLost stands in for a transfer that a recovery lost, and that moved no money.
	codeLost = "lost_in_recovery"
	// adoptionWindowMs is how long a request may turn out to be the retry of an adopted one.
	adoptionWindowMs = 24 * 60 * 60_000
)

// Movement is a charge or refund that Stripe has made, or is making.
type Movement struct {
	TripID   string     `cbor:"1,keyasint"`
	Transfer int        `cbor:"2,keyasint"` // the index in Transfers
	Attempt  int        `cbor:"3,keyasint"`
	Cause    fare.Cause `cbor:"4,keyasint"`
	Amount   int64      `cbor:"5,keyasint"`
	Currency string     `cbor:"6,keyasint"`
	Charge   string     `cbor:"7,keyasint,omitempty"` // the Reference of the charge that a refund returns
	Outcome  `cbor:"8,keyasint"`
}

// Knows reports whether the trip, which may be nil, has the movement on record.
func (t *Trip) Knows(m Movement) bool {
	return t != nil && slices.ContainsFunc(t.Payment.Transfers, func(x Transfer) bool {
		return x.Reference == m.Reference && (x.Status == m.Status || x.Status == TransferSucceeded)
	})
}

// adopt brings a trip up to a movement that its partition had forgotten, as far as
// that is certain. A trip's movements must come in the order of their indexes.
func (s *step) adopt(tripID string, m *Movement) {
	t := s.editTrip(tripID)
	if t == nil || t.Knows(*m) {
		return
	}
	if !t.Status.Finished() { // money moves only after the end
		s.endUnseen(t)
		s.PutTrip(t) // the event of the end comes before those about money
		t = s.editTrip(tripID)
	}
	billed := t.Card != nil && t.Terms != nil && t.Terms.Currency == m.Currency
	if billed && m.Cause == fare.ForFare && t.ReviewStatus() == ReviewPending {
		t.Review, t.Fare = &Review{Status: ReviewCharged, At: s.now, Reason: reasonRecovered}, t.Terms.With(t.incurred(nil)).Set(m.Amount)
		s.post(t)
		s.announceDecision(t)
	}
	if billed && t.Fare != nil && m.Transfer >= len(t.Payment.Transfers) {
		s.adoptAmendment(t, m)
	}
	t.Payment.Transfers = slices.Clone(t.Payment.Transfers)
	s.PutTrip(t)
	if !billed || m.Transfer >= len(t.Payment.Transfers) {
		return
	}
	if x := &t.Payment.Transfers[m.Transfer]; x.Cause == m.Cause && x.Amount == m.Amount && (x.Status == TransferPending || x.Status == TransferFailed) {
		x.Attempt, x.Status, x.Waiver = m.Attempt, TransferPending, ""
		s.settle(&Settle{TripID: tripID, Transfer: m.Transfer, Attempt: m.Attempt, Outcome: m.Outcome})
	}
}

// adoptAmendment posts a tip or a refund, with its transfer at the index that Stripe knows it by.
func (s *step) adoptAmendment(t *Trip, m *Movement) {
	refundable := m.Cause == fare.ForRefund && m.Amount <= t.Paid()-t.Payment.Refunded
	tippable := m.Cause == fare.ForTip && t.Status == Completed
	if !refundable && !tippable || m.Transfer > 2*maxAmendments {
		return
	}
	for len(t.Payment.Transfers) < m.Transfer {
		t.Payment.Transfers = with(t.Payment.Transfers, Transfer{Cause: fare.ForTip, Attempt: 1, Since: s.now, Outcome: Outcome{Status: TransferWaived, Code: codeLost}})
	}
	done := amendment{BodyHash: Amend{Cause: m.Cause, Amount: m.Amount}.hash(), At: s.now, Adopted: true}
	if tippable {
		done.Posting = s.carryOut(t, &Amend{Cause: fare.ForTip, Amount: m.Amount, Reason: reasonRecovered})
	} else {
		done.Posting = s.postLater(t, fare.Posting{Cause: m.Cause, Lines: t.refundLines(m.Amount, 0), Reason: reasonRecovered})
		t.Payment.Refunded += m.Amount
		s.transfer(t, Transfer{Cause: m.Cause, Amount: m.Amount, Charge: m.Charge})
		s.announceAmendment(t, &Amend{Cause: m.Cause, Amount: m.Amount, Reason: reasonRecovered}, done.Posting)
	}
	t.Payment.Amendments = with(t.Payment.Amendments, done)
}

// claimAdopted takes a request for the retry of an adopted one of the same kind and
// amount, whose key was lost. It gives that one's posting, or 0.
func (s *step) claimAdopted(t *Trip, a *Amend, done amendment) int {
	i := slices.IndexFunc(t.Payment.Amendments, func(earlier amendment) bool {
		return earlier.Adopted && s.now-earlier.At < adoptionWindowMs && earlier.BodyHash == Amend{Cause: a.Cause, Amount: a.Amount}.hash()
	})
	if i < 0 {
		return 0
	}
	done.Posting, done.At = t.Payment.Amendments[i].Posting, s.now
	t.Payment.Amendments = slices.Clone(t.Payment.Amendments)
	t.Payment.Amendments[i] = done
	if a.DriverShare { // Stripe's record could not say so
		if share := t.driverShare(max(0, t.Payment.Refunded-a.Amount), t.Payment.Refunded); share > 0 {
			s.carryOut(t, &Amend{Cause: fare.ForAdjustment, Party: ByDriver, Amount: -share, Reason: a.Reason})
		}
	}
	s.PutTrip(t)
	return done.Posting
}
