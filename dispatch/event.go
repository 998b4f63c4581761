package dispatch

// Event is something that the feed reports. Its field numbers continue those of the stored event.
type Event struct {
	// Trip is the trip as the event left it, or nil if the event is about another record.
	Trip *Trip `cbor:"3,keyasint,omitempty"`
	// Kind is the event's type, such as "trip.edited", or empty for a change of the
	// Trip's status. A new kind needs a new Version.
	Kind string `cbor:"5,keyasint,omitempty"`
	// RecordID names the record if it is no trip.
	RecordID string `cbor:"6,keyasint,omitempty"`
	// Number tells apart the events of one Kind and Subject.
	Number int64 `cbor:"7,keyasint,omitempty"`
	// Transaction is set if the event is about the Trip's money.
	Transaction *Transaction `cbor:"160,keyasint,omitempty"`
	// Settlement is set if the event is about one.
	Settlement *Settlement `cbor:"190,keyasint,omitempty"`
	// Profile is set if the event is about one. The RecordID is then its Person, as "role:id".
	Profile *ProfileChange `cbor:"220,keyasint,omitempty"`
	// MovedTo is the region of an EventHandedOver, whose RecordID is as a Profile's.
	MovedTo string `cbor:"260,keyasint,omitempty"`
	// Erased is set if the event is about an erasure.
	Erased *ErasedTrips `cbor:"240,keyasint,omitempty"`
}

// Subject is the id of the record that the event is about. One subject's events keep their order.
func (e Event) Subject() string {
	if e.Trip != nil {
		return e.Trip.ID
	}
	if e.Kind == EventTokensRevoked { // it is partition 0's, and the person's other events are their home's
		return "tokens:" + e.RecordID
	}
	return e.RecordID
}

// Changes lists the trip as it stood after each change of status that led from
// before to after, oldest first. For a new trip, before is nil. The copies leave
// out the rules' own lists.
func Changes(before, after *Trip) []*Trip {
	if before == nil {
		return []*Trip{after.forEvent()}
	}
	count := int(after.Version - after.Revisions - before.Version + before.Revisions)
	if before.Status.Finished() || count == 0 {
		return nil
	}
	var changes []*Trip
	// One command makes two changes when the last decline allowed also ends the trip.
	for later := count - 1; later > 0; later-- {
		t := before.forEvent()
		t.Version, t.History = after.Version-int64(later), after.History[:len(after.History)-later]
		t.Status, t.DriverID, t.Vehicle = t.History[len(t.History)-1].Status, after.DriverID, after.Vehicle
		changes = append(changes, t)
	}
	return append(changes, after.forEvent())
}

func (t *Trip) forEvent() *Trip {
	c := *t
	c.Candidates, c.Excluded, c.Lapsed, c.Done, c.Denied = nil, nil, nil, nil, nil
	c.Terms, c.Assignment, c.Proposal, c.Guesses = c.Terms.Booked(), nil, nil, nil
	return &c
}
