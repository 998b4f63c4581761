package audit

import (
	"maps"
	"slices"

	"github.com/hailring/hailring/client"
)

// payerOf is the account that a trip is billed to.
func payerOf(t client.Trip) string {
	if t.Payment.AccountID != "" {
		return "account:" + t.Payment.AccountID
	}
	return "rider:" + t.RiderID
}

// checkManualEntries checks that each acknowledged settlement and refund is in the ledger
// once, for its amount and with its maker's name, and that there are no others.
func checkManualEntries(r record, report reporter) {
	posted := map[string][]client.LedgerEntry{} // by key
	for _, e := range r.Ledger {
		if e.SettlementID != "" || e.Kind == client.EntryRefund && e.Actor != "stripe" {
			posted[e.Reason] = append(posted[e.Reason], e)
		}
	}
	announced := map[string]int{}
	for _, event := range r.Events {
		if x := event.Data.Settlement; x != nil {
			announced[x.Reason]++
		}
	}
	asked := map[string]bool{}
	for _, c := range r.Calls {
		entries := posted[c.Key]
		if c.Op != Settle && c.Op != Refund || !c.Succeeded() && (!c.Unknown() || entries == nil) {
			continue
		}
		asked[c.Key] = true
		trip := r.final[c.TripID]
		account, credit := payerOf(trip), c.Amount
		if x := c.Settlement; x != nil {
			if account, credit = x.Account, x.Amount; x.Kind == client.EntryDriverPayout {
				credit = -credit
			}
		}
		switch {
		case sumOf(entries, account) != credit:
			report("the %s %s should credit %s with %d, and the ledger has %d", c.Op, c.Key, account, credit, sumOf(entries, account))
		case entries[0].Actor == "":
			report("the %s %s does not say who made it", c.Op, c.Key)
		case c.Op == Settle && announced[c.Key] != 1:
			report("the settlement %s has %d events", c.Key, announced[c.Key])
		case c.Op == Refund:
			driver := "driver:" + string(trip.DriverID)
			earned, taken := sumOf(r.entriesOf(trip.ID, client.EntryFare), driver), -sumOf(entries, driver)
			if share := c.Amount * (earned - sumOfItems(trip.Fare, client.PayeeDriver)) / trip.Fare.Total; taken < share || taken > share+1 {
				report("the refund %s of %d took %d from the driver, whose share of it is %d", c.Key, c.Amount, taken, share)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(posted)) {
		if !asked[key] {
			report("the ledger has the %s %s, with no request for it", posted[key][0].Kind, key)
		}
	}
}

func sumOfItems(f *client.Fare, payee client.Payee) (sum int64) {
	for _, item := range f.Items {
		if item.Payee == payee {
			sum += item.Amount
		}
	}
	return sum
}

// checkStatements works each statement out again from the whole ledger.
func checkStatements(r record, report reporter) {
	for _, s := range r.Statements {
		var opening, change, closing int64
		var want, got []string
		for _, e := range r.Ledger {
			if e.Account != s.Account || r.RegionOf[e.TripID+e.SettlementID] != s.Region {
				continue
			}
			if e.Time.Before(s.From) {
				opening += e.Amount
			} else if e.Time.Before(s.To) {
				want, change = append(want, describe(e.ID, e.Amount, e.Currency)), change+e.Amount
			}
		}
		closing = opening + change
		for _, line := range s.Lines {
			got = append(got, describe(line.ID, line.Amount, line.Currency))
		}
		if len(s.Balances) != 1 || s.Balances[0].Opening != opening || s.Balances[0].Closing != closing || !sameItems(got, want) {
			report("the statement of %s has %+v and %d lines, and the ledger goes from %d to %d in %d", s.Account, s.Balances, len(got), opening, closing, len(want))
		}
	}
}

// Reconciled reports whether the ledger has caught up with what Stripe holds.
func Reconciled(ledger []client.LedgerEntry, holdings map[string]int64) bool {
	reconciled := true
	checkHoldings(index(&History{Ledger: ledger, Holdings: holdings}), func(string, ...any) { reconciled = false })
	return reconciled
}

// checkHoldings checks that every refund and dispute, and every undoing of one, is in the ledger once.
func checkHoldings(r record, report reporter) {
	for _, id := range slices.Sorted(maps.Keys(r.Holdings)) {
		if booked := -sumOf(r.entriesOn[id], client.AccountStripe); booked != r.Holdings[id] {
			report("Stripe holds %d for trip %s after refunds and disputes, and the ledger says %d", r.Holdings[id], id, booked)
		}
	}
}

// amended gives the status that a trip's payment must have after the back office, or
// a refund that came back, has changed the one that its charges alone would give.
func (r record) amended(trip client.Trip, status client.PaymentStatus) client.PaymentStatus {
	if slices.ContainsFunc(r.Calls, func(c Call) bool { return c.Op == MarkPaid && c.TripID == trip.ID && c.Succeeded() }) {
		if sumOf(r.entriesOn[trip.ID], payerOf(trip)) != 0 {
			return "paid another way, once"
		}
		return client.PaymentPaidOtherwise
	}
	for _, x := range trip.Payment.Transfers {
		if x.Kind == client.EntryRefund && x.Status == client.PaymentFailed && slices.Contains(r.FailedRefunds, x.Reference) {
			return client.PaymentFailed
		}
	}
	return status
}
