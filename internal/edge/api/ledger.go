package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/currency"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/internal/state/partition"
)

type ledgerInput struct {
	TripID  string `query:"trip_id"`
	Account string `query:"account" doc:"rider:ID, driver:ID, account:ID, platform, government, stripe or external."`
	From    string `query:"from" doc:"With account: the earliest time, or a date in UTC."`
	To      string `query:"to" doc:"The first time or date that is left out."`
	Cursor  string `query:"cursor" doc:"From the previous page."`
	Limit   int    `query:"limit" default:"500" minimum:"1" maximum:"1000"`
}

type balancesInput struct {
	Account string `query:"account" required:"true" doc:"rider:ID, driver:ID, account:ID, platform, government, stripe or external."`
}

type amendInput[Body any] struct {
	ID   string `path:"id" doc:"The trip's id."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"The trip's same key takes effect once. Without one, a copy of a recent request is refused."`
	Body Body
}

func (s *server) addLedgerRoutes() {
	const tag = "Money"
	rest.Add(s.Server, rest.Route{Pattern: "GET /v1/currencies", ID: "listCurrencies", Allow: rest.Parties, Tag: tag,
		Summary: "List the currencies, with the decimals of their minor units"}, listCurrencies)
	add(s, rest.Route{Pattern: "GET /v1/ledger", ID: "listLedger", Allow: rest.Parties, Tag: tag,
		Class: rest.Always(admission.Query), Summary: "List the entries of a trip, of an account, or of the whole ledger"}, handler.listLedger)
	add(s, rest.Route{Pattern: "GET /v1/balances", ID: "getBalances", Allow: rest.Parties, Tag: tag,
		Class: rest.Always(admission.Query), Summary: "Read an account's balance in each currency"}, handler.getBalances)
	add(s, rest.Route{Pattern: "POST /v1/trips/{id}/tips", ID: "tipTrip", Allow: rest.Riders, Tag: tag,
		Summary: "Tip the driver of a completed trip"}, handler.tipTrip)
	add(s, rest.Route{Pattern: "POST /v1/trips/{id}/refunds", ID: "refundTrip", Allow: rest.Desk, Tag: tag,
		Summary: "Give back up to what the rider has paid"}, handler.refundTrip)
	add(s, rest.Route{Pattern: "POST /v1/trips/{id}/adjustments", ID: "adjustTrip", Allow: rest.Desk, Tag: tag,
		Summary: "Credit or debit a trip's driver or rider, in the ledger only"}, handler.adjustTrip)
	add(s, rest.Route{Pattern: "POST /v1/trips/{id}/payment/cash", ID: "postCash", Allow: rest.Operators, Tag: tag,
		Summary: "Post the cash that the ledger lacks for a trip from before cluster version 2"}, handler.postCash)
	add(s, rest.Route{Pattern: "POST /v1/trips/{id}/receipts", ID: "recordReceipt", Allow: rest.Desk, Tag: tag,
		Summary: "Record that the rider has paid what was owed"}, recordSettlement(fare.ForReceipt))
	add(s, rest.Route{Pattern: "POST /v1/trips/{id}/payouts", ID: "recordPayout", Allow: rest.Desk, Tag: tag,
		Summary: "Record that the firm has handed the rider a refund"}, recordSettlement(fare.ForPayout))
}

// ownAccount parses an account's name. A driver's or rider's own is named as the caller is.
func (h handler) ownAccount(name string) (fare.Account, error) {
	account, err := trips.ParseAccount(name)
	if err == nil && !h.caller.Role.Staff() && string(account) != h.caller.String() {
		return "", problem.Forbidden("the token is for account %q only", h.caller.String())
	}
	return account, err
}

// narrowLedger limits a driver's or rider's entries to its own account.
func (h handler) narrowLedger(ctx context.Context, in *ledgerInput) error {
	if h.caller.Role.Staff() {
		return nil
	}
	in.Account = cmp.Or(in.Account, h.caller.String())
	if _, err := h.ownAccount(in.Account); err != nil || in.TripID == "" {
		return err
	}
	return h.ownTrip(ctx, in.TripID)
}

func listCurrencies(context.Context, *struct{}) (*client.CurrencyList, error) {
	var list client.CurrencyList
	for _, code := range currency.Codes() {
		list.Currencies = append(list.Currencies, client.Currency{Code: code, Digits: currency.Digits(code)})
	}
	return &list, nil
}

func (h handler) listLedger(ctx context.Context, in *ledgerInput) (*client.LedgerPage, error) {
	if err := h.narrowLedger(ctx, in); err != nil {
		return nil, err
	}
	from, badFrom := input.QueryTime("from", in.From)
	to, badTo := input.QueryTime("to", in.To)
	if err := problem.First(badFrom, badTo); err != nil {
		return nil, err
	}
	page, err := h.Trips.Ledger(ctx, trips.LedgerQuery{
		TripID: in.TripID, Account: in.Account, FromMs: from, ToMs: to, Cursor: in.Cursor, Limit: in.Limit,
	})
	if err != nil {
		return nil, err
	}
	return &client.LedgerPage{Entries: showEntries(page.Entries, h.showOwnEntry), Cursor: client.Optional(page.Cursor)}, nil
}

func (h handler) getBalances(ctx context.Context, in *balancesInput) (*client.Balances, error) {
	account, err := h.ownAccount(in.Account)
	if err != nil {
		return nil, err
	}
	balances, err := h.Trips.Balances(ctx, account)
	if err != nil {
		return nil, err
	}
	shown := client.Balances{Account: string(account), Balances: make([]client.Balance, len(balances))}
	for i, b := range balances {
		shown.Balances[i] = client.Balance{Currency: b.Currency, Amount: b.Amount}
	}
	return &shown, nil
}

// amend changes a trip's money in the caller's name.
func (h handler) amend(ctx context.Context, a dispatch.Amend) (trips.Amended, error) {
	a.Actor = h.caller.String()
	return h.Trips.Amend(ctx, a)
}

func (h handler) tipTrip(ctx context.Context, in *amendInput[client.Tip]) (*client.Posting, error) {
	if !h.caller.Role.Staff() {
		switch t, err := h.Trips.Record(ctx, in.ID); {
		case err != nil:
			return nil, err
		case !h.isParty(t):
			return nil, errNotOwnTrip
		case t.AccountID != "":
			return nil, problem.Forbidden("only staff can tip on a corporate account, since only they know what the account allows")
		}
	}
	return h.showPosting(h.amend(ctx, dispatch.Amend{TripID: in.ID, Key: in.Key, Cause: fare.ForTip, Amount: in.Body.Amount, Reason: in.Body.Reason}))
}

func (h handler) refundTrip(ctx context.Context, in *amendInput[client.Refund]) (*client.Posting, error) {
	return h.showPosting(h.amend(ctx, dispatch.Amend{
		TripID: in.ID, Key: in.Key, Cause: fare.ForRefund, Amount: in.Body.Amount, Reason: in.Body.Reason, DriverShare: in.Body.DriverShare,
	}))
}

func (h handler) adjustTrip(ctx context.Context, in *amendInput[client.Adjustment]) (*client.Posting, error) {
	return h.showPosting(h.amend(ctx, dispatch.Amend{
		TripID: in.ID, Key: in.Key, Cause: fare.ForAdjustment, Amount: in.Body.Amount, Reason: in.Body.Reason, Party: dispatch.Party(in.Body.Party),
	}))
}

func recordSettlement(cause fare.Cause) method[amendInput[client.Settlement], client.Posting] {
	return func(h handler, ctx context.Context, in *amendInput[client.Settlement]) (*client.Posting, error) {
		return h.showPosting(h.amend(ctx, dispatch.Amend{TripID: in.ID, Key: in.Key, Cause: cause, Amount: in.Body.Amount, Reason: in.Body.Reason}))
	}
}

func (h handler) postCash(ctx context.Context, in *amendInput[*struct{}]) (*client.Posting, error) {
	return h.showPosting(h.amend(ctx, dispatch.Amend{TripID: in.ID, Key: in.Key, Cause: fare.ForCash}))
}

func (h handler) showPosting(amended trips.Amended, err error) (*client.Posting, error) {
	if err != nil {
		return nil, err
	}
	entries := showEntries(amended.Entries, h.showOwnEntry)
	if !h.caller.Role.Staff() {
		entries = slices.DeleteFunc(entries, func(e client.LedgerEntry) bool { return e.Account != h.caller.String() })
	}
	return &client.Posting{Entries: entries, Payment: showPayment(amended.Trip)}, nil
}

// showOwnEntry keeps the names of staff from drivers and riders.
func (h handler) showOwnEntry(e partition.Entry) client.LedgerEntry {
	shown := showEntry(e)
	if !h.caller.Role.Staff() {
		shown.Actor = ""
	}
	return shown
}

func showEntry(e partition.Entry) client.LedgerEntry {
	shown := client.LedgerEntry{
		ID: fmt.Sprintf("%s-%d-%d", e.TripID, e.Posting, e.Line), TripID: e.TripID, Posting: e.Posting, Kind: client.EntryKind(e.Cause),
		Account: string(e.Account), Amount: e.Amount, Currency: e.Currency, Time: showTime(e.At), Reason: e.Reason, Reference: e.Reference, Actor: e.Actor,
	}
	if e.Cause.Settles() {
		shown.TripID, shown.SettlementID = "", e.TripID
	}
	if strings.HasPrefix(shown.Account, string(fare.CorporateAccount(""))) {
		shown.RiderID = e.RiderID
	}
	return shown
}

func showEntries(entries []partition.Entry, show func(partition.Entry) client.LedgerEntry) []client.LedgerEntry {
	shown := make([]client.LedgerEntry, len(entries))
	for i, e := range entries {
		shown[i] = show(e)
	}
	return shown
}
