package fence

import (
	"math"

	"github.com/golang/geo/r3"

	"github.com/hailring/hailring/geo"
)

// Spot is a point to look up in several layers, which then find its S2 cell only
// once. It is not safe for concurrent use.
type Spot struct {
	point   geo.Point
	located bool // the rest is set
	toward  r3.Vector
	face    int
	i, j    uint32
}

// SpotAt prepares a point. No fence holds an invalid one.
func SpotAt(p geo.Point) *Spot {
	// A ring holds its southern and western borders only, which would leave
	// these two outside even a box round the whole world.
	if p.Lng == 180 {
		p.Lng = -180
	}
	if p.Lat == 90 {
		p.Lat = justSouthOfPole
	}
	return &Spot{point: p}
}

var justSouthOfPole = math.Nextafter(90, 0)

func (s *Spot) locate() {
	s.toward, s.located = direction(s.point), true
	s.face, s.i, s.j = locate(s.toward)
}
