package fencefile

import (
	"math"
	"slices"
	"strconv"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
)

// Files converted from Shapefiles or OpenStreetMap list a polygon's rings in any
// order, islands among them, so a ring's role is decided by where it lies.
const (
	probesPerRing = 16
	probeInsetDeg = 1e-7 // about 1 cm, so that rings may share a border
	// strayShare of a ring may be on the wrong side of another, as simplifying leaves it.
	strayShare = 0.25
	maxHits    = 1 << 27 // bounds the work in rings that all overlap
)

// nester finds which rings lie in which.
type nester struct {
	index *fence.Layer // each ring of each polygon that has several, numbered in order
	first int          // the number of the next polygon's first ring
	hits  int
}

// nestRings leaves every polygon as one outer ring followed by its holes.
func nestRings(fences []fence.Fence) error {
	var rings []fence.Fence
	for _, f := range fences {
		for _, polygon := range f.Polygons {
			for i := 0; i < len(polygon) && len(polygon) > 1; i++ {
				rings = append(rings, fence.Fence{ID: strconv.Itoa(len(rings)), Polygons: []fence.Polygon{polygon[i : i+1]}})
			}
		}
	}
	if rings == nil {
		return nil
	}
	n := nester{index: fence.NewLayer(rings)}
	for i, f := range fences {
		fences[i].Polygons = nil
		for _, polygon := range f.Polygons {
			nested, err := n.nest(f.ID, polygon)
			if err != nil {
				return err
			}
			fences[i].Polygons = append(fences[i].Polygons, nested...)
		}
	}
	return nil
}

// overlap is how a ring lies among the others of its polygon.
type overlap struct {
	larger []int           // those that hold some of it
	share  map[int]float64 // of its outline, inside each ring
}

func (n *nester) nest(fenceID string, rings fence.Polygon) ([]fence.Polygon, error) {
	if len(rings) == 1 {
		return []fence.Polygon{rings}, nil
	}
	overlaps := make([]overlap, len(rings))
	for i := range rings {
		if overlaps[i] = n.measure(rings, i); n.hits > maxHits {
			return nil, tooLarge("too many polygons with holes lie on top of each other; split the layer")
		}
	}
	n.first += len(rings)

	parents := parentsOf(overlaps)
	repeats := func(i int) bool { return parents[i] >= 0 && overlaps[parents[i]].share[i] == 1 }
	isHole := func(i int) (hole bool) {
		for ; parents[i] >= 0; i = parents[i] {
			hole = hole == repeats(i)
		}
		return hole
	}

	polygons := make([]fence.Polygon, len(rings))
	for i, ring := range rings {
		o := overlaps[i]
		for _, j := range o.larger {
			if o.share[j] > strayShare && o.share[j] < 1-strayShare && !isHole(j) {
				return nil, invalid("fence %s: the ring that starts at %v crosses the one that starts at %v, so it is neither a hole nor an island; repair the geometry",
					quoted(fenceID), positionOf(ring[0]), positionOf(rings[j][0]))
			}
		}
		switch outer := parents[i]; {
		case repeats(i):
		case isHole(i):
			for repeats(outer) {
				outer = parents[outer]
			}
			polygons[outer] = append(polygons[outer], ring)
		default:
			polygons[i] = slices.Insert(polygons[i], 0, ring)
		}
	}
	return slices.DeleteFunc(polygons, func(p fence.Polygon) bool { return p == nil }), nil
}

// parentsOf gives the innermost ring round each, or -1.
func parentsOf(overlaps []overlap) []int {
	around, parents := make([][]int, len(overlaps)), make([]int, len(overlaps))
	for i, o := range overlaps {
		around[i] = slices.DeleteFunc(slices.Clone(o.larger), func(j int) bool { return o.share[j] < 1-strayShare })
	}
	for i := range parents {
		parents[i] = -1
		if len(around[i]) > 0 {
			parents[i] = slices.MaxFunc(around[i], func(a, b int) int { return len(around[a]) - len(around[b]) })
		}
	}
	return parents
}

// measure looks up points just inside the outline of rings[self].
func (n *nester) measure(rings fence.Polygon, self int) overlap {
	o, probes := overlap{share: map[int]float64{}}, 0.0
	for _, p := range besideOutline(rings[self]) {
		var holders []int
		for _, f := range n.index.All(p) {
			n.hits++
			if number, _ := strconv.Atoi(f.ID); number >= n.first && number < n.first+len(rings) {
				holders = append(holders, number-n.first)
			}
		}
		at := slices.Index(holders, self)
		if at < 0 {
			continue
		}
		probes++
		for i, j := range holders { // smallest first
			if o.share[j]++; o.share[j] == 1 && i > at {
				o.larger = append(o.larger, j)
			}
		}
	}
	for j := range o.share {
		o.share[j] /= probes
	}
	return o
}

// besideOutline gives points on both sides of a ring, spread over its edges.
func besideOutline(ring []geo.Point) []geo.Point {
	points := make([]geo.Point, 0, 2*probesPerRing)
	for i := range probesPerRing {
		edge, along := math.Modf((float64(i) + 0.5) * float64(len(ring)) / probesPerRing)
		along = 0.1 + 0.8*along // clear of the corners
		a, b := ring[int(edge)], ring[(int(edge)+1)%len(ring)]
		dLat, dLng := b.Lat-a.Lat, b.Lng-a.Lng
		if math.Abs(dLng) < 360 {
			dLng = math.Remainder(dLng, 360)
		}
		inset := probeInsetDeg / math.Hypot(dLat, dLng)
		for _, side := range []float64{inset, -inset} {
			points = append(points, wrapped(geo.Point{Lat: a.Lat + along*dLat + side*dLng, Lng: a.Lng + along*dLng - side*dLat}))
		}
	}
	return points
}
