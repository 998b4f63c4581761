package dispatch

import (
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// Act is a person's action on a trip, in the trip's partition.
type Act struct {
	TripID   string `cbor:"1,keyasint"`
	Action   Action `cbor:"2,keyasint"`
	By       Party  `cbor:"3,keyasint"`
	DriverID string `cbor:"4,keyasint,omitempty"`
	OfferID  string `cbor:"5,keyasint,omitempty"` // if set, the action is for that offer only
	Reason   string `cbor:"6,keyasint,omitempty"`
	// Token is remembered on success: the same token then succeeds again and
	// changes nothing. A client may keep it across its retries.
	Token Token `cbor:"7,keyasint"`
	// Call is remembered on refusal, so that a late copy of a refused command
	// cannot take effect. It is random for each call.
	Call Token `cbor:"8,keyasint"`
	// Booked is the trip from a MsgCreate that may still be on its way.
	Booked *Trip `cbor:"9,keyasint,omitempty"`
	// Boarded is the attempt for which a Board has succeeded.
	Boarded int `cbor:"10,keyasint,omitempty"`
	// Factor is a Start's: that of the trip's tariff, by the proposer's clock. Zero means the quote's.
	Factor fare.Ratio `cbor:"41,keyasint,omitempty"`
	// WaitedMs is a Start's: what Waited gave the leader.
	WaitedMs int64 `cbor:"170,keyasint,omitempty"`
	// Reading is the metered drive of a Complete with no Bill. Nil means that there is no usable trail.
	Reading *fare.Reading `cbor:"50,keyasint,omitempty"`
	// Bill is nil under Version1, where the rules bill by the clock.
	Bill *Bill `cbor:"51,keyasint,omitempty"`
	// PhoneAt is when the driver says that it happened, or 0 for now. The leader
	// turns it into At, which is on the cluster's clock.
	PhoneAt int64 `cbor:"52,keyasint,omitempty"`
	At      int64 `cbor:"53,keyasint,omitempty"`
	// Actor names the operator, for the history.
	Actor string `cbor:"85,keyasint,omitempty"`
	// Proof and PIN are for the drop-off.
	Proof *Proof `cbor:"110,keyasint,omitempty"`
	PIN   string `cbor:"111,keyasint,omitempty"`
}

// Fits reports whether the trip's status and driver are those that the action expects.
func (a *Act) Fits(t *Trip) bool {
	if a.By != ByDriver {
		return a.Action == Cancel || a.allowedIn(t.Status)
	}
	return t.DriverID == a.DriverID && a.allowedIn(t.Status)
}

// MustWait reports whether the action comes from a driver whose home has not
// yet answered the trip's Hold. Heartbeats show an offer from the hold on, so a
// quick driver can get here before Held does.
func (a *Act) MustWait(t *Trip) bool {
	return a.By == ByDriver && t.Asking(a.DriverID) && a.allowedIn(Offered)
}

func (s *step) act(a *Act) Result {
	if a.Booked != nil {
		s.create(a.Booked)
	}
	t := s.editTrip(a.TripID)
	switch {
	case t == nil:
		return Result{Refusal: refuse(TripNotFound, "there is no trip %s", a.TripID)}
	case slices.Contains(t.Done, a.Token):
		return Result{Trip: t}
	case a.MustWait(t):
		return Result{Refusal: refuse(OfferPending, "the offer is not confirmed yet")}
	case a.MustBoard(t):
		return Result{Trip: t, Refusal: refuse(NotBoarded, "the driver's plan has not been checked yet")}
	case a.repeats(t):
		if !t.Status.Finished() {
			// A late copy must not accept, say, a later offer to the same driver.
			t.Done = remember(t.Done, a.Token)
			s.PutTrip(t)
		}
		return Result{Trip: t}
	}

	refusal := a.check(t, s.now)
	if refusal == nil {
		refusal = a.checkHandover(t)
	}
	if refusal != nil {
		if !t.Status.Finished() {
			t.Denied = remember(t.Denied, a.Call)
			s.PutTrip(t)
		}
		return Result{Refusal: refusal}
	}
	if a.Bill != nil && a.Bill.TripVersion != t.Version && a.MayCharge(t) {
		return Result{Refusal: refuse(StaleBill, "the trip has changed since it was billed")}
	}
	t.Done = remember(t.Done, a.Token)
	s.perform(t, a)
	s.PutTrip(t)
	return Result{Trip: t}
}

// repeats reports whether the same person's same action led to the trip's state.
func (a *Act) repeats(t *Trip) bool {
	last := t.History[len(t.History)-1]
	if last.Action != a.Action || last.By != a.By {
		return false
	}
	if a.By != ByDriver {
		return true
	}
	// A trip that searches again may already be on its next attempt.
	return last.DriverID == a.DriverID && (t.Status == Searching || a.forOffer(t))
}

func (a *Act) forOffer(t *Trip) bool {
	return a.OfferID == "" || a.OfferID == offerID(t.ID, t.Attempt.Number)
}

func (a *Act) check(t *Trip, now int64) *Refusal {
	driver, allowed := a.By == ByDriver, a.allowedIn(t.Status)
	switch {
	case t.Status.Finished():
		return refuse(WrongState, "cannot %s a trip that is %s", a.Action, t.Status)
	case a.By == ByRider && !allowed:
		return refuse(WrongState, "only an operator can cancel a trip that has started")
	case driver && t.Status.Assigned() && t.DriverID != a.DriverID:
		return refuse(WrongDriver, "the trip is with another driver")
	case driver && !allowed:
		return refuse(WrongState, "a driver cannot %s a trip that is %s", a.Action, t.Status)
	case !allowed:
		return refuse(WrongState, "cannot %s a trip that is %s; cancel it instead", a.Action, t.Status)
	case a.Action == Fail && t.Kind != Delivery:
		return refuse(WrongState, "only a delivery can fail, and this trip is a %s", t.Kind)
	case driver && !a.forOffer(t):
		return refuse(OfferExpired, "offer_id is not the trip's current offer")
	case a.Action == Accept && now >= t.Attempt.ExpiresAt:
		return refuse(OfferExpired, "the offer has expired")
	case slices.Contains(t.Denied, a.Call):
		return refuse(WrongState, "the trip did not allow %s when this request arrived", a.Action)
	}
	return nil
}

func (s *step) perform(t *Trip, a *Act) {
	c := Change{By: a.By, Action: a.Action, Reason: a.Reason, Actor: a.Actor, At: a.At}
	s.actAs(a.Actor)
	t.Proof = a.Proof // only the last action has any
	switch {
	case a.Action == Accept:
		s.advance(t, Accepted, c)
	case a.Action == Arrive:
		s.advance(t, Arrived, c)
	case a.Action == Start:
		t.StartFactor, t.WaitedMs = a.Factor, a.WaitedMs
		s.dropAssignment(t, tooLateToAssign(InProgress))
		s.advance(t, InProgress, c)
	case a.Action == Complete:
		c.Status = Completed
		if a.Bill != nil && a.Bill.End != nil {
			t.Dropoff = *a.Bill.End
		}
		s.bill(t, a)
		s.finish(t, c)
	case a.By == ByDriver && !a.endsTrip(t):
		s.turnDown(t, c)
	default:
		c.Status = Cancelled
		s.bill(t, a)
		s.finish(t, c)
	}
}

func (s *step) bill(t *Trip, a *Act) {
	switch {
	case a.Bill == nil:
		t.Fare = s.billByClock(t, a)
	case !a.MayCharge(t): // the trip has lost its driver since
	case a.Bill.Review:
		t.Review = &Review{Status: ReviewPending}
	default:
		t.Fare = a.Bill.Fare
	}
}

// endsTrip reports whether a driver gives up on a trip that no other could serve.
func (a *Act) endsTrip(t *Trip) bool {
	return a.Action == Fail || a.Action == Cancel && a.Reason == ReasonNoShow && t.Status == Arrived
}

func (s *step) advance(t *Trip, to Status, c Change) {
	c.Status = to
	s.change(t, c)
	if to != Arrived { // arriving changes none of the driver's stops
		progress := t.toDriver(msgProgress)
		progress.Stage = to
		s.send(progress)
	}
}

// turnDown takes a driver's decline or cancel.
func (s *step) turnDown(t *Trip, c Change) {
	if c.Action == Decline && c.Reason == "" {
		c.Reason = reasonDeclined
	}
	if t.Status != Offered {
		// The rider had a car and has lost it: the search gets its full time again.
		t.SearchFrom = max(t.SearchFrom, s.now)
	}
	t.Excluded = with(t.Excluded, t.DriverID)
	s.searchAgain(t, c)
}
