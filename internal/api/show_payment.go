package api

import (
	"cmp"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
)

func showPayment(t *dispatch.Trip) client.Payment {
	p := &t.Payment
	shown := client.Payment{Method: client.PayCash, Status: client.PaymentNone, Paid: t.Paid(), Tipped: p.Tipped, Refunded: p.Refunded}
	if t.Card != nil {
		shown.Method = client.PayCard
	}
	for _, status := range []dispatch.TransferStatus{dispatch.TransferPending, dispatch.TransferFailed, dispatch.TransferSucceeded} {
		if p.Has(status) {
			shown.Status = client.PaymentStatus(status)
			break
		}
	}
	shown.Transfers = make([]client.Transfer, len(p.Transfers))
	for i, x := range p.Transfers {
		shown.Code = cmp.Or(shown.Code, x.Code)
		shown.Transfers[i] = client.Transfer{
			Kind: client.EntryKind(x.Cause), Amount: x.Amount, Status: client.PaymentStatus(x.Status),
			Attempt: x.Attempt, Reference: x.Reference, Code: x.Code, Detail: x.Detail,
		}
	}
	return shown
}
