package road

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/hailring/hailring/geo"
)

// Box is the area between a south-west and a north-east corner.
type Box struct{ Min, Max geo.Point }

type rect struct{ south, west, north, east int32 }

func (r rect) union(o rect) rect {
	return rect{min(r.south, o.south), min(r.west, o.west), max(r.north, o.north), max(r.east, o.east)}
}

func (r rect) meets(o rect) bool {
	return r.south <= o.north && o.south <= r.north && r.west <= o.east && o.west <= r.east
}

// rectOf takes 1e-7 degrees, which may be out of range.
func rectOf(south, west, north, east float64) rect {
	clamp := func(v float64) int32 { return int32(max(math.MinInt32, min(v, math.MaxInt32))) }
	return rect{clamp(south - 1), clamp(west - 1), clamp(north + 1), clamp(east + 1)}
}

func (p plane) around(radiusM float64) rect {
	lat, lng := radiusM/metresPerUnit, radiusM/p.eastPerUnit
	if math.Abs(p.lng)+lng > halfTurn {
		lng = 2 * halfTurn
	}
	return rectOf(p.lat-lat, p.lng-lng, p.lat+lat, p.lng+lng)
}

// boxTree is a packed Hilbert R-tree. Its first level has each segment's bounds, and its last has one rect.
type boxTree [][]rect

const fanOut = 8

func (g *Graph) newIndex() boxTree {
	level := make([]rect, len(g.tail))
	for s := range level {
		level[s] = rect{math.MaxInt32, math.MaxInt32, math.MinInt32, math.MinInt32}
		for i := g.firstNode[s]; i < g.firstNode[s+1]; i++ {
			level[s] = level[s].union(rect{g.lat[i], g.lng[i], g.lat[i], g.lng[i]})
		}
		if float64(level[s].east)-float64(level[s].west) > halfTurn { // it crosses the antimeridian
			level[s].west, level[s].east = -halfTurn, halfTurn
		}
	}
	tree := boxTree{level}
	for len(level) > 1 {
		var above []rect
		for children := range slices.Chunk(level, fanOut) {
			all := children[0]
			for _, r := range children {
				all = all.union(r)
			}
			above = append(above, all)
		}
		tree, level = append(tree, above), above
	}
	return tree
}

// search yields the segments whose bounds meet r.
func (t boxTree) search(r rect) iter.Seq[int32] {
	return func(yield func(int32) bool) { t.descend(len(t)-1, 0, r, yield) }
}

func (t boxTree) descend(level, first int, r rect, yield func(int32) bool) bool {
	for i, bounds := range t[level][first:min(first+fanOut, len(t[level]))] {
		if !bounds.meets(r) {
			continue
		}
		if level == 0 && !yield(int32(first+i)) || level > 0 && !t.descend(level-1, (first+i)*fanOut, r, yield) {
			return false
		}
	}
	return true
}

// feet yields the nearest point of each segment within a distance.
func (g *Graph) feet(p geo.Point, withinM float64) iter.Seq[foot] {
	return func(yield func(foot) bool) {
		origin := planeAt(p)
		for s := range g.index.search(origin.around(withinM)) {
			if f := g.foot(origin, s); f.distanceM <= withinM && !yield(f) {
				return
			}
		}
	}
}

// Covers reports whether any road is within a distance of a point.
func (g *Graph) Covers(p geo.Point, withinM float64) bool {
	for range g.feet(p, withinM) {
		return true
	}
	return false
}

// Position is the point of an edge that is nearest to some other point.
type Position struct {
	Edge       Edge
	OffsetM    float64 // from the edge's start
	Point      geo.Point
	DistanceM  float64 // from the other point
	HeadingDeg float64 // of the edge there, clockwise from north
}

// Near has a position on every edge within a distance of a point, nearest first.
func (g *Graph) Near(p geo.Point, withinM float64) []Position {
	var near []Position
	for f := range g.feet(p, withinM) {
		at := g.position(f)
		near = append(near, at)
		if !g.is(at.Edge, oneWay) {
			near = append(near, g.turnedRound(at))
		}
	}
	slices.SortFunc(near, func(a, b Position) int {
		return cmp.Or(cmp.Compare(a.DistanceM, b.DistanceM), cmp.Compare(a.Edge, b.Edge))
	})
	return near
}

// Street is a road between two junctions, for drawing.
type Street struct {
	Class  Class
	OneWay bool // in the order of the points
	Points []geo.Point
	Name   Name
}

// Streets yields the roads whose bounds meet a box, down to a least class.
func (g *Graph) Streets(b Box, least Class) iter.Seq[Street] {
	r := rectOf(b.Min.Lat*unitsPerDegree, b.Min.Lng*unitsPerDegree, b.Max.Lat*unitsPerDegree, b.Max.Lng*unitsPerDegree)
	return func(yield func(Street) bool) {
		for s := range g.index.search(r) {
			if g.class[s] <= least && !yield(Street{g.class[s], g.flags[s]&oneWay != 0, g.Points(g.firstEdge[s]), g.names.of[s]}) {
				return
			}
		}
	}
}
