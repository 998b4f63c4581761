package overview

import (
	"context"
	"math"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	maxDrivers = 30_000
	maxTrips   = 2_000
)

var letters = map[dispatch.DriverStatus]byte{
	dispatch.DriverAvailable: 'a', dispatch.DriverOffered: 'o', dispatch.DriverOnTrip: 't', dispatch.DriverOffline: 'x',
}

type scenePart struct {
	Drivers  sample[driverDot]             `cbor:"1,keyasint"`
	Trips    sample[tripLine]              `cbor:"2,keyasint"`
	ByStatus map[dispatch.DriverStatus]int `cbor:"3,keyasint"`
	Waiting  int                           `cbor:"4,keyasint"`
	// These count the whole world.
	AllByStatus map[dispatch.DriverStatus]int `cbor:"5,keyasint"`
	AllWaiting  int                           `cbor:"6,keyasint"`
}

// driverDot and tripLine are what nodes send each other, so their encoding is fixed.
type driverDot struct {
	ID     string `cbor:"1,keyasint"`
	LatE5  int32  `cbor:"2,keyasint"`
	LngE5  int32  `cbor:"3,keyasint"`
	Letter byte   `cbor:"4,keyasint"`
}

type tripLine struct {
	ID       string          `cbor:"1,keyasint"`
	Status   dispatch.Status `cbor:"2,keyasint"`
	DriverID string          `cbor:"3,keyasint,omitempty"`
	Pickup   geo.Point       `cbor:"4,keyasint"`
	Dropoff  geo.Point       `cbor:"5,keyasint"`
}

func (d driverDot) key() string { return d.ID }
func (t tripLine) key() string  { return t.ID }

// Map reads the drivers, open trips and shards in a box.
func (s *Service) Map(ctx context.Context, box Box) Map {
	parts, partial := s.scene.cover(ctx, box)
	m := Map{Cells: cellsIn(box, s.config.Router.Partitions()), Partial: partial}
	var drivers sample[driverDot]
	var trips sample[tripLine]
	for _, part := range parts {
		drivers.merge(part.Drivers, maxDrivers)
		trips.merge(part.Trips, maxTrips)
		m.Counts.add(part.ByStatus, part.Waiting)
		m.Totals.add(part.AllByStatus, part.AllWaiting)
	}
	m.Drivers, m.Sampled = columnsOf(drivers.Items), drivers.Level > 0 || trips.Level > 0
	for _, t := range trips.Items {
		m.Trips = append(m.Trips, MapTrip{
			ID: t.ID, Status: client.TripStatus(t.Status), DriverID: client.Optional(t.DriverID),
			Pickup: client.Coordinates(t.Pickup).Point(), Dropoff: client.Coordinates(t.Dropoff).Point(),
		})
	}
	return m
}

func (c *MapCounts) add(drivers map[dispatch.DriverStatus]int, waiting int) {
	c.Available += drivers[dispatch.DriverAvailable]
	c.Offered += drivers[dispatch.DriverOffered]
	c.OnTrip += drivers[dispatch.DriverOnTrip]
	c.Offline += drivers[dispatch.DriverOffline]
	c.Waiting += waiting
}

func columnsOf(drivers []driverDot) MapDrivers {
	n := len(drivers)
	columns, statuses := MapDrivers{IDs: make([]string, n), LatE5: make([]int32, n), LngE5: make([]int32, n)}, make([]byte, n)
	for i, d := range drivers {
		columns.IDs[i], columns.LatE5[i], columns.LngE5[i], statuses[i] = d.ID, d.LatE5, d.LngE5, d.Letter
	}
	columns.Statuses = string(statuses)
	return columns
}

// readScene finds drivers at their homes rather than in their shards: only a home knows the whole status.
func (s *Service) readScene(box Box, machines map[int]*partition.Machine) scenePart {
	part := scenePart{ByStatus: map[dispatch.DriverStatus]int{}, AllByStatus: map[dispatch.DriverStatus]int{}}
	homes := make([]bool, s.config.Machines.Partitions())
	for p, machine := range machines {
		homes[p] = true
		open, _ := machine.OpenTrips()
		for _, t := range open {
			if t.Status != dispatch.Scheduled && t.Status != dispatch.InProgress {
				part.AllWaiting++
			}
			if t.Status == dispatch.Scheduled || !spans(box, t.Pickup, t.Dropoff) {
				continue
			}
			part.Trips.add(tripLine{t.ID, t.Status, t.DriverID, t.Pickup, t.Dropoff}, maxTrips)
			if t.Status != dispatch.InProgress && spans(box, t.Pickup, t.Pickup) {
				part.Waiting++
			}
		}
	}
	s.config.Tracker.EachAtHome(homes, func(home int, id string, at geo.Point) {
		d := s.config.Machines.Driver(home, id)
		if d == dispatch.Visitor {
			return // another region has the driver now
		}
		status := d.Status()
		if part.AllByStatus[status]++; spans(box, at, at) {
			part.ByStatus[status]++
			part.Drivers.add(driverDot{id, int32(math.Round(at.Lat * 1e5)), int32(math.Round(at.Lng * 1e5)), letters[status]}, maxDrivers)
		}
	})
	return part
}

// spans reports whether the box round two points meets the given one.
func spans(box Box, a, b geo.Point) bool {
	return max(a.Lat, b.Lat) >= box.South && min(a.Lat, b.Lat) <= box.North &&
		max(a.Lng, b.Lng) >= box.West && min(a.Lng, b.Lng) <= box.East
}
