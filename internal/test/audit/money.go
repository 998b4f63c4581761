package audit

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/hailring/hailring/client"
)

// checkFares checks that each completed trip has one fare: the same whenever it
// was shown, and in the ledger once. A cancellation's fee is held to the same.
func checkFares(r record, report reporter) {
	for _, trip := range r.Trips {
		if held(trip) {
			continue
		}
		var due, itemised int64
		if trip.Fare != nil {
			due = trip.Fare.Total
			for _, item := range trip.Fare.Items {
				itemised += item.Amount
			}
		}
		entries := r.entriesOf(trip.ID, client.EntryFare)
		switch debited := -sumOf(entries, payerOf(trip)); {
		case completed(trip) && due <= 0:
			report("trip %s was completed with no fare", trip.ID)
		case itemised != due:
			report("trip %s has a fare of %d, and items that sum to %d", trip.ID, due, itemised)
		case debited != due || postings(entries) > 1:
			report("trip %s has a fare of %d, and its rider was debited %d in %d postings", trip.ID, due, debited, postings(entries))
		case completed(trip) && sumOf(entries, "driver:"+string(trip.DriverID)) <= 0:
			report("trip %s earned its driver %s nothing", trip.ID, trip.DriverID)
		}
	}
	compare := func(shown client.Trip, where string) {
		if final, exists := r.final[shown.ID]; exists && shown.Status.Ended() && !held(shown) && !reflect.DeepEqual(shown.Fare, final.Fare) {
			report("trip %s had the fare %+v %s, and has %+v", shown.ID, shown.Fare, where, final.Fare)
		}
	}
	for _, c := range r.Calls {
		if c.Trip != nil {
			compare(*c.Trip, "at "+c.Node)
		}
	}
	for _, event := range r.Events {
		compare(event.Data, "in event "+event.ID)
	}
}

// checkTips checks that an acknowledged tip is in the ledger once, and a refused one never.
func checkTips(r record, report reporter) {
	allowed := map[string]int64{} // the amounts that may be there, by key
	for _, c := range r.Calls {
		if c.Op != Tip {
			continue
		}
		if c.Succeeded() || c.Unknown() {
			allowed[c.Key] = c.Amount
		}
		written := func(e client.LedgerEntry) bool { return e.Reason == c.Key && e.Amount == -c.Amount }
		if c.Succeeded() && !slices.ContainsFunc(r.entriesOf(c.TripID, client.EntryTip), written) {
			report("trip %s lacks the tip %s of %d that %s acknowledged at %v", c.TripID, c.Key, c.Amount, c.Node, c.Returned)
		}
	}
	for _, e := range r.Ledger {
		if e.Kind != client.EntryTip || e.Amount >= 0 {
			continue
		}
		if allowed[e.Reason] != -e.Amount {
			report("trip %s has the tip %s of %d twice, or with no request for it", e.TripID, e.Reason, -e.Amount)
		}
		delete(allowed, e.Reason)
	}
}

// checkCash checks that the driver of a completed cash trip is debited, and its
// rider credited, with its fare and tips, and that no other trip has cash.
func checkCash(r record, report reporter) {
	for _, trip := range r.Trips {
		var due int64
		rider, cash := "rider:"+trip.RiderID, r.entriesOf(trip.ID, client.EntryCash)
		if completed(trip) && trip.Payment.Method == client.PayCash {
			due = -sumOf(r.entriesOf(trip.ID, client.EntryFare), rider) - sumOf(r.entriesOf(trip.ID, client.EntryTip), rider)
		}
		if paid, taken := sumOf(cash, rider), -sumOf(cash, "driver:"+string(trip.DriverID)); paid != due || taken != due {
			report("trip %s should have %d in cash, and its rider is credited %d and its driver debited %d", trip.ID, due, paid, taken)
		}
	}
}

// checkLedger checks that every posting sums to zero, and so the whole ledger,
// that each account's balance is the sum of its entries, and that cash is there.
func checkLedger(r record, report reporter) {
	checkCash(r, report)
	byPosting, byAccount, seen := map[string]int64{}, map[string]int64{}, map[string]bool{}
	for _, e := range r.Ledger {
		if _, exists := r.final[e.TripID]; !exists && e.SettlementID == "" || seen[e.ID] {
			report("entry %s is listed twice, or belongs to no trip", e.ID)
		}
		seen[e.ID] = true
		byPosting[fmt.Sprintf("posting %d of trip %s, in %s,", e.Posting, e.TripID+e.SettlementID, e.Currency)] += e.Amount
		byAccount[e.Account+", in "+e.Currency] += e.Amount
	}
	for _, posting := range slices.Sorted(maps.Keys(byPosting)) {
		if sum := byPosting[posting]; sum != 0 {
			report("%s sums to %d", posting, sum)
		}
	}
	for _, account := range r.Balances {
		for _, balance := range account.Balances {
			byAccount[account.Account+", in "+balance.Currency] -= balance.Amount
		}
	}
	for _, account := range slices.Sorted(maps.Keys(byAccount)) {
		if gap := byAccount[account]; gap != 0 {
			report("the balance of %s, differs from its entries by %d", account, -gap)
		}
	}
}

func (r record) entriesOf(tripID string, kind client.EntryKind) []client.LedgerEntry {
	return slices.DeleteFunc(slices.Clone(r.entriesOn[tripID]), func(e client.LedgerEntry) bool { return e.Kind != kind })
}

func sumOf(entries []client.LedgerEntry, account string) (sum int64) {
	for _, e := range entries {
		if e.Account == account {
			sum += e.Amount
		}
	}
	return sum
}

func postings(entries []client.LedgerEntry) int {
	numbers := map[int]bool{}
	for _, e := range entries {
		numbers[e.Posting] = true
	}
	return len(numbers)
}
