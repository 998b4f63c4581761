package dispatch

import (
	"cmp"
	"slices"
)

const (
	// pendingMs is how long a driver's home has to answer a Hold.
	pendingMs = 2000
	// bookingLeadMs is how long before its pickup time a scheduled trip starts to
	// search, unless a distant car must set out sooner.
	bookingLeadMs = 5 * 60 * 1000

	maxHistory = 200
	maxLapsed  = 64
	// maxExcluded is how many drivers may turn a trip down before it ends unmatched.
	maxExcluded = 256
)

// The reasons that the rules themselves give in a trip's history.
const (
	reasonDeclined      = "declined"
	reasonOfferExpired  = "offer_expired"
	reasonDriverOffline = "driver_offline"
	reasonPlanChanged   = "plan_changed"
	reasonSearchTimeout = "search_timeout"
	reasonAllDeclined   = "too_many_declines"
)

// Round is one pass of the matcher over a partition's trips. The rules check
// every entry again, and skip those that no longer apply.
type Round struct {
	// Due lists trips whose Deadline has passed.
	Due             []string  `cbor:"1,keyasint,omitempty"`
	Pairings        []Pairing `cbor:"2,keyasint,omitempty"`
	OfferTimeoutMs  int64     `cbor:"3,keyasint"`
	SearchTimeoutMs int64     `cbor:"4,keyasint"`
	// Unserved holds, by trip, the last candidates of those in Due whose search is over.
	Unserved map[string][]Candidate `cbor:"5,keyasint,omitempty"`
}

// Pairing proposes a driver for a trip.
type Pairing struct {
	TripID   string `cbor:"1,keyasint"`
	DriverID string `cbor:"2,keyasint"`
	// Attempt is the number after the trip's latest, as the matcher saw it.
	Attempt    int         `cbor:"3,keyasint"`
	Slot       Slot        `cbor:"4,keyasint,omitzero"`
	Promise    Promise     `cbor:"5,keyasint,omitzero"`
	Estimate   Estimate    `cbor:"6,keyasint,omitzero"`
	Candidates []Candidate `cbor:"7,keyasint,omitempty"`
	// Wake lets a Scheduled trip be paired, since its car must set out now.
	Wake bool `cbor:"8,keyasint,omitempty"`
}

// Waiting reports whether the trip needs a driver and is asking none.
func (t *Trip) Waiting() bool { return t.Status == Searching && !t.Attempt.Live() && !t.Assigning() }

// Deadline is when a Round must next look at the trip, or 0 if only people can
// move it on. An open offer may outlast the search timeout.
func (t *Trip) Deadline(searchTimeoutMs int64) int64 {
	switch {
	case t.Assigning():
		return t.Assignment.Attempt.Since + pendingMs
	case t.Status == Scheduled:
		return t.searchAt()
	case t.Attempt.State == AttemptPending:
		return t.Attempt.Since + pendingMs
	case t.Status == Searching:
		return t.SearchFrom + searchTimeoutMs
	case t.Status == Offered:
		return t.Attempt.ExpiresAt
	default:
		return 0
	}
}

func (r Request) searchAt() int64 { return max(0, r.NotBefore()-bookingLeadMs) }

func (s *step) create(t *Trip) {
	// An action that overtook the Create has brought the trip with it.
	if s.Trip(t.ID) == nil {
		s.PutTrip(t)
	}
}

func (s *step) round(r *Round) {
	for _, id := range r.Due {
		if t := s.editTrip(id); t != nil {
			if deadline := t.Deadline(r.SearchTimeoutMs); deadline != 0 && deadline <= s.now {
				if t.Waiting() {
					s.explain(t, r.Unserved[id])
				}
				s.timeOut(t)
				s.PutTrip(t)
			}
		}
	}
	for _, p := range r.Pairings {
		s.pair(p, r.OfferTimeoutMs)
	}
}

func (s *step) pair(p Pairing, offerTimeoutMs int64) {
	t := s.editTrip(p.TripID)
	if t == nil || p.Attempt != t.NextAttempt() || slices.Contains(t.Excluded, p.DriverID) || s.frozen("", p.DriverID) != nil {
		return
	}
	if t.Status == Scheduled && p.Wake {
		s.change(t, Change{Status: Searching, By: BySystem})
	}
	if !t.Waiting() {
		return
	}
	t.Attempt = s.newAttempt(p, offerTimeoutMs)
	s.explain(t, p.Candidates)
	s.PutTrip(t)
	hold := t.toDriver(msgHold)
	hold.Slot, hold.Hold = p.Slot, t.newHold(t.Attempt)
	s.send(hold)
}

func (s *step) newAttempt(p Pairing, offerTimeoutMs int64) Attempt {
	return Attempt{
		Number: p.Attempt, DriverID: p.DriverID, State: AttemptPending, Since: s.now, ExpiresAt: s.now + offerTimeoutMs,
		Joined: p.Slot != Slot{}, Promise: p.Promise, Estimate: p.Estimate,
	}
}

func (t *Trip) newHold(a Attempt) *Hold {
	h := &Hold{TripID: t.ID, Attempt: a.Number, Stage: Offered, ExpiresAt: a.ExpiresAt, Promise: a.Promise, Hailed: t.Hailed, Returning: t.Returning}
	h.describe(&t.Request)
	return h
}

func (s *step) timeOut(t *Trip) {
	switch {
	case t.Assigning():
		s.dropAssignment(t, t.unanswered())
	case t.Status == Scheduled:
		s.change(t, Change{Status: Searching, By: BySystem})
	case t.Attempt.State == AttemptPending:
		t.lapse()
		s.endAttempt(t, forfeitNone)
	case t.Status == Searching:
		s.finish(t, Change{Status: Unmatched, By: BySystem, Reason: reasonSearchTimeout})
	default:
		t.lapse()
		s.searchAgain(t, Change{By: BySystem, Reason: reasonOfferExpired})
	}
}

// answered takes Held or Refused. A Held that comes too late needs no reply:
// the attempt's Release was sent when it ended, and follows its Hold.
func (s *step) answered(m *Message) {
	t := s.editTrip(m.TripID)
	if t != nil && t.Assigning() && t.Assignment.Attempt.Number == m.Attempt {
		s.assigned(t, m)
		return
	}
	if t == nil || t.Attempt.Number != m.Attempt || t.Attempt.State != AttemptPending {
		return
	}
	t.Attempt.State, t.Attempt.Since = AttemptRefused, s.now
	if m.Type == msgHeld {
		t.Attempt.State, t.DriverID, t.Vehicle = AttemptHeld, t.Attempt.DriverID, m.Vehicle
		s.change(t, Change{Status: Offered, By: BySystem})
	}
	s.PutTrip(t)
}

func (s *step) withdraw(m *Message) {
	if t := s.editTrip(m.TripID); t != nil && t.Attempt.Number == m.Attempt && t.Status == Offered {
		t.lapse()
		s.searchAgain(t, Change{By: ByDriver, Reason: cmp.Or(m.Reason, reasonDriverOffline)})
		s.PutTrip(t)
	}
}

// lapse moves the attempt's driver to the back of those who did not answer.
func (t *Trip) lapse() {
	driverID := t.Attempt.DriverID
	t.Lapsed = keepNewest(without(t.Lapsed, func(id string) bool { return id == driverID }), driverID, maxLapsed)
}

func (s *step) searchAgain(t *Trip, c Change) {
	s.endAttempt(t, forfeitOf(c))
	c.Status = Searching
	s.change(t, c)
	t.DriverID, t.Vehicle = "", nil
	if len(t.Excluded) >= maxExcluded {
		s.finish(t, Change{Status: Unmatched, By: BySystem, Reason: reasonAllDeclined})
	}
}

func (s *step) finish(t *Trip, c Change) {
	s.endAttempt(t, forfeitNone)
	s.dropAssignment(t, tooLateToAssign(c.Status))
	t.Assignment, t.Guesses = nil, nil
	s.change(t, c)
	s.post(t)
	t.Excluded, t.Lapsed, t.Denied, t.Terms = nil, nil, nil, t.Terms.Booked()
	s.send(Message{Type: MsgClose, TripID: t.ID, RiderID: t.RiderID})
}

func (s *step) endAttempt(t *Trip, f forfeit) {
	if t.Attempt.Live() {
		t.Attempt.State, t.Attempt.Since, t.Proposal = AttemptOver, s.now, nil
		release := t.toDriver(msgRelease)
		release.Forfeit = f
		s.send(release)
	}
}

func (t *Trip) toDriver(kind MessageType) Message {
	return Message{Type: kind, TripID: t.ID, Attempt: t.Attempt.Number, DriverID: t.Attempt.DriverID}
}

// change is the one place where a trip's status changes.
func (s *step) change(t *Trip, c Change) {
	c.At, c.DriverID = t.actedAt(c.At, s.now), t.DriverID
	if received := t.actedAt(0, s.now); c.At < received {
		c.ReceivedAt = received
	}
	t.Status = c.Status
	t.Version++
	t.History = with(t.History, c)
	if len(t.History) > maxHistory {
		t.History = slices.Delete(t.History, 1, 2)
	}
}

// actedAt keeps the time that a driver claims, if any, between the last change and now.
func (t *Trip) actedAt(claimed, now int64) int64 {
	// CreatedAt comes from the clock of the rider's home, which may be ahead.
	if now = max(now, t.CreatedAt); claimed == 0 {
		return now
	}
	return min(max(claimed, t.History[len(t.History)-1].At), now)
}

// editTrip returns a copy whose fields may be set, or nil.
func (s *step) editTrip(id string) *Trip {
	if stored := s.Trip(id); stored != nil {
		return new(*stored)
	}
	return nil
}
