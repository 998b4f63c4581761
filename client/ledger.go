package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// The accounts that are not a person's. The others are "rider:ID", "driver:ID" and a corporate "account:ID".
const (
	AccountPlatform   = "platform"
	AccountStripe     = "stripe"
	AccountExternal   = "external"
	AccountGovernment = "government"
)

// EntryKind is why money moved.
type EntryKind string

// The kinds of entry. A payment or repayment is Stripe's doing, and a receipt or
// payout the firm's own.
const (
	EntryFare       EntryKind = "fare"
	EntryTip        EntryKind = "tip"
	EntryRefund     EntryKind = "refund"
	EntryAdjustment EntryKind = "adjustment"
	EntryPayment    EntryKind = "payment"
	EntryRepayment  EntryKind = "repayment"
	EntryCash       EntryKind = "cash"
	EntryWaiver     EntryKind = "waiver"
	EntryReceipt    EntryKind = "receipt"
	EntryPayout     EntryKind = "payout"
	EntryDispute    EntryKind = "dispute"

	// These are a settlement's, and belong to no trip.
	EntryDriverPayout EntryKind = "driver_payout"
	EntryRiderPayout  EntryKind = "rider_payout"
	EntryCashHandedIn EntryKind = "cash_handed_in"
	EntryInvoicePaid  EntryKind = "invoice_paid"
)

// LedgerEntry is one line of the ledger. It never changes.
type LedgerEntry struct {
	ID           string    `json:"id"`
	TripID       string    `json:"trip_id" doc:"Empty for a settlement."`
	Posting      int       `json:"posting" doc:"Counts from 1 within the trip. The entries of one posting sum to zero."`
	Kind         EntryKind `json:"kind" enum:"fare,tip,refund,adjustment,payment,repayment,cash,waiver,receipt,payout,dispute,driver_payout,rider_payout,cash_handed_in,invoice_paid"`
	Account      string    `json:"account"`
	Amount       int64     `json:"amount" doc:"In minor units. A debit is negative."`
	Currency     string    `json:"currency"`
	Time         time.Time `json:"time"`
	Reason       string    `json:"reason,omitempty"`
	Reference    string    `json:"reference,omitempty" doc:"Stripe's id for what it has done, or a settlement's reference."`
	Actor        string    `json:"actor,omitempty" doc:"Who asked for the entry: a token's role and subject, or stripe. For staff only."`
	SettlementID string    `json:"settlement_id,omitempty"`
	RiderID      string    `json:"rider_id,omitempty" doc:"Who rode, on a corporate account's entries."`
}

// LedgerFilter selects entries. An empty field selects all.
type LedgerFilter struct {
	TripID  string
	Account string
	// From and To bound an Account's statement. To is excluded, and may also bound the whole ledger.
	From, To time.Time
	PageSize int // up to 1,000; 0 means 500
}

// LedgerPage is a part of the ledger.
type LedgerPage struct {
	Entries []LedgerEntry `json:"entries" doc:"Oldest first for a trip or an account; otherwise grouped by trip."`
	Cursor  Optional      `json:"cursor" nullable:"true" doc:"Leads to the next page; null on the last."`
}

// Balance is the sum of an account's entries in one currency.
type Balance struct {
	Currency string `json:"currency"`
	Amount   int64  `json:"amount"`
}

// Balances is what an account holds.
type Balances struct {
	Account  string    `json:"account"`
	Balances []Balance `json:"balances" doc:"One for each currency in which the account has entries."`
}

// Tip is a rider's gift to the driver.
type Tip struct {
	Amount int64  `json:"amount" minimum:"1" doc:"In minor units of the fare's currency."`
	Reason string `json:"reason,omitempty" maxLength:"1024"`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Refund gives a rider money back, at the platform's cost unless DriverShare is set.
type Refund struct {
	Amount      int64  `json:"amount" minimum:"1" doc:"In minor units of the fare's currency."`
	Reason      string `json:"reason" minLength:"1" maxLength:"1024"`
	DriverShare bool   `json:"driver_share,omitempty" doc:"Takes back from the driver what they earned on this amount."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Adjustment moves money between the platform and a trip's driver or rider, in the ledger only.
type Adjustment struct {
	Party  Party  `json:"party" enum:"driver,rider"`
	Amount int64  `json:"amount" doc:"What the party is credited, in minor units; negative for a debit."`
	Reason string `json:"reason" minLength:"1" maxLength:"1024"`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Settlement is money that has changed hands between the firm and a rider, outside Hailring.
type Settlement struct {
	Amount int64  `json:"amount" minimum:"1" doc:"In minor units of the fare's currency."`
	Reason string `json:"reason,omitempty" maxLength:"1024" doc:"Such as the invoice's number."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Posting is the answer to a request that adds to a trip's entries.
type Posting struct {
	Entries []LedgerEntry `json:"entries" doc:"What the request wrote, now or the first time."`
	Payment Payment       `json:"payment" doc:"The trip's payment as it is now."`
}

// LedgerPage reads one page of the entries that match. An empty cursor gives the first.
func (c *Client) LedgerPage(ctx context.Context, filter LedgerFilter, cursor string) (LedgerPage, error) {
	query := pageQuery(cursor, filter.PageSize)
	setIfGiven(query, "trip_id", filter.TripID)
	setIfGiven(query, "account", filter.Account)
	setPeriod(query, filter.From, filter.To)
	return call[LedgerPage](ctx, c, request{method: http.MethodGet, path: "/v1/ledger", query: query})
}

// Ledger yields every entry that matches, fetching pages as needed. An error is
// the last thing it yields.
func (c *Client) Ledger(ctx context.Context, filter LedgerFilter) iter.Seq2[LedgerEntry, error] {
	return allPages(func(cursor string) ([]LedgerEntry, Optional, error) {
		page, err := c.LedgerPage(ctx, filter, cursor)
		return page.Entries, page.Cursor, err
	})
}

// Balances reads an account's balance in each currency.
func (c *Client) Balances(ctx context.Context, account string) (Balances, error) {
	return call[Balances](ctx, c, request{method: http.MethodGet, path: "/v1/balances", query: url.Values{"account": {account}}})
}

// Tip adds a tip to a completed trip, to be paid as the trip is.
func (c *Client) Tip(ctx context.Context, tripID string, tip Tip) (Posting, error) {
	return sendOnce[Posting](ctx, c, http.MethodPost, tripPath(tripID)+"/tips", tip.IdempotencyKey, tip)
}

// Refund gives back up to what the rider has paid for a trip.
func (c *Client) Refund(ctx context.Context, tripID string, refund Refund) (Posting, error) {
	return sendOnce[Posting](ctx, c, http.MethodPost, tripPath(tripID)+"/refunds", refund.IdempotencyKey, refund)
}

// Adjust corrects what a trip's driver or rider is owed.
func (c *Client) Adjust(ctx context.Context, tripID string, adjustment Adjustment) (Posting, error) {
	return sendOnce[Posting](ctx, c, http.MethodPost, tripPath(tripID)+"/adjustments", adjustment.IdempotencyKey, adjustment)
}

// RecordReceipt notes that a rider has paid what was owed, or a part, on a trip with no card.
func (c *Client) RecordReceipt(ctx context.Context, tripID string, receipt Settlement) (Posting, error) {
	return sendOnce[Posting](ctx, c, http.MethodPost, tripPath(tripID)+"/receipts", receipt.IdempotencyKey, receipt)
}

// RecordPayout notes that the firm has handed a rider a refund that Stripe does not send.
func (c *Client) RecordPayout(ctx context.Context, tripID string, payout Settlement) (Posting, error) {
	return sendOnce[Posting](ctx, c, http.MethodPost, tripPath(tripID)+"/payouts", payout.IdempotencyKey, payout)
}

// PostCash enters a trip's [Payment.UnpostedCash] in the ledger.
func (c *Client) PostCash(ctx context.Context, tripID string) (Posting, error) {
	return sendOnce[Posting](ctx, c, http.MethodPost, tripPath(tripID)+"/payment/cash", "", struct{}{})
}

// Currency says what a currency's amounts mean.
type Currency struct {
	Code   string `json:"code" example:"HUF" doc:"An ISO 4217 code."`
	Digits int    `json:"digits" example:"2" doc:"The decimals of its ISO 4217 minor unit: with 2, an amount of 300000 is 3,000.00."`
}

// CurrencyList is every currency that a tariff may use.
type CurrencyList struct {
	Currencies []Currency `json:"currencies" doc:"In the order of their codes."`
}

// Currencies reads the table by which amounts are to be shown.
func (c *Client) Currencies(ctx context.Context) ([]Currency, error) {
	list, err := call[CurrencyList](ctx, c, request{method: http.MethodGet, path: "/v1/currencies"})
	return list.Currencies, err
}
