// Package fence finds which of a layer's polygons and circles hold a point.
//
// A look-up has two levels. The point's S2 cell leads to the few shapes that
// reach into it. Those that cover the whole cell need no test, and the others
// are decided by ray casting over only the edges that touch the cell.
//
// The package is pure: no I/O, goroutine, clock or randomness.
package fence

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/geo"
)

// Fence is a named area: the union of its polygons and circles, which may overlap.
type Fence struct {
	ID       string
	Name     string
	Polygons []Polygon
	Circles  []Circle
}

// Polygon is an outer ring followed by its holes. A ring may wind either way,
// and need not repeat its first point.
//
// Edges are straight in longitude and latitude. One that spans over 180° goes
// across the antimeridian, unless both its ends lie on ±180°. A ring that goes
// round the Earth in this way encloses the smaller of the two polar caps.
// A point exactly on the edge between two neighbours belongs to one of them.
type Polygon [][]geo.Point

// Circle is every point within RadiusM of Center, by great-circle distance.
type Circle struct {
	Center  geo.Point
	RadiusM float64
}

// Layer is an immutable index of fences, safe for concurrent use. A nil *Layer
// is an empty layer.
type Layer struct {
	fences []Fence
	byID   map[string]*Fence
	sieve  sieve
	tree   tree
}

// NewLayer indexes fences, which the caller must not change afterwards. Their
// ids should differ. A ring with fewer than three points or an invalid one
// encloses nothing, nor does a circle with an invalid centre or no radius.
//
// Time and memory grow in proportion to the input, however its shapes overlap.
func NewLayer(fences []Fence) *Layer {
	l := &Layer{fences: fences, byID: make(map[string]*Fence, len(fences))}
	for i := range fences {
		l.byID[fences[i].ID] = &fences[i]
	}
	flat := flatten(fences)
	areas := flat.fenceAreas(len(fences))
	slices.SortStableFunc(flat.shapes, func(a, b shape) int {
		return cmp.Or(
			cmp.Compare(areas[a.fence], areas[b.fence]),
			cmp.Compare(fences[a.fence].ID, fences[b.fence].ID),
		)
	})
	l.sieve = newSieve(flat.shapes)
	l.tree = newTree(flat)
	return l
}

// Fences returns the fences in the order they were given. Do not change them.
func (l *Layer) Fences() []Fence {
	if l == nil {
		return nil
	}
	return l.fences
}

// ByID returns the fence with that id, or nil.
func (l *Layer) ByID(id string) *Fence {
	if l == nil {
		return nil
	}
	return l.byID[id]
}

// Smallest returns the fence of least area that holds p, or nil. Of equal
// areas the lesser id wins. Where a fence's own parts overlap, the area that
// they share is estimated. Smallest does not allocate.
func (l *Layer) Smallest(p geo.Point) (smallest *Fence) {
	l.visit(SpotAt(p), func(f *Fence) bool {
		smallest = f
		return false
	})
	return smallest
}

// All returns every fence that holds p, smallest first.
func (l *Layer) All(p geo.Point) []*Fence { return l.AppendAll(nil, SpotAt(p)) }

// AppendAll is All for a caller with several layers, who can reuse the slice and the spot.
func (l *Layer) AppendAll(all []*Fence, at *Spot) []*Fence {
	l.visit(at, func(f *Fence) bool {
		all = append(all, f)
		return true
	})
	return all
}

// visit yields the fences that hold a spot, smallest first, until yield returns false.
func (l *Layer) visit(at *Spot, yield func(*Fence) bool) {
	if l == nil || !at.located && (!at.point.Valid() || !l.sieve.passes(at.point)) {
		return
	}
	if !at.located {
		at.locate()
	}
	candidates := l.tree.candidates(at)
	foundFence, holedPart := int32(-1), int32(-1)
	for i := range candidates {
		c := &candidates[i]
		s := &l.tree.shapes[c.shape]
		if s.fence == foundFence || s.part == holedPart || !l.tree.holds(c, at.point, at.toward) {
			continue
		}
		if s.kind == holeRing {
			holedPart = s.part
			continue
		}
		foundFence = s.fence
		if !yield(&l.fences[s.fence]) {
			return
		}
	}
}
