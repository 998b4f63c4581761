package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hailring/hailring/client"
)

// checkTransactions checks the events about money against the ledger and the trips.
func checkTransactions(r record, report reporter) {
	type posting struct {
		trip   string
		number int
	}
	seen, announced, ended, types := map[string]bool{}, map[posting]bool{}, map[string]bool{}, map[string][]string{}
	for _, event := range r.Events {
		x := event.Data.Transaction
		if x == nil {
			ended[event.Subject] = event.Data.Status.Ended()
			continue
		}
		types[event.Subject] = append(types[event.Subject], event.Type)
		at := posting{event.Subject, x.Posting}
		posted := func(e client.LedgerEntry) bool {
			return e.Posting == x.Posting && max(e.Amount, -e.Amount) == x.Amount && e.Currency == x.Currency
		}
		switch {
		case seen[event.ID]:
			report("two events have the id %s", event.ID)
		case !ended[event.Subject]:
			report("event %s came before the end of its trip", event.ID)
		case !strings.HasPrefix(event.ID+".", fmt.Sprintf("%s.%s.%d.", event.Subject, event.Type, len(types[event.Subject]))):
			report("event %s is number %d among its trip's events about money", event.ID, len(types[event.Subject]))
		case x.Posting != 0 && (announced[at] || !slices.ContainsFunc(r.entriesOn[event.Subject], posted)):
			report("event %s reports posting %d of %d, which is not in the ledger or has another event", event.ID, x.Posting, x.Amount)
		}
		seen[event.ID], announced[at] = true, true
	}
	if r.Version2At.IsZero() {
		return
	}
	kinds := []client.EntryKind{client.EntryTip, client.EntryPayment, client.EntryRefund, client.EntryRepayment, client.EntryDispute}
	for _, e := range r.Ledger {
		undone := e.Kind == client.EntryRefund && slices.Contains(r.FailedRefunds, e.Reference) // the event is about the repayment
		if e.Amount < 0 && !undone && slices.Contains(kinds, e.Kind) && e.Time.After(r.Version2At) && !announced[posting{e.TripID, e.Posting}] {
			report("the %s in posting %d of trip %s has no event", e.Kind, e.Posting, e.TripID)
		}
	}
	for _, trip := range r.Trips {
		if trip.Review != nil && trip.Review.Status != client.ReviewPending && !slices.Contains(types[trip.ID], "review."+string(trip.Review.Status)) {
			report("the decision on the fare of trip %s has no event", trip.ID)
		}
	}
}
