package dispatch_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

func (s *store) Post(p fare.Posting) { s.postings = append(s.postings, p) }

// paidTrip is a world with one completed trip, "t", whose fare of 1000 is paid.
func paidTrip(t *testing.T, card *dispatch.Card) *world {
	w := newWorld(t)
	trip := &dispatch.Trip{
		ID: "t", Request: dispatch.Request{RiderID: "r", Card: card}, DriverID: "d", Status: dispatch.Completed,
		Fare: &fare.Fare{Currency: "USD", Total: 1000},
	}
	if card != nil {
		trip.Payment.Transfers = []dispatch.Transfer{{
			Cause: fare.ForFare, Amount: 1000, Card: card, Attempt: 1, Outcome: dispatch.Outcome{Status: dispatch.TransferSucceeded, Reference: "fare"},
		}}
	}
	w.at("t").PutTrip(trip)
	return w
}

func TestMoneyAddsUpUnderRepeatsAndFailures(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 6))
		w := paidTrip(t, &dispatch.Card{Customer: "cus", PaymentMethod: "pm"})
		var sent []dispatch.Command
		for i := range 40 {
			c := dispatch.Command{Amend: &dispatch.Amend{
				TripID: "t", Key: fmt.Sprint(i), Call: w.token(), Amount: 1 + random.Int64N(600),
				Cause: []fare.Cause{fare.ForTip, fare.ForRefund, fare.ForPayment}[random.IntN(3)],
			}}
			transfers := w.trip("t").Payment.Transfers
			if n := slices.IndexFunc(transfers, func(x dispatch.Transfer) bool { return x.Status == dispatch.TransferPending }); n >= 0 && random.IntN(3) > 0 {
				status := []dispatch.TransferStatus{dispatch.TransferSucceeded, dispatch.TransferFailed}[random.IntN(2)]
				c = dispatch.Command{Settle: &dispatch.Settle{
					TripID: "t", Transfer: n, Attempt: transfers[n].Attempt, Outcome: dispatch.Outcome{Status: status, Reference: fmt.Sprint(i)},
				}}
			}
			w.apply("t", c)
			sent = append(sent, c)

			before, postings := w.trip("t").Payment, len(w.at("t").postings)
			late := sent[random.IntN(len(sent))]
			w.apply("t", late)
			if after := w.trip("t").Payment; !reflect.DeepEqual(before.Transfers, after.Transfers) || postings != len(w.at("t").postings) {
				t.Fatalf("seed %d: a late copy of %+v %+v changed %+v to %+v", seed, late.Amend, late.Settle, before, after)
			}
		}
		checkBooks(t, seed, w.trip("t"), w.at("t").postings)
	}
}

func checkBooks(t *testing.T, seed uint64, trip *dispatch.Trip, postings []fare.Posting) {
	t.Helper()
	balances := map[fare.Account]int64{}
	for i, p := range postings {
		if p.Number != i+2 || p.Lines[0].Amount+p.Lines[1].Amount != 0 {
			t.Fatalf("seed %d: posting %d is %+v", seed, i+2, p)
		}
		for _, line := range p.Lines {
			balances[line.Account] += line.Amount
		}
	}
	var owed int64 // to the rider, by Stripe
	refundable := map[string]int64{}
	for _, x := range trip.Payment.Transfers {
		switch done := x.Status == dispatch.TransferSucceeded; {
		case x.Cause == fare.ForRefund:
			if refundable[x.Charge] -= x.Amount; !done {
				owed += x.Amount
			}
		case done:
			refundable[x.Reference] += x.Amount
		default:
			owed -= x.Amount
		}
	}
	for charge, left := range refundable {
		if left < 0 {
			t.Errorf("seed %d: charge %s is refunded by %d too much", seed, charge, -left)
		}
	}
	if balances["rider:r"] != owed || balances["driver:d"] != trip.Payment.Tipped || balances[fare.Platform] != -trip.Payment.Refunded {
		t.Errorf("seed %d: the balances are %v after %+v", seed, balances, trip.Payment)
	}
}

func TestATripsAmendmentsAreBounded(t *testing.T) {
	w := paidTrip(t, &dispatch.Card{})
	tip := func(key int) dispatch.Result {
		return w.apply("t", dispatch.Command{Amend: &dispatch.Amend{TripID: "t", Key: fmt.Sprint(key), Call: w.token(), Cause: fare.ForTip, Amount: 1}})
	}
	for key := range 100 {
		tip(key)
	}
	if got := tip(100).Refusal; got == nil || got.Code != dispatch.TooManyAmendments {
		t.Errorf("one more gave %+v", got)
	}
	if got := tip(0); got.Posting != 2 || got.Trip.Payment.Tipped != 100 {
		t.Errorf("a repeat of the first gave %+v", got)
	}
	w.settleTip(dispatch.TransferFailed)
	w.amend(dispatch.Amend{Cause: fare.ForWaiver, Reason: "gone"}, "")
}
