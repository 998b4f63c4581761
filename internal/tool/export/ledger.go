package export

import (
	"context"
	"io"

	"github.com/hailring/hailring/client"
)

type entry = client.LedgerEntry

var ledgerColumns = []column[entry]{
	{"id", func(e entry) cell { return text(e.ID) }},
	{"time", func(e entry) cell { return moment(e.Time) }},
	{"trip_id", func(e entry) cell { return text(e.TripID) }},
	{"posting", func(e entry) cell { return integer(e.Posting) }},
	{"kind", func(e entry) cell { return text(e.Kind) }},
	{"account", func(e entry) cell { return text(e.Account) }},
	{"amount", func(e entry) cell { return integer(e.Amount) }},
	{"currency", func(e entry) cell { return text(e.Currency) }},
	{"reason", func(e entry) cell { return text(e.Reason) }},
	{"reference", func(e entry) cell { return text(e.Reference) }},
	{"actor", func(e entry) cell { return text(e.Actor) }},
	{"settlement_id", func(e entry) cell { return text(e.SettlementID) }},
}

// Ledger writes the entries that match and were made in the period, and counts them.
func Ledger(ctx context.Context, api *client.Client, filter client.LedgerFilter, period Period, out io.Writer) (int, error) {
	filter.PageSize = 1000
	if filter.TripID == "" {
		if filter.To = period.Before; filter.Account != "" {
			filter.From = period.Since
		}
	}
	return writeCSV(out, ledgerColumns, func(yield func(entry, error) bool) {
		for e, err := range api.Ledger(ctx, filter) {
			if (err != nil || period.holds(e.Time)) && !yield(e, err) {
				return
			}
		}
	})
}
