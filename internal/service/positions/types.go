package positions

import (
	"fmt"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

// Fix is one reported position of a driver.
type Fix struct {
	DriverID string    `cbor:"1,keyasint"`
	Point    geo.Point `cbor:"2,keyasint"`
	// TimeMs is when the fix was taken: in a heartbeat by the phone's clock, or zero
	// for now, and in an answer by the cluster's.
	TimeMs int64 `cbor:"3,keyasint"`
	// Heading, SpeedMps and AccuracyM are NaN when the driver did not give them.
	// A negative AccuracyM says that the fix is invalid.
	Heading   float32 `cbor:"4,keyasint"`
	SpeedMps  float32 `cbor:"5,keyasint"`
	AccuracyM float32 `cbor:"6,keyasint"`
	// HeardMs is when the driver's last heartbeat arrived. The tracker sets it.
	HeardMs int64 `cbor:"7,keyasint,omitempty"`
}

// unreliableM is the accuracy of a position that was guessed from a cell tower.
const unreliableM = 1000

// Unreliable reports whether the fix is a kilometre wide, or invalid.
func (f *Fix) Unreliable() bool { return unreliable(f.AccuracyM) }

func unreliable(accuracyM float32) bool { return accuracyM < 0 || accuracyM >= unreliableM }

// movingMps is the speed below which a phone's heading is noise.
const movingMps = 1.5

// Course is the heading of a car that is moving, or nil.
func (f *Fix) Course() *float32 { return course(f.Heading, f.SpeedMps) }

func course(heading, speedMps float32) *float32 {
	if heading >= 0 && !(speedMps < movingMps) { // either may be NaN
		return new(heading)
	}
	return nil
}

// Driver is what a driver's home knows.
type Driver struct {
	ID string `cbor:"1,keyasint"`
	// Location is nil if the driver has sent none, or it has expired.
	Location *Fix `cbor:"2,keyasint,omitempty"`
	// Record is nil for a driver who is free, on shift and in no queue. If such a
	// driver has a vehicle, it holds only that.
	Record *dispatch.Driver `cbor:"3,keyasint,omitempty"`
	// MoveTo is where an available driver is needed, or nil.
	MoveTo *geo.Point `cbor:"4,keyasint,omitempty"`
	// Paused says that the driver let offers lapse, and gets none until a newer fix or a new shift.
	Paused bool `cbor:"5,keyasint,omitempty"`
	// Refused says that the fix was not stored, because the home is at MaxDrivers. Nothing else is then set.
	Refused bool `cbor:"-"`
	// Unsure says that a replica which does not lead the home answered, and so may be behind.
	Unsure bool `cbor:"-"`
}

// Unreachable is the refusal of work for a driver whose phone is silent, or else nil.
func (d Driver) Unreachable() *dispatch.Refusal {
	if d.Location != nil {
		return nil
	}
	return &dispatch.Refusal{Code: dispatch.DriverUnavailable, Detail: fmt.Sprintf("driver %q has sent no position within position_ttl_s", d.ID)}
}

// Query asks for the available drivers nearest to a point.
type Query struct {
	Center  geo.Point
	RadiusM float64
	Limit   int
	// MaxAge leaves out drivers silent for longer. Zero means the position TTL.
	MaxAge time.Duration
	// Requires lists tags that a driver's vehicle must have.
	Requires []string
	// Seats is the fewest seats that the vehicle may have, taken or not.
	Seats int
	// Sharing asks for these classes of busy driver too.
	Sharing Sharing
	// OnlyBusy leaves out the available drivers.
	OnlyBusy bool
	// Paused asks for paused drivers too.
	Paused bool
	// Courses asks for each Neighbor's.
	Courses bool
}

// Sharing is a set of classes of busy driver. Each is on shift and has no open offer.
type Sharing uint8

// The classes. A driver can be in two.
const (
	Finishing  Sharing = 1 << iota // has one trip, which is in progress
	Pooling                        // has only pooled trips
	Delivering                     // has only deliveries
)

// Answer is the result of a Query.
type Answer struct {
	// Drivers are nearest first; equally near ones are in the order of their ids.
	Drivers []Neighbor
	// Partial says that a shard that might hold a nearer driver could not be read.
	Partial bool
}

// Neighbor is one driver of an Answer.
type Neighbor struct {
	ID          string    `cbor:"1,keyasint"`
	Point       geo.Point `cbor:"2,keyasint"`
	DistanceM   float64   `cbor:"3,keyasint"`
	TimeMs      int64     `cbor:"4,keyasint"`
	PlanVersion uint64    `cbor:"5,keyasint,omitempty"`
	Seats       int       `cbor:"6,keyasint,omitempty"`
	// Tags are sorted, and shared: do not change them.
	Tags       []string `cbor:"7,keyasint,omitempty"`
	Busy       bool     `cbor:"8,keyasint,omitempty"`
	Paused     bool     `cbor:"9,keyasint,omitempty"`
	Unreliable bool     `cbor:"10,keyasint,omitempty"`
	// Course is as a Fix's.
	Course *float32 `cbor:"11,keyasint,omitempty"`
}
