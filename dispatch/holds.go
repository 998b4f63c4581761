package dispatch

import "slices"

// lapsesToPause is how many offers in a row may expire before the driver is
// taken for a dead phone whose last fix a gateway repeats.
const lapsesToPause = 3

// Shift takes a driver off duty, or back on, at the driver's home.
type Shift struct {
	DriverID string `cbor:"1,keyasint"`
	Offline  bool   `cbor:"2,keyasint,omitempty"`
	Token    Token  `cbor:"3,keyasint"`
	// VehicleID is the vehicle to go on shift in. Empty keeps the present one.
	VehicleID string `cbor:"4,keyasint,omitempty"`
	// Call is random for each call, and remembered on refusal, like Act's.
	Call Token `cbor:"5,keyasint,omitempty"`
}

func (s *step) shift(c *Shift) Result {
	d := s.editDriver(c.DriverID)
	if slices.Contains(d.Done, c.Token) {
		return Result{Driver: d}
	}
	if s.hasLeft(d) {
		return Result{Refusal: elsewhere(d)}
	}
	if refusal := s.frozen("", c.DriverID); refusal != nil {
		return Result{Refusal: refusal}
	}
	if refusal := s.shiftVehicle(d, c); refusal != nil {
		return Result{Refusal: refusal}
	}
	// Remembered even if nothing changes: a late copy could undo a later request.
	d.Done = remember(d.Done, c.Token)
	d.resume()
	if d.Offline == c.Offline {
		d.ChangedAt = s.now // a silent driver who says "available" is so again
		s.PutDriver(d)
		return Result{Driver: d}
	}

	if d.Offline = c.Offline; d.Offline {
		s.withdrawOffers(d, "")
	}
	s.putPlan(d)
	return Result{Driver: d}
}

// withdrawOffers needs no reason for a driver who went offline.
func (s *step) withdrawOffers(d *Driver, reason string) {
	for i, h := range d.Holds {
		if h.onOffer() {
			d.Holds[i].Withdrawn = true
			s.send(Message{Type: msgWithdraw, TripID: h.TripID, Attempt: h.Attempt, DriverID: d.ID, Reason: reason})
		}
	}
}

func (s *step) hold(driverID string, h Hold, at Slot, explain bool) {
	answer := Message{Type: msgRefused, TripID: h.TripID, Attempt: h.Attempt, DriverID: driverID}
	if d := s.editDriver(driverID); s.checkResidence(d) == nil && d.take(h, at) {
		s.putPlan(d)
		answer.Type, answer.Vehicle = msgHeld, d.Vehicle
	} else if explain {
		s.explainRefusal(&answer, &h)
	}
	s.send(answer)
}

func (s *step) progress(m *Message) {
	d := s.editDriver(m.DriverID)
	if i := slices.IndexFunc(d.Holds, m.names); i >= 0 {
		d.Holds[i].Stage, d.Holds[i].Withdrawn = m.Stage, false
		d.resume()
		if m.Stage == InProgress && d.Holds[i].BoardedAt == 0 {
			d.Holds[i].BoardedAt = s.now
		}
		s.putPlan(d)
	}
}

func (s *step) release(m *Message) {
	d := s.editDriver(m.DriverID)
	if i := slices.IndexFunc(d.Holds, m.names); i >= 0 {
		d.Holds = slices.Delete(d.Holds, i, i+1)
		d.QueuePlace.forfeit(m.Forfeit, s.now)
		if m.Forfeit == forfeitPlace {
			d.resume()
		} else if m.Forfeit == forfeitLapse && s.version >= Version2 {
			d.lapse(s.now)
		}
		s.putPlan(d)
	}
}

func (d *Driver) lapse(now int64) {
	if d.Lapses++; d.Lapses == lapsesToPause {
		d.Lapses, d.PausedAt = 0, now
	}
}

// resume notes that someone is at the phone.
func (d *Driver) resume() { d.Lapses, d.PausedAt = 0, 0 }

func (m *Message) names(h Hold) bool { return h.TripID == m.TripID && h.Attempt == m.Attempt }

// editDriver returns a copy whose Holds may be changed in place.
func (s *step) editDriver(id string) *Driver {
	d := copyOr(s.Driver(id), Driver{ID: id})
	d.Holds = slices.Clone(d.Holds)
	return d
}

func (s *step) putPlan(d *Driver) {
	d.PlanVersion++
	d.ChangedAt = s.now
	d.noteSharing()
	s.settleVehicle(d)
	s.keepResidence(d)
	s.putAndRequeue(d)
}
