package fence

import (
	"math"

	"github.com/golang/geo/s2"

	"github.com/hailring/hailring/geo"
)

// marginDeg, about 10 cm, exceeds the rounding in finding a point's cell, even
// in the longitude of the finest cell beside a pole.
const marginDeg = 1e-6

// box is a closed rectangle on the flat map, in degrees.
type box struct{ west, south, east, north float64 }

var (
	noBox    = box{math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)}
	worldBox = box{-180, -90, 180, 90}.grown(marginDeg)
)

func boxOf(a, b geo.Point) box {
	return box{min(a.Lng, b.Lng), min(a.Lat, b.Lat), max(a.Lng, b.Lng), max(a.Lat, b.Lat)}
}

// cellBox holds, with room to spare, every point that locate puts in the cell.
func cellBox(cell s2.Cell) box {
	r := cell.RectBound()
	lo, hi := r.Lo(), r.Hi()
	b := box{lo.Lng.Degrees(), lo.Lat.Degrees(), hi.Lng.Degrees(), hi.Lat.Degrees()}
	// Only a face straddles the antimeridian. A smaller cell at most borders it.
	if r.Lng.IsInverted() {
		switch {
		case cell.Level() == 0:
			b.west, b.east = -180, 180
		case cell.Center().Y > 0:
			b.east = 180
		default:
			b.west = -180
		}
	}
	return b.grown(marginDeg)
}

func (b box) width() float64  { return b.east - b.west }
func (b box) height() float64 { return b.north - b.south }

func (b box) center() geo.Point {
	return geo.Point{Lat: (b.south + b.north) / 2, Lng: (b.west + b.east) / 2}
}

func (b box) grown(deg float64) box {
	return box{b.west - deg, b.south - deg, b.east + deg, b.north + deg}
}

func (b box) union(o box) box {
	return box{min(b.west, o.west), min(b.south, o.south), max(b.east, o.east), max(b.north, o.north)}
}

func (b box) intersection(o box) box {
	return box{max(b.west, o.west), max(b.south, o.south), min(b.east, o.east), min(b.north, o.north)}
}

func (b box) meets(o box) bool {
	return b.west <= o.east && o.west <= b.east && b.south <= o.north && o.south <= b.north
}

func (b box) covers(o box) bool {
	return b.west <= o.west && o.east <= b.east && b.south <= o.south && o.north <= b.north
}

// touches is true of every edge that meets the box, and of few that do not.
func (b box) touches(p, q geo.Point) bool {
	if p.Lng < b.west && q.Lng < b.west || p.Lng > b.east && q.Lng > b.east ||
		p.Lat < b.south && q.Lat < b.south || p.Lat > b.north && q.Lat > b.north {
		return false
	}
	c, dLng, dLat := b.center(), q.Lng-p.Lng, q.Lat-p.Lat
	offLine := math.Abs(dLng*(c.Lat-p.Lat) - dLat*(c.Lng-p.Lng))
	return offLine <= math.Abs(dLng)*(b.height()/2+marginDeg)+math.Abs(dLat)*(b.width()/2+marginDeg)
}
