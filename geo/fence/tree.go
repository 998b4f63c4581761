package fence

import (
	"math"

	"github.com/golang/geo/r3"

	"github.com/hailring/hailring/geo"
)

// tree is a quadtree of S2 cells.
type tree struct {
	plane
	nodes     []node // only while building; the first six are the faces
	trie      trie
	entries   []candidate
	nearEdges []edge
}

// node is the index of its first child or, with isLeaf set, of its first
// candidate. A leaf lists the shapes that reach into its cell, in the order of
// plane.shapes. Candidate 0 is the empty list, shared by all empty cells.
type node uint32

const isLeaf node = 1 << 31

// span is a range of indexes.
type span struct{ from, to uint32 }

// candidate is one shape as seen from one cell.
type candidate struct {
	eastDeg float64 // of the cell's box
	shape   uint32
	left    uint32 // candidates in the leaf, from this one on
	edges   span   // in tree.nearEdges
	covers  bool   // the shape holds the whole cell
	farOdd  bool   // see nearOdd
}

func (t *tree) candidates(at *Spot) []candidate {
	first := uint32(t.trie.leaf(at.face, at.i, at.j))
	return t.entries[first : first+t.entries[first].left]
}

func (t *tree) holds(c *candidate, p geo.Point, toward r3.Vector) bool {
	if c.covers {
		return true
	}
	if s := &t.shapes[c.shape]; s.kind == disc {
		// The chord settles all but the last 20 cm, with no trigonometry.
		if beyond := s.center.Sub(toward).Norm() - s.chord; math.Abs(beyond) > 2*marginDeg*radiansPerDegree {
			return beyond < 0
		}
		return geo.DistanceM(s.circle.Center, p) <= s.circle.RadiusM
	}
	return c.farOdd != t.nearOdd(t.nearEdges[c.edges.from:c.edges.to], c.eastDeg, p)
}

// nearOdd is the part of ray casting that varies within a box, given the edges
// that touch the box and its eastern side.
//
// A ring holds p if a ray eastwards from p crosses an odd number of its edges.
// The edges that miss the box form chains, and as p moves about the box, the
// parity of a chain's crossings changes only when the ray passes one of the
// chain's ends, east of the box. Every such end is also an end of a near edge.
// So near crossings, plus near edges' ends that are east of the box and north
// of the ray, differ from the full count by a parity that is the same all over
// the box: farOdd.
func (pl *plane) nearOdd(near []edge, eastDeg float64, p geo.Point) bool {
	var count uint8 // wrapping keeps its parity
	for _, e := range near {
		a, b := pl.ends(e)
		if lng, ok := crossing(a, b, p.Lat); ok {
			count += oneIf(p.Lng < lng)
		}
		count += oneIf(a.Lng > eastDeg)&oneIf(a.Lat > p.Lat) + oneIf(b.Lng > eastDeg)&oneIf(b.Lat > p.Lat)
	}
	return count%2 == 1
}

// oneIf compiles to no branch, which matters where the outcome is unpredictable.
func oneIf(condition bool) uint8 {
	if condition {
		return 1
	}
	return 0
}
