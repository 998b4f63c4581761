package fence

import (
	"math"

	"github.com/golang/geo/s2"

	"github.com/hailring/hailring/geo"
)

// outlineStep is the longest piece of an edge, in degrees. S2 takes each piece for a
// great circle, which then strays under 15 m from the edge.
const outlineStep = 0.25

// Outline is the edges of some fences. It is safe for concurrent use.
type Outline struct {
	edges   *s2.ShapeIndex
	circles []Circle
}

// NewOutline indexes the fences' rings and circles.
func NewOutline(fences []Fence) *Outline {
	o := &Outline{edges: s2.NewShapeIndex()}
	for _, f := range fences {
		o.circles = append(o.circles, f.Circles...)
		for _, polygon := range f.Polygons {
			for _, ring := range polygon {
				o.edges.Add(polylineOf(ring))
			}
		}
	}
	o.edges.Build()
	return o
}

func polylineOf(ring []geo.Point) *s2.Polyline {
	var points []s2.LatLng
	for i, a := range ring {
		b := ring[(i+1)%len(ring)]
		north, east := b.Lat-a.Lat, b.Lng-a.Lng
		if math.Abs(east) > 180 && math.Abs(east) < 360 {
			east = math.Remainder(east, 360)
		}
		pieces := math.Ceil(max(math.Abs(north), math.Abs(east)) / outlineStep)
		for piece := 0.0; piece < pieces; piece++ {
			points = append(points, s2.LatLngFromDegrees(a.Lat+north*piece/pieces, a.Lng+east*piece/pieces))
		}
	}
	return s2.PolylineFromLatLngs(append(points, points[:min(1, len(points))]...))
}

// DistanceM is how far p is from the nearest edge, on either side of it. With no edge it is infinite.
func (o *Outline) DistanceM(p geo.Point) float64 {
	query := s2.NewClosestEdgeQuery(o.edges, s2.NewClosestEdgeQueryOptions().IncludeInteriors(false))
	chord := query.Distance(s2.NewMinDistanceToPointTarget(s2.PointFromLatLng(s2.LatLngFromDegrees(p.Lat, p.Lng))))
	nearest := chord.Angle().Radians() * geo.EarthRadiusM
	for _, c := range o.circles {
		nearest = min(nearest, math.Abs(geo.DistanceM(c.Center, p)-c.RadiusM))
	}
	return nearest
}
