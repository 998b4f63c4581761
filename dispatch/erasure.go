package dispatch

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/hailring/hailring/dispatch/fare"
)

// An erasure first freezes its person in every partition, so that nothing new can be
// booked, offered or owed. Only then are their trips and money checked, and their
// records swept. The freeze, like the tombstone, knows people only by their hashes.

// EventPersonErased lists the trips that an erasure has changed. Its RecordID is the person's hash.
const EventPersonErased = "person.erased"

// The codes of what holds up an erasure, and of what an erasure refuses.
const (
	TripOpen     Code = "trip_open"
	PaymentOpen  Code = "payment_open"
	MoneyOwed    Code = "money_owed"
	BeingErased  Code = "being_erased"
	PersonErased Code = "person_erased"
)

// ErasedTrips is what an EventPersonErased reports.
type ErasedTrips struct {
	TripIDs []string `cbor:"1,keyasint,omitempty"`
	// More says that another event goes on with the list.
	More bool `cbor:"2,keyasint,omitempty"`
}

// Freeze lists the people who are being erased. Partition 0 decides it, and the others
// keep a copy. It is of Version3, and is never changed in place.
type Freeze struct {
	// Version rises with each change.
	Version uint64  `cbor:"1,keyasint,omitempty"`
	Keys    Keyring `cbor:"2,keyasint,omitempty"`
	// People are sorted by hash.
	People []Frozen `cbor:"3,keyasint,omitempty"`
	// Sweep names the sweep under way, and Swept the last that has ended. They are random, or 0 for none.
	Sweep uint64 `cbor:"4,keyasint,omitempty"`
	Swept uint64 `cbor:"5,keyasint,omitempty"`
}

// Frozen is one person in a Freeze.
type Frozen struct {
	Hash PersonHash `cbor:"1,keyasint"`
	// Alias is random, so that the pseudonym cannot be worked out from the id.
	Alias uint64 `cbor:"2,keyasint,omitempty"`
	Since int64  `cbor:"3,keyasint,omitempty"`
	// Generation is the erasure's once the Sweep covers the person, and 0 until then.
	Generation int64 `cbor:"4,keyasint,omitempty"`
}

const pseudonymPrefix = "erased-"

// Pseudonym takes the place of the person's id.
func (f *Frozen) Pseudonym() string { return fmt.Sprintf("%s%016x", pseudonymPrefix, f.Alias) }

// Index gives a hash's place in People, or where it would go.
func (f *Freeze) Index(h PersonHash) (int, bool) {
	return slices.BinarySearchFunc(f.People, h, func(p Frozen, h PersonHash) int { return bytes.Compare(p.Hash[:], h[:]) })
}

// All lists a person's entries. Each region that takes a DELETE makes one, under its own key.
func (f *Freeze) All(role Party, id string) (found []*Frozen) {
	if len(f.People) == 0 || id == "" {
		return nil
	}
	for _, k := range f.Keys {
		if i, ok := f.Index(k.Hash(Person{role, id})); ok {
			found = append(found, &f.People[i])
		}
	}
	return found
}

// Find gives the latest of All, or nil for anybody who is not frozen.
func (f *Freeze) Find(role Party, id string) (latest *Frozen) {
	for _, p := range f.All(role, id) {
		if latest == nil || p.Generation > latest.Generation {
			latest = p
		}
	}
	return latest
}

// AllNamed is All for an account, an actor or a subject, which name a person as "role:id".
func (f *Freeze) AllNamed(name string) []*Frozen {
	role, id, _ := strings.Cut(name, ":")
	return f.All(Party(role), id)
}

// Account is the person's in the ledger.
func (p Person) Account() fare.Account { return fare.Account(p.String()) }

// frozen refuses new work for a rider or a driver who is being erased. Either id may be empty.
func (s *step) frozen(riderID, driverID string) *Refusal {
	switch f := s.Freeze(); {
	case f.Find(ByRider, riderID) != nil:
		return beingErased(ByRider)
	case f.Find(ByDriver, driverID) != nil:
		return beingErased(ByDriver)
	}
	return nil
}

func beingErased(role Party) *Refusal { return refuse(BeingErased, "the %s is being erased", role) }

// checkErased refuses a new debt to or of somebody who can no longer be reached. What settles an old one goes through.
func (s *step) checkErased(t *Trip, a *Amend) *Refusal {
	adjusts := a.Cause == fare.ForAdjustment
	var riderID, driverID string
	if t.AccountID == "" && (a.Cause == fare.ForTip || a.Cause == fare.ForRefund || adjusts && a.Party != ByDriver) {
		riderID = t.RiderID
	}
	if a.Cause == fare.ForTip || a.DriverShare || adjusts && a.Party == ByDriver {
		driverID = t.DriverID
	}
	switch {
	case riderID != "" && t.RiderErased:
		return refuse(PersonErased, "the trip's rider has been erased, so their account takes no %s", a.Cause)
	case driverID != "" && t.DriverErased:
		return refuse(PersonErased, "the trip's driver has been erased, so their account takes no part in a %s", a.Cause)
	}
	return s.frozen(riderID, driverID)
}

// erased reports whether the trip's rider or driver has been, or is being, erased.
func (s *step) erased(t *Trip, p Person) bool {
	return p.Role == ByRider && t.RiderErased || p.Role == ByDriver && t.DriverErased || s.Freeze().Find(p.Role, p.ID) != nil
}

// Involves lists the people whom an open trip needs: its rider, and any driver whom it has, asks or waits for.
func (t *Trip) Involves() []Person {
	people := []Person{{ByRider, t.RiderID}, {ByDriver, t.DriverID}, {ByDriver, t.Awaits()}}
	if t.Attempt.Live() {
		people = append(people, Person{ByDriver, t.Attempt.DriverID})
	}
	if t.Assigning() {
		people = append(people, Person{ByDriver, t.Assignment.Attempt.DriverID})
	}
	return people
}

// OpenMoney says what is unsettled on a finished trip, or is empty. A driver need not
// wait for a rider who does not pay, since the fare is theirs all the same.
func (t *Trip) OpenMoney(role Party) string {
	p := &t.Payment
	failed := func(x Transfer) bool {
		return x.Status == TransferFailed && (role != ByDriver || x.Cause == fare.ForTip)
	}
	switch {
	case t.ReviewStatus() == ReviewPending:
		return "a fare that is held for review"
	case p.Has(TransferPending):
		return "a pending charge or refund"
	case slices.ContainsFunc(p.Transfers, failed):
		return "a failed charge or refund, which must be retried or waived"
	case role == ByDriver:
		return ""
	case slices.ContainsFunc(p.Reversals, func(r Reversal) bool { return r.Status == DisputeOpen }):
		return "an open dispute"
	case t.Owed() > 0:
		return "an amount that the rider has yet to pay"
	case t.Owed() < 0:
		return "a refund that has yet to be paid out"
	}
	return ""
}
