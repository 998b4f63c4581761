package dispatch

import "slices"

// Revised gives a copy of the driver with one hold replaced, or says why the driver cannot have that.
func (d *Driver) Revised(next *Hold) (*Driver, *Refusal) {
	h := d.Hold(next.TripID)
	if h == nil || h.Attempt != next.Attempt || d.reserved() {
		return nil, refuse(StaleEdit, "the driver's plan is changing")
	}
	revised := *d
	revised.Holds = slices.Clone(d.Holds)
	*revised.Hold(h.TripID) = h.revised(next)
	switch needsMore := next.Seats > h.Seats || !hasAll(h.Requires, next.Requires); {
	case !needsMore:
	case next.Seats > d.Seats():
		return nil, refuse(DoesNotFit, "the driver's car has %d seats, and the trip would need %d", d.Seats(), next.Seats)
	case !hasAll(d.Tags(), next.Requires):
		return nil, refuse(DoesNotFit, "the driver's car lacks the tags %q", without(next.Requires, func(tag string) bool { return slices.Contains(d.Tags(), tag) }))
	case d.Refit != nil:
		return nil, refuse(DoesNotFit, "the driver's car is about to lose seats or tags")
	case !revised.drivable():
		return nil, refuse(DoesNotFit, "the driver's car has no room for %d seats beside its other trips", next.Seats)
	}
	return &revised, nil
}

// revised is what the trip says of a hold, with what only the home knows of it.
func (h Hold) revised(next *Hold) Hold {
	r := *next
	r.Stage, r.ExpiresAt, r.Withdrawn, r.BoardedAt, r.Alone = h.Stage, h.ExpiresAt, h.Withdrawn, h.BoardedAt, h.Alone
	r.PickupRank, r.DropoffRank = h.PickupRank, h.DropoffRank
	return r
}

// reserved reports whether an edit is under way. Until it ends, the plan takes no other edit or trip, and the car stays as it is.
func (d *Driver) reserved() bool {
	return slices.ContainsFunc(d.Holds, func(h Hold) bool { return h.Reserved > 0 })
}

func (s *step) reserve(m *Message) {
	answer := Message{Type: msgNotReserved, TripID: m.TripID, Attempt: m.Attempt, DriverID: m.DriverID}
	d := s.editDriver(m.DriverID)
	if _, refusal := d.Revised(m.Hold); refusal == nil && d.PlanVersion == m.Slot.PlanVersion {
		d.Hold(m.TripID).Reserved, answer.Type = m.Hold.Seats, msgReserved
		s.putPlan(d)
	}
	s.send(answer)
}

func (s *step) reviseHold(m *Message) {
	d := s.editDriver(m.DriverID)
	i := slices.IndexFunc(d.Holds, m.names)
	if i < 0 {
		return
	}
	turnsBack := m.Hold.Returning && !d.Holds[i].Returning
	if d.Holds[i] = d.Holds[i].revised(m.Hold); turnsBack {
		d.serveLast(i)
	}
	s.putPlan(d)
}

// serveLast moves a hold's drop-off behind all other stops, if there is room to carry it that far.
func (d *Driver) serveLast(i int) {
	rank := d.Holds[i].DropoffRank
	for _, h := range d.Holds {
		d.Holds[i].DropoffRank = max(d.Holds[i].DropoffRank, h.DropoffRank+1)
	}
	if !d.drivable() {
		d.Holds[i].DropoffRank = rank
	}
}
