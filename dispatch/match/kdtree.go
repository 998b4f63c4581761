package match

import (
	"math"

	"github.com/hailring/hailring/geo"
)

const (
	leafCars = 24
	// scansBeforeSplit is how many searches a carTree answers by reading every car,
	// which for a round with few trips is quicker than building the tree.
	scansBeforeSplit = 8
)

// vector is a point on the unit sphere. Chords between vectors rank as
// great-circle distances do, and need no trigonometry.
type vector struct{ x, y, z float64 }

func vectorOf(p geo.Point) vector {
	sinLat, cosLat := math.Sincos(p.Lat * math.Pi / 180)
	sinLng, cosLng := math.Sincos(p.Lng * math.Pi / 180)
	return vector{cosLat * cosLng, cosLat * sinLng, sinLat}
}

func (v vector) minus(w vector) vector { return vector{v.x - w.x, v.y - w.y, v.z - w.z} }
func (v vector) dot(w vector) float64  { return v.x*w.x + v.y*w.y + v.z*w.z }

func (v vector) chordSquared(w vector) float64 {
	chord := v.minus(w)
	return chord.dot(chord)
}

func chordSquaredOf(metres float64) float64 {
	chord := 2 * math.Sin(min(metres/geo.EarthRadiusM, math.Pi)/2)
	return chord * chord
}

// carTree finds the nearest cars of one sort. It is a k-d tree that lasts for one
// round, so a node is split only when a search comes to it.
type carTree struct {
	cars      []treeCar
	searches  int
	low, high *carTree
	axis      vector
	middle    float64 // cars in low lie before it on the axis
	unsplit   bool    // the cars are all in one place
	found     []nearCar
}

type treeCar struct {
	position vector
	car      int
}

type nearCar struct {
	car     int
	chord   float64 // squared
	driveMs int64   // see sortByRoad
}

type search struct {
	to     vector
	reach  float64 // a squared chord, which shrinks once limit cars are found
	limit  int
	accept func(car int) bool
	split  bool
	found  []nearCar
}

// nearest lists up to limit cars that are within reach and accepted, nearest
// first. The next search overwrites the list.
func (r *carTree) nearest(to vector, reach float64, limit int, accept func(car int) bool) []nearCar {
	r.searches++
	s := search{to: to, reach: reach, limit: limit, accept: accept, split: r.searches > scansBeforeSplit, found: r.found[:0]}
	s.visit(r)
	r.found = s.found
	return s.found
}

func (s *search) visit(r *carTree) {
	if s.split && r.low == nil && !r.unsplit && len(r.cars) > leafCars {
		r.split()
	}
	if r.low == nil {
		for i := range r.cars {
			if chord := s.to.chordSquared(r.cars[i].position); chord < s.reach && s.accept(r.cars[i].car) {
				s.keep(nearCar{car: r.cars[i].car, chord: chord})
			}
		}
		return
	}
	near, far, gap := r.low, r.high, s.to.dot(r.axis)-r.middle
	if gap >= 0 {
		near, far = far, near
	}
	if s.visit(near); gap*gap < s.reach {
		s.visit(far)
	}
}

func (s *search) keep(c nearCar) {
	if len(s.found) < s.limit {
		s.found = append(s.found, c)
	}
	at := len(s.found) - 1
	for ; at > 0 && s.found[at-1].chord > c.chord; at-- {
		s.found[at] = s.found[at-1]
	}
	if s.found[at] = c; len(s.found) == s.limit {
		s.reach = s.found[s.limit-1].chord
	}
}

// split halves the cars' bounding box across its longest side.
func (r *carTree) split() {
	least, most := r.cars[0].position, r.cars[0].position
	for _, c := range r.cars {
		least = vector{min(least.x, c.position.x), min(least.y, c.position.y), min(least.z, c.position.z)}
		most = vector{max(most.x, c.position.x), max(most.y, c.position.y), max(most.z, c.position.z)}
	}
	size := most.minus(least)
	for _, axis := range [...]vector{{x: 1}, {y: 1}, {z: 1}} {
		if size.dot(axis) > size.dot(r.axis) {
			r.axis = axis
		}
	}
	r.middle = (least.dot(r.axis) + most.dot(r.axis)) / 2
	lows := 0
	for i, c := range r.cars {
		if c.position.dot(r.axis) < r.middle {
			r.cars[i], r.cars[lows] = r.cars[lows], c
			lows++
		}
	}
	if r.unsplit = lows == 0; !r.unsplit {
		r.low, r.high = &carTree{cars: r.cars[:lows]}, &carTree{cars: r.cars[lows:]}
	}
}
