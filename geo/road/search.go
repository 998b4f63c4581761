package road

// seed starts a search. From a source, its cost is that of reaching the end of the state's edge. From
// a target it is zero or negative: it takes back the part of the edge that is not driven.
type seed struct {
	vertex int32
	cost   cost
}

// side is a search from a source or from a target, up the elimination tree.
type side struct {
	seeds   []seed
	lineage lineage // of the lowest seed, which has the others as ancestors
	labels  []cost  // by depth
}

// search is the scratch space of one query.
type search [2]side

func newSearch(h *hierarchy) *search {
	var s search
	for direction := range s {
		s[direction] = side{lineage: make(lineage, 0, h.height), labels: make([]cost, h.height)}
	}
	return &s
}

// appendSeeds adds a place's seeds, as a source (up) or as a target (down).
func (m *Metric) appendSeeds(seeds []seed, p Place, direction int) []seed {
	g, rank := m.g, m.g.hierarchy.rank
	switch junction, _ := g.ends(p.edge); {
	case p.kind == atJunction && direction == up:
		for _, e := range g.leaving.of(junction) {
			c := m.rest(Edge(e), 0)
			if g.Private(Edge(e)) {
				c += trespass
			}
			seeds = append(seeds, seed{rank[e], c})
		}
	case p.kind == atJunction:
		for _, state := range g.arriving.of(junction) {
			seeds = append(seeds, seed{rank[state], 0})
		}
	case direction == up:
		for e, offsetM := range g.edges(p) {
			seeds = append(seeds, seed{rank[e], m.rest(e, offsetM)})
		}
	default:
		for e, offsetM := range g.edges(p) {
			_, end := g.ends(e)
			for _, state := range g.arriving.of(end) {
				if g.edgeOf(state) == e {
					seeds = append(seeds, seed{rank[state], -m.rest(e, offsetM)})
				}
			}
		}
	}
	return seeds
}

// start labels the seeds, and gives the least of their costs.
func (s *side) start(h *hierarchy) (least cost) {
	if len(s.seeds) == 0 {
		s.lineage = s.lineage[:0]
		return 0
	}
	lowest, least := s.seeds[0].vertex, infinite
	for _, at := range s.seeds {
		lowest, least = min(lowest, at.vertex), min(least, at.cost)
	}
	s.lineage.moveTo(h, lowest)
	for depth := range s.lineage {
		s.labels[depth] = infinite
	}
	for _, at := range s.seeds {
		s.labels[h.depth[at.vertex]] = at.cost
	}
	return least
}

// relax follows the arcs of the side's vertex at a depth, if its label is below a bound.
func (m *Metric) relax(s *side, direction, depth int, bound cost) {
	if label := s.labels[depth]; label < bound {
		a, v := &m.g.hierarchy.arcs[direction], s.lineage[depth]
		spread(s.labels, a.upper[a.first[v]:a.first[v+1]], m.costs[direction][a.first[v]:a.first[v+1]], label)
	}
}

// spread is the inner loop of a search. On its own, it keeps its variables in registers.
//
//go:noinline
func spread(labels []cost, uppers []uint16, costs []cost, base cost) {
	costs = costs[:len(uppers)]
	for i, upper := range uppers {
		labels[upper] = min(labels[upper], base+costs[i])
	}
}

// meet runs both sides from their seeds. It gives the least cost between them, and the depth of that path's highest vertex.
func (m *Metric) meet(s *search) (best cost, top int) {
	source, target := &s[up], &s[down]
	least := [2]cost{source.start(&m.g.hierarchy), target.start(&m.g.hierarchy)}
	best = infinite
	for depth := max(len(source.lineage), len(target.lineage)) - 1; depth >= 0; depth-- {
		if depth < min(len(source.lineage), len(target.lineage)) && source.lineage[depth] == target.lineage[depth] {
			if c := source.labels[depth] + target.labels[depth]; c < best {
				best, top = c, depth
			}
		}
		for direction := range s {
			if depth < len(s[direction].lineage) {
				m.relax(&s[direction], direction, depth, min(best-least[1-direction], infinite))
			}
		}
	}
	return best, top
}

// descent lists the vertices from a depth down to a seed, along the arcs that gave them their labels.
func (m *Metric) descent(s *side, direction, top int) []int32 {
	path := []int32{s.lineage[top]}
	for depth := top + 1; depth < len(s.lineage); depth++ {
		if s.labels[depth] >= s.labels[top] {
			continue
		}
		v := s.lineage[depth]
		if arc, found := m.g.hierarchy.arcs[direction].find(v, uint16(top)); found && s.labels[depth]+m.costs[direction][arc] == s.labels[top] {
			path, top = append(path, v), depth
		}
	}
	return path
}

// unpack adds the states that an arc passes, and the one at its end.
func (m *Metric) unpack(states []int32, from, to int32) []int32 {
	h := &m.g.hierarchy
	direction, lower, upper := h.locate(from, to)
	arc, _ := h.arcs[direction].find(lower, upper)
	if via := m.via[direction][arc]; via >= 0 {
		return m.unpack(m.unpack(states, from, via), via, to)
	}
	return append(states, h.state[to])
}

// path is the states of the best path that meet found.
func (m *Metric) path(s *search, top int) []int32 {
	rise, fall := m.descent(&s[up], up, top), m.descent(&s[down], down, top)
	states := append(make([]int32, 0, 256), m.g.hierarchy.state[rise[len(rise)-1]])
	for i := len(rise) - 1; i > 0; i-- {
		states = m.unpack(states, rise[i], rise[i-1])
	}
	for i := 1; i < len(fall); i++ {
		states = m.unpack(states, fall[i-1], fall[i])
	}
	return states
}
