package road

import "slices"

// networkDm is the length of edges that makes a component a network in its own
// right, such as an island's, however large the largest is.
const networkDm = 500_000

// findConnected marks the edges of the large strongly connected components of the
// turn graph. That leaves out car parks with no way in, and one-ways cut by the map's rim.
func (g *Graph) findConnected() []bool {
	component, count := g.components()
	lengthDm, size := make([]int64, count), make([]int32, count)
	for state, c := range component {
		lengthDm[c] += int64(g.lengthDm[g.segment[g.edgeOf(int32(state))]])
		size[c]++
	}
	for c := range lengthDm {
		if size[c] == 1 {
			lengthDm[c] = 0
		}
	}
	enough := max(1, min(slices.Max(lengthDm)/2, networkDm))
	connected := make([]bool, g.Edges())
	for state, c := range component {
		if lengthDm[c] >= enough {
			connected[g.edgeOf(int32(state))] = true
		}
	}
	return connected
}

// components is Tarjan's algorithm, with a stack of its own since paths are long.
func (g *Graph) components() (component []int32, count int32) {
	type call struct{ state, turn, index int32 }
	var (
		calls   []call
		open    []int32
		visited int32
	)
	component, low := filled(g.states(), int32(-1)), make([]int32, g.states())
	enter := func(state int32) {
		visited++
		low[state], open = visited, append(open, state)
		calls = append(calls, call{state, g.firstTurn[state], visited})
	}
	for root := range int32(g.states()) {
		if low[root] == 0 {
			enter(root)
		}
		for len(calls) > 0 {
			c := &calls[len(calls)-1]
			if c.turn < g.firstTurn[c.state+1] {
				next := g.turnTo[c.turn]
				if low[next] == 0 {
					enter(next) // and come back to this turn
					continue
				}
				if c.turn++; component[next] < 0 {
					low[c.state] = min(low[c.state], low[next])
				}
				continue
			}
			if low[c.state] == c.index {
				for component[c.state] < 0 {
					component[open[len(open)-1]], open = count, open[:len(open)-1]
				}
				count++
			}
			calls = calls[:len(calls)-1]
		}
	}
	return component, count
}
