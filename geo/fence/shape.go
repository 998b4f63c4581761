package fence

import (
	"math"
	"slices"

	"github.com/golang/geo/r3"

	"github.com/hailring/hailring/geo"
)

const radiansPerDegree = math.Pi / 180

type shapeKind uint8

const (
	outerRing shapeKind = iota
	holeRing
	disc
)

// shape is one ring or circle. A fence's shapes stay together, and a polygon's
// holes come just before its outer ring, so one pass decides a point.
type shape struct {
	fence  int32
	part   int32 // numbers the polygons and circles of the whole layer
	kind   shapeKind
	bounds box
	area   float64 // in steradians
	edges  []edge  // of a ring

	// A disc, and its centre and radius on the unit sphere.
	circle Circle
	center r3.Vector
	chord  float64
}

// edge joins the vertex that it numbers to the next one.
type edge uint32

// plane holds shapes on the flat map, where no edge crosses the antimeridian.
type plane struct {
	shapes   []shape
	vertices []geo.Point
}

func (pl *plane) ends(e edge) (a, b geo.Point) { return pl.vertices[e], pl.vertices[e+1] }

func flatten(fences []Fence) plane {
	var shapes, vertices int
	for _, f := range fences {
		shapes += len(f.Circles)
		for _, polygon := range f.Polygons {
			shapes += len(polygon)
			for _, ring := range polygon {
				vertices += len(ring) + 1
			}
		}
	}
	pl := plane{make([]shape, 0, shapes), make([]geo.Point, 0, vertices)}
	var part int32
	for i, f := range fences {
		for _, polygon := range f.Polygons {
			if len(polygon) == 0 {
				continue
			}
			for _, hole := range polygon[1:] {
				pl.addRing(shape{fence: int32(i), part: part, kind: holeRing}, hole)
			}
			pl.addRing(shape{fence: int32(i), part: part, kind: outerRing}, polygon[0])
			part++
		}
		for _, circle := range f.Circles {
			pl.addCircle(shape{fence: int32(i), part: part, kind: disc}, circle)
			part++
		}
	}
	return pl
}

func (pl *plane) addCircle(s shape, c Circle) {
	if !c.Center.Valid() || !(c.RadiusM > 0) {
		return
	}
	radius := c.angle()
	s.circle, s.center, s.chord = c, direction(c.Center), 2*math.Sin(radius/2)
	s.area = math.Pi * s.chord * s.chord
	reach := radius/radiansPerDegree + marginDeg
	s.bounds = box{-180, max(c.Center.Lat-reach, -90), 180, min(c.Center.Lat+reach, 90)}
	if math.Abs(c.Center.Lat)+reach < 90 {
		reach = math.Asin(math.Sin(reach*radiansPerDegree)/math.Cos(c.Center.Lat*radiansPerDegree)) / radiansPerDegree
		if math.Abs(c.Center.Lng)+reach < 180 {
			s.bounds.west, s.bounds.east = c.Center.Lng-reach, c.Center.Lng+reach
		}
	}
	pl.shapes = append(pl.shapes, s)
}

// angle is the radius in radians.
func (c Circle) angle() float64 { return min(c.RadiusM/geo.EarthRadiusM, math.Pi) }

// addRing cuts the ring's edges at the antimeridian, and closes the pieces
// along both sides of the map.
func (pl *plane) addRing(s shape, ring []geo.Point) {
	if len(ring) < 3 || slices.ContainsFunc(ring, func(p geo.Point) bool { return !p.Valid() }) {
		return
	}
	s.bounds, s.edges = noBox, make([]edge, 0, len(ring))
	var cutLats []float64
	for i, a := range ring {
		b := ring[(i+1)%len(ring)]
		if !wraps(a, b) {
			pl.addEdge(&s, a, b)
			continue
		}
		if a.Lng < b.Lng {
			a, b = b, a
		}
		lat := a.Lat + (b.Lat-a.Lat)*(180-a.Lng)/((180-a.Lng)+(b.Lng+180))
		lat = min(max(lat, -90), 90)
		pl.addEdge(&s, a, geo.Point{Lat: lat, Lng: 180})
		pl.addEdge(&s, geo.Point{Lat: lat, Lng: -180}, b)
		cutLats = append(cutLats, lat)
	}
	var poleLat float64
	s.area, poleLat = ringArea(ring)
	if len(cutLats)%2 == 1 {
		cutLats = append(cutLats, poleLat)
		pl.addEdge(&s, geo.Point{Lat: poleLat, Lng: -180}, geo.Point{Lat: poleLat, Lng: 180})
	}
	slices.Sort(cutLats)
	for pair := range slices.Chunk(cutLats, 2) {
		pl.addEdge(&s, geo.Point{Lat: pair[0], Lng: -180}, geo.Point{Lat: pair[1], Lng: -180})
		pl.addEdge(&s, geo.Point{Lat: pair[0], Lng: 180}, geo.Point{Lat: pair[1], Lng: 180})
	}
	if len(s.edges) > 0 {
		pl.shapes = append(pl.shapes, s)
	}
}

func (pl *plane) addEdge(s *shape, a, b geo.Point) {
	if a == b {
		return
	}
	if n := len(pl.vertices); n == 0 || pl.vertices[n-1] != a {
		pl.vertices = append(pl.vertices, a)
	}
	s.edges = append(s.edges, edge(len(pl.vertices)-1))
	pl.vertices = append(pl.vertices, b)
	s.bounds = s.bounds.union(boxOf(a, b))
}

// wraps reports whether the edge from a to b goes across the antimeridian.
func wraps(a, b geo.Point) bool {
	return math.Abs(a.Lng-b.Lng) > 180 && (math.Abs(a.Lng) != 180 || math.Abs(b.Lng) != 180)
}

// crossing is the longitude at which an edge crosses a parallel, if it does.
// It rounds alike in both directions, so neighbours leave no gap between them.
func crossing(a, b geo.Point, lat float64) (lng float64, ok bool) {
	if (a.Lat > lat) == (b.Lat > lat) {
		return 0, false
	}
	if a.Lat > b.Lat {
		a, b = b, a
	}
	return (b.Lng-a.Lng)*(lat-a.Lat)/(b.Lat-a.Lat) + a.Lng, true
}
