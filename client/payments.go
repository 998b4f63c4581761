package client

import (
	"context"
	"net/http"
)

// Card is a payment method that is saved with Stripe for use off-session.
type Card struct {
	Customer      string `json:"customer" minLength:"1" maxLength:"255" example:"cus_NffrFeUfNV2Hib"`
	PaymentMethod string `json:"payment_method" minLength:"1" maxLength:"255" example:"pm_1MqLiJLkdIwHu7ixUEgbFdYF"`
}

// PaymentMethod is how a trip is paid.
type PaymentMethod string

// The ways to pay.
const (
	PayCash PaymentMethod = "cash"
	PayCard PaymentMethod = "card"
)

// PaymentStatus is how far Stripe has come.
type PaymentStatus string

// The statuses of a payment and of its transfers.
const (
	// PaymentNone is for cash, and for a card with nothing to charge so far.
	PaymentNone      PaymentStatus = "none"
	PaymentPending   PaymentStatus = "pending"
	PaymentSucceeded PaymentStatus = "succeeded"
	PaymentFailed    PaymentStatus = "failed"
)

// Payment is the state of a trip's money. It changes without changing the trip's version.
type Payment struct {
	Method    PaymentMethod `json:"method" enum:"cash,card"`
	Status    PaymentStatus `json:"status" enum:"none,pending,succeeded,failed" doc:"Pending if any transfer is, else failed if any is; none without transfers."`
	Code      string        `json:"code,omitempty" doc:"Why the first failed transfer failed."`
	Paid      int64         `json:"paid" doc:"The fare and tips that the rider has paid. Cash counts as paid."`
	Tipped    int64         `json:"tipped"`
	Refunded  int64         `json:"refunded"`
	Transfers []Transfer    `json:"transfers" doc:"The charges and refunds asked of Stripe, oldest first."`
}

// Transfer is one charge or refund at Stripe.
type Transfer struct {
	Kind      EntryKind     `json:"kind" enum:"fare,tip,refund"`
	Amount    int64         `json:"amount"`
	Status    PaymentStatus `json:"status" enum:"pending,succeeded,failed"`
	Attempt   int           `json:"attempt" doc:"Starts at 1, and grows with each retry after a failure."`
	Reference string        `json:"reference,omitempty" doc:"The id of Stripe's PaymentIntent or Refund."`
	Code      string        `json:"code,omitempty" doc:"Stripe's decline code or error code."`
	Detail    string        `json:"detail,omitempty"`
}

// PaymentRetry asks for a trip's failed transfers to be tried again.
type PaymentRetry struct {
	Payment *Card `json:"payment,omitempty" doc:"Replaces the trip's card. The default is the same card."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// RetryPayment makes a trip's failed transfers pending again.
func (c *Client) RetryPayment(ctx context.Context, tripID string, retry PaymentRetry) (Payment, error) {
	return sendOnce[Payment](ctx, c, http.MethodPost, tripPath(tripID)+"/payment/retry", retry.IdempotencyKey, retry)
}
