package api

import (
	"context"
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/trips"
)

type settlementInput struct {
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"Required. The account's same key takes effect once, for good."`
	Body client.SettlementRequest
}

func (s *server) addSettlementRoutes() {
	const tag = "Money"
	add(s, rest.Route{Pattern: "POST /v1/settlements", ID: "recordSettlement", Allow: rest.Backends, Tag: tag,
		Summary: "Record a payout to a driver, cash handed in, or an invoice that is paid"}, handler.settle)
	add(s, rest.Route{Pattern: "POST /v1/trips/{id}/payment/paid", ID: "markPaid", Allow: rest.Desk, Tag: tag,
		Summary: "Mark a trip's failed charges as paid another way"}, handler.markPaid)
	add(s, rest.Route{Pattern: "GET /v1/trips/{id}/receipt", ID: "getReceipt", Allow: rest.Parties, Tag: tag,
		Summary: "Read what the rider was billed, with its tax, and has paid"}, handler.getReceipt)
	s.addStatementRoute()
}

func (h handler) settle(ctx context.Context, in *settlementInput) (*client.SettlementRecord, error) {
	x, err := h.Trips.Settle(ctx, dispatch.Settlement{
		Key: in.Key, Cause: fare.Cause(in.Body.Kind), Account: fare.Account(in.Body.Account), Amount: in.Body.Amount, Currency: in.Body.Currency,
		Reason: in.Body.Reason, Reference: in.Body.Reference, Actor: h.caller.String(),
	})
	if err != nil {
		return nil, err
	}
	return showSettlement(x), nil
}

func showSettlement(x *dispatch.Settlement) *client.SettlementRecord {
	return &client.SettlementRecord{ID: x.ID, Time: showTime(x.At), Actor: x.Actor, SettlementRequest: client.SettlementRequest{
		Kind: client.EntryKind(x.Cause), Account: string(x.Account), Amount: x.Amount, Currency: x.Currency, Reference: x.Reference, Reason: x.Reason,
	}}
}

func (h handler) markPaid(ctx context.Context, in *amendInput[client.OtherPayment]) (*client.Payment, error) {
	paid := dispatch.Amend{TripID: in.ID, Key: in.Key, Cause: fare.ForWaiver, Instead: fare.ForReceipt, Reason: in.Body.Reason, Transfer: in.Body.Transfer}
	if in.Body.Via == client.ViaCash {
		paid.Instead = fare.ForCash
	}
	return showAmended(h.amend(ctx, paid))
}

func (h handler) getReceipt(ctx context.Context, in *tripInput) (*client.Receipt, error) {
	record, err := h.Trips.Record(ctx, in.ID)
	switch {
	case err != nil:
		return nil, err
	case !h.caller.Role.Staff() && !h.isParty(record):
		return nil, errNotOwnTrip
	case !record.Status.Finished():
		return nil, fault.New(fault.Conflict, string(dispatch.WrongState), "the trip is %s, and has a receipt only when it ends", record.Status)
	}
	t := h.showOwnTrip(trips.View{Trip: record})
	if t.Fare == nil {
		return nil, fault.New(fault.Conflict, string(dispatch.NoFare), "the trip has no fare: no tariff covered it, there was nothing to pay, or an operator has yet to decide")
	}
	p := t.Payment
	r := &client.Receipt{
		TripID: t.ID, Status: t.Status, RiderID: t.RiderID, DriverID: string(t.DriverID), Vehicle: t.Vehicle, Pickup: t.Pickup, Dropoff: t.Dropoff,
		DistanceM: t.Fare.DistanceM, DurationS: t.Fare.DurationS, Currency: t.Fare.Currency, Tips: p.Tipped, Total: t.Fare.Total + p.Tipped,
		Method: p.Method, AccountID: p.AccountID, Paid: p.Paid, Waived: p.Waived, Refunded: p.Refunded, Owed: p.Owed,
	}
	if end := slices.IndexFunc(record.History, func(c dispatch.Change) bool { return c.Status.Finished() }); end >= 0 {
		r.Time = showTime(record.History[end].At)
	}
	for _, item := range t.Fare.Items {
		if item.TaxPercent > 0 {
			r.Taxes, r.Tax = append(r.Taxes, item), r.Tax+item.Amount
		} else {
			r.Items, r.Net = append(r.Items, item), r.Net+item.Amount
		}
	}
	return r, nil
}

func showReversals(reversals []dispatch.Reversal) (shown []client.Reversal) {
	for _, r := range reversals {
		shown = append(shown, client.Reversal{
			Kind: client.EntryKind(r.Cause), Status: string(r.Status), Amount: r.Amount, Reference: r.Reference, Charge: r.Charge, Code: r.Code,
		})
	}
	return shown
}
