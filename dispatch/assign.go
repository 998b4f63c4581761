package dispatch

import (
	"cmp"
	"slices"
)

// An operator's choice of driver goes through the same hold as any offer. The new
// hold is taken before the old is released, so a refusal costs the trip nothing:
//
//	old driver's home       trip's partition          new driver's home
//	                        Assign ------- Hold ----> holds the driver, if it fits
//	frees <--- Release ---- offered <-- Held/Refused --
//
// Until the answer, the trip goes on with its present driver. If it starts or ends
// meanwhile, that commit releases the new hold, and a late Held changes nothing.

// AssignAction marks the changes that an Assign makes. It is not among the ActionRules.
const AssignAction Action = "assign"

// reasonReassigned is why a trip leaves its driver when an Assign moves it.
const reasonReassigned = "reassigned"

// The codes that say why a driver cannot take a trip.
const (
	DriverUnavailable Code = "driver_unavailable"
	DriverBusy        Code = "driver_busy"
	VehicleUnfit      Code = "vehicle_unfit"
	// Unanswered says nothing of the driver, so a new call may succeed.
	Unanswered Code = "unavailable"
)

// Assign offers a trip to one driver, in the trip's partition. It is of Version2.
type Assign struct {
	TripID string `cbor:"1,keyasint"`
	// Pairing names the driver, and the trip's place in the driver's plan. Its Attempt is not used.
	Pairing Pairing `cbor:"2,keyasint"`
	// Unfit is the leader's finding that the driver cannot take the trip.
	Unfit          *Refusal `cbor:"3,keyasint,omitempty"`
	OfferTimeoutMs int64    `cbor:"4,keyasint"`
	// Token, Call, Booked, Actor and Reason are as an Act's.
	Token  Token  `cbor:"5,keyasint"`
	Call   Token  `cbor:"6,keyasint"`
	Booked *Trip  `cbor:"7,keyasint,omitempty"`
	Actor  string `cbor:"8,keyasint,omitempty"`
	Reason string `cbor:"9,keyasint,omitempty"`
	// Revisions is that of the trip that was fitted. After an edit, it must be fitted again.
	Revisions int64 `cbor:"110,keyasint,omitempty"`
}

// Assignment is a trip's latest Assign that asked for a hold, unless it got one.
type Assignment struct {
	// Attempt is pending, or else over. It becomes the trip's once it is held.
	Attempt Attempt `cbor:"1,keyasint"`
	Token   Token   `cbor:"2,keyasint"`
	Call    Token   `cbor:"3,keyasint"`
	Actor   string  `cbor:"4,keyasint,omitempty"`
	Reason  string  `cbor:"5,keyasint,omitempty"`
	// Refusal says why the Attempt is over.
	Refusal *Refusal `cbor:"6,keyasint,omitempty"`
}

// Assigning reports whether an Assign waits for the answer of its driver's home.
func (t *Trip) Assigning() bool { return t.Assignment != nil && t.Assignment.Attempt.Live() }

// Asking reports whether the trip waits for the answer of this driver's home.
func (t *Trip) Asking(driverID string) bool {
	return t.Attempt.State == AttemptPending && t.Attempt.DriverID == driverID || t.Assigning() && t.Assignment.Attempt.DriverID == driverID
}

// Holds reports whether the numbered attempt holds its driver, or may yet.
func (t *Trip) Holds(attempt int) bool {
	return t.Attempt.Live() && t.Attempt.Number == attempt || t.Assigning() && t.Assignment.Attempt.Number == attempt
}

// NextAttempt is a number that no hold for the trip has had.
func (t *Trip) NextAttempt() int {
	if t.Assignment != nil {
		return max(t.Attempt.Number, t.Assignment.Attempt.Number) + 1
	}
	return t.Attempt.Number + 1
}

// Awaits is the named driver, while the trip has none and that one has not passed it up.
func (t *Trip) Awaits() string {
	id := t.NamedDriverID
	if id == "" || t.Status != Scheduled && t.Status != Searching || slices.Contains(t.Excluded, id) || slices.Contains(t.Lapsed, id) {
		return ""
	}
	return id
}

// Verdict says what the trip shows of an Assign: nil if it took effect, and
// OfferPending if it is undecided, so that it may be applied again.
func (a *Assign) Verdict(t *Trip) *Refusal {
	switch {
	case slices.Contains(t.Done, a.Token):
		return nil
	case t.Status == InProgress || t.Status.Finished():
		return tooLateToAssign(t.Status)
	case !slices.Contains(t.Denied, a.Call):
		return refuse(OfferPending, "the driver's hold is not decided yet")
	case t.Assignment != nil && t.Assignment.Call == a.Call:
		return t.Assignment.Refusal
	}
	return cmp.Or(a.Unfit, refuse(DriverBusy, "driver %q could not take the trip when this request arrived", a.Pairing.DriverID))
}

// MustWait reports whether another hold must be decided first.
func (a *Assign) MustWait(t *Trip) bool { return t.Assigning() || t.Asking(a.Pairing.DriverID) }

func tooLateToAssign(status Status) *Refusal {
	return refuse(WrongState, "cannot assign a trip that is %s", status)
}

func (s *step) assign(a *Assign) Result {
	if a.Booked != nil {
		s.create(a.Booked)
	}
	t, p := s.editTrip(a.TripID), a.Pairing
	if t == nil {
		return Result{Refusal: refuse(TripNotFound, "there is no trip %s", a.TripID)}
	}
	if verdict := a.Verdict(t); verdict == nil || verdict.Code != OfferPending || a.MustWait(t) || a.Revisions != t.Revisions {
		return Result{Trip: t, Refusal: verdict}
	}
	if refusal := s.frozen("", p.DriverID); refusal != nil {
		t.Denied = remember(t.Denied, a.Call)
		s.PutTrip(t)
		return Result{Trip: t, Refusal: refusal}
	}
	switch {
	case t.DriverID == p.DriverID || t.Status == Scheduled && t.Awaits() == p.DriverID:
		t.Done = remember(t.Done, a.Token)
	case t.Status == Scheduled && (a.Unfit == nil || a.Unfit.Code != Suspended): // a hold would keep the driver from all other work until the pickup
		t.Done, t.NamedDriverID = remember(t.Done, a.Token), p.DriverID
		if t.reconsider(p.DriverID); !t.Attempt.Live() {
			t.Attempt.Number = t.NextAttempt() // a Pairing that is on its way was for another
		}
		s.change(t, Change{Status: Scheduled, By: ByOperator, Action: AssignAction, Actor: a.Actor, Reason: a.Reason})
	case a.Unfit != nil:
		t.Denied = remember(t.Denied, a.Call)
	default:
		p.Attempt = t.NextAttempt()
		attempt := s.newAttempt(p, a.OfferTimeoutMs)
		t.Assignment = &Assignment{Attempt: attempt, Token: a.Token, Call: a.Call, Actor: a.Actor, Reason: a.Reason}
		s.send(Message{Type: msgHold, TripID: t.ID, Attempt: p.Attempt, DriverID: p.DriverID, Slot: p.Slot, Hold: t.newHold(attempt), Explain: true})
	}
	s.PutTrip(t)
	return Result{Trip: t, Refusal: a.Verdict(t)}
}

// assigned takes the answer to an Assignment's Hold.
func (s *step) assigned(t *Trip, m *Message) {
	defer s.PutTrip(t)
	if m.Type == msgRefused {
		t.denyAssignment(&Refusal{Code: m.Code, Detail: m.Reason})
		return
	}
	a := t.Assignment
	t.Assignment = nil
	s.endAttempt(t, forfeitNone)
	if t.Status.Assigned() {
		// By way of Searching, as whenever a trip changes driver. The matcher must not undo the move.
		s.change(t, Change{Status: Searching, By: BySystem, Reason: reasonReassigned})
		t.Excluded, t.DriverID, t.Vehicle = with(t.Excluded, t.DriverID), "", nil
		s.PutTrip(new(*t))
	}
	t.reconsider(a.Attempt.DriverID)
	t.Done = remember(t.Done, a.Token)
	t.Attempt, t.DriverID, t.Vehicle, t.Candidates = a.Attempt, a.Attempt.DriverID, m.Vehicle, nil
	t.Attempt.State, t.Attempt.Since = AttemptHeld, s.now
	t.SearchFrom = max(t.SearchFrom, s.now) // should this driver decline, the search gets its full time
	s.change(t, Change{Status: Offered, By: ByOperator, Action: AssignAction, Actor: a.Actor, Reason: a.Reason})
}

// reconsider forgets that a driver has passed the trip up.
func (t *Trip) reconsider(driverID string) {
	chosen := func(id string) bool { return id == driverID }
	t.Excluded, t.Lapsed = without(t.Excluded, chosen), without(t.Lapsed, chosen)
}

// dropAssignment refuses the pending Assign, if there is one, and releases its hold.
func (s *step) dropAssignment(t *Trip, why *Refusal) {
	if t.Assigning() {
		asked := t.Assignment.Attempt
		s.send(Message{Type: msgRelease, TripID: t.ID, Attempt: asked.Number, DriverID: asked.DriverID})
		t.denyAssignment(why)
	}
}

func (t *Trip) denyAssignment(why *Refusal) {
	a := t.Assignment
	t.Assignment = &Assignment{Attempt: Attempt{Number: a.Attempt.Number}, Call: a.Call, Refusal: why}
	t.Denied = remember(t.Denied, a.Call)
}

func (t *Trip) unanswered() *Refusal {
	return refuse(Unanswered, "the nodes that keep driver %q did not answer in time; the request is safe to send again", t.Assignment.Attempt.DriverID)
}

// Obstacle says why a driver can take no such trip, wherever it goes in the plan, or is nil.
func (d *Driver) Obstacle(id string, seats int, requires []string) *Refusal {
	switch {
	case d != nil && d.Suspended:
		return Person{ByDriver, id}.Suspension()
	case d.IsVisitor():
		return refuse(DriverUnavailable, "driver %q has sent no position to this region, or belongs to another", id)
	case d != nil && d.Offline:
		return refuse(DriverUnavailable, "driver %q is offline", id)
	case seats > d.Seats():
		return refuse(VehicleUnfit, "the trip needs %d seats, and the car of driver %q has %d", seats, id, d.Seats())
	case !hasAll(d.Tags(), requires):
		return refuse(VehicleUnfit, "the trip requires %q, and the car of driver %q has %q", requires, id, d.Tags())
	case d == nil:
		return nil
	case d.Refit != nil:
		return refuse(DriverBusy, "the vehicle of driver %q has been edited, and takes no trip until its present ones end", id)
	case d.Deciding():
		return refuse(DriverBusy, "driver %q has yet to answer an offer", id)
	case d.Hailed():
		return refuse(DriverBusy, "driver %q is on a street hail, whose end is unknown", id)
	}
	return nil
}

// Deciding reports whether the driver, who may be nil, is held for a trip and has not accepted it.
func (d *Driver) Deciding() bool {
	return d != nil && slices.ContainsFunc(d.Holds, func(h Hold) bool { return h.Stage == Offered })
}

// explainRefusal adds to a Refused why the stored driver did not take the hold.
func (s *step) explainRefusal(answer *Message, h *Hold) {
	why := cmp.Or(s.Driver(answer.DriverID).Obstacle(answer.DriverID, h.Seats, h.Requires),
		refuse(DriverBusy, "the trips of driver %q have just changed; try again", answer.DriverID))
	answer.Code, answer.Reason = why.Code, why.Detail
}
