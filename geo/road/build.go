package road

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/golang/geo/s2"

	"github.com/hailring/hailring/geo"
)

// The reasons for which a map cannot be built.
var (
	ErrNoRoads  = errors.New("the map has no road that a taxi may use")
	ErrTooLarge = errors.New("the map is too large")
)

const (
	signalMs  = 3000 // the mean wait at a traffic light, most of which are timed with their neighbours
	maxEdgeMs = 6 * 3600 * 1000
	maxEdgeDm = 5_000_000
	maxDegree = 64 // a junction's turns grow with the square of its roads
)

// Builder gathers the elements of an OpenStreetMap extract, in any order. It keeps 16
// bytes for each node, and none of the slices that it is given. The zero value is ready.
type Builder struct {
	nodes        []osmNode
	signals      map[int64]bool
	barriers     map[int64]access
	ways         []osmWay
	restrictions []restriction
}

type osmNode struct {
	id int64
	node
}

type osmWay struct {
	id    int64
	nodes []int64
	name  string
	profile
}

// AddNode ignores a point that is not on Earth.
func (b *Builder) AddNode(id int64, p geo.Point, tags Tags) {
	if !p.Valid() {
		return
	}
	b.nodes = append(b.nodes, osmNode{id, nodeAt(p)})
	if b.signals == nil {
		b.signals, b.barriers = map[int64]bool{}, map[int64]access{}
	}
	if tags.get("highway") == "traffic_signals" {
		b.signals[id] = true
	}
	if passage := passageOf(tags); passage != open {
		b.barriers[id] = passage
	}
}

// AddWay ignores a way that a taxi cannot use. Of one that names missing nodes, it keeps the parts between them.
func (b *Builder) AddWay(id int64, nodes []int64, tags Tags) {
	if p, ok := profileOf(tags); ok {
		b.ways = append(b.ways, osmWay{id, slices.Compact(slices.Clone(nodes)), nameOf(tags), p})
	}
}

// Build makes the graph. The same elements give the same graph, in whatever order they came.
func (b *Builder) Build() (*Graph, error) {
	slices.SortFunc(b.nodes, func(x, y osmNode) int { return cmp.Compare(x.id, y.id) })
	slices.SortStableFunc(b.ways, func(x, y osmWay) int { return cmp.Compare(x.id, y.id) })
	b.ways = slices.CompactFunc(b.ways, func(x, y osmWay) bool { return x.id == y.id })

	g, junctions := &Graph{firstNode: []int32{0}}, map[int64]int32{}
	segments, err := b.segments()
	if err != nil {
		return nil, err
	}
	for _, s := range segments {
		b.addSegment(g, s, junctions)
	}
	switch {
	case g.Edges() == 0:
		return nil, ErrNoRoads
	case g.Edges() > MaxEdges:
		return nil, fmt.Errorf("%w: it has %d directed roads between junctions, and the limit is %d", ErrTooLarge, g.Edges(), MaxEdges)
	}
	g.names = namesOf(segments)
	g.numberEdges()
	if err := b.addTurns(g, junctions); err != nil {
		return nil, err
	}
	g.order = g.dissect()
	if err := g.prepare(); err != nil {
		return nil, err
	}
	return g, nil
}

// stretch is part of a way.
type stretch struct {
	way   *osmWay
	nodes []int32 // into Builder.nodes
	cell  s2.CellID
}

// runs cuts the ways where their nodes are missing.
func (b *Builder) runs() (runs []stretch) {
	for i := range b.ways {
		run := stretch{way: &b.ways[i]}
		for j, id := range run.way.nodes {
			at, found := slices.BinarySearchFunc(b.nodes, id, func(n osmNode, id int64) int { return cmp.Compare(n.id, id) })
			if found {
				run.nodes = append(run.nodes, int32(at))
			}
			if !found || j == len(run.way.nodes)-1 {
				if len(run.nodes) > 1 {
					runs = append(runs, run)
				}
				run.nodes = nil
			}
		}
	}
	return runs
}

// segments cuts the ways at junctions and barriers, and sorts them along a Hilbert curve.
func (b *Builder) segments() (segments []stretch, _ error) {
	runs, uses := b.runs(), make([]uint8, len(b.nodes))
	for _, run := range runs {
		for _, n := range run.nodes {
			uses[n] = min(uses[n]+1, 2)
		}
	}
	for _, run := range runs {
		start := 0
		for i := 1; i < len(run.nodes); i++ {
			if n := run.nodes[i]; i == len(run.nodes)-1 || uses[n] > 1 || b.barriers[b.nodes[n].id] != unstated {
				middle := b.nodes[run.nodes[start]].toward(b.nodes[n].node, 0.5).point()
				segments = append(segments, stretch{run.way, run.nodes[start : i+1], s2.CellIDFromLatLng(s2.LatLngFromDegrees(middle.Lat, middle.Lng))})
				if start = i; len(segments) > MaxEdges {
					return nil, fmt.Errorf("%w: it has more than %d roads between junctions", ErrTooLarge, MaxEdges)
				}
			}
		}
	}
	slices.SortStableFunc(segments, func(x, y stretch) int { return cmp.Compare(x.cell, y.cell) })
	return segments, nil
}

// addSegment also numbers the segment's junctions, by their node's id.
func (b *Builder) addSegment(g *Graph, s stretch, junctions map[int64]int32) {
	p := s.way.profile
	if p.kmh[0] == 0 {
		s.nodes, p.kmh = slices.Clone(s.nodes), [2]float64{p.kmh[1], 0}
		slices.Reverse(s.nodes)
	}
	if p.kmh[1] == 0 {
		p.flags |= oneWay
	}
	lengthM, signals := 0.0, [2]float64{}
	for i, at := range s.nodes {
		n := b.nodes[at]
		g.lat, g.lng = append(g.lat, n.lat), append(g.lng, n.lng)
		if i > 0 {
			lengthM += b.nodes[s.nodes[i-1]].distanceM(n.node)
		}
		// A light delays the edges that lead to it.
		if b.signals[n.id] && i > 0 {
			signals[0]++
		}
		if b.signals[n.id] && i < len(s.nodes)-1 {
			signals[1]++
		}
	}
	for direction, kmh := range p.kmh {
		if kmh > 0 {
			g.defaultMs = append(g.defaultMs, int32(min(math.Ceil(max(lengthM, 0.1)*3600/kmh+signals[direction]*signalMs), maxEdgeMs)))
		}
	}
	junction := func(at int32) int32 {
		id := b.nodes[at].id
		if _, known := junctions[id]; !known {
			junctions[id] = int32(len(junctions))
		}
		return junctions[id]
	}
	g.tail, g.head = append(g.tail, junction(s.nodes[0])), append(g.head, junction(s.nodes[len(s.nodes)-1]))
	g.class, g.flags, g.way = append(g.class, p.class), append(g.flags, p.flags), append(g.way, s.way.id)
	g.lengthDm = append(g.lengthDm, int32(max(1, min(math.Round(10*lengthM), maxEdgeDm))))
	g.firstNode = append(g.firstNode, int32(len(g.lat)))
}
