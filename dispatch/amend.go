package dispatch

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/dispatch/fare"
)

const (
	// maxAmendments bounds the record of one trip. Staff have as many again, so that a
	// rider who has used up the requests cannot keep them from closing the books.
	maxAmendments = 100
	// duplicateWindowMs is how long a request with no key counts as a copy of an identical one.
	duplicateWindowMs = 10 * 60_000
)

// The refusals of an Amend.
const (
	NoFare            Code = "no_fare"
	RefundTooLarge    Code = "refund_too_large"
	NothingToRetry    Code = "nothing_to_retry"
	NothingOwed       Code = "nothing_owed"
	PaymentTooLarge   Code = "payment_too_large"
	NotChargeable     Code = "amount_not_chargeable"
	TooManyAmendments Code = "too_many_amendments"
)

// DuplicateRequest refuses a request that has no key and repeats a recent one.
const DuplicateRequest Code = "duplicate_request"

// Amend changes the money of a trip that has ended, by adding to it.
type Amend struct {
	TripID string `cbor:"1,keyasint"`
	// Key belongs to the trip, and is remembered for good.
	Key string `cbor:"2,keyasint"`
	// Call is remembered on refusal, as an Act's is.
	Call Token `cbor:"3,keyasint"`
	// Cause is any but ForFare. ForPayment tries the failed transfers again, and
	// ForCash posts the UnpostedCash.
	Cause  fare.Cause `cbor:"4,keyasint"`
	Amount int64      `cbor:"5,keyasint,omitempty"`
	Reason string     `cbor:"6,keyasint,omitempty"`
	Party  Party      `cbor:"7,keyasint,omitempty"` // whom an adjustment credits
	Card   *Card      `cbor:"8,keyasint,omitempty"` // replaces the trip's in a retry

	// The rest counts from Version2.

	// Keyless says that the client gave no key, so that Key is one call's.
	Keyless bool `cbor:"9,keyasint,omitempty"`
	// Step and Minimum are what a card takes in the trip's currency.
	Step    int64 `cbor:"10,keyasint,omitempty"`
	Minimum int64 `cbor:"11,keyasint,omitempty"`
	// Transfer narrows a waiver to one index in Transfers.
	Transfer *int `cbor:"12,keyasint,omitempty"`
	// Instead turns a waiver into a payment by other means: ForCash or ForReceipt. It leaves refunds alone.
	Instead fare.Cause `cbor:"190,keyasint,omitempty"`
	// DriverShare has the driver give back what they earned on a refund's amount.
	DriverShare bool   `cbor:"191,keyasint,omitempty"`
	Actor       string `cbor:"192,keyasint,omitempty"`
	// DefaultCard is as a Book's.
	DefaultCard *Card `cbor:"220,keyasint,omitempty"`
}

// amendment ties an Amend's key to what it did.
type amendment struct {
	KeyHash  uint64 `cbor:"1,keyasint"`
	BodyHash uint64 `cbor:"2,keyasint"`
	Posting  int    `cbor:"3,keyasint,omitempty"` // 0 if it only set transfers going
	At       int64  `cbor:"4,keyasint,omitempty"` // 0 before Version2
	// Adopted says that a recovery found it at Stripe. Its BodyHash covers only its cause and amount.
	Adopted bool `cbor:"5,keyasint,omitempty"`
}

// Since is the version that brought the kind of request, or 0 if there is none such.
func (a *Amend) Since() Version {
	if a.DriverShare {
		return Version2
	}
	switch a.Cause {
	case fare.ForTip, fare.ForRefund, fare.ForAdjustment, fare.ForPayment:
		return Version1
	case fare.ForCash, fare.ForWaiver, fare.ForReceipt, fare.ForPayout:
		return Version2
	}
	return 0
}

func (s *step) amend(a *Amend) Result {
	t := s.editTrip(a.TripID)
	if t == nil {
		return Result{Refusal: refuse(TripNotFound, "there is no trip %s", a.TripID)}
	}
	s.actAs(a.Actor)
	done := amendment{KeyHash: xxhash.Sum64String(a.Key), BodyHash: a.hash()}
	for _, earlier := range t.Payment.Amendments {
		switch {
		case earlier.KeyHash != done.KeyHash:
		case earlier.BodyHash != done.BodyHash:
			return Result{Refusal: refuse(KeyReused, "this Idempotency-Key was already used for a different request on this trip")}
		default:
			return Result{Trip: t, Posting: earlier.Posting}
		}
	}
	if posting := s.claimAdopted(t, a, done); posting != 0 {
		return Result{Trip: t, Posting: posting}
	}
	if refusal := s.checkAmend(t, a); refusal != nil {
		t.Payment.Denied = remember(t.Payment.Denied, a.Call)
		s.PutTrip(t)
		return Result{Refusal: refusal}
	}
	if done.Posting = s.carryOut(t, a); s.version >= Version2 {
		done.At = s.now
	}
	t.Payment.Amendments = with(t.Payment.Amendments, done)
	s.PutTrip(t)
	return Result{Trip: t, Posting: done.Posting}
}

// carryOut gives the number of the request's own posting, or 0.
func (s *step) carryOut(t *Trip, a *Amend) (posting int) {
	rider, driver := t.Payer(), fare.DriverAccount(t.DriverID)
	move := func(from, to fare.Account) {
		posting = s.postLater(t, fare.Posting{Cause: a.Cause, Lines: fare.Move(a.Amount, from, to), Reason: a.Reason})
	}
	switch {
	case a.Cause == fare.ForTip:
		move(rider, driver)
		t.Payment.Tipped += a.Amount
		s.collect(t, fare.ForTip, a.Amount)
	case a.Cause == fare.ForRefund:
		var fromDriver int64
		if a.DriverShare {
			fromDriver = t.driverShare(t.Payment.Refunded, t.Payment.Refunded+a.Amount)
		}
		posting = s.postLater(t, fare.Posting{Cause: a.Cause, Lines: t.refundLines(a.Amount, fromDriver), Reason: a.Reason})
		t.Payment.Refunded += a.Amount
		s.repay(t, a.Amount)
	case a.Cause == fare.ForReceipt:
		move(fare.External, rider)
		t.Payment.Received += a.Amount
	case a.Cause == fare.ForPayout:
		move(rider, fare.External)
		t.Payment.Repaid += a.Amount
	case a.Cause == fare.ForCash:
		return s.postCash(t, t.UnpostedCash())
	case a.Cause == fare.ForWaiver && t.Card == nil:
		owed := t.Owed()
		posting = s.writeOff(t, fare.ForFare, owed, a.Reason)
		s.announce(t, EventPaymentWaived, Transaction{Cause: fare.ForWaiver, Amount: owed, Posting: posting, Reason: a.Reason})
	case a.Cause == fare.ForWaiver, a.Cause == fare.ForPayment:
		s.retry(t, a)
	case a.Party == ByDriver:
		move(fare.Platform, driver)
	default:
		move(fare.Platform, rider)
	}
	s.announceAmendment(t, a, posting)
	return posting
}

func (s *step) checkAmend(t *Trip, a *Amend) *Refusal {
	switch {
	case !t.Status.Finished():
		return refuse(WrongState, "the trip is %s, and is billed only when it ends", t.Status)
	case a.Cause == fare.ForTip && t.Status != Completed:
		return refuse(WrongState, "cannot tip for a trip that is %s", t.Status)
	case t.Fare == nil:
		return refuse(NoFare, "the trip has no fare: no tariff covered it, there was nothing to pay, or an operator has yet to decide")
	case (a.Party == ByDriver || a.Instead == fare.ForCash) && t.DriverID == "":
		return refuse(WrongState, "the trip ended without a driver")
	case t.AccountID != "" && (a.Cause == fare.ForReceipt || a.Cause == fare.ForPayout || a.Cause == fare.ForWaiver):
		return refuse(WrongState, "the trip is billed to %s, which is settled as a whole: record its invoice as paid, or refund the trip", t.Payer())
	}
	if refusal := s.checkErased(t, a); refusal != nil {
		return refusal
	}
	if first := s.original(t, a); first != 0 {
		return refuse(DuplicateRequest, "this repeats the %s in posting %d of trip %s; to make another, send an Idempotency-Key", a.Cause, first, t.ID)
	}
	if refusal := s.checkAmount(t, a); refusal != nil {
		return refusal
	}
	limit := maxAmendments
	if ridersMay := a.Cause == fare.ForTip || a.Cause == fare.ForPayment && (a.Card == nil || a.Card.IsDefault()); !ridersMay && s.version >= Version2 {
		limit *= 2
	}
	switch {
	case len(t.Payment.Amendments) >= limit && a.Cause != fare.ForCash && a.Cause != fare.ForWaiver:
		return refuse(TooManyAmendments, "the trip has had %d tips, refunds, adjustments and retries, which is the limit", limit)
	case slices.Contains(t.Payment.Denied, a.Call):
		return refuse(WrongState, "the trip did not allow this when the request arrived")
	}
	return nil
}

// original is the posting of the recent request that a keyless one repeats, or 0.
func (s *step) original(t *Trip, a *Amend) int {
	if !a.Keyless || a.Amount == 0 || s.version < Version2 {
		return 0
	}
	hash := a.hash()
	for _, earlier := range t.Payment.Amendments {
		if earlier.BodyHash == hash && earlier.At != 0 && s.now-earlier.At < duplicateWindowMs && !Ahead(earlier.At, s.now) {
			return earlier.Posting
		}
	}
	return 0
}

// checkAmount holds a request to what the trip's money allows.
func (s *step) checkAmount(t *Trip, a *Amend) *Refusal {
	paid, limited := t.Paid(), t.Card != nil && s.version >= Version2
	if t.Card == nil && !t.OnAccount && s.version < Version2 {
		paid = t.billed() // even a fee counted as paid
	}
	left := paid - t.Payment.Refunded - t.Disputed()
	switch a.Cause {
	case fare.ForTip:
		if limited && a.Amount < a.Minimum {
			return refuse(NotChargeable, "amount must be at least %d: a card cannot be charged less in %s", a.Minimum, t.Fare.Currency)
		}
	case fare.ForRefund:
		if a.Amount > left && t.Disputed() > 0 {
			return refuse(RefundTooLarge, "cannot refund %d: the rider has paid %d, of which %d is already refunded and %d disputed", a.Amount, paid, t.Payment.Refunded, t.Disputed())
		}
		if a.Amount > left {
			return refuse(RefundTooLarge, "cannot refund %d: the rider has paid %d, of which %d is already refunded", a.Amount, paid, t.Payment.Refunded)
		}
	case fare.ForPayment:
		if !t.Payment.Has(TransferFailed) {
			return refuse(NothingToRetry, "no charge or refund of this trip has failed")
		}
		if _, noCard := chargeable(a.Card, a.DefaultCard); noCard != nil {
			return noCard
		}
	case fare.ForReceipt:
		if t.Card != nil {
			return refuse(WrongState, "the trip is paid by card: retry its charge, waive it, or mark it paid another way")
		}
		if a.Amount > t.Owed() {
			return refuse(PaymentTooLarge, "cannot record %d: the rider owes %d", a.Amount, max(0, t.Owed()))
		}
	case fare.ForPayout:
		if a.Amount > t.payable() {
			return refuse(PaymentTooLarge, "cannot record %d: the refunds that are still to be paid out by hand, and are not in dispute, come to %d", a.Amount, t.payable())
		}
	case fare.ForCash:
		if t.UnpostedCash() == 0 {
			return refuse(NothingOwed, "the ledger lacks no cash for this trip")
		}
	case fare.ForWaiver:
		if a.Instead != "" && a.failed(t) == nil {
			return refuse(NothingOwed, "only a card's failed charge can be marked paid another way; with no card, record a receipt")
		}
		if a.failed(t) == nil && (t.Card != nil || a.Transfer != nil || t.Owed() <= 0) {
			return refuse(NothingOwed, "there is nothing to waive: only a failed transfer can be, or what is owed with no card")
		}
	}
	// All that is left may be refunded as it is, since an old charge need not be in steps.
	if limited && a.Step > 1 && a.Amount%a.Step != 0 && (a.Cause == fare.ForTip || a.Cause == fare.ForRefund && a.Amount != left) {
		return refuse(NotChargeable, "amount must be a multiple of %d: a card takes no other in %s", a.Step, t.Fare.Currency)
	}
	return nil
}

// failed lists the indexes of the failed transfers that the request is about.
func (a *Amend) failed(t *Trip) (indexes []int) {
	for i, x := range t.Payment.Transfers {
		if x.Status == TransferFailed && (a.Transfer == nil || *a.Transfer == i) && (a.Instead == "" || x.Cause != fare.ForRefund) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
