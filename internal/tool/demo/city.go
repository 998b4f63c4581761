package demo

import (
	"iter"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

// The generated city is laid over Manhattan, so that its places have names.
var districts = []struct {
	name   string
	centre geo.Point
}{
	{"Midtown", geo.Point{Lat: 40.7570, Lng: -73.9820}},
	{"Chelsea", geo.Point{Lat: 40.7465, Lng: -74.0014}},
	{"SoHo", geo.Point{Lat: 40.7233, Lng: -74.0030}},
	{"Wall Street", geo.Point{Lat: 40.7075, Lng: -74.0090}},
	{"East Village", geo.Point{Lat: 40.7265, Lng: -73.9850}},
	{"Kips Bay", geo.Point{Lat: 40.7410, Lng: -73.9810}},
	{"Upper East Side", geo.Point{Lat: 40.7720, Lng: -73.9566}},
	{"Upper West Side", geo.Point{Lat: 40.7870, Lng: -73.9765}},
}

const (
	districtSpreadDegrees = 0.005
	meanRequestGap        = 8 * time.Second // simulated
)

var onStreets = sync.OnceValue(func() func(geo.Point) bool {
	onIsland, inPark := inside(manhattan), inside(centralPark)
	return func(p geo.Point) bool { return onIsland(p) && !inPark(p) }
})

func pointIn(district int) geo.Point {
	for centre := districts[district].centre; ; {
		point := geo.Point{
			Lat: centre.Lat + rand.NormFloat64()*districtSpreadDegrees,
			Lng: centre.Lng + rand.NormFloat64()*districtSpreadDegrees,
		}
		if onStreets()(point) {
			return point
		}
	}
}

func parkedCars(count int) []geo.Point {
	cars := make([]geo.Point, count)
	for i := range cars {
		cars[i] = pointIn(i % len(districts))
	}
	return cars
}

// requests is an endless stream of riders, each going to another district.
func requests() iter.Seq[tripfile.Trip] {
	return func(yield func(tripfile.Trip) bool) {
		for trip := (tripfile.Trip{Row: 1}); ; trip.Row++ {
			from := rand.N(len(districts))
			to := (from + 1 + rand.N(len(districts)-1)) % len(districts)
			trip.Pickup, trip.Dropoff = pointIn(from), pointIn(to)
			if !yield(trip) {
				return
			}
			// The cap keeps the city from ever being quiet enough to fast-forward.
			trip.At += time.Duration(min(rand.ExpFloat64(), 2.5) * float64(meanRequestGap))
		}
	}
}

func districtOf(point geo.Point) string {
	name, nearestM := "", math.Inf(1)
	for _, district := range districts {
		if distanceM := geo.DistanceM(point, district.centre); distanceM < nearestM {
			name, nearestM = district.name, distanceM
		}
	}
	return name
}
