package road

import "sync"

// cost packs three sums into one number, so that one comparison prefers the fewest entries
// into private roads, then the least time, then the least distance.
type cost int64

const (
	decimetre   cost = 1       // up to 13,000 km
	millisecond cost = 1 << 27 // up to 149 hours
	trespass    cost = 1 << 56 // up to 31
	infinite    cost = 1 << 61 // two of which can be added
)

func (c cost) ms() int64 { return int64(c % trespass / millisecond) }

func (c cost) leg() Leg {
	if c >= infinite-trespass/2 { // a target's seed is negative
		return NoWay
	}
	return Leg{TimeMs: c.ms(), DistanceM: float64(c%millisecond) / 10}
}

// The factors of Customize are kept within these.
const (
	minFactor = 0.05
	maxFactor = 100
)

// Metric is a graph with a set of speeds.
type Metric struct {
	g        *Graph
	factors  []float32
	costs    [2][]cost  // by arc: from the end of one edge to the end of the other
	via      [2][]int32 // by arc: the lower vertex that it passes, or -1 for a turn
	searches *sync.Pool
}

// Customize applies speeds. Each edge has a factor, which multiplies its default time and
// that of the turn at its end. With nil they are all 1.
func (g *Graph) Customize(factors []float32) *Metric {
	h := &g.hierarchy
	m := &Metric{g: g, factors: filled(g.Edges(), float32(1)), searches: &sync.Pool{New: func() any { return newSearch(h) }}}
	for e, factor := range factors {
		if factor > 0 { // which NaN is not
			m.factors[e] = max(minFactor, min(factor, maxFactor))
		}
	}
	for direction, a := range h.arcs {
		m.costs[direction], m.via[direction] = filled(len(a.upper), infinite), make([]int32, len(a.upper))
	}
	for state, v := range h.rank {
		for t := g.firstTurn[state]; t < g.firstTurn[state+1]; t++ {
			direction, lower, upper := h.locate(v, h.rank[g.turnTo[t]])
			if arc, found := h.arcs[direction].find(lower, upper); found {
				m.costs[direction][arc] = m.step(g.edgeOf(int32(state)), t)
			}
		}
	}
	s, best := newSweep(h), make([]shortcut, h.height)
	for v := range int32(len(h.rank)) {
		s.enter(v)
		m.shorten(v, up, s.triangles[up], best)
		m.shorten(v, down, s.triangles[down], best)
		s.leave(v)
	}
	return m
}

type shortcut struct {
	cost cost
	via  int32
}

// shorten gives a vertex's arcs in one direction the least cost of their lower triangles. Its scratch space is by depth.
func (m *Metric) shorten(v int32, direction int, lower []triangles, best []shortcut) {
	a, costs := &m.g.hierarchy.arcs[direction], m.costs[direction]
	for arc := a.first[v]; arc < a.first[v+1]; arc++ {
		best[a.upper[arc]] = shortcut{costs[arc], -1}
	}
	for _, t := range lower {
		improve(best, a.upper[t.first:t.end], costs[t.first:t.end], m.costs[1-direction][t.base], t.lower)
	}
	for arc := a.first[v]; arc < a.first[v+1]; arc++ {
		costs[arc], m.via[direction][arc] = best[a.upper[arc]].cost, best[a.upper[arc]].via
	}
}

// improve is the inner loop of customization. On its own, it keeps its variables in registers.
//
//go:noinline
func improve(best []shortcut, uppers []uint16, costs []cost, base cost, via int32) {
	costs = costs[:len(uppers)]
	for i, upper := range uppers {
		if c := base + costs[i]; c < best[upper].cost {
			best[upper] = shortcut{c, via}
		}
	}
}

// Graph is the graph that the metric is for.
func (m *Metric) Graph() *Graph { return m.g }

// Factor is how many times its default time an edge takes.
func (m *Metric) Factor(e Edge) float32 { return m.factors[e] }

// rest is the cost of an edge from an offset to its end.
func (m *Metric) rest(e Edge, offsetM float64) cost {
	share := 1 - offsetM/m.g.LengthM(e)
	ms := min(float64(m.g.defaultMs[e])*float64(m.factors[e]), maxEdgeMs)
	return cost(share*ms+0.5)*millisecond + cost(share*float64(m.g.lengthDm[m.g.segment[e]])+0.5)*decimetre
}

// step is the cost of a turn from an edge, and of the whole edge that it leads to.
func (m *Metric) step(from Edge, turn int32) cost {
	c := m.g.turnCost[turn]
	return c/trespass*trespass + cost(float64(c.ms())*float64(m.factors[from])+0.5)*millisecond + m.rest(m.g.edgeOf(m.g.turnTo[turn]), 0)
}
