package dispatch

import (
	"cmp"

	"github.com/hailring/hailring/dispatch/fare"
)

// post enters the fare of a trip that has ended, with its cash or the order to charge it.
func (s *step) post(t *Trip) {
	if t.Fare == nil {
		return
	}
	lines := t.Fare.Split(t.RiderID, t.DriverID)
	lines[0].Account = t.Payer()
	s.postNumber(t, 1, fare.Posting{Cause: fare.ForFare, Lines: lines})
	s.collect(t, fare.ForFare, t.Fare.Total)
}

// collect follows a fare or a tip with the way that it is paid. Any other stays owed.
func (s *step) collect(t *Trip, cause fare.Cause, amount int64) {
	switch {
	case amount == 0:
	case t.Card != nil:
		s.transfer(t, Transfer{Cause: cause, Amount: amount, Card: t.Card})
	case t.paidInCash() && s.version >= Version2:
		s.postCash(t, amount)
	}
}

func (s *step) postCash(t *Trip, amount int64) int {
	t.Payment.Cash += amount
	return s.postLater(t, fare.Posting{Cause: fare.ForCash, Lines: fare.Move(amount, fare.DriverAccount(t.DriverID), t.Payer())})
}

// writeOff gives up on an amount. A tip goes back from the driver, and the platform bears the rest.
func (s *step) writeOff(t *Trip, cause fare.Cause, amount int64, reason string) int {
	bearer := fare.Platform
	if cause == fare.ForTip {
		bearer = fare.DriverAccount(t.DriverID)
		t.Payment.Tipped -= amount
	} else {
		t.Payment.Waived += amount
	}
	return s.postLater(t, fare.Posting{Cause: fare.ForWaiver, Lines: fare.Move(amount, bearer, t.Payer()), Reason: reason})
}

// postLater adds a posting after the fare's, and returns its number.
func (s *step) postLater(t *Trip, p fare.Posting) int {
	t.Payment.Postings++
	s.postNumber(t, 1+t.Payment.Postings, p)
	return 1 + t.Payment.Postings
}

func (s *step) postNumber(t *Trip, number int, p fare.Posting) {
	p.TripID, p.Number, p.At, p.Currency, p.Actor = t.ID, number, max(s.now, t.CreatedAt), t.Fare.Currency, s.actor
	if t.AccountID != "" {
		p.RiderID = t.RiderID
	}
	s.Post(p)
}

// actAs names who asked for the postings that follow, where every replica would store that.
func (s *step) actAs(actor string) {
	if s.version >= Version2 {
		s.actor = actor
	}
}

// Payer is the account that the trip is billed to.
func (t *Trip) Payer() fare.Account {
	if t.AccountID != "" {
		return fare.CorporateAccount(t.AccountID)
	}
	return fare.RiderAccount(t.RiderID)
}

// paidInCash is false for a fee: the rider was not in the car to hand it over.
func (t *Trip) paidInCash() bool { return t.Card == nil && !t.OnAccount && t.Status == Completed }

func (t *Trip) billed() int64 { return cmp.Or(t.Fare, &fare.Fare{}).Total + t.Payment.Tipped }

// Paid is how much of the fare and tips the rider has paid. What is billed to a corporate
// account counts as paid, since the account owes it and is settled as a whole.
func (t *Trip) Paid() int64 {
	if t.paidInCash() || t.AccountID != "" {
		return t.billed()
	}
	return t.Payment.Received + t.Payment.sum(Transfer.collected)
}

// Owed is what the rider has yet to pay, adjustments aside. It is negative while a refund is due.
func (t *Trip) Owed() int64 {
	if t.AccountID != "" {
		return 0
	}
	p := &t.Payment
	sent := p.sum(func(x Transfer) bool { return x.Cause == fare.ForRefund && x.Status == TransferSucceeded })
	return t.billed() - t.Paid() - p.Waived - p.Refunded + p.Repaid + sent
}

// UnpostedCash is what the driver took before Version2, which the ledger lacks.
func (t *Trip) UnpostedCash() int64 {
	if !t.paidInCash() {
		return 0
	}
	return t.billed() - t.Payment.Cash
}

// repayable is the part of the refunds that neither Stripe nor anyone else has in hand.
func (t *Trip) repayable() int64 {
	if t.Card == nil {
		return max(0, -t.Owed())
	}
	p := &t.Payment
	atStripe := p.sum(func(x Transfer) bool {
		return x.Cause == fare.ForRefund && x.Status != TransferWaived && x.Status != TransferPaidOtherwise
	})
	return max(0, p.Refunded-p.Repaid-atStripe)
}
