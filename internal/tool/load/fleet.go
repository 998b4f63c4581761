package load

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/hailring/hailring/geo"
)

const (
	maxDrivers  = 100_000_000 // ids have eight digits
	maxCities   = 2_000
	topSpeedMps = 10 // along each axis
)

// ReportEvery is how often a real driver reports.
const ReportEvery = 4 * time.Second

// Fleet is a moving fleet whose every position is a function of the driver and
// the time, so that any number of senders, to any system, can share it.
//
// Its square cities lie in the empty South Pacific, out of reach of the real
// riders of a cluster under load.
type Fleet struct {
	cities []city
}

type city struct {
	corner        geo.Point
	height, width float64 // in degrees
	sideM         float64
}

// NewFleet lays out cities of the given side.
func NewFleet(cities int, sideKm float64) Fleet {
	const perColumn, spacingDegrees = 24, 0.77
	var f Fleet
	for i := range cities {
		corner := geo.Point{Lat: -32 - spacingDegrees*float64(i%perColumn), Lng: -165 + spacingDegrees*float64(i/perColumn)}
		height := sideKm * 1000 / geo.MetresPerDegree
		f.cities = append(f.cities, city{corner, height, height / math.Cos(corner.Lat*math.Pi/180), sideKm * 1000})
	}
	return f
}

// Position is where a driver is, some time into the run. Each drives straight
// and bounces off the edges of its city.
func (f Fleet) Position(driver int, at time.Duration) geo.Point {
	c := &f.cities[f.City(driver)]
	var source rand.PCG
	source.Seed(uint64(driver), uint64(driver)*0x9E3779B97F4A7C15)
	sidesPerSpeed := at.Seconds() * topSpeedMps / c.sideM
	along := func() float64 {
		bits := source.Uint64()
		start, speed := float64(uint32(bits))/(1<<32), float64(int32(bits>>32))/(1<<31)
		half := (start + speed*sidesPerSpeed) / 2
		return 2 * math.Abs(half-math.Round(half))
	}
	return geo.Point{Lat: c.corner.Lat + along()*c.height, Lng: c.corner.Lng + along()*c.width}
}

// City is the number of the city that a driver never leaves.
func (f Fleet) City(driver int) int { return driver % len(f.cities) }

// Centre is the middle of a city.
func (f Fleet) Centre(city int) geo.Point {
	c := &f.cities[city]
	return geo.Point{Lat: c.corner.Lat + c.height/2, Lng: c.corner.Lng + c.width/2}
}

// Rider is where the n-th nearby query or trip request is made.
func (f Fleet) Rider(n int) (at geo.Point, city int) {
	return f.Position(maxDrivers+n, 0), f.City(maxDrivers + n)
}

// FlatOutTime is the fleet's clock, once so many reports have been sent flat
// out. In each round of the fleet a driver moves as far as a real one would; by
// the wall clock, a faster system would be given smaller and cheaper moves.
func FlatOutTime(reports, perRound int) time.Duration {
	return time.Duration(1+reports/perRound) * ReportEvery
}

// DriverID is the name that a driver goes by.
func DriverID(driver int) string { return fmt.Sprintf("bench-%0*d", len(idDigits), driver) }
