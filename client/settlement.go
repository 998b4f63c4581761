package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// OnCorporateAccount is the Payment of a [TripRequest] that is billed to "account:ID", not to its rider.
func OnCorporateAccount(id string) *Card { return &Card{Method: PayAccount, AccountID: id} }

// SettlementRequest is money that has changed hands between the firm and a driver, a rider or a corporate account, for no one trip.
type SettlementRequest struct {
	Kind      EntryKind `json:"kind" enum:"driver_payout,rider_payout,cash_handed_in,invoice_paid"`
	Account   string    `json:"account" example:"driver:ann" doc:"driver:ID, rider:ID for a rider_payout, or account:ID for an invoice."`
	Amount    int64     `json:"amount" doc:"In minor units. A negative one undoes an earlier settlement, and needs a reason."`
	Currency  string    `json:"currency" example:"USD"`
	Reference string    `json:"reference,omitempty" maxLength:"255" doc:"Such as the invoice's number, or the bank's id for the transfer."`
	Reason    string    `json:"reason,omitempty" maxLength:"1024"`
	// IdempotencyKey is made up if empty. Give your own, so that a job that runs twice records it once.
	IdempotencyKey string `json:"-"`
}

// SettlementRecord is a settlement as the ledger has it.
type SettlementRecord struct {
	ID string `json:"id"`
	SettlementRequest
	Time  time.Time `json:"time"`
	Actor string    `json:"actor" doc:"Who recorded it: the token's role and subject."`
}

// Settle records a payout to a driver, cash that a driver has handed in, or an invoice that is paid. It moves no money.
func (c *Client) Settle(ctx context.Context, request SettlementRequest) (SettlementRecord, error) {
	return sendOnce[SettlementRecord](ctx, c, http.MethodPost, "/v1/settlements", request.IdempotencyKey, request)
}

// OtherPayment says that a rider whose card has failed pays another way.
type OtherPayment struct {
	Via      PaymentChannel `json:"via" enum:"cash,external" doc:"The trip's driver has the cash, or the firm has been paid by its own means."`
	Reason   string         `json:"reason" minLength:"1" maxLength:"1024"`
	Transfer *int           `json:"transfer,omitempty" minimum:"0" doc:"Only the transfer with this index, from 0. The default is every failed charge."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// PaymentChannel is how an [OtherPayment] is made.
type PaymentChannel string

// The channels.
const (
	ViaCash     PaymentChannel = "cash"
	ViaExternal PaymentChannel = "external"
)

// MarkPaid ends a trip's failed charges. Each is pending until Stripe has shown that it moved no
// money, and is then [PaymentPaidOtherwise]. One that had gone through ends as succeeded instead.
func (c *Client) MarkPaid(ctx context.Context, tripID string, payment OtherPayment) (Payment, error) {
	return sendOnce[Payment](ctx, c, http.MethodPost, tripPath(tripID)+"/payment/paid", payment.IdempotencyKey, payment)
}

// Reversal is a dispute, or a refund that was made at Stripe and not through Hailring.
type Reversal struct {
	Kind      EntryKind `json:"kind" enum:"dispute,refund"`
	Status    string    `json:"status" enum:"open,won,lost,succeeded,failed"`
	Amount    int64     `json:"amount"`
	Reference string    `json:"reference" doc:"The id of Stripe's Dispute or Refund."`
	Charge    string    `json:"charge" doc:"The reference of the transfer that it takes back."`
	Code      string    `json:"code,omitempty" doc:"A dispute's reason, or why a refund failed."`
}

// StatementQuery names an account and a period. To is excluded, and is tomorrow if zero. From is 30 days before it if zero.
type StatementQuery struct {
	Account  string
	From, To time.Time
}

// Statement is an account's entries in a period. A balance above zero is what the firm owes.
type Statement struct {
	Account  string             `json:"account"`
	From     time.Time          `json:"from"`
	To       time.Time          `json:"to"`
	Final    bool               `json:"final" doc:"The period is closed, so the same request will always give the same statement."`
	Balances []StatementBalance `json:"balances" doc:"One for each currency in which the account has entries before to."`
	Lines    []StatementLine    `json:"lines" doc:"Oldest first."`
}

// StatementBalance sums a statement in one currency. Closing is the sum of the other three.
type StatementBalance struct {
	Currency string `json:"currency"`
	Opening  int64  `json:"opening"`
	Debits   int64  `json:"debits" doc:"0 or less."`
	Credits  int64  `json:"credits"`
	Closing  int64  `json:"closing"`
}

// StatementLine is an entry on a statement.
type StatementLine struct {
	LedgerEntry
	Balance int64 `json:"balance" doc:"In the entry's currency, after it."`
}

// statementWait is how much longer than usual a statement may take.
const statementWait = 30 * time.Second

func (q StatementQuery) request(format string) request {
	query := url.Values{"account": {q.Account}, "format": {format}}
	setPeriod(query, q.From, q.To)
	return request{method: http.MethodGet, path: "/v1/statements", query: query, wait: statementWait}
}

// Statement reads the statement of "driver:ID", "account:ID" or "rider:ID".
func (c *Client) Statement(ctx context.Context, q StatementQuery) (Statement, error) {
	return call[Statement](ctx, c, q.request("json"))
}

// StatementCSV is [Client.Statement] as a file for a spreadsheet.
func (c *Client) StatementCSV(ctx context.Context, q StatementQuery) ([]byte, error) {
	return c.retry(ctx, q.request("csv"))
}

// Receipt is what a rider was billed for a trip, and has paid. Amounts are in minor units.
type Receipt struct {
	TripID    string        `json:"trip_id"`
	Status    TripStatus    `json:"status" enum:"completed,cancelled,unmatched"`
	Time      time.Time     `json:"time" doc:"When the trip ended."`
	RiderID   string        `json:"rider_id"`
	DriverID  string        `json:"driver_id,omitempty"`
	Vehicle   *Vehicle      `json:"vehicle,omitempty"`
	Pickup    Point         `json:"pickup"`
	Dropoff   Point         `json:"dropoff"`
	DistanceM float64       `json:"distance_m"`
	DurationS float64       `json:"duration_s"`
	Currency  string        `json:"currency"`
	Items     []FareItem    `json:"items" doc:"The fare's items but the taxes. They sum to net."`
	Net       int64         `json:"net"`
	Taxes     []FareItem    `json:"taxes" doc:"Each tax with its rate, whether the tariff includes it or adds it. They sum to tax."`
	Tax       int64         `json:"tax"`
	Tips      int64         `json:"tips"`
	Total     int64         `json:"total" doc:"Net, tax and tips."`
	Method    PaymentMethod `json:"method" enum:"cash,card,account"`
	AccountID string        `json:"account_id,omitempty"`
	Paid      int64         `json:"paid"`
	Waived    int64         `json:"waived"`
	Refunded  int64         `json:"refunded"`
	Owed      int64         `json:"owed" doc:"Negative while a refund is due."`
}

// Receipt reads the receipt of a trip that has ended with a fare.
func (c *Client) Receipt(ctx context.Context, tripID string) (Receipt, error) {
	return call[Receipt](ctx, c, request{method: http.MethodGet, path: tripPath(tripID) + "/receipt"})
}
