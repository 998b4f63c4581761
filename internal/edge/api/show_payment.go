package api

import (
	"cmp"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
)

func showPayment(t *dispatch.Trip) client.Payment {
	p := &t.Payment
	shown := client.Payment{
		Method: client.PayCash, Status: client.PaymentNone,
		Paid: t.Paid(), Owed: t.Owed(), Tipped: p.Tipped, Refunded: p.Refunded, Waived: p.Waived, UnpostedCash: t.UnpostedCash(),
	}
	if t.Card != nil {
		shown.Method = client.PayCard
	} else if t.OnAccount {
		shown.Method = client.PayAccount
	}
	for _, status := range []dispatch.TransferStatus{dispatch.TransferPending, dispatch.TransferFailed, dispatch.TransferWaived, dispatch.TransferSucceeded} {
		if p.Has(status) {
			shown.Status = client.PaymentStatus(status)
			break
		}
	}
	shown.Transfers = make([]client.Transfer, len(p.Transfers))
	for i, x := range p.Transfers {
		if x.Status == dispatch.TransferFailed {
			shown.Code = cmp.Or(shown.Code, x.Code)
		}
		shown.Transfers[i] = client.Transfer{
			Kind: client.EntryKind(x.Cause), Amount: x.Amount, Status: client.PaymentStatus(x.Status),
			Attempt: x.Attempt, Since: showTime(x.Since), Reference: x.Reference, Code: x.Code, Detail: x.Detail,
		}
	}
	return shown
}

func showPayments(trips []*dispatch.Trip, cursor string) *reply[client.PaymentPage] {
	page := client.PaymentPage{Payments: make([]client.TripPayment, len(trips)), Cursor: client.Optional(cursor)}
	for i, t := range trips {
		page.Payments[i] = client.TripPayment{TripID: t.ID, RiderID: t.RiderID, Currency: t.Fare.Currency, Payment: showPayment(t)}
	}
	return &reply[client.PaymentPage]{page}
}
