package dispatch

import (
	"fmt"
	"slices"
)

// reasonRecovered marks the changes that a recovery made to a trip.
const reasonRecovered = "recovered"

// Repair is one correction to a partition that a recovery has sealed. It is of
// Version2. One field after the address is set.
type Repair struct {
	// Home is the id of the driver, rider, vehicle or airport at whose home it is
	// applied. If that is empty, it is applied in the partition of TripID.
	Home   string `cbor:"1,keyasint,omitempty"`
	TripID string `cbor:"2,keyasint,omitempty"`

	Message  *Message      `cbor:"3,keyasint,omitempty"` // stands in for one that was lost
	Trip     *course       `cbor:"4,keyasint,omitempty"`
	Driver   *driverRepair `cbor:"5,keyasint,omitempty"`
	Reopen   *openTrip     `cbor:"6,keyasint,omitempty"` // the rider's home had forgotten it
	Forget   bool          `cbor:"7,keyasint,omitempty"` // the rider's trip is lost
	Vehicle  *Registration `cbor:"8,keyasint,omitempty"`
	Movement *Movement     `cbor:"9,keyasint,omitempty"`
}

// course is how far a trip has really come.
type course struct {
	Status    Status   `cbor:"1,keyasint"`
	Attempt   Attempt  `cbor:"2,keyasint"`
	Vehicle   *Vehicle `cbor:"3,keyasint,omitempty"`
	StartedAt int64    `cbor:"4,keyasint,omitempty"`
}

// driverRepair is what a driver really has.
type driverRepair struct {
	Holds   []Hold   `cbor:"1,keyasint,omitempty"`
	Vehicle *Vehicle `cbor:"2,keyasint,omitempty"`
	Claim   uint64   `cbor:"3,keyasint,omitempty"`
}

// Resend is the repair that delivers a message without its outbox.
func Resend(m Message) Repair { return Repair{Home: m.Home(), TripID: m.TripID, Message: &m} }

func (s *step) repair(r *Repair) error {
	switch {
	case r.Message != nil:
		return s.receive(r.Message)
	case r.Trip != nil:
		s.repairTrip(r.TripID, r.Trip)
	case r.Driver != nil:
		s.repairDriver(r.Home, r.Driver)
	case r.Reopen != nil:
		rider := copyOr(s.Rider(r.Home), Rider{ID: r.Home})
		rider.Open = with(rider.Open, *r.Reopen)
		s.PutRider(rider)
	case r.Forget:
		s.forgetTrip(r.Home, r.TripID)
	case r.Vehicle != nil:
		stored := copyOr(s.Registration(r.Home), *r.Vehicle)
		if stored.Deleted { // its home has forgotten that it was registered again
			stored.Vehicle, stored.Deleted = r.Vehicle.Vehicle, false
		}
		stored.DriverID, stored.Claim = r.Vehicle.DriverID, r.Vehicle.Claim
		s.PutRegistration(stored)
	case r.Movement != nil:
		s.adopt(r.TripID, r.Movement)
	default:
		return fmt.Errorf("%w: an empty repair", ErrUnknownCommand)
	}
	return nil
}

// repairTrip takes a trip along its course one status at a time, so that its
// history and its events skip none.
func (s *step) repairTrip(id string, to *course) {
	t := s.editTrip(id)
	if t == nil || t.Status.Finished() {
		return
	}
	defer s.PutTrip(t)
	if t.Assigning() { // with no Release: the driver's own repair drops the hold, unless the course keeps it
		t.denyAssignment(t.unanswered())
	}
	status := to.Status
	if status == Completed {
		status = InProgress
	}
	if status != Cancelled {
		s.follow(t, to, status)
	}
	if to.Status.Finished() {
		s.PutTrip(new(*t))
		s.endUnseen(t)
	}
}

// follow goes along a course as far as an open status.
func (s *step) follow(t *Trip, to *course, status Status) {
	c := Change{By: BySystem, Reason: reasonRecovered, At: to.StartedAt}
	if to.Status == Searching || to.Attempt.Number != t.Attempt.Number {
		if t.Status == Accepted || t.Status == Arrived {
			t.SearchFrom = max(t.SearchFrom, s.now)
		}
		if s.endAttempt(t, forfeitNone); t.Status.Assigned() {
			s.searchAgain(t, c)
		}
		t.Attempt.Number = to.Attempt.Number
	}
	next := map[Status]Status{Scheduled: Searching, Searching: Offered, Offered: Accepted, Accepted: InProgress, Arrived: InProgress}
	for t.Status != status && next[t.Status] != "" {
		s.PutTrip(new(*t))
		if c.Status = next[t.Status]; c.Status == Offered {
			t.Attempt, t.DriverID, t.Vehicle = to.Attempt, to.Attempt.DriverID, to.Vehicle
		}
		s.change(t, c)
	}
}

// unseenEnd is what follows a status when a trip is known to have ended, but not how.
func (s Status) unseenEnd() Status {
	if s == InProgress {
		return Completed
	}
	return Cancelled
}

// endUnseen bills nothing. The fare of a ride that had started is left to an operator.
func (s *step) endUnseen(t *Trip) {
	if t.Status == InProgress && t.Terms != nil {
		t.Review = &Review{Status: ReviewPending}
	}
	s.finish(t, Change{Status: t.Status.unseenEnd(), By: BySystem, Reason: reasonRecovered})
}

func (s *step) repairDriver(id string, r *driverRepair) {
	d := s.editDriver(id)
	s.abandonClaim(d, Superseded)
	// A driver who was given a trip or a vehicle since was on shift then.
	if slices.ContainsFunc(r.Holds, func(h Hold) bool { return d.Hold(h.TripID) == nil }) {
		d.Offline = false
	}
	if r.Vehicle == nil {
		d.Vehicle, d.Refit = nil, nil
	} else if own := d.editClaims(); d.Vehicle == nil || own.Held != r.Claim {
		d.Vehicle, d.Refit, d.Offline = r.Vehicle, nil, false
		own.Held, own.Latest = r.Claim, max(own.Latest, r.Claim)
	}
	d.Holds = slices.Clone(r.Holds)
	for i, h := range d.Holds {
		if h.Stage == InProgress && h.BoardedAt == 0 {
			d.Holds[i].BoardedAt = s.now
		}
	}
	s.putPlan(d)
}

// forgetTrip frees the trip's idempotency key too, so that a retry books it again.
func (s *step) forgetTrip(riderID, tripID string) {
	rider := copyOr(s.Rider(riderID), Rider{ID: riderID})
	for _, open := range rider.Open {
		if open.ID == tripID && open.Key != "" {
			s.DeleteReceipt(riderID, open.Key)
		}
	}
	rider.Open = without(rider.Open, func(open openTrip) bool { return open.ID == tripID })
	s.PutRider(rider)
}
