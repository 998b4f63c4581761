package dispatch

import (
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// Only a driver's home may add to what a driver has promised, so an edit that changes the
// work of a trip with a driver takes two steps. The trip keeps it as its Proposal, and has
// the home reserve room in the plan that the edit was judged against. On the answer, the
// trip takes or drops the edit, and sends the home what the trip now is. That ends the
// reservation. A driver is thus never shown an edit that the trip does not have.

// The refusals of an edit.
const (
	// StaleEdit is not final: read the trip, and work the edit out again.
	StaleEdit     Code = "stale_edit"
	DoesNotFit    Code = "does_not_fit"
	BreaksPromise Code = "would_break_promise"
)

const (
	// EventUpdated is the Kind of an edit's Event.
	EventUpdated = "trip.updated"
	// reasonEdited marks the changes of status that an edit causes.
	reasonEdited = "edited"
	maxEdits     = 50
)

// Edit replaces a trip's request, in the trip's partition. It is of Version2.
type Edit struct {
	TripID string `cbor:"1,keyasint"`
	Basis  Basis  `cbor:"2,keyasint"`
	// Token is as in an Act. Call is random for each command, and a second copy is stale.
	Token Token  `cbor:"3,keyasint"`
	Call  Token  `cbor:"4,keyasint"`
	By    Party  `cbor:"5,keyasint"`
	Actor string `cbor:"6,keyasint,omitempty"`
	// Request and Fields come from Patched. With no Fields, only the Token is stored.
	Request Request     `cbor:"7,keyasint"`
	Fields  []string    `cbor:"8,keyasint,omitempty"`
	Terms   *fare.Terms `cbor:"9,keyasint,omitempty"`
	City    string      `cbor:"10,keyasint,omitempty"`
	// Release takes the trip from its driver. Otherwise, if the work changes, the
	// rest is what came of judging it against the driver's plan.
	Release     bool     `cbor:"11,keyasint,omitempty"`
	PlanVersion uint64   `cbor:"12,keyasint,omitempty"`
	Promise     Promise  `cbor:"13,keyasint,omitzero"`
	Estimate    Estimate `cbor:"14,keyasint,omitzero"`
}

// Basis is the state of a trip from which an Edit was worked out. A trip never returns to an earlier one.
type Basis struct {
	Version int64 `cbor:"1,keyasint"`
	Attempt int   `cbor:"2,keyasint,omitempty"`
}

// Edited records who changed what.
type Edited struct {
	Version int64    `cbor:"1,keyasint"`
	At      int64    `cbor:"2,keyasint"`
	By      Party    `cbor:"3,keyasint"`
	Actor   string   `cbor:"4,keyasint,omitempty"`
	Fields  []string `cbor:"5,keyasint"`
}

// EditedAt is when one of the fields was last edited, or 0.
func (t *Trip) EditedAt(fields ...string) int64 {
	for _, e := range slices.Backward(t.Edits) {
		if slices.ContainsFunc(fields, func(field string) bool { return slices.Contains(e.Fields, field) }) {
			return e.At
		}
	}
	return 0
}

// Basis is for an Edit of the trip as it is.
func (t *Trip) Basis() Basis { return Basis{Version: t.Version, Attempt: t.Attempt.Number} }

// AwaitsHome reports whether a driver's home owes the trip an answer. An Edit must wait for it.
func (t *Trip) AwaitsHome() bool {
	return t.Proposal != nil || t.Attempt.State == AttemptPending || t.Assigning()
}

// Postpones reports whether a new request puts the pickup off until it is too early to search.
func (t *Trip) Postpones(r Request, now int64) bool {
	return r.NotBefore() > t.NotBefore() && r.searchAt() > now
}

// edit gives no Refusal for an edit that has become the Proposal. It has taken
// effect once, and only if, the trip has its Token.
func (s *step) edit(e *Edit) Result {
	t := s.editTrip(e.TripID)
	switch {
	case t != nil && slices.Contains(t.Done, e.Token):
		return Result{Trip: t}
	case t == nil || t.Status.Finished() || slices.Contains(t.Denied, e.Call):
		return Result{Refusal: refuse(StaleEdit, "the trip has changed")}
	}
	defer s.PutTrip(t)
	t.Denied = remember(t.Denied, e.Call)
	switch {
	case e.Basis != t.Basis() || t.AwaitsHome():
		return Result{Refusal: refuse(StaleEdit, "the trip has changed")}
	case len(e.Fields) == 0:
		t.Done = remember(t.Done, e.Token)
	case t.Attempt.Live() && !e.Release && !t.SameWork(e.Request):
		t.Proposal = e
		reserve := t.toDriver(msgReserve)
		reserve.Slot.PlanVersion, reserve.Hold = e.PlanVersion, t.HoldFor(e.Request)
		s.send(reserve)
	default:
		s.takeEdit(t, e)
	}
	return Result{Trip: t}
}

// proposalAnswered takes Reserved or NotReserved. An attempt that has ended has no
// Proposal, and its Release has ended the reservation.
func (s *step) proposalAnswered(m *Message) {
	t := s.editTrip(m.TripID)
	if t == nil || t.Proposal == nil || t.Attempt.Number != m.Attempt {
		return
	}
	e := t.Proposal
	// An Assign that has begun meanwhile has asked its driver for the trip as it is.
	if t.Proposal = nil; m.Type == msgReserved && e.Basis == t.Basis() && !t.Assigning() {
		dueAt := t.Attempt.Estimate.PickupAt
		t.Attempt.Promise, t.Attempt.Estimate = e.Promise, e.Estimate
		if e.Request.Pickup == t.Pickup && e.Request.NotBefore() == t.NotBefore() { // a late car stays late
			t.Attempt.Estimate.PickupAt = dueAt
		}
		s.takeEdit(t, e)
	} else if m.Type == msgReserved {
		s.tellDriver(t)
	}
	s.PutTrip(t)
}

func (s *step) takeEdit(t *Trip, e *Edit) {
	if e.Release && t.Status.Assigned() {
		s.searchAgain(t, Change{By: BySystem, Reason: reasonEdited})
		if s.PutTrip(new(*t)); t.Status.Finished() {
			return
		}
	}
	postponed := t.Postpones(e.Request, s.now)
	if !t.SameWork(e.Request) {
		t.SearchFrom = max(s.now, e.Request.NotBefore())
		if !t.Attempt.Live() {
			t.Attempt.Number = t.NextAttempt() // a Pairing that is on its way was for the old work
		}
	}
	if at := e.Request.searchAt(); at != t.searchAt() {
		s.send(Message{Type: msgReschedule, TripID: t.ID, RiderID: t.RiderID, SearchAt: at})
	}
	t.RetiredStopID = t.lastStopID()
	named := t.NamedDriverID
	t.Request, t.Terms, t.City, t.Done = e.Request, e.Terms, e.City, remember(t.Done, e.Token)
	if s.version >= Version3 { // an erasure may have renamed that driver since the edit was worked out
		t.NamedDriverID = named
	}
	t.Edits = keepNewest(t.Edits, Edited{Version: t.Version + 1, At: t.actedAt(0, s.now), By: e.By, Actor: e.Actor, Fields: e.Fields}, maxEdits)
	s.revise(t, EventUpdated)

	if t.Status == Searching && postponed {
		s.change(t, Change{Status: Scheduled, By: BySystem, Reason: reasonEdited})
	} else if t.Status == Scheduled && t.searchAt() <= s.now {
		s.change(t, Change{Status: Searching, By: BySystem, Reason: reasonEdited})
	}
}

// revise makes a version that is no change of status, with its event.
func (s *step) revise(t *Trip, kind string) {
	t.Version, t.Revisions = t.Version+1, t.Revisions+1
	s.PutTrip(new(*t))
	s.Emit(Event{Kind: kind, Trip: t.forEvent(), Number: t.Version})
	s.tellDriver(t)
}

func (s *step) tellDriver(t *Trip) {
	if t.Attempt.Live() {
		revise := t.toDriver(msgRevise)
		revise.Hold = t.newHold(t.Attempt)
		s.send(revise)
	}
}

// HoldFor is what the trip's driver would hold, had the trip another request.
func (t *Trip) HoldFor(r Request) *Hold {
	edited := *t
	edited.Request = r
	return edited.newHold(t.Attempt)
}

func (s *step) reschedule(m *Message) {
	rider := copyOr(s.Rider(m.RiderID), Rider{})
	if i := slices.IndexFunc(rider.Open, func(open openTrip) bool { return open.ID == m.TripID }); i >= 0 {
		rider.Open = slices.Clone(rider.Open)
		rider.Open[i].SearchAt = m.SearchAt
		s.PutRider(rider)
	}
}
