package geo

import "github.com/golang/geo/s2"

// Routing says whether a drive was measured along roads, or why it was measured
// along the great circle. It is empty where roads were not tried.
type Routing string

// The routings. They are stored, and never change.
const (
	ByRoad      Routing = "roads"
	NoMap       Routing = "no_map"
	FarFromRoad Routing = "far_from_road"
	NoWay       Routing = "no_way"
)

// Toward is where a traveller stands after going the given distance along the
// great circle from one point to another. It stops at the destination.
func Toward(from, to Point, metres float64) Point {
	total := DistanceM(from, to)
	if metres >= total {
		return to
	}
	if metres <= 0 {
		return from
	}
	at := s2.LatLngFromPoint(s2.Interpolate(metres/total, from.s2Point(), to.s2Point()))
	return Point{Lat: at.Lat.Degrees(), Lng: at.Lng.Degrees()}
}

func (p Point) s2Point() s2.Point {
	return s2.PointFromLatLng(s2.LatLngFromDegrees(p.Lat, p.Lng))
}
