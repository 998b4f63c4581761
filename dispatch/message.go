package dispatch

import "fmt"

// MessageType says what a message asks, and so where it goes.
type MessageType uint8

// The types of message. Their numbers are stored and never change.
const (
	MsgCreate   MessageType = 1  // rider's home to trip: here is a new trip
	MsgHold     MessageType = 2  // trip to driver's home: reserve this driver
	MsgHeld     MessageType = 3  // driver's home to trip: reserved
	MsgRefused  MessageType = 4  // driver's home to trip: not free
	MsgProgress MessageType = 5  // trip to driver's home: accepted, or started
	MsgRelease  MessageType = 6  // trip to driver's home: the attempt is over
	MsgWithdraw MessageType = 7  // driver's home to trip: take the offer back
	MsgClose    MessageType = 8  // trip to rider's home: the trip is over
	MsgEnqueue  MessageType = 9  // driver's home to airport: list the driver here
	MsgDequeue  MessageType = 10 // driver's home to airport: the driver is not waiting
	MsgClaim    MessageType = 11 // driver's home to vehicle's: this driver wants it
	MsgVerdict  MessageType = 12 // vehicle's home to driver's: here it is, or why not
	MsgUnclaim  MessageType = 13 // driver's home to vehicle's: the claim is over
	MsgRefit    MessageType = 14 // vehicle's home to driver's: it has been edited
)

// Message goes from one partition to another. One that names an attempt other
// than the current one changes nothing.
type Message struct {
	Type      MessageType `cbor:"1,keyasint"`
	TripID    string      `cbor:"2,keyasint"`
	Attempt   int         `cbor:"3,keyasint,omitempty"`
	DriverID  string      `cbor:"4,keyasint,omitempty"`
	RiderID   string      `cbor:"5,keyasint,omitempty"`  // MsgClose
	Trip      *Trip       `cbor:"6,keyasint,omitempty"`  // MsgCreate
	Hold      *Hold       `cbor:"7,keyasint,omitempty"`  // MsgHold
	Stage     Status      `cbor:"8,keyasint,omitempty"`  // MsgProgress
	Forfeit   Forfeit     `cbor:"9,keyasint,omitempty"`  // MsgRelease
	AirportID string      `cbor:"10,keyasint,omitempty"` // MsgEnqueue, MsgDequeue
	EnteredUs int64       `cbor:"11,keyasint,omitempty"` // MsgEnqueue
	Slot      Slot        `cbor:"20,keyasint,omitzero"`  // MsgHold
	Reason    string      `cbor:"21,keyasint,omitempty"` // MsgWithdraw, unless the driver went offline
	VehicleID string      `cbor:"30,keyasint,omitempty"` // MsgClaim, MsgUnclaim
	Claim     uint64      `cbor:"31,keyasint,omitempty"` // those, MsgVerdict, MsgRefit
	Vehicle   *Vehicle    `cbor:"32,keyasint,omitempty"` // MsgHeld, MsgVerdict, MsgRefit
	Code      Code        `cbor:"33,keyasint,omitempty"` // MsgVerdict with no Vehicle
}

// Home is the id of the driver, rider, vehicle or airport to whose home the message goes.
// It is empty for a message to the trip's partition.
func (m Message) Home() string {
	switch m.Type {
	case MsgHold, MsgProgress, MsgRelease, MsgVerdict, MsgRefit:
		return m.DriverID
	case MsgClaim, MsgUnclaim:
		return m.VehicleID
	case MsgClose:
		return m.RiderID
	case MsgEnqueue, MsgDequeue:
		return m.AirportID
	default:
		return ""
	}
}

func (s *step) receive(m *Message) error {
	if m.Type == MsgCreate && m.Trip == nil || m.Type == MsgHold && m.Hold == nil {
		return fmt.Errorf("%w: message type %d without its body", ErrUnknownCommand, m.Type)
	}
	switch m.Type {
	case MsgCreate:
		s.create(m.Trip)
	case MsgHold:
		s.hold(m.DriverID, *m.Hold, m.Slot)
	case MsgHeld, MsgRefused:
		s.answered(m)
	case MsgProgress:
		s.progress(m)
	case MsgRelease:
		s.release(m)
	case MsgWithdraw:
		s.withdraw(m)
	case MsgClose:
		s.closeTrip(m)
	case MsgEnqueue:
		s.Enqueue(m.AirportID, QueueEntry{DriverID: m.DriverID, EnteredUs: m.EnteredUs})
	case MsgDequeue:
		s.Dequeue(m.AirportID, m.DriverID)
	case MsgClaim:
		s.grant(m)
	case MsgVerdict:
		s.claimAnswered(m)
	case MsgUnclaim:
		s.unclaim(m)
	case MsgRefit:
		s.refit(m)
	default:
		return fmt.Errorf("%w: message type %d", ErrUnknownCommand, m.Type)
	}
	return nil
}
