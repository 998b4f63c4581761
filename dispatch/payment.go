package dispatch

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// Card is a payment method that is saved with Stripe.
type Card struct {
	Customer      string `cbor:"1,keyasint"`
	PaymentMethod string `cbor:"2,keyasint"`
}

// Payment is what has happened to a trip's money besides the fare's posting.
// It changes without a new Version.
type Payment struct {
	Tipped     int64       `cbor:"1,keyasint,omitempty"`
	Refunded   int64       `cbor:"2,keyasint,omitempty"` // granted, whether or not Stripe has sent it yet
	Transfers  []Transfer  `cbor:"3,keyasint,omitempty"`
	Postings   int         `cbor:"4,keyasint,omitempty"` // after the fare's
	Amendments []amendment `cbor:"5,keyasint,omitempty"`
	Denied     []Token     `cbor:"6,keyasint,omitempty"`
	Cash       int64       `cbor:"7,keyasint,omitempty"`   // posted as taken by the driver
	Received   int64       `cbor:"8,keyasint,omitempty"`   // recorded as paid by other means
	Repaid     int64       `cbor:"9,keyasint,omitempty"`   // refunds recorded as paid out by other means
	Waived     int64       `cbor:"10,keyasint,omitempty"`  // borne by the platform
	Events     int64       `cbor:"160,keyasint,omitempty"` // how many events have been about the money
	Reversals  []Reversal  `cbor:"190,keyasint,omitempty"`
}

// Transfer is one charge or refund asked of Stripe. All that goes into the
// request is fixed for an attempt, so that any leader sends the same one.
type Transfer struct {
	Cause   fare.Cause `cbor:"1,keyasint"` // ForFare, ForTip or ForRefund
	Amount  int64      `cbor:"2,keyasint"`
	Card    *Card      `cbor:"3,keyasint,omitempty"` // a charge's
	Charge  string     `cbor:"4,keyasint,omitempty"` // the Reference of the charge that a refund returns
	Attempt int        `cbor:"5,keyasint"`           // from 1
	Since   int64      `cbor:"6,keyasint"`           // when the attempt began
	// Previous is the Reference of the latest earlier attempt that had one.
	Previous string `cbor:"7,keyasint,omitempty"`
	Outcome  `cbor:"8,keyasint"`
	// Version is the cluster's when the attempt began, or 0 before Version2. It
	// fixes the form of the request.
	Version Version `cbor:"9,keyasint,omitempty"`
	// Customers are the other ones that earlier attempts went to.
	Customers []string `cbor:"10,keyasint,omitempty"`
	// Waiver is why the transfer is given up. The attempt then only makes sure
	// that no earlier one has moved money, or still can.
	Waiver string `cbor:"11,keyasint,omitempty"`
	// Instead and Actor are those of the waiver's Amend.
	Instead fare.Cause `cbor:"190,keyasint,omitempty"`
	Actor   string     `cbor:"191,keyasint,omitempty"`
}

// Outcome is what Stripe has said of an attempt.
type Outcome struct {
	Status    TransferStatus `cbor:"1,keyasint"`
	Reference string         `cbor:"2,keyasint,omitempty"`
	Code      string         `cbor:"3,keyasint,omitempty"`
	Detail    string         `cbor:"4,keyasint,omitempty"`
}

// TransferStatus is how far a transfer has come.
type TransferStatus string

// The statuses. Failed means that no money moved; while that is in doubt, a transfer is pending.
const (
	TransferPending   TransferStatus = "pending"
	TransferSucceeded TransferStatus = "succeeded"
	TransferFailed    TransferStatus = "failed"
	// TransferWaived is failed for good.
	TransferWaived TransferStatus = "waived"
	// TransferPaidOtherwise is failed for good, and its money has moved another way.
	TransferPaidOtherwise TransferStatus = "paid_otherwise"
)

// Settle records Stripe's answer to an attempt that is still pending.
type Settle struct {
	TripID   string  `cbor:"1,keyasint"`
	Transfer int     `cbor:"2,keyasint"` // the index in Transfers
	Attempt  int     `cbor:"3,keyasint"`
	Outcome  Outcome `cbor:"4,keyasint"`
	// Step, in place of an answer, rounds down an attempt of Version2 that a card could not take.
	Step int64 `cbor:"5,keyasint,omitempty"`
	// Report comes with a charge from before a restore, whose events were read while the trip lacked it.
	Report *Report `cbor:"190,keyasint,omitempty"`
}

// Has reports whether any transfer has the status.
func (p *Payment) Has(status TransferStatus) bool {
	return slices.ContainsFunc(p.Transfers, func(x Transfer) bool { return x.Status == status })
}

func (p *Payment) sum(counts func(Transfer) bool) (total int64) {
	for _, x := range p.Transfers {
		if counts(x) {
			total += x.Amount
		}
	}
	return total
}

func (x Transfer) collected() bool { return x.Cause != fare.ForRefund && x.Status == TransferSucceeded }

func (s *step) transfer(t *Trip, x Transfer) {
	s.beginAttempt(&x)
	t.Payment.Transfers = with(t.Payment.Transfers, x)
}

func (s *step) beginAttempt(x *Transfer) {
	x.Attempt, x.Since, x.Previous = x.Attempt+1, s.now, cmp.Or(x.Reference, x.Previous)
	x.Outcome = Outcome{Status: TransferPending}
	if s.version >= Version2 {
		x.Version = s.version
	}
}

// repay spreads a refund over the charges, oldest first: Stripe refunds one charge at a time.
func (s *step) repay(t *Trip, amount int64) {
	for _, charge := range t.Payment.Transfers {
		if !charge.collected() {
			continue
		}
		left := charge.Amount - t.Payment.reversed(charge.Reference)
		for _, refund := range t.Payment.Transfers {
			if refund.Charge == charge.Reference {
				left -= refund.Amount
			}
		}
		if part := min(left, amount); part > 0 {
			s.transfer(t, Transfer{Cause: fare.ForRefund, Amount: part, Charge: charge.Reference})
			amount -= part
		}
	}
}

// retry begins another attempt at the failed transfers, to make them or to waive them.
func (s *step) retry(t *Trip, a *Amend) {
	t.Card = cmp.Or(a.DefaultCard, a.Card, t.Card)
	t.Payment.Transfers = slices.Clone(t.Payment.Transfers)
	for _, i := range a.failed(t) {
		x := &t.Payment.Transfers[i]
		s.beginAttempt(x)
		if x.Waiver, x.Instead, x.Actor = "", "", ""; a.Cause == fare.ForWaiver {
			x.Waiver, x.Instead, x.Actor = a.Reason, a.Instead, s.actor
		}
		if x.Card == nil {
			continue
		}
		if was := x.Card.Customer; s.version >= Version2 && was != t.Card.Customer && !slices.Contains(x.Customers, was) {
			x.Customers = with(x.Customers, was)
		}
		x.Card = t.Card
	}
}

func (s *step) settle(c *Settle) {
	t := s.editTrip(c.TripID)
	if t == nil || c.Transfer >= len(t.Payment.Transfers) {
		return
	}
	t.Payment.Transfers = slices.Clone(t.Payment.Transfers)
	x := &t.Payment.Transfers[c.Transfer]
	if x.Attempt != c.Attempt || x.Status != TransferPending {
		return
	}
	if c.Step > 0 {
		s.roundDown(t, x, c.Step)
		s.PutTrip(t)
		return
	}
	x.Outcome = c.Outcome
	if x.Status == TransferWaived {
		s.actor = x.Actor
	}
	var posting int
	switch rider := t.Payer(); {
	case x.Status == TransferWaived && x.Instead != "":
		posting = s.payOtherwise(t, x)
	case x.Status == TransferWaived && x.Amount > 0 && x.Cause != fare.ForRefund: // a refund stays due to the rider
		posting = s.writeOff(t, x.Cause, x.Amount, cmp.Or(x.Waiver, x.Code))
	case x.collected():
		posting = s.postLater(t, fare.Posting{Cause: fare.ForPayment, Lines: fare.Move(x.Amount, fare.Stripe, rider), Reference: x.Reference})
	case x.Status == TransferSucceeded:
		posting = s.postLater(t, fare.Posting{Cause: fare.ForRepayment, Lines: fare.Move(x.Amount, rider, fare.Stripe), Reference: x.Reference})
	}
	s.announceOutcome(t, c.Transfer, posting)
	s.coverRefunds(t)
	s.PutTrip(t)
}

// payOtherwise posts the payment that replaces a charge, now that the charge can move no money.
func (s *step) payOtherwise(t *Trip, x *Transfer) int {
	x.Status = TransferPaidOtherwise
	t.Payment.Received += x.Amount
	holder := fare.External
	if x.Instead == fare.ForCash {
		holder = fare.DriverAccount(t.DriverID)
	}
	return s.postLater(t, fare.Posting{Cause: x.Instead, Lines: fare.Move(x.Amount, holder, t.Payer()), Reason: x.Waiver})
}

func (s *step) roundDown(t *Trip, x *Transfer, step int64) {
	odd := x.Amount % step
	if x.Amount -= odd; odd > 0 && x.Cause != fare.ForRefund {
		s.writeOff(t, x.Cause, odd, "rounding")
	}
}
