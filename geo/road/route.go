package road

import "github.com/hailring/hailring/geo"

// Leg is the time and length of the quickest drive between two places. It leaves
// out the gap between each place and the point that was snapped to it.
type Leg struct {
	TimeMs    int64
	DistanceM float64
}

// NoWay is the leg between places that no legal drive joins.
var NoWay = Leg{TimeMs: -1}

// Found reports whether there is a way.
func (l Leg) Found() bool { return l.TimeMs >= 0 }

// Route is a leg with its path.
type Route struct {
	Leg
	Spans []Span
	// Points are both ends and every map node between them, at seven decimals. There are at least two.
	Points []geo.Point
}

// Span is the part of an edge that a route drives.
type Span struct {
	Edge       Edge
	FromM, ToM float64
	// DefaultMs is the time of that part, and of the turn that follows it, at a factor of 1.
	DefaultMs float64
}

// Leg is the quickest drive from one place to another, or NoWay.
func (m *Metric) Leg(from, to Place) Leg {
	c, _ := m.drive(from, to, false)
	return c.leg()
}

// Route is the quickest drive from one place to another. It is false if there is none.
func (m *Metric) Route(from, to Place) (Route, bool) {
	g := m.g
	c, states := m.drive(from, to, true)
	r := Route{Leg: c.leg(), Spans: make([]Span, len(states))}
	if !r.Found() {
		return Route{Leg: NoWay}, false
	}
	nodes := 2
	for i, state := range states {
		e := g.edgeOf(state)
		s := Span{Edge: e, ToM: g.LengthM(e)}
		if i == 0 && from.kind != atJunction {
			s.FromM = g.offsetM(from, e)
		}
		if i == len(states)-1 && to.kind != atJunction {
			s.ToM = max(g.offsetM(to, e), s.FromM)
		}
		s.DefaultMs = float64(g.defaultMs[e]) * (s.ToM - s.FromM) / g.LengthM(e)
		for t := g.firstTurn[state]; t < g.firstTurn[state+1] && i < len(states)-1; t++ {
			if g.turnTo[t] == states[i+1] {
				s.DefaultMs += float64(g.turnCost[t].ms())
			}
		}
		r.Spans[i], nodes = s, nodes+g.nodes(e)-1
	}
	r.Points = append(make([]geo.Point, 0, nodes), from.Point)
	for _, s := range r.Spans {
		r.Points = g.appendSpan(r.Points, s)
	}
	if len(r.Points) == 1 || r.Points[len(r.Points)-1] != to.Point {
		r.Points = append(r.Points, to.Point)
	}
	return r, true
}

// offsetM is where a place lies on its edge, or on the opposite one.
func (g *Graph) offsetM(p Place, e Edge) float64 {
	if e == p.edge {
		return p.offsetM
	}
	return g.LengthM(e) - p.offsetM
}

// adjoin reports whether two places share a junction or a segment, which the hierarchy cannot tell apart.
func (g *Graph) adjoin(a, b Place) bool {
	if a.kind == atJunction || b.kind == atJunction {
		return a.kind == b.kind && a.edge == b.edge
	}
	return g.segment[a.edge] == g.segment[b.edge]
}

// drive gives the least cost and, if asked, the states on the way.
func (m *Metric) drive(from, to Place, withPath bool) (best cost, states []int32) {
	g := m.g
	if g.adjoin(from, to) {
		if c, states, ok := m.direct(from, to); ok {
			return c, states
		}
	}
	s := m.searches.Get().(*search)
	defer m.searches.Put(s)
	best, s[down].seeds = infinite-trespass/2, m.appendSeeds(s[down].seeds[:0], to, down)
	try := func(seeds []seed, before ...int32) {
		s[up].seeds = seeds
		if c, top := m.meet(s); c < best {
			if best = c; withPath {
				states = append(append([]int32(nil), before...), m.path(s, top)...)
			}
		}
	}
	if !g.adjoin(from, to) {
		try(m.appendSeeds(s[up].seeds[:0], from, up))
		return best, states
	}
	// The target is behind the source, so the search starts after the next turn.
	for e, offsetM := range g.edges(from) {
		seeds := s[up].seeds[:0]
		for t := g.firstTurn[e]; t < g.firstTurn[e+1]; t++ {
			seeds = append(seeds, seed{g.hierarchy.rank[g.turnTo[t]], m.rest(e, offsetM) + m.step(e, t)})
		}
		try(seeds, int32(e))
	}
	return best, states
}

// direct is the drive between places that adjoin, if it needs no turn.
func (m *Metric) direct(from, to Place) (c cost, states []int32, ok bool) {
	if from.kind == atJunction {
		return 0, nil, true
	}
	for e, start := range m.g.edges(from) {
		for target, end := range m.g.edges(to) {
			if e == target && end >= start {
				return m.rest(e, start) - m.rest(e, end), []int32{int32(e)}, true
			}
			if e == target && end >= start-samePlaceM {
				states, ok = []int32{int32(e)}, true
			}
		}
	}
	return 0, states, ok
}
