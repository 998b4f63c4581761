package audit

import (
	"testing"
	"time"

	"github.com/hailring/hailring/client"
)

// soundBooks has a card fare of 1000, a refund of 100 with the driver's share, a dispute and a payout.
func soundBooks() *History {
	entry := func(id string, kind client.EntryKind, account string, amount int64, reason string) client.LedgerEntry {
		return client.LedgerEntry{ID: id, TripID: "t", Kind: kind, Account: account, Amount: amount, Reason: reason, Actor: "operator", Time: time.Unix(1, 0)}
	}
	payout := client.SettlementRequest{Kind: client.EntryDriverPayout, Account: "driver:d", Amount: 500, Reason: "p"}
	h := &History{
		Trips: []client.Trip{{ID: "t", RiderID: "r", DriverID: "d", Fare: &client.Fare{Total: 1000}}},
		Calls: []Call{
			{Op: Refund, TripID: "t", Key: "k", Amount: 100, Posting: &client.Posting{}},
			{Op: Settle, Key: "p", Settlement: &payout, Posting: &client.Posting{}},
		},
		Ledger: []client.LedgerEntry{
			entry("0", client.EntryFare, "driver:d", 800, ""), entry("1", client.EntryPayment, "stripe", -1000, ""),
			entry("2", client.EntryRefund, "rider:r", 100, "k"), entry("3", client.EntryRefund, "driver:d", -80, "k"),
			entry("4", client.EntryDispute, "stripe", 1000, ""),
			{ID: "5", SettlementID: "s", Kind: payout.Kind, Account: "driver:d", Amount: -500, Reason: "p", Actor: "operator", Time: time.Unix(5, 0)},
		},
		Events:   []client.Event{{Data: client.Trip{Settlement: &client.SettlementRecord{SettlementRequest: payout}}}},
		Holdings: map[string]int64{"t": 0},
	}
	h.Statements = []Statement{{Statement: client.Statement{
		Account: "driver:d", From: time.Unix(2, 0), To: time.Unix(9, 0),
		Balances: []client.StatementBalance{{Opening: 720, Closing: 220}}, Lines: []client.StatementLine{{LedgerEntry: h.Ledger[5]}},
	}}}
	return h
}

func TestTheBooksAreChecked(t *testing.T) {
	for name, c := range map[string]struct {
		check check
		spoil func(*History)
	}{
		"a payout twice":          {checkManualEntries, func(h *History) { h.Ledger = append(h.Ledger, h.Ledger[5]) }},
		"a lost payout":           {checkManualEntries, func(h *History) { h.Ledger = h.Ledger[:5] }},
		"a payout unasked":        {checkManualEntries, func(h *History) { h.Calls = h.Calls[:1] }},
		"a payout with no name":   {checkManualEntries, func(h *History) { h.Ledger[5].Actor = "" }},
		"a payout with no event":  {checkManualEntries, func(h *History) { h.Events = nil }},
		"a wrong share":           {checkManualEntries, func(h *History) { h.Ledger[3].Amount = -100 }},
		"a dispute twice":         {checkHoldings, func(h *History) { h.Ledger = append(h.Ledger, h.Ledger[4]) }},
		"a win that is missing":   {checkHoldings, func(h *History) { h.Holdings["t"] = 1000 }},
		"a wrong opening balance": {checkStatements, func(h *History) { h.Statements[0].Balances[0].Opening++ }},
		"a missing line":          {checkStatements, func(h *History) { h.Statements[0].Lines = nil }},
	} {
		h, found := soundBooks(), 0
		c.check(index(h), t.Errorf)
		c.spoil(h)
		if c.check(index(h), func(string, ...any) { found++ }); found == 0 {
			t.Errorf("%s was not found", name)
		}
	}
}
