package fence

import (
	"cmp"
	"math"
	"slices"

	"github.com/hailring/hailring/geo"
)

// Overlap is sampled along parallels, fewer of them in a layer of very many edges.
const (
	maxParallels   = 32
	maxSampledWork = 1 << 24
)

// ringArea is the area that a ring encloses, in steradians. If the ring goes
// round the Earth, poleLat is the pole that it encloses.
func ringArea(ring []geo.Point) (area, poleLat float64) {
	var swept, turned float64 // the integrals of sin(lat) and of 1, over longitude
	for i, a := range ring {
		b := ring[(i+1)%len(ring)]
		dLng := b.Lng - a.Lng
		if wraps(a, b) {
			dLng -= math.Copysign(360, dLng)
		}
		meanSin := math.Sin((a.Lat + b.Lat) / 2 * radiansPerDegree)
		if half := (b.Lat - a.Lat) / 2 * radiansPerDegree; half != 0 {
			meanSin *= math.Sin(half) / half
		}
		swept += meanSin * dLng * radiansPerDegree
		turned += dLng
	}
	if math.Abs(turned) < 180 {
		return math.Abs(swept), 0
	}
	return math.Abs(2*math.Pi - math.Abs(swept)), math.Copysign(90, swept*turned)
}

// fenceAreas gives each fence's area, rounded so that equal shapes tie wherever
// their rings start.
func (pl *plane) fenceAreas(fences int) []float32 {
	areas := make([]float32, fences)
	parallels := min(max(maxSampledWork/(len(pl.vertices)+len(pl.shapes)+1), 1), maxParallels)
	for rest := pl.shapes; len(rest) > 0; {
		count, sum := 0, 0.0
		for ; count < len(rest) && rest[count].fence == rest[0].fence; count++ {
			if rest[count].kind == holeRing {
				sum -= rest[count].area
			} else {
				sum += rest[count].area
			}
		}
		if rest[0].part != rest[count-1].part {
			sum *= pl.unionShare(rest[:count], parallels)
		}
		areas[rest[0].fence] = float32(max(sum, 0))
		rest = rest[count:]
	}
	return areas
}

// border is where a parallel enters or leaves a shape.
type border struct {
	lng   float64
	shape int
}

// unionShare estimates the area of a fence over the sum of its parts' areas.
// It is exactly 1 if no parts overlap.
func (pl *plane) unionShare(shapes []shape, parallels int) float64 {
	bounds := noBox
	for i := range shapes {
		bounds = bounds.union(shapes[i].bounds)
	}
	inside := make([]bool, len(shapes))
	// A part holds a stretch where this is 1: inside its outer ring and no hole.
	depth := make([]int, shapes[len(shapes)-1].part-shapes[0].part+1)
	var borders []border
	var union, sum float64
	for row := range parallels {
		lat := bounds.south + bounds.height()*(float64(row)+0.5)/float64(parallels)
		borders = pl.appendBorders(borders[:0], shapes, lat)
		slices.SortFunc(borders, func(a, b border) int { return cmp.Compare(a.lng, b.lng) })
		scale, parts := math.Cos(lat*radiansPerDegree), 0
		for i, b := range borders {
			if parts > 0 {
				length := (b.lng - borders[i-1].lng) * scale
				union += length
				sum += length * float64(parts)
			}
			inside[b.shape] = !inside[b.shape]
			d := &depth[shapes[b.shape].part-shapes[0].part]
			if *d == 1 {
				parts--
			}
			if inside[b.shape] == (shapes[b.shape].kind == holeRing) {
				*d--
			} else {
				*d++
			}
			if *d == 1 {
				parts++
			}
		}
	}
	if sum == 0 {
		return 1
	}
	return union / sum
}

func (pl *plane) appendBorders(borders []border, shapes []shape, lat float64) []border {
	for i := range shapes {
		s := &shapes[i]
		if lat < s.bounds.south || lat > s.bounds.north {
			continue
		}
		for _, e := range s.edges {
			a, b := pl.ends(e)
			if lng, ok := crossing(a, b, lat); ok {
				borders = append(borders, border{lng, i})
			}
		}
		if s.kind == disc {
			reach := s.circle.reachDeg(lat)
			west, east := s.circle.Center.Lng-reach, s.circle.Center.Lng+reach
			borders = append(borders, border{max(west, -180), i}, border{min(east, 180), i})
			if west < -180 {
				borders = append(borders, border{west + 360, i}, border{180, i})
			} else if east > 180 {
				borders = append(borders, border{-180, i}, border{east - 360, i})
			}
		}
	}
	return borders
}

// reachDeg is how far the circle extends either side of its centre along a parallel.
func (c Circle) reachDeg(lat float64) float64 {
	sinRadius, sinLat := math.Sin(c.angle()/2), math.Sin((lat-c.Center.Lat)*radiansPerDegree/2)
	h := (sinRadius*sinRadius - sinLat*sinLat) / (math.Cos(lat*radiansPerDegree) * math.Cos(c.Center.Lat*radiansPerDegree))
	return 2 * math.Asin(math.Sqrt(min(max(h, 0), 1))) / radiansPerDegree
}
