package dispatch

import (
	"strings"

	"github.com/hailring/hailring/dispatch/fare"
)

// EventSettlementRecorded is about a Settlement, and has no trip. It is of Version2.
const EventSettlementRecorded = "settlement.recorded"

// Settlement is money that has changed hands between the firm and a driver, a rider or a
// corporate account, for no one trip. It is recorded at the account's home, and is of Version2.
type Settlement struct {
	// ID has the form of a trip's, since the ledger is keyed by those.
	ID string `cbor:"1,keyasint"`
	// Key belongs to the account, and is remembered for good.
	Key     string       `cbor:"2,keyasint"`
	Cause   fare.Cause   `cbor:"3,keyasint"` // one that Settles
	Account fare.Account `cbor:"4,keyasint"`
	// Amount is negative to undo an earlier one.
	Amount    int64  `cbor:"5,keyasint"`
	Currency  string `cbor:"6,keyasint"`
	Reason    string `cbor:"7,keyasint,omitempty"`
	Reference string `cbor:"8,keyasint,omitempty"`
	Actor     string `cbor:"9,keyasint,omitempty"`
	// At is set when it is recorded.
	At int64 `cbor:"10,keyasint,omitempty"`
}

// body is what a retry must repeat.
func (x Settlement) body() Settlement {
	x.ID, x.Actor, x.At = "", "", 0
	return x
}

// SettlementKey is the name under whose hash a PeopleStore notes the key of an erased settlement, so that no retry is posted again.
func SettlementKey(account fare.Account, key string) Person {
	return Person{Role: "settlement", ID: string(account) + "/" + key} // no account has a slash
}

func (s *step) recordSettlement(x Settlement) Result {
	if first := s.Settlement(x.Account, x.Key); first != nil {
		if first.body() != x.body() {
			return Result{Refusal: refuse(KeyReused, "this Idempotency-Key was already used for a different settlement of %s", x.Account)}
		}
		return Result{Settlement: first}
	}
	if s.Erased(SettlementKey(x.Account, x.Key)) != 0 {
		return Result{Refusal: refuse(PersonErased, "this Idempotency-Key was used for a settlement of somebody who has since been erased")}
	}
	if role, id, _ := strings.Cut(string(x.Account), ":"); s.Freeze().All(Party(role), id) != nil {
		return Result{Refusal: beingErased(Party(role))}
	}
	x.At = s.now
	lines := fare.Move(x.Amount, fare.External, x.Account)
	if x.Cause == fare.ForDriverPayout || x.Cause == fare.ForRiderPayout {
		lines = fare.Move(x.Amount, x.Account, fare.External)
	}
	s.PutSettlement(&x)
	s.Post(fare.Posting{
		TripID: x.ID, Number: 1, At: x.At, Cause: x.Cause, Currency: x.Currency, Lines: lines,
		Reason: x.Reason, Reference: x.Reference, Actor: x.Actor,
	})
	s.Emit(Event{Kind: EventSettlementRecorded, RecordID: x.ID, Number: 1, Settlement: &x})
	return Result{Settlement: &x}
}
