// Package motion moves the simulated cars of replay and simulate: along great
// circles, at a constant speed.
package motion

import (
	"time"

	"github.com/hailring/hailring/geo"
)

// Leg is one drive between two points. Its times are on the caller's clock.
type Leg struct {
	From, To             geo.Point
	DepartsAt, ArrivesAt time.Duration
	metresPerMs          float64
}

// Parked is the leg of a car that has not moved yet.
func Parked(at geo.Point) Leg { return Leg{From: at, To: at} }

// NewLeg starts a drive at the given time. The speed must be positive.
func NewLeg(from, to geo.Point, at time.Duration, speedKmh float64) Leg {
	takes := time.Duration(geo.DistanceM(from, to) / 1000 / speedKmh * float64(time.Hour))
	return Leg{From: from, To: to, DepartsAt: at, ArrivesAt: at + takes, metresPerMs: speedKmh / 3600}
}

// Position is where the car is at a time. From ArrivesAt on, it is exactly To.
func (l Leg) Position(at time.Duration) geo.Point {
	if at >= l.ArrivesAt {
		return l.To
	}
	return geo.Toward(l.From, l.To, float64(at-l.DepartsAt)/float64(time.Millisecond)*l.metresPerMs)
}
