package road

import (
	"math"
	"slices"
)

// dissect orders the edges by nested dissection: cut the junctions in two across as few
// edges as can be, order each side, and put the cut last. A cut of the road graph is a
// separator of the turn graph, and small separators make a small hierarchy.
func (g *Graph) dissect() []Edge {
	whole := part{spots: make([]spot, g.leaving.len())}
	flat := planeAt(g.node(0, 0).point())
	for s := range int32(len(g.tail)) {
		e := g.firstEdge[s]
		for junction, n := range [2]node{g.node(e, 0), g.node(e, g.nodes(e)-1)} {
			x, y := flat.project(n)
			whole.spots[[2]int32{g.tail[s], g.head[s]}[junction]] = spot{int32(x), int32(y)}
		}
		whole.links = append(whole.links, link{[2]int32{g.tail[s], g.head[s]}, e, int8(g.firstEdge[s+1] - e)})
	}
	return whole.appendOrder(make([]Edge, 0, g.Edges()))
}

// part is some junctions, numbered from 0, and the segments between them.
type part struct {
	spots []spot
	links []link
}

type spot struct{ x, y int32 }

type link struct {
	ends  [2]int32
	first Edge
	edges int8 // 1 or 2
}

func (p part) appendOrder(order []Edge) []Edge {
	if len(p.links) == 0 {
		return order
	}
	side, sides := []int32{0, 1}, int32(2)
	if len(p.spots) == 1 { // only loops are left
		for _, l := range p.links {
			order = append(order, []Edge{l.first, l.first + 1}[:l.edges]...)
		}
		return order
	}
	if len(p.spots) > 2 {
		n := newNetwork(p)
		if side, sides = n.components(); sides == 1 {
			side, sides = n.bisect(), 2
		}
	}
	parts, renumbered := make([]part, sides), make([]int32, len(p.spots))
	for i, s := range p.spots {
		into := &parts[side[i]]
		renumbered[i], into.spots = int32(len(into.spots)), append(into.spots, s)
	}
	// The cut's edges are grouped by the side that they leave. No path joins two of the first
	// group without using the second, so the hierarchy needs no shortcut between them.
	var cut [2][]Edge
	for _, l := range p.links {
		from, to := side[l.ends[0]], side[l.ends[1]]
		if from == to {
			l.ends = [2]int32{renumbered[l.ends[0]], renumbered[l.ends[1]]}
			parts[from].links = append(parts[from].links, l)
			continue
		}
		cut[from] = append(cut[from], l.first)
		if l.edges == 2 {
			cut[to] = append(cut[to], l.first+1)
		}
	}
	for _, smaller := range parts {
		order = smaller.appendOrder(order)
	}
	if len(cut[0]) < len(cut[1]) {
		cut[0], cut[1] = cut[1], cut[0]
	}
	return append(append(order, cut[0]...), cut[1]...)
}

// network is a part with a flow through it. Link i has the arcs 2i and 2i+1, one each way.
type network struct {
	part
	arcs   groups // by the junction that they leave
	target []int32
	spare  []int8 // capacity, by arc
	sink   []bool
	level  []int32 // from the sources, over arcs with capacity to spare; -1 if not reached
	next   []int32 // by junction: the first of its arcs that this phase has not ruled out
	queue  []int32
}

func newNetwork(p part) *network {
	junctions, arcs := len(p.spots), 2*len(p.links)
	n := &network{
		part: p, arcs: groupBy(junctions, arcs, func(a int32) int32 { return p.links[a/2].ends[a%2] }),
		target: make([]int32, arcs), spare: make([]int8, arcs),
		sink: make([]bool, junctions), level: make([]int32, junctions), next: make([]int32, junctions), queue: make([]int32, 0, junctions),
	}
	for a := range n.target {
		n.target[a] = p.links[a/2].ends[1-a%2]
	}
	return n
}

func (n *network) components() (component []int32, count int32) {
	component = filled(len(n.spots), int32(-1))
	for root := range int32(len(n.spots)) {
		if component[root] >= 0 {
			continue
		}
		component[root] = count
		queue := append(n.queue[:0], root)
		for i := 0; i < len(queue); i++ {
			for _, a := range n.arcs.of(queue[i]) {
				if to := n.target[a]; component[to] < 0 {
					component[to], queue = count, append(queue, to)
				}
			}
		}
		count++
	}
	return component, count
}

// bisect is Inertial Flow (Schild and Sommer). Along each of four directions it finds the least
// cut between the first and last junctions, for ever more of them. It keeps the cut with
// the fewest edges for each junction of its smaller side.
func (n *network) bisect() []int32 {
	count := len(n.spots)
	side, best := make([]int32, count), math.Inf(1)
	keys, line := make([]int64, count), make([]int32, count)
	for _, direction := range [4]spot{{1, 0}, {0, 1}, {1, 1}, {1, -1}} {
		for i, s := range n.spots {
			keys[i] = int64(s.x*direction.x+s.y*direction.y)<<32 | int64(i)
		}
		slices.Sort(keys)
		for i, key := range keys {
			line[i] = int32(key)
		}
		for a := range n.spare {
			n.spare[a] = n.links[a/2].edges
		}
		clear(n.sink)
		flow, terminals := 0, 0
		for _, percent := range [...]int{10, 20, 30, 40} {
			more := max(1, count*percent/100)
			if more == terminals || float64(flow) >= best*float64(count/2) {
				continue
			}
			terminals = more
			for _, j := range line[count-terminals:] {
				n.sink[j] = true
			}
			flow += n.saturate(line[:terminals])
			if ratio := float64(flow) / float64(min(len(n.queue), count-len(n.queue))); ratio < best {
				best = ratio
				for j, level := range n.level {
					side[j] = min(level+1, 1)
				}
			}
		}
	}
	return side
}

// saturate adds flow until none can be, by Dinic's phases. The queue then holds the sources' side of the least cut.
func (n *network) saturate(sources []int32) (flow int) {
	for n.label(sources) {
		copy(n.next, n.arcs.first)
		for _, source := range sources {
			for n.push(source) {
				flow++
			}
		}
	}
	return flow
}

// label is a breadth-first search. It reports whether a sink was reached.
func (n *network) label(sources []int32) (reached bool) {
	for j := range n.level {
		n.level[j] = -1
	}
	for _, j := range sources {
		n.level[j] = 0
	}
	queue := append(n.queue[:0], sources...)
	for i := 0; i < len(queue); i++ {
		from := queue[i]
		if n.sink[from] {
			reached = true
			continue
		}
		for _, a := range n.arcs.of(from) {
			if to := n.target[a]; n.level[to] < 0 && n.spare[a] > 0 {
				n.level[to], queue = n.level[from]+1, append(queue, to)
			}
		}
	}
	n.queue = queue
	return reached
}

// push sends one unit to a sink along rising levels.
func (n *network) push(from int32) bool {
	if n.sink[from] {
		return true
	}
	for ; n.next[from] < n.arcs.first[from+1]; n.next[from]++ {
		a := n.arcs.items[n.next[from]]
		if to := n.target[a]; n.spare[a] > 0 && n.level[to] == n.level[from]+1 && n.push(to) {
			n.spare[a]--
			n.spare[a^1]++
			return true
		}
	}
	return false
}
