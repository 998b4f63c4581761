// Package match decides which driver is asked to take which trip. It is pure:
// all that it knows of the fleet comes through the functions it is given.
package match

import (
	"math"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

const (
	// marginM widens each search, so that one which finds few drivers also
	// settles every other trip within this distance.
	marginM = 5000
	// maxPairings bounds a round. With a trip's excluded and lapsed drivers it
	// stays under the last of searchLimits, which so reaches a driver who is left.
	maxPairings = 512
)

// searchLimits are how many drivers to ask for, until one of them will do.
var searchLimits = [...]int{16, 128, 1000}

// Driver is an available driver's place.
type Driver struct {
	ID    string
	Point geo.Point
}

// Fleet is a round's view of the drivers.
type Fleet struct {
	// Search lists the available drivers within the radius, nearest first, up to
	// the limit. Returning false ends the round early.
	Search func(center geo.Point, radiusM float64, limit int) (drivers []Driver, ok bool)
	// Busy reports a driver who must not be asked, whatever Search says. It may be nil.
	Busy       func(driverID string) bool
	MaxPickupM float64
}

// Nearest gives each waiting trip in turn the nearest driver who is left, so
// pass the oldest first. No driver is given twice. A driver who let the trip's
// offer lapse is chosen only if there is no other.
//
// It also returns how many of the trips it dealt with, which is all of them
// unless Search or the bound on a round's size ended it early.
func Nearest(trips []*dispatch.Trip, fleet Fleet) (pairings []dispatch.Pairing, considered int) {
	r := round{Fleet: fleet, taken: map[string]bool{}}
	for i, t := range trips {
		if len(pairings) == maxPairings {
			return pairings, i
		}
		var defaultCar *dispatch.Driver
		if !defaultCar.Fits(t.Seats, t.Requires) {
			continue
		}
		driverID, ok := r.driverFor(t)
		if !ok {
			return pairings, i
		}
		if driverID != "" {
			r.taken[driverID] = true
			pairings = append(pairings, dispatch.Pairing{TripID: t.ID, DriverID: driverID, Attempt: t.Attempt.Number + 1})
		}
	}
	return pairings, len(trips)
}

type round struct {
	Fleet
	taken   map[string]bool
	surveys []*survey
}

// survey is what one search showed: every available driver nearer than reachM
// to its center. Later trips reuse it, so thousands of trips that wait for a
// few drivers cost a few searches.
type survey struct {
	center  geo.Point
	reachM  float64
	drivers []Driver
}

// driverFor returns "" if no driver is left for the trip.
func (r *round) driverFor(t *dispatch.Trip) (driverID string, ok bool) {
	for _, s := range slices.Backward(r.surveys) {
		if id, certain := r.choose(t, s); certain {
			return id, true
		}
	}

	s := &survey{center: t.Pickup}
	r.surveys = append(r.surveys, s)
	for _, limit := range searchLimits {
		s.reachM = r.MaxPickupM + marginM
		if s.drivers, ok = r.Search(s.center, s.reachM, limit); !ok {
			return "", false
		}
		if len(s.drivers) >= limit {
			s.reachM = geo.DistanceM(s.center, s.drivers[len(s.drivers)-1].Point)
		}
		var certain bool
		if driverID, certain = r.choose(t, s); certain {
			break
		}
	}
	return driverID, true
}

// choose picks the trip's best driver in the survey. It is certain if no driver
// outside the survey could be better.
func (r *round) choose(t *dispatch.Trip, s *survey) (driverID string, certain bool) {
	knownM := s.reachM - geo.DistanceM(s.center, t.Pickup)
	if knownM < 0 {
		return "", false
	}
	s.drivers = slices.DeleteFunc(s.drivers, func(d Driver) bool { return r.taken[d.ID] || r.Busy != nil && r.Busy(d.ID) })

	nearestM, firstLapsed := math.Inf(1), len(t.Lapsed)
	for _, d := range s.drivers {
		distanceM := geo.DistanceM(t.Pickup, d.Point)
		if distanceM > r.MaxPickupM || distanceM >= nearestM || slices.Contains(t.Excluded, d.ID) {
			continue
		}
		if i := slices.Index(t.Lapsed, d.ID); i >= 0 {
			firstLapsed = min(firstLapsed, i)
		} else {
			driverID, nearestM = d.ID, distanceM
		}
	}
	if driverID != "" {
		return driverID, nearestM <= knownM
	}
	if firstLapsed < len(t.Lapsed) {
		driverID = t.Lapsed[firstLapsed]
	}
	return driverID, knownM > r.MaxPickupM
}
