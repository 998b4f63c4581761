package road

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// maxArcs bounds a hierarchy's arcs in one direction. Street maps have about 5 for each edge.
const maxArcs = 20 * MaxEdges

// The directions of an arc, seen from its lower end. A search from a source
// follows arcs that go up, and a search from a target follows those that come down.
const (
	up = iota
	down
)

// hierarchy is the turn graph with the shortcuts that any speeds could need. Its
// vertices are the states, numbered by their rank in the order of contraction.
//
// Every arc joins a vertex to one of its ancestors in the elimination tree, so it names its upper
// end by its depth. A search then needs one label for each depth, a few kilobytes in all.
// The states that meet at a junction lie on one path to the root, so a search may start from all of them.
type hierarchy struct {
	rank   []int32 // by state
	state  []int32
	parent []int32 // -1 at a root
	depth  []uint16
	height int
	arcs   [2]arcs
}

// arcs lists each vertex's arcs in one direction, nearest the root first.
type arcs struct {
	first []int32
	upper []uint16
}

func (a *arcs) find(vertex int32, upper uint16) (arc int32, found bool) {
	i, found := slices.BinarySearch(a.upper[a.first[vertex]:a.first[vertex+1]], upper)
	return a.first[vertex] + int32(i), found
}

// locate says where the arc from one vertex to another is listed.
func (h *hierarchy) locate(from, to int32) (direction int, lower int32, upper uint16) {
	if from < to {
		return up, from, h.depth[to]
	}
	return down, to, h.depth[from]
}

func (g *Graph) contract() error {
	h := &g.hierarchy
	position := make([]int32, g.Edges())
	for i, e := range g.order {
		position[e] = int32(i)
	}
	h.state = groupBy(g.Edges(), g.states(), func(state int32) int32 { return position[g.edgeOf(state)] }).items
	h.rank = make([]int32, g.states())
	for v, state := range h.state {
		h.rank[state] = int32(v)
	}
	h.parent, h.depth = g.eliminationTree(), make([]uint16, g.states())
	for v, parent := range slices.Backward(h.parent) {
		if parent >= 0 {
			h.depth[v] = h.depth[parent] + 1
		}
		if h.height = max(h.height, int(h.depth[v])+1); h.height > math.MaxUint16 {
			return errTangled
		}
	}
	return g.addShortcuts()
}

var errTangled = fmt.Errorf("%w: its roads are more densely linked than any city's", ErrTooLarge)

// eliminationTree is Liu's algorithm, with all states that share a junction taken as neighbours.
func (g *Graph) eliminationTree() []int32 {
	parent, ancestor := filled(g.states(), int32(-1)), filled(g.states(), int32(-1))
	latest := filled(g.leaving.len(), int32(-1))
	for i, state := range g.hierarchy.state {
		v := int32(i)
		from, to := g.ends(g.edgeOf(state))
		for _, junction := range [2]int32{from, to} {
			for u := latest[junction]; u >= 0 && u != v; {
				if ancestor[u] < 0 {
					parent[u] = v
				}
				u, ancestor[u] = ancestor[u], v
			}
			latest[junction] = v
		}
	}
	return parent
}

// addShortcuts gives each vertex its turns to ancestors, and an arc for each path to one by way of a lower vertex.
// A direction with no such path gets no arc, which halves the hierarchy of a turn graph.
func (g *Graph) addShortcuts() error {
	h := &g.hierarchy
	listOf, upperOf := make([]int32, len(g.turnTo)), make([]uint16, len(g.turnTo))
	for state, v := range h.rank {
		for t := g.firstTurn[state]; t < g.firstTurn[state+1]; t++ {
			direction, lower, upper := h.locate(v, h.rank[g.turnTo[t]])
			listOf[t], upperOf[t] = 2*lower+int32(direction), upper
		}
	}
	turns := groupBy(2*g.states(), len(listOf), func(t int32) int32 { return listOf[t] })

	h.arcs = [2]arcs{{first: make([]int32, g.states()+1)}, {first: make([]int32, g.states()+1)}}
	s, has := newSweep(h), make([]uint64, h.height/64+1)
	for v := range int32(g.states()) {
		s.enter(v)
		for direction := range h.arcs {
			a := &h.arcs[direction]
			for _, t := range turns.of(2*v + int32(direction)) {
				if upper := upperOf[t]; upper != h.depth[v] { // a loop's turn onto itself is of no use
					has[upper/64] |= 1 << (upper % 64)
				}
			}
			for _, t := range s.triangles[direction] {
				for _, upper := range a.upper[t.first:t.end] {
					has[upper/64] |= 1 << (upper % 64)
				}
			}
			for i := range has {
				for ; has[i] != 0; has[i] &= has[i] - 1 {
					a.upper = append(a.upper, uint16(64*i+bits.TrailingZeros64(has[i])))
				}
			}
			if a.first[v+1] = int32(len(a.upper)); len(a.upper) > maxArcs {
				return errTangled
			}
		}
		s.leave(v)
	}
	h.arcs[up].upper, h.arcs[down].upper = slices.Clone(h.arcs[up].upper), slices.Clone(h.arcs[down].upper)
	return nil
}

// lineage is a vertex's path from its root, by depth.
type lineage []int32

// moveTo changes it to another vertex's, and gives the first depth at which they differ.
func (l *lineage) moveTo(h *hierarchy, v int32) int {
	known, depth := len(*l), int(h.depth[v])
	*l = (*l)[:depth+1]
	for ; depth >= 0 && (depth >= known || (*l)[depth] != v); depth-- {
		(*l)[depth], v = v, h.parent[v]
	}
	return depth + 1
}

// sweep visits the vertices by rank, and lists each one's lower triangles. As in a left-looking
// sparse factorization, a finished vertex waits in a list at the next ancestor that it has
// an arc with, so the arcs need not also be stored at their upper ends.
type sweep struct {
	*hierarchy
	lineage   lineage
	waiting   [2][]int32 // by vertex: the first lower one in its list, or -1
	links     [2][]waiter
	triangles [2][]triangles // of the present vertex, for its arcs in each direction
}

type waiter struct{ next, arc int32 }

// triangles are the paths between the present vertex and its ancestors by way of one lower vertex.
type triangles struct {
	lower      int32
	base       int32 // the lower vertex's arc with the present one, in the other direction
	first, end int32 // its arcs with those ancestors
}

func newSweep(h *hierarchy) *sweep {
	s := &sweep{hierarchy: h, lineage: make(lineage, 0, h.height)}
	for direction := range s.waiting {
		s.waiting[direction], s.links[direction] = filled(len(h.rank), int32(-1)), make([]waiter, len(h.rank))
	}
	return s
}

func (s *sweep) enter(v int32) {
	s.lineage.moveTo(s.hierarchy, v)
	for direction := range s.triangles {
		s.triangles[direction] = s.triangles[direction][:0]
		for lower := s.waiting[1-direction][v]; lower >= 0; {
			w := s.links[1-direction][lower]
			s.triangles[direction] = append(s.triangles[direction], triangles{lower: lower, base: w.arc})
			s.wait(1-direction, lower, w.arc-1)
			lower = w.next
		}
	}
	for direction, list := range s.triangles {
		for i, t := range list {
			list[i].first, list[i].end = s.arcs[direction].first[t.lower], s.links[direction][t.lower].arc+1
		}
	}
}

// leave needs the vertex's arcs.
func (s *sweep) leave(v int32) {
	s.wait(up, v, s.arcs[up].first[v+1]-1)
	s.wait(down, v, s.arcs[down].first[v+1]-1)
}

func (s *sweep) wait(direction int, v, arc int32) {
	w := &s.links[direction][v]
	if w.arc = arc; arc >= s.arcs[direction].first[v] {
		list := &s.waiting[direction][s.lineage[s.arcs[direction].upper[arc]]]
		w.next, *list = *list, v
	}
}
