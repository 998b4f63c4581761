package demo

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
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
	meanRequestGap        = 12 * time.Second // simulated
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

// city is a street map, and where its riders go.
type city struct {
	name    string
	file    []byte
	graph   *road.Graph
	scenery map[string][]fence.Fence // nil for the user's own map
	ride    func() (from, to geo.Point)
	example [2]geo.Point // a ride for the user to book
}

func sketchedCity() (*city, error) {
	file := sketchedStreets()
	graph, err := osmfile.Read(bytes.NewReader(file))
	return &city{
		name: "a sketch of Manhattan", file: file, graph: graph, scenery: layers(),
		ride: func() (from, to geo.Point) {
			district := rand.N(len(districts))
			return pointIn(district), pointIn((district + 1 + rand.N(len(districts)-1)) % len(districts))
		},
		example: [2]geo.Point{{Lat: 40.758, Lng: -73.9855}, {Lat: 40.7484, Lng: -73.9857}},
	}, err
}

func (c *city) parkedCars(count int) []geo.Point {
	cars := make([]geo.Point, count)
	for i := range cars {
		cars[i], _ = c.ride()
	}
	return cars
}

// requests is an endless stream of riders.
func (c *city) requests() iter.Seq[tripfile.Trip] {
	return func(yield func(tripfile.Trip) bool) {
		for trip := (tripfile.Trip{Row: 1}); ; trip.Row++ {
			trip.Pickup, trip.Dropoff = c.ride()
			if !yield(trip) {
				return
			}
			// The cap keeps the city from ever being quiet enough to fast-forward.
			trip.At += time.Duration(min(rand.ExpFloat64(), 2.5) * float64(meanRequestGap))
		}
	}
}

// placeName is a point's district, or its coordinates on the user's own map.
func (c *city) placeName(point geo.Point) string {
	if c.scenery == nil {
		return fmt.Sprintf("the block at %.3f,%.3f", point.Lat, point.Lng)
	}
	name, nearestM := "", math.Inf(1)
	for _, district := range districts {
		if distanceM := geo.DistanceM(point, district.centre); distanceM < nearestM {
			name, nearestM = district.name, distanceM
		}
	}
	return name
}
