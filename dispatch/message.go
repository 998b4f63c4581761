package dispatch

import "fmt"

// MessageType says what a message asks, and so where it goes.
type MessageType uint8

// The types of message. Their numbers are stored and never change. The exported
// ones begin and end a trip; callers only carry the rest.
const (
	MsgCreate   MessageType = 1  // rider's home to trip: here is a new trip
	msgHold     MessageType = 2  // trip to driver's home: reserve this driver
	msgHeld     MessageType = 3  // driver's home to trip: reserved
	msgRefused  MessageType = 4  // driver's home to trip: not free
	msgProgress MessageType = 5  // trip to driver's home: accepted, or started
	msgRelease  MessageType = 6  // trip to driver's home: the attempt is over
	msgWithdraw MessageType = 7  // driver's home to trip: take the offer back
	MsgClose    MessageType = 8  // trip to rider's home: the trip is over
	msgEnqueue  MessageType = 9  // driver's home to airport: list the driver here
	msgDequeue  MessageType = 10 // driver's home to airport: the driver is not waiting
	msgClaim    MessageType = 11 // driver's home to vehicle's: this driver wants it
	msgVerdict  MessageType = 12 // vehicle's home to driver's: here it is, or why not
	msgUnclaim  MessageType = 13 // driver's home to vehicle's: the claim is over
	msgRefit    MessageType = 14 // vehicle's home to driver's: it has been edited
	msgRegister MessageType = 50 // an import's partition to a vehicle's home: make or replace it

	msgReserve     MessageType = 30 // trip to driver's home: keep room for this edit
	msgReserved    MessageType = 31 // driver's home to trip: kept
	msgNotReserved MessageType = 32 // driver's home to trip: the plan has changed
	msgRevise      MessageType = 33 // trip to driver's home: the trip is now this
	msgReschedule  MessageType = 34 // trip to rider's home: the search starts at another time
)

// Message goes from one partition to another. One that names an attempt other
// than the current one changes nothing.
type Message struct {
	Type      MessageType `cbor:"1,keyasint"`
	TripID    string      `cbor:"2,keyasint"`
	Attempt   int         `cbor:"3,keyasint,omitempty"`
	DriverID  string      `cbor:"4,keyasint,omitempty"`
	RiderID   string      `cbor:"5,keyasint,omitempty"`  // MsgClose, msgReschedule
	Trip      *Trip       `cbor:"6,keyasint,omitempty"`  // MsgCreate
	Hold      *Hold       `cbor:"7,keyasint,omitempty"`  // msgHold, msgReserve, msgRevise
	Stage     Status      `cbor:"8,keyasint,omitempty"`  // msgProgress
	Forfeit   forfeit     `cbor:"9,keyasint,omitempty"`  // msgRelease
	AirportID string      `cbor:"10,keyasint,omitempty"` // msgEnqueue, msgDequeue
	EnteredUs int64       `cbor:"11,keyasint,omitempty"` // msgEnqueue
	Slot      Slot        `cbor:"20,keyasint,omitzero"`  // msgHold, msgReserve
	Reason    string      `cbor:"21,keyasint,omitempty"` // msgWithdraw, unless the driver went offline
	VehicleID string      `cbor:"30,keyasint,omitempty"` // msgClaim, msgUnclaim
	Claim     uint64      `cbor:"31,keyasint,omitempty"` // those, msgVerdict, msgRefit
	Vehicle   *Vehicle    `cbor:"32,keyasint,omitempty"` // msgHeld, msgVerdict, msgRefit
	Code      Code        `cbor:"33,keyasint,omitempty"` // msgVerdict with no Vehicle
	// Register is the body of a msgRegister.
	Register *Register `cbor:"150,keyasint,omitempty"`
	// SearchAt is the body of a msgReschedule.
	SearchAt int64 `cbor:"110,keyasint,omitempty"`
	// Explain asks that the Refused of a msgHold have a Code and a Reason.
	Explain bool `cbor:"130,keyasint,omitempty"`
	// Rated is the body of a msgRated.
	Rated *rated `cbor:"220,keyasint,omitempty"`
}

// Home is the id of the driver, rider, vehicle or airport to whose home the message goes.
// It is empty for a message to the trip's partition.
func (m Message) Home() string {
	switch m.Type {
	case msgHold, msgProgress, msgRelease, msgVerdict, msgRefit, msgReserve, msgRevise:
		return m.DriverID
	case msgClaim, msgUnclaim, msgRegister:
		return m.VehicleID
	case MsgClose, msgReschedule:
		return m.RiderID
	case msgRated:
		return m.Rated.Person.ID
	case msgEnqueue, msgDequeue:
		return m.AirportID
	default:
		return ""
	}
}

func (m *Message) carriesHold() bool {
	return m.Type == msgHold || m.Type == msgReserve || m.Type == msgRevise
}

func (s *step) receive(m *Message) error {
	switch m.Type {
	case MsgCreate:
		s.create(m.Trip)
	case msgHold:
		s.hold(m.DriverID, *m.Hold, m.Slot, m.Explain)
	case msgHeld, msgRefused:
		s.answered(m)
	case msgProgress:
		s.progress(m)
	case msgRelease:
		s.release(m)
	case msgWithdraw:
		s.withdraw(m)
	case MsgClose:
		s.closeTrip(m)
	case msgEnqueue:
		s.Enqueue(m.AirportID, QueueEntry{DriverID: m.DriverID, EnteredUs: m.EnteredUs})
	case msgDequeue:
		s.Dequeue(m.AirportID, m.DriverID)
	case msgClaim:
		s.grant(m)
	case msgVerdict:
		s.claimAnswered(m)
	case msgUnclaim:
		s.unclaim(m)
	case msgRegister:
		s.register(m.Register)
	case msgRefit:
		s.refit(m)
	case msgReserve:
		s.reserve(m)
	case msgReserved, msgNotReserved:
		s.proposalAnswered(m)
	case msgRevise:
		s.reviseHold(m)
	case msgRated:
		s.tally(m.Rated)
	case msgReschedule:
		s.reschedule(m)
	default:
		return fmt.Errorf("%w: message type %d", ErrUnknownCommand, m.Type)
	}
	return nil
}
