package dispatch

import (
	"slices"

	"github.com/hailring/hailring/geo"
)

// DefaultSeats is how many riders fit in the car of a driver with no vehicle on record.
const DefaultSeats = 4

// DriverStatus is what a driver is doing.
type DriverStatus string

// The statuses of a driver.
const (
	DriverOffline   DriverStatus = "offline"
	DriverAvailable DriverStatus = "available"
	DriverOffered   DriverStatus = "offered"
	DriverOnTrip    DriverStatus = "on_trip"
)

// Driver is the durable record at a driver's home. A driver who has only sent
// heartbeats, outside airports, has none: every method treats nil as free and
// on shift.
type Driver struct {
	ID string `cbor:"1,keyasint"`
	// Offline is the driver's own choice. On a trip, it shows once the trip ends.
	Offline bool   `cbor:"2,keyasint,omitempty"`
	Holds   []Hold `cbor:"3,keyasint,omitempty"`
	// PlanVersion rises with every change to Offline or Holds.
	PlanVersion uint64 `cbor:"4,keyasint"`
	ChangedAt   int64  `cbor:"5,keyasint"`
	// Done holds the latest requests that set Offline.
	Done []Token `cbor:"6,keyasint,omitempty"`
	// QueuePlace is zero unless the driver has a place in an airport's queue.
	QueuePlace QueuePlace `cbor:"7,keyasint,omitzero"`
	// SightedUs is the time of the latest Sighting. An earlier one changes nothing.
	SightedUs int64 `cbor:"8,keyasint,omitempty"`
	// Lapses counts the offers that have expired since the last answer, Shift or pause.
	Lapses int `cbor:"9,keyasint,omitempty"`
	// PausedAt is when lapses paused the driver, if there has been no answer or Shift
	// since. A newer fix ends the pause too, which only the positions service knows.
	PausedAt int64 `cbor:"10,keyasint,omitempty"`
	// Vehicle is nil for a driver with none, who has DefaultSeats and no tags.
	Vehicle *Vehicle `cbor:"20,keyasint,omitempty"`
	// Refit is an edit of the Vehicle that waits for trips which it could not carry.
	Refit *Vehicle `cbor:"21,keyasint,omitempty"`
	// Claims is nil for a driver who has never asked for a vehicle.
	Claims *claims `cbor:"22,keyasint,omitempty"`
	// Denied holds the latest hails that were refused.
	Denied []Token `cbor:"130,keyasint,omitempty"`
	// Suspended follows the driver's Standing, and counts like Offline.
	Suspended bool `cbor:"220,keyasint,omitempty"`
	// Residence is nil until a region has claimed the driver.
	Residence *Residence `cbor:"260,keyasint,omitempty"`
	// Visiting is set only in Visitor, and is never stored.
	Visiting bool `cbor:"261,keyasint,omitempty"`
}

// Hold reserves a driver for one attempt of one trip.
type Hold struct {
	TripID  string `cbor:"1,keyasint"`
	Attempt int    `cbor:"2,keyasint"`
	// Stage is Offered, Accepted or InProgress: the last that the home has heard.
	Stage     Status    `cbor:"3,keyasint"`
	ExpiresAt int64     `cbor:"4,keyasint"`
	Pickup    geo.Point `cbor:"5,keyasint"`
	Dropoff   geo.Point `cbor:"6,keyasint"`
	Kind      Kind      `cbor:"7,keyasint"`
	Seats     int       `cbor:"8,keyasint"`
	Requires  []string  `cbor:"9,keyasint,omitempty"`
	// Withdrawn hides an offer that the driver can no longer take. The hold stays
	// until its Release, because an accept may already have won.
	Withdrawn bool `cbor:"10,keyasint,omitempty"`
	// PickupRank and DropoffRank order the stops of all the driver's holds.
	PickupRank  int     `cbor:"11,keyasint,omitempty"`
	DropoffRank int     `cbor:"12,keyasint,omitempty"`
	NotBefore   int64   `cbor:"13,keyasint,omitempty"` // the earliest pickup
	Promise     Promise `cbor:"14,keyasint,omitzero"`
	// BoardedAt is when the home allowed the start, or else heard of it.
	BoardedAt int64 `cbor:"15,keyasint,omitempty"`
	// Alone says that a delivery is on board, and has so far had the car to itself.
	Alone bool `cbor:"16,keyasint,omitempty"`
	// Details, which may be nil, and Stops have their PINs masked. The Stops are the
	// pending ones, and come just before the drop-off in the plan.
	Details *Details `cbor:"110,keyasint,omitempty"`
	Stops   []Via    `cbor:"111,keyasint,omitempty"`
	// Unshared says that the trip has stops, pending or not, and so a car to itself.
	Unshared bool `cbor:"114,keyasint,omitempty"`
	// Hailed is the trip's: the Dropoff is unknown.
	Hailed bool `cbor:"130,keyasint,omitempty"`
	// Reserved is the seats that an edit under way would need, or 0 if there is none.
	Reserved  int  `cbor:"112,keyasint,omitempty"`
	Returning bool `cbor:"113,keyasint,omitempty"` // the trip's
}

// Offer is a Hold that the driver may accept.
type Offer struct {
	ID string
	*Hold
}

// StopType says what happens at a stop.
type StopType string

// The types of stop.
const (
	PickupStop  StopType = "pickup"
	ViaStop     StopType = "stop"
	DropoffStop StopType = "dropoff"
)

// Stop is a point that a driver has agreed to go to.
type Stop struct {
	TripID string
	Type   StopType
	Point  geo.Point
	Via    *Via // of a ViaStop; do not change it
}

// Available reports whether the driver can be offered a trip.
func (d *Driver) Available() bool { return d == nil || !d.OffDuty() && len(d.Holds) == 0 }

// Status is what clients see the driver doing.
func (d *Driver) Status() DriverStatus {
	switch {
	case d == nil:
		return DriverAvailable
	case slices.ContainsFunc(d.Holds, func(h Hold) bool { return h.Stage != Offered }):
		return DriverOnTrip
	case d.OffDuty():
		return DriverOffline
	case slices.ContainsFunc(d.Holds, Hold.onOffer):
		return DriverOffered
	default:
		return DriverAvailable
	}
}

// Offer is the driver's open offer, or nil. Do not change its Hold.
func (d *Driver) Offer() *Offer {
	for i := 0; d != nil && i < len(d.Holds); i++ {
		if h := &d.Holds[i]; h.onOffer() {
			return &Offer{ID: offerID(h.TripID, h.Attempt), Hold: h}
		}
	}
	return nil
}

func (h Hold) onOffer() bool { return h.Stage == Offered && !h.Withdrawn }
