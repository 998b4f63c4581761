package road

import (
	"encoding/binary"
	"iter"

	"github.com/cespare/xxhash/v2"
)

// Edge is one direction of a road between two junctions. A graph numbers its edges from 0.
type Edge int32

// NoEdge is the opposite of a one-way edge.
const NoEdge Edge = -1

// MaxEdges bounds a graph. Porto and its suburbs have about 150,000.
const MaxEdges = 4_000_000

// Class is the importance of a road, greatest first. A slip road has the class of the road that it serves.
type Class uint8

// The classes.
const (
	Motorway Class = iota
	Trunk
	Primary
	Secondary
	Tertiary
	Residential
	Service

	// Classes is how many there are.
	Classes = 7
)

func (c Class) String() string {
	return [Classes]string{"motorway", "trunk", "primary", "secondary", "tertiary", "residential", "service"}[c]
}

type flags uint8

const (
	oneWay flags = 1 << iota
	private
	tunnel
	bridge
	noStopping
	roundabout
)

// Graph is a street map.
//
// A segment is a road between two junctions. It has an edge along its shape and,
// unless it is one-way, the next edge runs against it.
//
// A state is a vertex of the turn graph. The first states are the edges. The rest
// are copies of edges, for a car that is part way through a restriction via ways.
type Graph struct {
	// By segment, in the order of a Hilbert curve.
	tail, head []int32 // junctions
	class      []Class
	flags      []flags
	way        []int64
	lengthDm   []int32
	firstNode  []int32 // into lat and lng, with one more for the end

	lat, lng []int32 // the nodes of each shape, both ends included, in 1e-7 degrees

	defaultMs []int32 // by edge
	order     []Edge  // of contraction

	copyOf    []Edge  // by state, after the edges
	firstTurn []int32 // by state, with one more for the end
	turnTo    []int32 // a state
	turnCost  []cost

	restrictions int
	names        names

	// What follows is derived, and not encoded.
	firstEdge []Edge  // by segment, with one more for the end
	segment   []int32 // by edge
	leaving   groups  // edges, by junction
	arriving  groups  // states, by junction
	connected []bool  // by edge: it can be both reached and left
	index     boxTree
	hierarchy hierarchy
}

// Summary is the size of a graph.
type Summary struct {
	Junctions, Edges int
	Restrictions     int     // those that bind a taxi
	LengthM          float64 // counts a two-way road once
	Bounds           Box
}

// Summary counts what the graph holds.
func (g *Graph) Summary() Summary {
	all := g.index[len(g.index)-1][0]
	s := Summary{
		Junctions: g.leaving.len(), Edges: g.Edges(), Restrictions: g.restrictions,
		Bounds: Box{node{all.south, all.west}.point(), node{all.north, all.east}.point()},
	}
	for _, dm := range g.lengthDm {
		s.LengthM += float64(dm) / 10
	}
	return s
}

// Edges is the number of edges.
func (g *Graph) Edges() int { return len(g.defaultMs) }

// LengthM is an edge's length, to a decimetre. It is never zero.
func (g *Graph) LengthM(e Edge) float64 { return float64(g.lengthDm[g.segment[e]]) / 10 }

// Class is the class of an edge's road.
func (g *Graph) Class(e Edge) Class { return g.class[g.segment[e]] }

// Way is the id of an edge's way in OpenStreetMap.
func (g *Graph) Way(e Edge) int64 { return g.way[g.segment[e]] }

// Private reports whether an edge may be used only to reach an address on it.
func (g *Graph) Private(e Edge) bool { return g.is(e, private) }

// DefaultMs is an edge's time at ordinary city speeds, with its traffic lights and without the turn at its end.
func (g *Graph) DefaultMs(e Edge) uint32 { return uint32(g.defaultMs[e]) }

// Opposite is the other direction of an edge's road, or NoEdge.
func (g *Graph) Opposite(e Edge) Edge {
	switch {
	case g.is(e, oneWay):
		return NoEdge
	case g.reversed(e):
		return e - 1
	}
	return e + 1
}

// Key names an edge by where it starts, heads and ends. It is the same in a newer
// extract, unless the road was moved or split.
func (g *Graph) Key(e Edge) uint64 {
	var text [24]byte
	for i, at := range [3]int{0, 1, g.nodes(e) - 1} {
		n := g.node(e, at)
		binary.LittleEndian.PutUint32(text[8*i:], uint32(n.lat))
		binary.LittleEndian.PutUint32(text[8*i+4:], uint32(n.lng))
	}
	return xxhash.Sum64(text[:])
}

// Turns yields the edges that may follow an edge, each with the turn's default time in
// milliseconds. Restrictions via ways depend on earlier edges, and are not applied.
func (g *Graph) Turns(e Edge) iter.Seq2[Edge, uint32] {
	return func(yield func(Edge, uint32) bool) {
		for t := g.firstTurn[e]; t < g.firstTurn[e+1]; t++ {
			if !yield(g.edgeOf(g.turnTo[t]), uint32(g.turnCost[t].ms())) {
				return
			}
		}
	}
}

func (g *Graph) is(e Edge, f flags) bool { return g.flags[g.segment[e]]&f != 0 }

func (g *Graph) reversed(e Edge) bool { return e != g.firstEdge[g.segment[e]] }

// ends are the junctions that an edge leaves and reaches.
func (g *Graph) ends(e Edge) (from, to int32) {
	s := g.segment[e]
	if g.reversed(e) {
		return g.head[s], g.tail[s]
	}
	return g.tail[s], g.head[s]
}

func (g *Graph) states() int { return g.Edges() + len(g.copyOf) }

func (g *Graph) edgeOf(state int32) Edge {
	if int(state) < g.Edges() {
		return Edge(state)
	}
	return g.copyOf[int(state)-g.Edges()]
}

// numberEdges derives the edges from the segments.
func (g *Graph) numberEdges() {
	junctions := int32(0)
	g.firstEdge = make([]Edge, len(g.flags)+1)
	for s, f := range g.flags {
		g.segment = append(g.segment, int32(s))
		if f&oneWay == 0 {
			g.segment = append(g.segment, int32(s))
		}
		g.firstEdge[s+1] = Edge(len(g.segment))
		junctions = max(junctions, g.tail[s]+1, g.head[s]+1)
	}
	g.leaving = groupBy(int(junctions), len(g.segment), func(e int32) int32 {
		from, _ := g.ends(Edge(e))
		return from
	})
}

// prepare derives all that queries need from the edges, the turns and the order.
func (g *Graph) prepare() error {
	g.arriving = groupBy(g.leaving.len(), g.states(), func(state int32) int32 {
		_, to := g.ends(g.edgeOf(state))
		return to
	})
	g.connected = g.findConnected()
	g.index = g.newIndex()
	return g.contract()
}

// groups sorts the numbers from 0 by a small key.
type groups struct{ first, items []int32 }

func groupBy(keys, items int, key func(item int32) int32) groups {
	g := groups{make([]int32, keys+1), make([]int32, items)}
	for i := range int32(items) {
		g.first[key(i)]++
	}
	for k := range keys {
		g.first[k+1] += g.first[k]
	}
	for i := int32(items) - 1; i >= 0; i-- {
		k := key(i)
		g.first[k]--
		g.items[g.first[k]] = i
	}
	return g
}

func (g groups) len() int { return len(g.first) - 1 }

func (g groups) of(key int32) []int32 { return g.items[g.first[key]:g.first[key+1]] }

func filled[T any](n int, value T) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = value
	}
	return s
}
