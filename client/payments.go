package client

import (
	"context"
	"iter"
	"net/http"
	"time"
)

// Card is a payment method that is saved with Stripe for use off-session, or what [OnAccount] gives.
type Card struct {
	Method        PaymentMethod `json:"method,omitempty" enum:"card,account" doc:"The default is card. Given alone, card means the one in the rider's profile. With account, the fare is owed until it is recorded as paid."`
	Customer      string        `json:"customer,omitempty" maxLength:"255" example:"cus_NffrFeUfNV2Hib"`
	PaymentMethod string        `json:"payment_method,omitempty" maxLength:"255" example:"pm_1MqLiJLkdIwHu7ixUEgbFdYF"`
	AccountID     string        `json:"account_id,omitempty" maxLength:"128" doc:"With the method account: the corporate account that is billed in place of the rider."`
}

// OnAccount is the Payment of a [TripRequest] that the firm collects by its own means.
func OnAccount() *Card { return &Card{Method: PayAccount} }

// PaymentMethod is how a trip is paid.
type PaymentMethod string

// The ways to pay.
const (
	PayCash    PaymentMethod = "cash"
	PayCard    PaymentMethod = "card"
	PayAccount PaymentMethod = "account"
)

// PaymentStatus is how far Stripe has come.
type PaymentStatus string

// The statuses of a payment and of its transfers.
const (
	// PaymentNone is for a trip with no card, or with nothing to charge so far.
	PaymentNone      PaymentStatus = "none"
	PaymentPending   PaymentStatus = "pending"
	PaymentSucceeded PaymentStatus = "succeeded"
	PaymentFailed    PaymentStatus = "failed"
	PaymentWaived    PaymentStatus = "waived"
	// PaymentPaidOtherwise is for a failed transfer whose money has moved another way.
	PaymentPaidOtherwise PaymentStatus = "paid_otherwise"
)

// Payment is the state of a trip's money. It changes without changing the trip's version.
type Payment struct {
	Method       PaymentMethod `json:"method" enum:"cash,card,account"`
	Status       PaymentStatus `json:"status" enum:"none,pending,succeeded,failed,waived,paid_otherwise" doc:"The first of pending, failed, waived, paid_otherwise and succeeded that any transfer is; none without transfers."`
	Code         string        `json:"code,omitempty" doc:"Why the first failed transfer failed."`
	Paid         int64         `json:"paid" doc:"The fare and tips that the rider has paid. A completed cash trip counts as paid, and so does one on a corporate account."`
	Owed         int64         `json:"owed" doc:"What the rider has yet to pay, adjustments aside. Negative while a refund is due."`
	Tipped       int64         `json:"tipped"`
	Refunded     int64         `json:"refunded"`
	Waived       int64         `json:"waived,omitempty" doc:"What the platform has borne in the rider's place."`
	UnpostedCash int64         `json:"unposted_cash,omitempty" doc:"Cash taken before cluster version 2, which hailring post-cash enters in the ledger."`
	Transfers    []Transfer    `json:"transfers" doc:"The charges and refunds asked of Stripe, oldest first."`
	AccountID    string        `json:"account_id,omitempty" doc:"The corporate account that the trip is billed to."`
	Disputed     int64         `json:"disputed,omitzero" doc:"What the rider's bank has taken back, and not returned."`
	Reversals    []Reversal    `json:"reversals,omitempty" doc:"Disputes, and refunds that were made at Stripe."`
}

// Transfer is one charge or refund at Stripe.
type Transfer struct {
	Kind      EntryKind     `json:"kind" enum:"fare,tip,refund"`
	Amount    int64         `json:"amount"`
	Status    PaymentStatus `json:"status" enum:"pending,succeeded,failed,waived,paid_otherwise"`
	Attempt   int           `json:"attempt" doc:"Starts at 1, and grows with each retry after a failure."`
	Since     time.Time     `json:"since" doc:"When the attempt began."`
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

// Waiver gives up on a trip's failed transfers, or on what is owed for a trip with no card.
type Waiver struct {
	Reason   string `json:"reason" minLength:"1" maxLength:"1024"`
	Transfer *int   `json:"transfer,omitempty" minimum:"0" doc:"Only the transfer with this index, from 0."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// WaivePayment gives up on money. A transfer is pending until Stripe has shown that it moved none.
func (c *Client) WaivePayment(ctx context.Context, tripID string, waiver Waiver) (Payment, error) {
	return sendOnce[Payment](ctx, c, http.MethodPost, tripPath(tripID)+"/payment/waive", waiver.IdempotencyKey, waiver)
}

// TripPayment is a trip's payment, in a list.
type TripPayment struct {
	TripID   string  `json:"trip_id"`
	RiderID  string  `json:"rider_id"`
	Currency string  `json:"currency"`
	Payment  Payment `json:"payment"`
}

// PaymentFilter selects the trips that have such a transfer.
type PaymentFilter struct {
	Status   PaymentStatus // PaymentFailed, which is the default, or PaymentPending
	Code     string        // empty for any
	PageSize int           // up to 500; 0 means 100
}

// PaymentPage is a run of payments, newest trip first. It may be short, or empty, and not the last.
type PaymentPage struct {
	Payments []TripPayment `json:"payments"`
	Cursor   Optional      `json:"cursor" nullable:"true" doc:"Leads to the next page; null on the last."`
}

// PaymentPage reads one page of the payments that match. An empty cursor gives the first.
func (c *Client) PaymentPage(ctx context.Context, filter PaymentFilter, cursor string) (PaymentPage, error) {
	query := pageQuery(cursor, filter.PageSize)
	setIfGiven(query, "status", string(filter.Status))
	setIfGiven(query, "code", filter.Code)
	return call[PaymentPage](ctx, c, request{method: http.MethodGet, path: "/v1/payments", query: query})
}

// Payments yields every payment that matches, fetching pages as needed. An error is
// the last thing it yields.
func (c *Client) Payments(ctx context.Context, filter PaymentFilter) iter.Seq2[TripPayment, error] {
	return allPages(func(cursor string) ([]TripPayment, Optional, error) {
		page, err := c.PaymentPage(ctx, filter, cursor)
		return page.Payments, page.Cursor, err
	})
}

// BulkRetry asks for the failed transfers of up to 100 trips to be tried again.
type BulkRetry struct {
	Code   string `json:"code,omitempty" maxLength:"255" doc:"Only the trips with a transfer that failed with this code."`
	Cursor string `json:"cursor,omitempty" doc:"From the previous reply."`
}

// RetryPayments retries every trip with a transfer that failed with the code, or with
// any if that is empty, and yields each. An error is the last thing it yields.
func (c *Client) RetryPayments(ctx context.Context, code string) iter.Seq2[TripPayment, error] {
	return allPages(func(cursor string) ([]TripPayment, Optional, error) {
		page, err := sendOnce[PaymentPage](ctx, c, http.MethodPost, "/v1/payments/retry", "", BulkRetry{Code: code, Cursor: cursor})
		return page.Payments, page.Cursor, err
	})
}
