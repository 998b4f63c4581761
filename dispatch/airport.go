package dispatch

import (
	"cmp"
	"slices"
)

// maxLapses is how many offers in a row may expire before a driver's place is lost.
const maxLapses = 2

// QueuePlace is a driver's claim on an airport's queue. The driver's home owns it;
// the queue, in the partition of the airport's id, is a copy kept by messages.
type QueuePlace struct {
	AirportID string `cbor:"1,keyasint"`
	// EnteredUs orders the queue. It is in Unix microseconds, since two drivers
	// can enter one after the other within a millisecond.
	EnteredUs int64 `cbor:"2,keyasint"`
	// Lapses counts the offers that have expired since the driver last accepted one.
	Lapses int `cbor:"3,keyasint,omitempty"`
}

// Ahead reports whether the place would stay behind every newcomer's, by a clock that has since been set back.
func (p QueuePlace) Ahead(now int64) bool { return Ahead(p.EnteredUs/1000, now) }

// QueueEntry is one driver in an airport's queue.
type QueueEntry struct {
	DriverID  string `cbor:"1,keyasint"`
	EnteredUs int64  `cbor:"2,keyasint"`
}

// Compare orders a queue, first in first.
func (e QueueEntry) Compare(other QueueEntry) int {
	return cmp.Or(cmp.Compare(e.EnteredUs, other.EnteredUs), cmp.Compare(e.DriverID, other.DriverID))
}

// Sighting tells a driver's home that the driver has crossed an airport's fence.
type Sighting struct {
	DriverID string `cbor:"1,keyasint"`
	// AirportID is empty for a driver who is in no airport, or has long been silent.
	AirportID string `cbor:"2,keyasint,omitempty"`
	AtUs      int64  `cbor:"3,keyasint"`
}

// forfeit is how the end of an attempt counts against the driver's QueuePlace.
type forfeit uint8

// The forfeits. Their numbers are stored and never change.
const (
	forfeitNone  forfeit = 0
	forfeitLapse forfeit = 1 // the offer expired
	forfeitPlace forfeit = 2 // the driver declined or cancelled
)

// MayQueue reports whether the driver is on shift and has accepted no trip.
func (d *Driver) MayQueue() bool {
	return d == nil || !d.OffDuty() && !slices.ContainsFunc(d.Holds, func(h Hold) bool { return h.Stage != Offered })
}

// Queued is the driver's place if the queue lists it, else the zero QueuePlace. From
// accepting a trip until its start, a driver has a QueuePlace but is not listed.
func (d *Driver) Queued() QueuePlace {
	if d == nil || !d.MayQueue() {
		return QueuePlace{}
	}
	return d.QueuePlace
}

func (s *step) sight(sightings []Sighting) {
	for _, seen := range sightings {
		d := s.editDriver(seen.DriverID)
		if s.version >= Version2 && Ahead(d.SightedUs/1000, s.now) {
			d.SightedUs = 0
		}
		if seen.AtUs <= d.SightedUs || s.frozen("", d.ID) != nil {
			continue
		}
		d.SightedUs = seen.AtUs
		if seen.AirportID != d.QueuePlace.AirportID || s.version >= Version2 && d.QueuePlace.Ahead(s.now) {
			d.QueuePlace = QueuePlace{}
			if seen.AirportID != "" && d.MayQueue() {
				d.QueuePlace = QueuePlace{AirportID: seen.AirportID, EnteredUs: seen.AtUs}
			}
		}
		s.putAndRequeue(d)
	}
}

// forfeitOf judges the change that ends a trip's attempt.
func forfeitOf(c Change) forfeit {
	switch {
	case c.Action == Decline || c.Action == Cancel:
		return forfeitPlace
	case c.Reason == reasonOfferExpired:
		return forfeitLapse
	default:
		return forfeitNone
	}
}

func (p *QueuePlace) forfeit(f forfeit, now int64) {
	if p.AirportID == "" || f == forfeitNone {
		return
	}
	if p.Lapses++; f == forfeitPlace || p.Lapses >= maxLapses {
		// Behind everyone who has entered, in this millisecond too.
		*p = QueuePlace{AirportID: p.AirportID, EnteredUs: max(now*1000+999, p.EnteredUs+1)}
	}
}

// putAndRequeue stores a driver, and tells the airports whose queues that changes.
func (s *step) putAndRequeue(d *Driver) {
	switch {
	case d.OffDuty() || slices.ContainsFunc(d.Holds, func(h Hold) bool { return h.Stage == InProgress }):
		d.QueuePlace = QueuePlace{}
	case !d.MayQueue():
		d.QueuePlace.Lapses = 0
	}
	was, is := s.Driver(d.ID).Queued(), d.Queued()
	s.PutDriver(d)
	if was.AirportID != "" && was.AirportID != is.AirportID {
		s.send(Message{Type: msgDequeue, AirportID: was.AirportID, DriverID: d.ID})
	}
	if is.AirportID != "" && (is.AirportID != was.AirportID || is.EnteredUs != was.EnteredUs) {
		s.send(Message{Type: msgEnqueue, AirportID: is.AirportID, DriverID: d.ID, EnteredUs: is.EnteredUs})
	}
}
