package dispatch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// Card is a payment method that is saved with Stripe.
type Card struct {
	Customer      string `cbor:"1,keyasint"`
	PaymentMethod string `cbor:"2,keyasint"`
}

func (c *Card) appendTo(text []byte) []byte {
	if c == nil {
		return text
	}
	return fmt.Appendf(text, " %q %q", c.Customer, c.PaymentMethod)
}

// Payment is what has happened to a trip's money besides the fare's posting.
// It is zero for a plain cash trip, and changes without a new Version.
type Payment struct {
	Tipped     int64       `cbor:"1,keyasint,omitempty"`
	Refunded   int64       `cbor:"2,keyasint,omitempty"` // granted, whether or not Stripe has sent it yet
	Transfers  []Transfer  `cbor:"3,keyasint,omitempty"`
	Postings   int         `cbor:"4,keyasint,omitempty"` // after the fare's
	Amendments []amendment `cbor:"5,keyasint,omitempty"`
	Denied     []Token     `cbor:"6,keyasint,omitempty"`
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
)

// Settle records Stripe's answer to an attempt that is still pending.
type Settle struct {
	TripID   string  `cbor:"1,keyasint"`
	Transfer int     `cbor:"2,keyasint"` // the index in Transfers
	Attempt  int     `cbor:"3,keyasint"`
	Outcome  Outcome `cbor:"4,keyasint"`
}

// Has reports whether any transfer has the status.
func (p *Payment) Has(status TransferStatus) bool {
	return slices.ContainsFunc(p.Transfers, func(x Transfer) bool { return x.Status == status })
}

// Paid is how much of the fare and tips the rider has paid. Cash counts as paid.
func (t *Trip) Paid() (paid int64) {
	if t.Card == nil && t.Fare != nil {
		return t.Fare.Total + t.Payment.Tipped
	}
	for _, x := range t.Payment.Transfers {
		if x.collected() {
			paid += x.Amount
		}
	}
	return paid
}

func (x Transfer) collected() bool { return x.Cause != fare.ForRefund && x.Status == TransferSucceeded }

func (s *step) transfer(t *Trip, x Transfer) {
	x.Attempt, x.Since, x.Status = 1, s.now, TransferPending
	t.Payment.Transfers = with(t.Payment.Transfers, x)
}

func (s *step) charge(t *Trip, cause fare.Cause, amount int64) {
	if t.Card != nil && amount > 0 {
		s.transfer(t, Transfer{Cause: cause, Amount: amount, Card: t.Card})
	}
}

// repay spreads a refund over the charges, oldest first: Stripe refunds one charge at a time.
func (s *step) repay(t *Trip, amount int64) {
	for _, charge := range t.Payment.Transfers {
		if !charge.collected() {
			continue
		}
		left := charge.Amount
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

func (s *step) retry(t *Trip, card *Card) {
	t.Card = cmp.Or(card, t.Card)
	t.Payment.Transfers = slices.Clone(t.Payment.Transfers)
	for i := range t.Payment.Transfers {
		if x := &t.Payment.Transfers[i]; x.Status == TransferFailed {
			x.Attempt, x.Since, x.Previous = x.Attempt+1, s.now, cmp.Or(x.Reference, x.Previous)
			x.Outcome = Outcome{Status: TransferPending}
			if x.Card != nil {
				x.Card = t.Card
			}
		}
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
	x.Outcome = c.Outcome
	switch rider := fare.RiderAccount(t.RiderID); {
	case x.collected():
		s.postLater(t, fare.Posting{Cause: fare.ForPayment, Lines: fare.Move(x.Amount, fare.Stripe, rider), Reference: x.Reference})
	case x.Status == TransferSucceeded:
		s.postLater(t, fare.Posting{Cause: fare.ForRepayment, Lines: fare.Move(x.Amount, rider, fare.Stripe), Reference: x.Reference})
	}
	s.PutTrip(t)
}
