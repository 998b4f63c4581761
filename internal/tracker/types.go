package tracker

import (
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

// Fix is one reported position of a driver.
type Fix struct {
	DriverID string
	Point    geo.Point
	// TimeMs is when the fix was taken. Zero, or a time in the future, means now.
	TimeMs int64
	// Heading, SpeedMps and AccuracyM are NaN when the driver did not give them.
	Heading, SpeedMps, AccuracyM float32
}

// Driver is what a driver's home knows.
type Driver struct {
	ID string
	// Location is nil if the driver has sent none, or it has expired.
	Location *Fix
	// Record is nil for a driver who is free and on shift.
	Record *dispatch.Driver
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
}

// Answer is the result of a Query.
type Answer struct {
	// Drivers are nearest first; equally near ones are in the order of their ids.
	Drivers []Neighbor
	// Partial says that a shard that might hold a nearer driver could not be read.
	Partial bool
}

// Neighbor is one driver of an Answer.
type Neighbor struct {
	ID          string
	Point       geo.Point
	DistanceM   float64
	TimeMs      int64
	PlanVersion uint64
}
