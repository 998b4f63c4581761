// Package travel gives travel times, and estimates when the stops of a driver's
// plan will be served.
package travel

import (
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
)

// Travel gives the times of drives that are on no map.
func Travel(values settings.Values) match.Travel { return match.GreatCircle{SpeedKmh: values.SpeedKmh} }

// Promised adds to some of a driver's stops what was promised about them.
func Promised(d *dispatch.Driver, stops []dispatch.Stop) []match.Stop {
	plan := make([]match.Stop, len(stops))
	for i, s := range stops {
		h := d.Hold(s.TripID)
		stop := match.Stop{TripID: s.TripID, Type: s.Type, Kind: h.Kind, Point: s.Point, Seats: h.Seats, Unshared: h.Unshared}
		switch s.Type {
		case dispatch.PickupStop:
			stop.NotBefore, stop.By = h.NotBefore, h.Promise.PickupBy
		case dispatch.DropoffStop:
			stop.By, stop.MaxOnBoardMs, stop.PickedUpAt = h.Promise.DropoffBy, h.Promise.MaxOnBoardMs, h.BoardedAt
		}
		plan[i] = stop
	}
	return plan
}

// Driver is a driver at a place and time.
type Driver struct {
	Record *dispatch.Driver
	Point  geo.Point
	NowMs  int64
	Travel match.Travel
}

// Stops has a time for each of the record's accepted stops.
func (d Driver) Stops() []int64 { return d.arrivals(d.Record.Stops()) }

// Trip is zero for a trip that the driver does not hold. An open offer counts
// as accepted in its own estimate, and delays no other.
func (d Driver) Trip(tripID string) (estimate dispatch.Estimate) {
	stops := d.Record.Stops()
	if h := d.Record.Hold(tripID); h != nil && h.Stage == dispatch.Offered {
		stops = d.Record.Plan()
	}
	for i, at := range d.arrivals(stops) {
		switch {
		case stops[i].TripID != tripID:
		case stops[i].Type == dispatch.PickupStop:
			estimate.PickupAt = at
		default:
			estimate.DropoffAt = at
		}
	}
	return estimate
}

func (d Driver) arrivals(stops []dispatch.Stop) []int64 {
	if d.Record.Hailed() { // its end is unknown
		return nil
	}
	return match.Arrivals(d.Travel, d.NowMs, d.Point, Promised(d.Record, stops))
}
