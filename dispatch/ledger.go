package dispatch

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/dispatch/fare"
)

// maxAmendments bounds the record of one trip.
const maxAmendments = 100

// The refusals of an Amend.
const (
	NoFare            Code = "no_fare"
	RefundTooLarge    Code = "refund_too_large"
	NothingToRetry    Code = "nothing_to_retry"
	TooManyAmendments Code = "too_many_amendments"
)

// DuplicateRequest refuses a request that has no key and repeats a recent one.
const DuplicateRequest Code = "duplicate_request"

// Amend changes the money of a trip that has ended, by adding to it.
type Amend struct {
	TripID string `cbor:"1,keyasint"`
	// Key is the client's. It belongs to the trip, and is remembered for good.
	Key string `cbor:"2,keyasint"`
	// Call is remembered on refusal, as an Act's is.
	Call Token `cbor:"3,keyasint"`
	// Cause is ForTip, ForRefund or ForAdjustment, or ForPayment to try the
	// failed transfers again.
	Cause  fare.Cause `cbor:"4,keyasint"`
	Amount int64      `cbor:"5,keyasint,omitempty"`
	Reason string     `cbor:"6,keyasint,omitempty"`
	Party  Party      `cbor:"7,keyasint,omitempty"` // whom an adjustment credits
	Card   *Card      `cbor:"8,keyasint,omitempty"` // replaces the trip's in a retry
}

// amendment ties an Amend's key to what it did.
type amendment struct {
	KeyHash  uint64 `cbor:"1,keyasint"`
	BodyHash uint64 `cbor:"2,keyasint"`
	Posting  int    `cbor:"3,keyasint,omitempty"` // 0 for a retry
}

// post enters the fare of a trip that has just ended, and sets up its charge.
func (s *step) post(t *Trip) {
	if t.Fare == nil {
		return
	}
	s.Post(fare.Posting{
		TripID: t.ID, Number: 1, At: max(s.now, t.CreatedAt),
		Cause: fare.ForFare, Currency: t.Fare.Currency, Lines: t.Fare.Split(t.RiderID, t.DriverID),
	})
	s.charge(t, fare.ForFare, t.Fare.Total)
}

// postLater adds a posting after the fare's, and returns its number.
func (s *step) postLater(t *Trip, p fare.Posting) int {
	t.Payment.Postings++
	p.TripID, p.Number, p.At, p.Currency = t.ID, 1+t.Payment.Postings, max(s.now, t.CreatedAt), t.Fare.Currency
	s.Post(p)
	return p.Number
}

func (a *Amend) known() bool {
	return slices.Contains([]fare.Cause{fare.ForTip, fare.ForRefund, fare.ForAdjustment, fare.ForPayment}, a.Cause)
}

// hash tells bodies apart. Amendments store it, so its input never changes.
func (a *Amend) hash() uint64 {
	return xxhash.Sum64(a.Card.appendTo(fmt.Appendf(nil, "%s %d %q %s", a.Cause, a.Amount, a.Reason, a.Party)))
}

func (s *step) amend(a *Amend) Result {
	t := s.editTrip(a.TripID)
	if t == nil {
		return Result{Refusal: refuse(TripNotFound, "there is no trip %s", a.TripID)}
	}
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
	if refusal := a.check(t); refusal != nil {
		t.Payment.Denied = remember(t.Payment.Denied, a.Call)
		s.PutTrip(t)
		return Result{Refusal: refusal}
	}

	rider, driver := fare.RiderAccount(t.RiderID), fare.DriverAccount(t.DriverID)
	var lines []fare.Line
	switch {
	case a.Cause == fare.ForTip:
		lines = fare.Move(a.Amount, rider, driver)
		t.Payment.Tipped += a.Amount
		s.charge(t, fare.ForTip, a.Amount)
	case a.Cause == fare.ForRefund:
		lines = fare.Move(a.Amount, fare.Platform, rider)
		t.Payment.Refunded += a.Amount
		s.repay(t, a.Amount)
	case a.Cause == fare.ForPayment:
		s.retry(t, a.Card)
	case a.Party == ByDriver:
		lines = fare.Move(a.Amount, fare.Platform, driver)
	default:
		lines = fare.Move(a.Amount, fare.Platform, rider)
	}
	if lines != nil {
		done.Posting = s.postLater(t, fare.Posting{Cause: a.Cause, Lines: lines, Reason: a.Reason})
	}
	t.Payment.Amendments = with(t.Payment.Amendments, done)
	s.PutTrip(t)
	return Result{Trip: t, Posting: done.Posting}
}

func (a *Amend) check(t *Trip) *Refusal {
	switch {
	case !t.Status.Finished():
		return refuse(WrongState, "the trip is %s, and is billed only when it ends", t.Status)
	case a.Cause == fare.ForTip && t.Status != Completed:
		return refuse(WrongState, "cannot tip for a trip that is %s", t.Status)
	case t.Fare == nil:
		return refuse(NoFare, "the trip has no fare: no tariff covered it, or there was nothing to pay")
	case a.Party == ByDriver && t.DriverID == "":
		return refuse(WrongState, "the trip ended without a driver")
	case a.Cause == fare.ForRefund && a.Amount > t.Paid()-t.Payment.Refunded:
		return refuse(RefundTooLarge, "cannot refund %d: the rider has paid %d, of which %d is already refunded", a.Amount, t.Paid(), t.Payment.Refunded)
	case a.Cause == fare.ForPayment && !t.Payment.Has(TransferFailed):
		return refuse(NothingToRetry, "no charge or refund of this trip has failed")
	case len(t.Payment.Amendments) >= maxAmendments:
		return refuse(TooManyAmendments, "the trip has had %d tips, refunds, adjustments and retries, which is the limit", maxAmendments)
	case slices.Contains(t.Payment.Denied, a.Call):
		return refuse(WrongState, "the trip did not allow this when the request arrived")
	}
	return nil
}
