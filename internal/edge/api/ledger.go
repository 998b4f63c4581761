package api

import (
	"context"
	"fmt"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/internal/state/partition"
)

type ledgerInput struct {
	TripID  string `query:"trip_id"`
	Account string `query:"account" doc:"rider:ID, driver:ID, platform, stripe or external."`
	From    string `query:"from" doc:"With account: the earliest time, or a date in UTC."`
	To      string `query:"to" doc:"With account: the first time or date that is left out."`
	Cursor  string `query:"cursor" doc:"From the previous page."`
	Limit   int    `query:"limit" default:"500" minimum:"1" maximum:"1000"`
}

type balancesInput struct {
	Account string `query:"account" required:"true" doc:"rider:ID, driver:ID, platform, stripe or external."`
}

type amendInput[Body any] struct {
	ID   string `path:"id" doc:"The trip's id."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"The trip's same key takes effect once. Without one, a copy of a recent request is refused."`
	Body Body
}

func (s *server) addLedgerRoutes() {
	const tag = "Money"
	add(s, route{pattern: "GET /v1/currencies", id: "listCurrencies", allow: parties, tag: tag,
		summary: "List the currencies, with the decimals of their minor units"}, listCurrencies)
	addMember(s, route{pattern: "GET /v1/ledger", id: "listLedger", allow: parties, tag: tag,
		summary: "List the entries of a trip, of an account, or of the whole ledger"}, member.listLedger)
	addMember(s, route{pattern: "GET /v1/balances", id: "getBalances", allow: parties, tag: tag,
		summary: "Read an account's balance in each currency"}, member.getBalances)
	addMember(s, route{pattern: "POST /v1/trips/{id}/tips", id: "tipTrip", allow: riders, tag: tag,
		summary: "Tip the driver of a completed trip"}, member.tipTrip)
	addMember(s, route{pattern: "POST /v1/trips/{id}/refunds", id: "refundTrip", allow: staff, tag: tag,
		summary: "Give back up to what the rider has paid"}, member.refundTrip)
	addMember(s, route{pattern: "POST /v1/trips/{id}/adjustments", id: "adjustTrip", allow: staff, tag: tag,
		summary: "Credit or debit a trip's driver or rider, in the ledger only"}, member.adjustTrip)
	addMember(s, route{pattern: "POST /v1/trips/{id}/payment/retry", id: "retryPayment", allow: riders, tag: tag,
		summary: "Try a trip's failed charges and refunds again"}, member.retryPayment)
	addMember(s, route{pattern: "POST /v1/trips/{id}/payment/waive", id: "waivePayment", allow: staff, tag: tag,
		summary: "Give up on a trip's failed transfers, or on what is owed with no card"}, member.waivePayment)
	addMember(s, route{pattern: "POST /v1/trips/{id}/payment/cash", id: "postCash", allow: operators, tag: tag,
		summary: "Post the cash that the ledger lacks for a trip from before cluster version 2"}, member.postCash)
	addMember(s, route{pattern: "POST /v1/trips/{id}/receipts", id: "recordReceipt", allow: staff, tag: tag,
		summary: "Record that the rider has paid what was owed"}, recordSettlement(fare.ForReceipt))
	addMember(s, route{pattern: "POST /v1/trips/{id}/payouts", id: "recordPayout", allow: staff, tag: tag,
		summary: "Record that the firm has handed the rider a refund"}, recordSettlement(fare.ForPayout))
	addMember(s, route{pattern: "GET /v1/payments", id: "listPayments", allow: staff, tag: tag,
		summary: "List the trips with a failed or a pending transfer"}, member.listPayments)
	addMember(s, route{pattern: "POST /v1/payments/retry", id: "retryPayments", allow: staff, tag: tag,
		summary: "Try the failed transfers of many trips again"}, member.retryPayments)
}

func (m member) listLedger(ctx context.Context, in *ledgerInput) (*reply[client.LedgerPage], error) {
	if err := m.narrowLedger(ctx, in); err != nil {
		return nil, err
	}
	from, badFrom := parseBound("from", in.From)
	to, badTo := parseBound("to", in.To)
	if err := firstOf(badFrom, badTo); err != nil {
		return nil, err
	}
	page, err := m.Trips.Ledger(ctx, trips.LedgerQuery{
		TripID: in.TripID, Account: in.Account, FromMs: from, ToMs: to, Cursor: in.Cursor, Limit: in.Limit,
	})
	if err != nil {
		return nil, err
	}
	return &reply[client.LedgerPage]{client.LedgerPage{Entries: showEntries(page.Entries), Cursor: client.Optional(page.Cursor)}}, nil
}

// parseBound reads one end of a statement, as 0 if it is absent.
func parseBound(field, text string) (int64, *problem) {
	if text == "" {
		return 0, nil
	}
	return queryTime(field, text)
}

func (m member) getBalances(ctx context.Context, in *balancesInput) (*reply[client.Balances], error) {
	if err := m.ownAccount(in.Account); err != nil {
		return nil, err
	}
	account, err := trips.ParseAccount(in.Account)
	if err != nil {
		return nil, err
	}
	balances, err := m.Trips.Balances(ctx, account)
	if err != nil {
		return nil, err
	}
	shown := client.Balances{Account: string(account), Balances: make([]client.Balance, len(balances))}
	for i, b := range balances {
		shown.Balances[i] = client.Balance{Currency: b.Currency, Amount: b.Amount}
	}
	return &reply[client.Balances]{shown}, nil
}

func (m member) tipTrip(ctx context.Context, in *amendInput[client.Tip]) (*reply[client.Posting], error) {
	if err := m.ownTrip(ctx, in.ID); err != nil {
		return nil, err
	}
	return m.showPosting(m.Trips.Amend(ctx, dispatch.Amend{TripID: in.ID, Key: in.Key, Cause: fare.ForTip, Amount: in.Body.Amount, Reason: in.Body.Reason}))
}

func (m member) refundTrip(ctx context.Context, in *amendInput[client.Refund]) (*reply[client.Posting], error) {
	return m.showPosting(m.Trips.Amend(ctx, dispatch.Amend{TripID: in.ID, Key: in.Key, Cause: fare.ForRefund, Amount: in.Body.Amount, Reason: in.Body.Reason}))
}

func (m member) adjustTrip(ctx context.Context, in *amendInput[client.Adjustment]) (*reply[client.Posting], error) {
	return m.showPosting(m.Trips.Amend(ctx, dispatch.Amend{
		TripID: in.ID, Key: in.Key, Cause: fare.ForAdjustment, Amount: in.Body.Amount, Reason: in.Body.Reason, Party: dispatch.Party(in.Body.Party),
	}))
}

func recordSettlement(cause fare.Cause) func(member, context.Context, *amendInput[client.Settlement]) (*reply[client.Posting], error) {
	return func(m member, ctx context.Context, in *amendInput[client.Settlement]) (*reply[client.Posting], error) {
		return m.showPosting(m.Trips.Amend(ctx, dispatch.Amend{TripID: in.ID, Key: in.Key, Cause: cause, Amount: in.Body.Amount, Reason: in.Body.Reason}))
	}
}

func (m member) postCash(ctx context.Context, in *amendInput[*struct{}]) (*reply[client.Posting], error) {
	return m.showPosting(m.Trips.Amend(ctx, dispatch.Amend{TripID: in.ID, Key: in.Key, Cause: fare.ForCash}))
}

func (m member) showPosting(amended trips.Amended, err error) (*reply[client.Posting], error) {
	if err != nil {
		return nil, err
	}
	return &reply[client.Posting]{client.Posting{Entries: m.ownEntries(showEntries(amended.Entries)), Payment: showPayment(amended.Trip)}}, nil
}

func showEntries(entries []partition.Entry) []client.LedgerEntry {
	shown := make([]client.LedgerEntry, len(entries))
	for i, e := range entries {
		shown[i] = client.LedgerEntry{
			ID: fmt.Sprintf("%s-%d-%d", e.TripID, e.Posting, e.Line), TripID: e.TripID, Posting: e.Posting, Kind: client.EntryKind(e.Cause),
			Account: string(e.Account), Amount: e.Amount, Currency: e.Currency, Time: showTime(e.At), Reason: e.Reason, Reference: e.Reference,
		}
	}
	return shown
}
