package road

import (
	"cmp"
	"slices"
)

// Matrix has the leg from each source to each target, a row for each source. It costs about
// one Leg for each place on its smaller side, and a few hundredths of one for each cell.
func (m *Metric) Matrix(from, to []Place) []Leg {
	if len(from) == 1 && len(to) == 1 {
		return []Leg{m.Leg(from[0], to[0])}
	}
	few, many, direction := from, to, up
	cell := func(i, j int) (source, target int) { return i, j }
	if len(from) > len(to) {
		few, many, direction = to, from, down
		cell = func(i, j int) (source, target int) { return j, i }
	}
	ends := m.sortedSeeds(many, 1-direction)
	s := m.searches.Get().(*search)
	defer m.searches.Put(s)
	legs, best := make([]Leg, len(from)*len(to)), make([]cost, len(many))
	for i, p := range few {
		s[direction].seeds = m.appendSeeds(s[direction].seeds[:0], p, direction)
		m.oneToMany(s, direction, ends, best)
		for j, c := range best {
			source, target := cell(i, j)
			leg := c.leg()
			if m.g.adjoin(p, many[j]) {
				leg = m.Leg(from[source], to[target])
			}
			legs[source*len(to)+target] = leg
		}
	}
	return legs
}

type placeSeed struct {
	seed
	place int
}

// sortedSeeds orders the seeds of many places by rank, so that each shares most of its ancestors with the one before.
func (m *Metric) sortedSeeds(places []Place, direction int) []placeSeed {
	all, seeds := make([]placeSeed, 0, 2*len(places)), make([]seed, 0, 8)
	for i, p := range places {
		seeds = m.appendSeeds(seeds[:0], p, direction)
		for _, at := range seeds {
			all = append(all, placeSeed{at, i})
		}
	}
	slices.SortFunc(all, func(a, b placeSeed) int { return cmp.Compare(a.vertex, b.vertex) })
	return all
}

// oneToMany is Lazy RPHAST (Strasser and Zeitz). It searches up from one side. Then, from the root down to
// each end, it works out every vertex's true cost from those of its ancestors, and keeps them for the next end.
func (m *Metric) oneToMany(s *search, direction int, ends []placeSeed, best []cost) {
	h, one, other := &m.g.hierarchy, &s[direction], &s[1-direction]
	one.start(h)
	for depth := len(one.lineage) - 1; depth >= 0; depth-- {
		m.relax(one, direction, depth, infinite)
	}
	for i := range best {
		best[i] = infinite
	}
	a, costs := &h.arcs[1-direction], m.costs[1-direction]
	other.lineage = other.lineage[:0]
	for _, end := range ends {
		for depth := other.lineage.moveTo(h, end.vertex); depth < len(other.lineage); depth++ {
			v, label := other.lineage[depth], infinite
			if depth < len(one.lineage) && one.lineage[depth] == v {
				label = one.labels[depth]
			}
			other.labels[depth] = gather(other.labels, a.upper[a.first[v]:a.first[v+1]], costs[a.first[v]:a.first[v+1]], label)
		}
		best[end.place] = min(best[end.place], other.labels[h.depth[end.vertex]]+end.cost)
	}
}

// gather is the inner loop of a matrix. On its own, it keeps its variables in registers.
//
//go:noinline
func gather(labels []cost, uppers []uint16, costs []cost, least cost) cost {
	costs = costs[:len(uppers)]
	for i, upper := range uppers {
		least = min(least, labels[upper]+costs[i])
	}
	return least
}
