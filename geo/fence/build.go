package fence

import (
	"slices"

	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"
)

// A cell splits while its exact tests are costly or it dwarfs a shape in it.
// Splitting copies whatever lies across the cut, and some inputs never get
// simpler, so the tree has an allowance of memory that each cell shares among
// its children by their size. A cell that cannot afford children stays a leaf:
// slower to search, and as exact.
const (
	maxLevel     = 22 // about 2 m
	maxLeafTests = 4  // in edges
	testsPerDisc = 4
	// The least number of cells across a shape, so that most of it is in cells it covers.
	cellsPerDisc = 3
	cellsPerRing = 32

	// Memory is counted in words of four bytes. An edge and a node take one.
	wordsPerCandidate = 8
	wordsPerSplit     = 4
	baseWords         = 1 << 16
	maxGrowth         = 96
	maxSpareWords     = 24 << 20
)

// piece is what matters of a shape within one cell.
type piece struct {
	shape  uint32
	covers bool
	farOdd bool
	near   []edge
}

// region is a cell and the pieces of the shapes that reach into it.
type region struct {
	id     s2.CellID
	box    box
	pieces []piece
	words  int64
}

func (r *region) add(p piece) {
	r.pieces = append(r.pieces, p)
	r.words += wordsPerCandidate + int64(len(p.near))
}

func newTree(pl plane) tree {
	t := tree{plane: pl, nodes: make([]node, s2.NumFaces), entries: make([]candidate, 1)}
	world := region{box: worldBox, pieces: make([]piece, 0, len(pl.shapes))}
	for i := range t.shapes {
		world.add(piece{shape: uint32(i), near: t.shapes[i].edges})
		t.shapes[i].edges = nil // the leaves will list them
	}
	var faces [s2.NumFaces]region
	var words int64
	for face := range faces {
		faces[face] = t.narrow(&world, s2.CellIDFromFace(face))
		words += faces[face].words
	}
	t.growAll(0, faces[:], words, baseWords+min(words*maxGrowth, words+words/2+maxSpareWords))

	t.trie, t.nodes = newTrie(t.nodes), nil
	// Give back what appending left spare.
	t.entries, t.nearEdges = slices.Clone(t.entries), slices.Clone(t.nearEdges)
	return t
}

// growAll builds the sibling nodes from first on, whose regions take words in all.
func (t *tree) growAll(first node, regions []region, words, allowance int64) {
	for i := range regions {
		n := t.grow(&regions[i], allowance*regions[i].words/max(words, 1))
		t.nodes[first+node(i)] = n
		regions[i] = region{}
	}
}

func (t *tree) grow(r *region, allowance int64) node {
	if !t.worthSplitting(r) {
		return t.addLeaf(r)
	}
	var children [4]region
	var words int64
	for i, id := range quarters(r.id) {
		children[i] = t.narrow(r, id)
		if words += children[i].words; words > allowance-wordsPerSplit {
			return t.addLeaf(r)
		}
	}
	r.pieces = nil
	first := node(len(t.nodes))
	t.nodes = append(t.nodes, 0, 0, 0, 0)
	t.growAll(first, children[:], words, allowance-wordsPerSplit)
	return first
}

func (t *tree) worthSplitting(r *region) bool {
	if r.id.Level() == maxLevel {
		return false
	}
	tests := 0
	for _, p := range r.pieces {
		if p.covers {
			continue
		}
		s := &t.shapes[p.shape]
		tests += len(p.near)
		cellsAcross := float64(cellsPerRing)
		if s.kind == disc {
			tests, cellsAcross = tests+testsPerDisc, cellsPerDisc
		}
		if tests > maxLeafTests || r.box.height()*cellsAcross > max(s.bounds.width(), s.bounds.height()) {
			return true
		}
	}
	return false
}

func (t *tree) addLeaf(r *region) node {
	if len(r.pieces) == 0 {
		return isLeaf
	}
	first := node(len(t.entries))
	for i, p := range r.pieces {
		edges := span{uint32(len(t.nearEdges)), uint32(len(t.nearEdges) + len(p.near))}
		t.nearEdges = append(t.nearEdges, p.near...)
		t.entries = append(t.entries, candidate{r.box.east, p.shape, uint32(len(r.pieces) - i), edges, p.covers, p.farOdd})
	}
	return isLeaf | first
}

// narrow finds the region of one of parent's children.
func (t *tree) narrow(parent *region, id s2.CellID) region {
	cell := s2.CellFromCellID(id)
	r := region{id: id, box: cellBox(cell).intersection(parent.box)}
	around := s2.EmptyCap() // only discs need it
	for _, p := range parent.pieces {
		s := &t.shapes[p.shape]
		reaches := true
		switch {
		case p.covers:
		case !r.box.meets(s.bounds):
			reaches = false
		case s.kind == disc:
			if around.IsEmpty() {
				around = cell.CapBound()
			}
			reaches, p.covers = s.relate(around)
		case r.box.covers(s.bounds):
			// Every edge is near, as it was in the parent.
		default:
			p = t.narrowRing(p, parent.box, r.box)
			reaches = p.covers || len(p.near) > 0
		}
		if reaches {
			r.add(p)
		}
	}
	return r
}

// narrowRing keeps the edges that touch inner, and settles the rest by the
// answer that the outer box gives at one point.
func (t *tree) narrowRing(p piece, outer, inner box) piece {
	var near []edge
	for _, e := range p.near {
		if inner.touches(t.ends(e)) {
			near = append(near, e)
		}
	}
	probe := inner.center()
	inside := p.farOdd != t.nearOdd(p.near, outer.east, probe)
	return piece{
		shape:  p.shape,
		covers: inside && len(near) == 0,
		farOdd: inside != t.nearOdd(near, inner.east, probe),
		near:   near,
	}
}

// relate reports whether a disc may reach into a cap, and surely covers it.
func (s *shape) relate(around s2.Cap) (reaches, covers bool) {
	// The haversine formula loses half its digits near the antipode.
	const slack s1.Angle = 1e-7
	apart := around.Center().Distance(s2.Point{Vector: s.center})
	radius, spread := s1.Angle(s.circle.angle()), around.Radius()+slack
	return apart-spread <= radius, apart+spread < radius
}
