package audit

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hailring/hailring/client"
)

const (
	fareTotal = 1000
	goodCard  = "pm_good"
)

func fareOf(total int64) *client.Fare {
	return &client.Fare{Currency: "USD", Total: total, Items: []client.FareItem{{Name: "base", Amount: total}}}
}

// move adds a posting to the ride's ledger, and keeps the balances in step.
func move(h *History, kind client.EntryKind, amount int64, from, to, note string) {
	posting := len(h.Ledger)/2 + 1
	for _, e := range []client.LedgerEntry{{Account: from, Amount: -amount}, {Account: to, Amount: amount}} {
		e.ID, e.TripID, e.Posting, e.Kind, e.Currency = fmt.Sprint(len(h.Ledger)), ride.ID, posting, kind, "USD"
		e.Reason, e.Reference = note, note
		h.Ledger = append(h.Ledger, e)
		h.Balances = append(h.Balances, client.Balances{Account: e.Account, Balances: []client.Balance{{Currency: "USD", Amount: e.Amount}}})
	}
}

func charge(h *History, kind client.EntryKind, amount int64) {
	id := fmt.Sprint("pi_", len(h.Charges))
	h.Charges = append(h.Charges, Charge{ID: id, TripID: ride.ID, Kind: string(kind), Amount: amount, Currency: "usd"})
	move(h, client.EntryPayment, amount, client.AccountStripe, "rider:rita", id)
}

func tip(h *History, key string, amount int64) {
	move(h, client.EntryTip, amount, "rider:rita", "driver:ann", key)
	charge(h, client.EntryTip, amount)
}

func tipCall(key string, amount int64, answer *client.Posting) Call {
	return Call{Op: Tip, TripID: ride.ID, Key: key, Amount: amount, Invoked: 750 * ms, Returned: 760 * ms, Posting: answer}
}

// bill charges the ride to a card. Of three tips, one was acknowledged, one took
// effect unanswered and one was lost on its way.
func bill(h *History) {
	h.DeclinedCard = "pm_declined"
	h.Trips[0].Payment.Status = client.PaymentSucceeded
	for _, c := range h.Calls {
		if c.Op == Request {
			c.Request.Payment = &client.Card{PaymentMethod: goodCard}
		}
	}
	move(h, client.EntryFare, fareTotal, "rider:rita", "driver:ann", "")
	charge(h, client.EntryFare, fareTotal)
	h.Calls = append(h.Calls, tipCall("thanks", 200, &client.Posting{}), tipCall("unanswered", 300, nil), tipCall("lost", 400, nil))
	tip(h, "thanks", 200)
	tip(h, "unanswered", 300)
}

func (s *story) events() (events []client.Event) {
	for version := 1; version <= len(s.History); version++ {
		trip := *s.at(version)
		events = append(events, client.Event{ID: fmt.Sprint(s.ID, ".", version), Type: "trip." + string(trip.Status), Subject: s.ID, Data: trip})
	}
	return events
}

func TestEachBillingViolationIsFound(t *testing.T) {
	const completion = 6 // among the events
	payWith := func(card *client.Card) func(*History) {
		return func(h *History) { h.Calls[1].Request.Payment = card }
	}
	repeatCompletion := func(id string) func(*History) {
		return func(h *History) {
			again := h.Events[completion]
			again.ID = id
			h.Events = append(h.Events, again)
		}
	}
	inCash := func(driver string, amounts ...int64) func(*History) {
		return func(h *History) {
			h.Trips[0].Payment.Method = client.PayCash
			for _, amount := range amounts {
				move(h, client.EntryCash, amount, driver, "rider:rita", "")
			}
		}
	}
	expectViolations(t, []violation{
		{"no fare", "bad fare,bad charge", func(h *History) { h.Trips[0].Fare = nil }},
		{"items miss the total", "bad fare", func(h *History) {
			for _, fare := range []*client.Fare{h.Trips[0].Fare, h.Events[completion].Data.Fare, h.Calls[14].Trip.Fare} {
				fare.Items[0].Amount--
			}
		}},
		{"a fare is posted twice", "bad fare", func(h *History) { move(h, client.EntryFare, fareTotal, "rider:rita", "driver:ann", "") }},
		{"a fare is never posted", "bad fare", func(h *History) { h.Ledger, h.Balances = h.Ledger[2:], h.Balances[2:] }},
		{"another driver is paid", "bad fare", func(h *History) { h.Ledger[1].Account, h.Balances[1].Account = "driver:bob", "driver:bob" }},
		{"the driver was told another fare", "bad fare", func(h *History) { h.Calls[14].Trip.Fare = fareOf(999) }},
		{"a tax is paid to the driver", "bad payee", func(h *History) {
			for _, fare := range []*client.Fare{h.Trips[0].Fare, h.Events[completion].Data.Fare, h.Calls[14].Trip.Fare} {
				fare.Items[0].Payee = client.PayeeGovernment
			}
		}},
		{"the feed has another fare", "bad fare", func(h *History) { h.Events[completion].Data.Fare = nil }},

		{"an acknowledged tip is gone", "bad tip", withCalls(tipCall("lost", 400, &client.Posting{}))},
		{"a retried tip counts twice", "bad tip", func(h *History) { tip(h, "thanks", 200) }},
		{"a tip that nobody gave", "bad tip", func(h *History) { tip(h, "other", 200) }},

		{"the ledger does not sum to zero", "bad ledger", func(h *History) { h.Ledger[1].Amount++; h.Balances[1].Balances[0].Amount++ }},
		{"a balance has drifted", "bad ledger", func(h *History) { h.Balances[0].Balances[0].Amount++ }},
		{"a cash tip is not posted", "bad ledger", inCash("driver:ann", fareTotal, 200)},
		{"cash is posted twice", "bad ledger", inCash("driver:ann", fareTotal, fareTotal, 200, 300)},
		{"another driver took the cash", "bad ledger", inCash("driver:bob", fareTotal, 200, 300)},
		{"a card trip has cash", "bad ledger", func(h *History) { move(h, client.EntryCash, fareTotal, "driver:ann", "rider:rita", "") }},
		{"two entries share an id", "bad ledger", func(h *History) { h.Ledger[1].ID = h.Ledger[0].ID }},

		{"a card is charged twice, and booked so", "bad charge", func(h *History) { charge(h, client.EntryFare, fareTotal) }},
		{"a card is charged twice, unseen", "bad charge", func(h *History) { h.Charges = append(h.Charges, h.Charges[0]) }},
		{"a card is never charged", "bad charge", func(h *History) { h.Charges = h.Charges[1:] }},
		{"the wrong amount is charged", "bad charge", func(h *History) { h.Charges[0].Amount++ }},
		{"the ledger names another charge", "bad charge", func(h *History) { h.Charges[0].ID = "pi_other" }},
		{"a charge has no trip", "bad charge", func(h *History) { h.Charges = append(h.Charges, Charge{TripID: "none"}) }},
		{"a cash trip is charged", "bad charge", payWith(nil)},
		{"a declined card is charged", "bad charge", payWith(&client.Card{PaymentMethod: "pm_declined"})},
		{"a paid trip shows as failed", "bad charge", func(h *History) { h.Trips[0].Payment.Status = client.PaymentFailed }},
		{"a payment stays pending", "bad charge,unsettled", func(h *History) { h.Trips[0].Payment.Status = client.PaymentPending }},
		{"nothing is ever charged", "bad charge,too little work", func(h *History) { h.Charges = nil }},

		{"the completion event is missing", "bad feed", func(h *History) { h.Events = h.Events[:completion] }},
		{"the completion event is repeated", "bad feed", repeatCompletion("ride.7")},
		{"the completion event is repeated under a new id", "bad feed", repeatCompletion("new")},
		{"events are out of order", "bad feed", func(h *History) { slices.Reverse(h.Events[1:3]) }},
		{"an event has the wrong type", "bad feed", func(h *History) { h.Events[2].Type = "trip.completed" }},
		{"an event shows what was never committed", "bad feed", func(h *History) { h.Events[1].Data.History[1].DriverID = "eve" }},
		{"an event has no trip", "bad feed", func(h *History) { h.Events = append(h.Events, newStory("none", "rob", 5).events()...) }},
		{"a cursor is refused", "bad answer", withCalls(refused(Call{Op: ReadEvents}, 410, "cursor_expired"))},
	})
}

func TestCashThatIsAllPostedPasses(t *testing.T) {
	h := clean()
	h.Trips[0].Payment.Method = client.PayCash
	move(h, client.EntryCash, fareTotal+200+300, "driver:ann", "rider:rita", "")
	checkCash(index(h), t.Errorf)
}
