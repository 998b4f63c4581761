package fence

import (
	"math"
	"slices"

	"github.com/hailring/hailring/geo"
)

// Inside is a point well within the fence: the middle of its widest span, of those that run
// east to west halfway up each polygon. The centre of a bent shape may lie outside it.
func (f *Fence) Inside() (inside geo.Point) {
	if len(f.Circles) > 0 {
		return f.Circles[0].Center
	}
	widest := 0.0
	for _, polygon := range f.Polygons {
		south, north := 90.0, -90.0
		for _, p := range slices.Concat(polygon...) {
			south, north = min(south, p.Lat), max(north, p.Lat)
		}
		lat := (south + north) / 2
		for span := range slices.Chunk(polygon.crossings(lat), 2) {
			if width := span[len(span)-1] - span[0]; width > widest {
				widest, inside = width, geo.Point{Lat: lat, Lng: math.Remainder(span[0]+width/2, 360)}
			}
		}
	}
	return inside
}

// crossings are the longitudes at which the rings cross a parallel, from the west. They run on past the antimeridian.
func (p Polygon) crossings(lat float64) (lngs []float64) {
	for _, ring := range p {
		if len(ring) == 0 {
			continue
		}
		lng := p[0][0].Lng + math.Remainder(ring[0].Lng-p[0][0].Lng, 360)
		for i, from := range ring {
			to := ring[(i+1)%len(ring)]
			step := to.Lng - from.Lng
			if math.Abs(step) < 360 {
				step = math.Remainder(step, 360)
			}
			if (from.Lat > lat) != (to.Lat > lat) {
				lngs = append(lngs, lng+step*(lat-from.Lat)/(to.Lat-from.Lat))
			}
			lng += step
		}
	}
	slices.Sort(lngs)
	return lngs
}
