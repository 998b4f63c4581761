package fence

import (
	"slices"

	"github.com/golang/geo/s2"
)

const (
	maxTopLevel   = 8
	levelsPerStep = 2 // sixteen nodes: one cache line
)

// trie is the quadtree rearranged to need few reads. It starts with a grid of
// every cell of topLevel, and below that each step is a grid of a cell's
// grandchildren.
type trie struct {
	topLevel uint
	nodes    []node
}

// newTrie rearranges a quadtree whose first six nodes are the faces.
func newTrie(quadtree []node) trie {
	var t trie
	for t.topLevel < maxTopLevel && s2.NumFaces<<(2*t.topLevel) < len(quadtree) {
		t.topLevel++
	}
	perFace := 1 << (2 * t.topLevel)
	t.nodes = make([]node, s2.NumFaces*perFace)
	for face := range s2.NumFaces {
		t.fillGrid(face*perFace, t.topLevel, quadtree, quadtree[face])
	}
	t.nodes = slices.Clone(t.nodes)
	return t
}

// fillGrid writes, from index first, the cells that lie some levels below a quadtree's node.
func (t *trie) fillGrid(first int, levels uint, quadtree []node, root node) {
	for square := range uint32(1) << (2 * levels) {
		i, j := square>>levels<<(s2.MaxLevel-levels), square<<(s2.MaxLevel-levels)
		n := root
		for level := 0; level < int(levels) && n&isLeaf == 0; level++ {
			n = quadtree[n+quarter(i, j, level)]
		}
		if n&isLeaf == 0 {
			below := len(t.nodes)
			t.nodes = append(t.nodes, make([]node, 1<<(2*levelsPerStep))...)
			t.fillGrid(below, levelsPerStep, quadtree, n)
			n = node(below)
		}
		t.nodes[first+int(square)] = n
	}
}

// leaf is the first candidate of the leaf that holds a cell of the finest level.
func (t *trie) leaf(face int, i, j uint32) node {
	const mask = 1<<levelsPerStep - 1
	shift := s2.MaxLevel - t.topLevel
	n := t.nodes[(uint32(face)<<t.topLevel|i>>shift)<<t.topLevel|j>>shift]
	for n&isLeaf == 0 {
		shift = (shift - levelsPerStep) % 32
		n = t.nodes[n+node(i>>shift&mask<<levelsPerStep|j>>shift&mask)]
	}
	return n &^ isLeaf
}
