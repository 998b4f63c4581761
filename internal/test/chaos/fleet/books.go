package fleet

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/audit"
)

// paymentReads bounds how long a rider waits for Stripe.
const paymentReads = 8

// KeepBooks adds corporate accounts, refunds, settlements and what happens at Stripe
// to the workload. The cluster must be at version 2.
func (f *Fleet) KeepBooks(stripe *stripetest.Server) { f.stripe.Store(stripe) }

// corporate is at times the payment of a trip on one of two accounts, and otherwise nil.
func (a *actor) corporate() *client.Card {
	if a.fleet.stripe.Load() == nil || !a.chance(0.15) {
		return nil
	}
	return client.OnCorporateAccount(fmt.Sprint("firm", a.rand.IntN(2)))
}

// keepBooks does to a completed trip's money what a back office, or the rider's bank, might.
func (a *actor) keepBooks(ctx context.Context, trip client.Trip) {
	stripe := a.fleet.stripe.Load()
	if stripe == nil || trip.Fare == nil || a.chance(0.2) {
		return
	}
	a.settle(ctx, trip)
	payment := a.awaitPayment(ctx, trip.ID)
	refund := audit.Call{Op: audit.Refund, TripID: trip.ID, Amount: min(60+a.rand.Int64N(100), trip.Fare.Total)}
	switch {
	case payment.Status == client.PaymentFailed:
		a.retryUntilVerdict(ctx, audit.Call{Op: audit.MarkPaid, TripID: trip.ID})
	case payment.Status == client.PaymentNone:
		a.retryUntilVerdict(ctx, refund)
	case payment.Status != client.PaymentSucceeded:
	case a.chance(0.35):
		a.retryUntilVerdict(ctx, refund)
		if a.pause(ctx, followEvery) && a.chance(0.5) {
			for _, sent := range stripe.Refunds(trip.ID) { // whether or not the cluster knows of it yet
				stripe.FailRefund(sent.ID)
			}
		}
	case a.chance(0.5):
		id := stripe.RefundInDashboard(payment.Transfers[0].Reference, refund.Amount)
		if a.chance(0.4) && a.pause(ctx, time.Second) {
			stripe.FailRefund(id)
		}
	default:
		stripe.Dispute(payment.Transfers[0].Reference, stripetest.Disputed)
		if a.pause(ctx, time.Second) {
			stripe.Dispute(payment.Transfers[0].Reference, []stripetest.DisputeStatus{stripetest.Won, stripetest.Lost}[a.rand.IntN(2)])
		}
	}
}

func (a *actor) settle(ctx context.Context, trip client.Trip) {
	request := client.SettlementRequest{Kind: client.EntryDriverPayout, Account: "driver:" + string(trip.DriverID), Amount: 1 + a.rand.Int64N(900), Currency: trip.Fare.Currency}
	if id := trip.Payment.AccountID; id != "" {
		request.Kind, request.Account = client.EntryInvoicePaid, "account:"+id
	} else if trip.Payment.Method == client.PayCash {
		request.Kind = client.EntryCashHandedIn
	}
	a.retryUntilVerdict(ctx, audit.Call{Op: audit.Settle, Settlement: &request, Region: a.randomNode().region}) // each region has its own ledger
}

// awaitPayment gives the zero Payment if it stays pending.
func (a *actor) awaitPayment(ctx context.Context, tripID string) client.Payment {
	for range paymentReads {
		if trip := a.do(ctx, audit.Call{Op: audit.Read, TripID: tripID}).Trip; trip != nil && trip.Payment.Status != client.PaymentPending {
			return trip.Payment
		}
		a.pause(ctx, followEvery)
	}
	return client.Payment{}
}

// callBooks gives each entry its call's key as the reason.
func callBooks(ctx context.Context, api *client.Client, c audit.Call) (posting client.Posting, err error) {
	switch c.Op {
	case audit.Refund:
		return api.Refund(ctx, c.TripID, client.Refund{Amount: c.Amount, DriverShare: true, Reason: c.Key, IdempotencyKey: c.Key})
	case audit.MarkPaid:
		posting.Payment, err = api.MarkPaid(ctx, c.TripID, client.OtherPayment{Via: client.ViaExternal, Reason: c.Key, IdempotencyKey: c.Key})
	default:
		request := *c.Settlement
		request.Reason, request.IdempotencyKey = c.Key, c.Key
		_, err = api.Settle(ctx, request)
	}
	return posting, err
}

// Statements reads each driver's and corporate account's, from the time of an entry in the middle of the ledger.
func Statements(ctx context.Context, api *client.Client, ledger []client.LedgerEntry) (statements []client.Statement, _ error) {
	read := map[string]bool{}
	for _, e := range ledger {
		if read[e.Account] || !strings.HasPrefix(e.Account, "driver:") && !strings.HasPrefix(e.Account, "account:") {
			continue
		}
		from := ledger[len(ledger)/2].Time
		statement, err := api.Statement(ctx, client.StatementQuery{Account: e.Account, From: from, To: from.AddDate(100, 0, 0)})
		if err != nil {
			return nil, fmt.Errorf("reading the statement of %s: %w", e.Account, err)
		}
		statements, read[e.Account] = append(statements, statement), true
	}
	return statements, nil
}
