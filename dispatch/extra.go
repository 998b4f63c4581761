package dispatch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hailring/hailring/dispatch/fare"
)

// ExtraNotAllowed refuses an extra that the trip's tariff does not list, or an amount that it does not allow.
const ExtraNotAllowed Code = "extra_not_allowed"

// EventExtraSet is the Kind of a SetExtra's Event.
const EventExtraSet = "trip.extra_set"

// maxExtraChanges bounds the events that a trip's extras make.
const maxExtraChanges = 50

// Extra is a driver's word on what one of the tariff's extras comes to. A later one of its name replaces it.
type Extra struct {
	Name   string `cbor:"1,keyasint"`
	Amount int64  `cbor:"2,keyasint,omitempty"`
	// Version is the trip's that it made.
	Version int64 `cbor:"3,keyasint,omitempty"`
	At      int64 `cbor:"4,keyasint,omitempty"`
}

// SetExtra sets an extra of a trip in progress, in the trip's partition. It is of Version2.
type SetExtra struct {
	TripID   string `cbor:"1,keyasint"`
	DriverID string `cbor:"2,keyasint"`
	Name     string `cbor:"3,keyasint"`
	Amount   int64  `cbor:"4,keyasint,omitempty"`
	// Token and Call are as in an Act.
	Token Token `cbor:"5,keyasint"`
	Call  Token `cbor:"6,keyasint"`
}

func (s *step) setExtra(c *SetExtra) Result {
	t := s.editTrip(c.TripID)
	switch {
	case t == nil:
		return Result{Refusal: refuse(TripNotFound, "there is no trip %s", c.TripID)}
	case slices.Contains(t.Done, c.Token):
		return Result{Trip: t}
	}
	refusal := c.check(t)
	switch {
	case t.Status.Finished():
	case refusal != nil:
		t.Denied = remember(t.Denied, c.Call)
		s.PutTrip(t)
	case t.ExtraAmount(c.Name) == c.Amount: // a late copy must not undo a later amount
		t.Done = remember(t.Done, c.Token)
		s.PutTrip(t)
	default:
		t.Done = remember(t.Done, c.Token)
		t.Extras = with(t.Extras, Extra{Name: c.Name, Amount: c.Amount, Version: t.Version + 1, At: t.actedAt(0, s.now)})
		s.revise(t, EventExtraSet)
	}
	if refusal != nil {
		return Result{Refusal: refusal}
	}
	return Result{Trip: t}
}

func (c *SetExtra) check(t *Trip) *Refusal {
	switch {
	case t.Status.Assigned() && t.DriverID != c.DriverID:
		return refuse(WrongDriver, "the trip is with another driver")
	case t.Status != InProgress:
		return refuse(WrongState, "cannot set an extra of a trip that is %s", t.Status)
	case slices.Contains(t.Denied, c.Call):
		return refuse(WrongState, "the trip did not allow this when the request arrived")
	}
	var names []string
	for _, allowed := range t.AllowedExtras() {
		switch names = append(names, allowed.Name); {
		case allowed.Name != c.Name:
		case c.Amount < 0 || c.Amount > allowed.Max:
			return refuse(ExtraNotAllowed, "the amount of %s must be from 0 to %d, not %d", c.Name, allowed.Max, c.Amount)
		case c.Amount%max(allowed.Step, 1) != 0:
			return refuse(ExtraNotAllowed, "the amount of %s must be a multiple of %d, not %d", c.Name, allowed.Step, c.Amount)
		case len(t.Extras) >= maxExtraChanges && c.Amount != t.ExtraAmount(c.Name):
			return refuse(ExtraNotAllowed, "the trip's extras have been changed %d times, which is the limit", maxExtraChanges)
		default:
			return nil
		}
	}
	return refuse(ExtraNotAllowed, "the trip's tariff has no extra %q; it has %s", c.Name, cmp.Or(strings.Join(names, ", "), "none"))
}

// AllowedExtras lists those of the tariff that the trip was booked under.
func (t *Trip) AllowedExtras() []fare.Extra {
	if t.Terms == nil {
		return nil
	}
	return t.Terms.Extras
}

// ExtraAmount is the driver's last word on an extra, or 0.
func (t *Trip) ExtraAmount(name string) int64 {
	for _, e := range slices.Backward(t.Extras) {
		if e.Name == name {
			return e.Amount
		}
	}
	return 0
}
