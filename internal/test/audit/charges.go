package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hailring/hailring/client"
)

// checkCharges checks Stripe's own record: a good card was charged its fare and
// each tip once, nothing else was charged, and the ledger and the trip say so.
func checkCharges(r record, report reporter) {
	cards := map[order]*client.Card{}
	for _, c := range r.Calls {
		if c.Op == Request {
			cards[order{c.Request.RiderID, c.Request.Dropoff}] = c.Request.Payment
		}
	}
	charges := map[string][]Charge{}
	for _, charge := range r.Charges {
		if _, exists := r.final[charge.TripID]; !exists {
			report("charge %s belongs to no trip", charge.ID)
		}
		charges[charge.TripID] = append(charges[charge.TripID], charge)
	}

	for _, trip := range r.Trips {
		due, status := r.due(trip, cards[order{trip.RiderID, trip.Dropoff}])
		status = r.amended(trip, status)
		var taken, receipts, booked []string
		for _, charge := range charges[trip.ID] {
			taken = append(taken, describe(charge.Kind, charge.Amount, charge.Currency))
			receipts = append(receipts, describe(charge.ID, charge.Amount, charge.Currency))
		}
		for _, e := range r.entriesOf(trip.ID, client.EntryPayment) {
			if e.Account == "rider:"+trip.RiderID {
				booked = append(booked, describe(e.Reference, e.Amount, e.Currency))
			}
		}
		switch {
		case !sameItems(taken, due):
			report("trip %s should have been charged %q, and Stripe took %q", trip.ID, due, taken)
		case !sameItems(booked, receipts):
			report("trip %s has the payments %q in the ledger, and %q at Stripe", trip.ID, booked, receipts)
		case trip.Payment.Status != status:
			report("trip %s shows its payment as %s, and it should be %s", trip.ID, trip.Payment.Status, status)
		}
	}
}

// due is what Stripe should have taken for a trip, and the status that follows.
func (r record) due(trip client.Trip, card *client.Card) (charges []string, status client.PaymentStatus) {
	switch {
	case card == nil || card.Method == client.PayAccount || trip.Fare == nil || trip.Fare.Total == 0:
		return nil, client.PaymentNone
	case card.PaymentMethod == r.DeclinedCard:
		return nil, client.PaymentFailed
	}
	charges = []string{describe(client.EntryFare, trip.Fare.Total, trip.Fare.Currency)}
	for _, e := range r.entriesOf(trip.ID, client.EntryTip) {
		if e.Amount < 0 {
			charges = append(charges, describe(e.Kind, -e.Amount, e.Currency))
		}
	}
	return charges, client.PaymentSucceeded
}

func describe[T ~string](name T, amount int64, currency string) string {
	return fmt.Sprintf("%s %d %s", name, amount, strings.ToUpper(currency))
}

func sameItems(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
