package dispatch

import (
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// The refusals that concern stops and hand-overs.
const (
	StopNotFound Code = "stop_not_found"
	StopsPending Code = "stops_pending"
	PINRequired  Code = "pin_required"
	WrongPIN     Code = "wrong_pin"
	PINLocked    Code = "pin_locked"
)

// The Kinds of a Visit's Event.
const (
	EventStopDone   = "trip.stop_done"
	EventStopFailed = "trip.stop_failed"
)

// maxGuesses is how many different wrong answers lock a PIN.
const maxGuesses = 5

// Visit marks a stop, in the trip's partition. It is of Version2.
type Visit struct {
	TripID   string `cbor:"1,keyasint"`
	DriverID string `cbor:"2,keyasint"`
	// StopID is 0 for the drop-off, whose Mark must be Returned.
	StopID int    `cbor:"3,keyasint,omitempty"`
	Mark   Mark   `cbor:"4,keyasint"`
	PIN    string `cbor:"5,keyasint,omitempty"`
	// Token and Call are as in an Act.
	Token Token `cbor:"6,keyasint"`
	Call  Token `cbor:"7,keyasint"`
	// Terms are the leader's for the way back, of the trip at TripVersion.
	Terms       *fare.Terms `cbor:"8,keyasint,omitempty"`
	TripVersion int64       `cbor:"9,keyasint,omitempty"`
}

// guess is a wrong answer for a PIN. Stops with the same PIN share their guesses, and a new PIN has none.
type guess struct {
	PIN   string `cbor:"1,keyasint"`
	Given string `cbor:"2,keyasint"`
}

// TurnsBack reports whether the visit is the first to send a parcel of the trip back.
func (v *Visit) TurnsBack(t *Trip) bool { return v.Mark.Returned && !t.Returning }

// TurnedBack is the trip's request with the drop-off as its last stop, and the pickup as its drop-off.
func (t *Trip) TurnedBack() Request {
	r := t.Request
	r.Stops = with(r.Stops, Via{ID: t.lastStopID() + 1, Point: r.Dropoff, Place: r.Details.Dropoff, PIN: r.Details.PIN})
	r.Dropoff, r.Details.Dropoff, r.Details.PIN = r.Pickup, r.Details.Pickup, ""
	return r
}

func (s *step) visit(v *Visit) Result {
	t := s.editTrip(v.TripID)
	switch {
	case t == nil:
		return Result{Refusal: refuse(TripNotFound, "there is no trip %s", v.TripID)}
	case slices.Contains(t.Done, v.Token) || v.repeats(t):
		return Result{Trip: t}
	}
	if refusal := v.check(t); refusal != nil {
		if !t.Status.Finished() {
			t.Denied = remember(t.Denied, v.Call)
			s.PutTrip(t)
		}
		return Result{Refusal: refusal}
	}
	if v.TurnsBack(t) {
		if v.TripVersion != t.Version {
			return Result{Refusal: refuse(StaleBill, "the trip has changed since the way back was quoted")}
		}
		t.Request, t.Terms, t.Returning = t.TurnedBack(), v.Terms, true
	}
	mark, kind := v.Mark, EventStopDone
	if mark.At, mark.Version = t.actedAt(0, s.now), t.Version+1; mark.Failed {
		kind = EventStopFailed
	}
	t.Stops, t.Done = slices.Clone(t.Stops), remember(t.Done, v.Token)
	t.Stops[v.index(t)].Mark = &mark
	s.revise(t, kind)
	return Result{Trip: t}
}

// index is the position of the visit's stop, or -1. The drop-off is a stop once the trip has turned back.
func (v *Visit) index(t *Trip) int {
	if v.StopID == 0 && t.Returning {
		return len(t.Stops) - 1
	}
	return slices.IndexFunc(t.Stops, func(stop Via) bool { return stop.ID == v.StopID })
}

// repeats reports whether the driver has already said the same of the stop.
func (v *Visit) repeats(t *Trip) bool {
	i := v.index(t)
	if i < 0 || t.DriverID != v.DriverID || t.Stops[i].pending() {
		return false
	}
	return t.Stops[i].Mark.Failed == v.Mark.Failed && t.Stops[i].Mark.Returned == v.Mark.Returned
}

// check notes a wrong PIN in the trip.
func (v *Visit) check(t *Trip) *Refusal {
	switch i := v.index(t); {
	case t.Status.Assigned() && t.DriverID != v.DriverID:
		return refuse(WrongDriver, "the trip is with another driver")
	case t.Status != InProgress:
		return refuse(WrongState, "cannot mark a stop of a trip that is %s", t.Status)
	case v.Mark.Returned && t.Kind != Delivery:
		return refuse(WrongState, "only a delivery's parcel can be returned, and this trip is a %s", t.Kind)
	case slices.Contains(t.Denied, v.Call):
		return refuse(WrongState, "the trip did not allow this when the request arrived")
	case v.StopID == 0 && t.Returning:
		return refuse(WrongState, "the trip is on its way back already")
	case v.StopID == 0:
		return nil
	case i < 0:
		return refuse(StopNotFound, "the trip has no stop %d", v.StopID)
	case !t.Stops[i].pending():
		return refuse(WrongState, "stop %d has been marked otherwise", v.StopID)
	case v.Mark.Failed:
		return nil
	default:
		return t.checkPIN(t.Stops[i].PIN, v.PIN)
	}
}

// checkHandover judges a driver's action at the drop-off, and notes a wrong PIN in the trip.
func (a *Act) checkHandover(t *Trip) *Refusal {
	if a.By != ByDriver || a.Action != Complete && a.Action != Fail {
		return nil
	}
	if i := slices.IndexFunc(t.Stops, Via.pending); i >= 0 {
		return refuse(StopsPending, "stop %d must first be marked done or failed", t.Stops[i].ID)
	}
	if a.Action == Fail {
		return nil
	}
	return t.checkPIN(t.Details.PIN, a.PIN)
}

// EndsDrive reports whether the driver ends a trip that is billed by the way it went.
// A run has served its stops, even if its last hand-over fails.
func (a *Act) EndsDrive(t *Trip) bool {
	return a.By == ByDriver && t.Status == InProgress && (a.Action == Complete || a.Action == Fail && len(t.Stops) > 0)
}

func (t *Trip) checkPIN(pin, given string) *Refusal {
	left := func() int {
		return maxGuesses - len(without(t.Guesses, func(g guess) bool { return g.PIN != pin }))
	}
	switch {
	case pin == "":
		return nil
	case left() <= 0:
		return refuse(PINLocked, "the PIN was wrong %d times, and is locked until an edit of the trip changes or removes it", maxGuesses)
	case given == pin:
		return nil
	case given == "":
		return refuse(PINRequired, "this hand-over needs the recipient's PIN, as proof.pin")
	}
	// A retry is no new guess.
	wrong := guess{PIN: pin, Given: given}
	t.Guesses = with(without(t.Guesses, func(g guess) bool { return g == wrong || !t.hasPIN(g.PIN) }), wrong)
	return refuse(WrongPIN, "the PIN is wrong; tries left: %d", left())
}

func (t *Trip) hasPIN(pin string) bool {
	return t.Details.PIN == pin || slices.ContainsFunc(t.Stops, func(v Via) bool { return v.PIN == pin })
}
