// Package mapmatch finds the roads that a car drove, from its GPS fixes. It is pure.
//
// It is a hidden Markov model after Newson and Krumm, solved by Viterbi's algorithm.
// A fix may be on any road near it, at a cost that grows with the distance. The way
// from one fix to the next costs what it adds to the straight line. A fix may also
// be wrong, or off the map. Costs are negative logarithms of likelihood.
package mapmatch

import (
	"slices"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
)

const (
	// Up to maxSkips fixes in a row may be left out. That is cheaper than a U-turn, so no one fix can cause one.
	maxSkips, skipCost, uTurnCost = 2, 5.0, 8.0
	// A fix that is off the map costs offMapCost, and leaving or joining the roads costs switchCost.
	offMapCost, switchCost = 3.5, 6.0
	// gapCost is for crossing between two roads by a way that the map lacks or forbids.
	gapCost = 14.0
	// beam is how far a state may be behind the best one and still be kept.
	beam = 12.0
	// maxWork bounds the edges that a Matcher looks at, and so its time to a fraction of a second.
	maxWork = 400_000
)

// Fix is one GPS position.
type Fix struct {
	At    int64 // Unix milliseconds
	Point geo.Point
	// AccuracyM is the radius of error that the receiver gave, if it is positive.
	AccuracyM float64
}

// Step is the drive from one fix to a later one. Those between were noise.
type Step struct {
	From, To int // indexes of fixes
	// DistanceM is negative if noise put the later fix a little behind. The next step makes that up.
	DistanceM float64
	// Spans is empty where the car was off the map. DistanceM is then along straight lines through the fixes.
	Spans []road.Span
}

// Path is a whole drive, from its first fix to its last.
type Path []Step

// DistanceM is its length.
func (p Path) DistanceM() (total float64) {
	for _, s := range p {
		total += s.DistanceM
	}
	return max(total, 0)
}

// state is a place that a fix may stand for, with the cheapest way to get there.
type state struct {
	road.Position // its Edge is road.NoEdge off the map
	fix           int
	cost          float64
	// behindM is how far it is behind the furthest place that the car has had on this edge.
	behindM float64
	from    *state
	by      *hop // nil if it came by no road
}

// layer is the states of one fix.
type layer struct {
	onRoad []*state
	offMap *state
	lungeM float64
}

func (l layer) best() *state {
	best := l.offMap
	for _, s := range l.onRoad {
		if s.cost < best.cost {
			best = s
		}
	}
	return best
}

// Matcher matches the parts of one drive. Once it has done a bounded amount of work,
// it takes all further fixes as off the map. It is not safe for concurrent use.
type Matcher struct {
	graph  *road.Graph
	fixes  []Fix
	noiseM float64
	work   int
	search
}

// New makes a Matcher for a graph.
func New(g *road.Graph) *Matcher {
	return &Matcher{graph: g, search: search{settledIn: make([]int32, g.Edges())}}
}

// Match finds the path of fixes that are in order of time.
func (m *Matcher) Match(fixes []Fix) Path {
	if len(fixes) < 2 {
		return nil
	}
	m.fixes, m.noiseM = fixes, noiseOf(m.graph, fixes)
	var recent []layer // newest first
	picked := telling(fixes, m.noiseM)
	for n, i := range picked {
		next := m.advance(recent, i)
		next.lungeM = lungeM(fixes, picked, n)
		recent = append([]layer{next}, recent[:min(len(recent), maxSkips)]...)
	}
	return m.pathTo(recent[0].best())
}

// advance makes the layer of a fix.
func (m *Matcher) advance(recent []layer, i int) layer {
	fix, noiseM := m.fixes[i], m.noiseAt(i)
	next := layer{offMap: &state{Position: road.Position{Edge: road.NoEdge, Point: fix.Point}, fix: i}}
	entry := state{} // the cheapest way onto any road that follows none
	if len(recent) > 0 {
		off, best := recent[0].offMap, recent[0].best()
		next.offMap.cost, next.offMap.from = off.cost, off
		entry = state{cost: off.cost + switchCost, from: off}
		if best.cost+switchCost < next.offMap.cost {
			next.offMap.cost, next.offMap.from = best.cost+switchCost, best
		}
		if best.cost+gapCost < entry.cost {
			entry = state{cost: best.cost + gapCost, from: best}
		}
	}
	next.offMap.cost += offMapCost
	if m.work > maxWork {
		return next
	}
	near := m.graph.Near(fix.Point, reachM(noiseM))
	m.work += 10 + len(near)
	for _, at := range near {
		next.onRoad = append(next.onRoad, &state{Position: at, fix: i, cost: entry.cost + errorCost(at.DistanceM, noiseM), from: entry.from})
	}
	if len(recent) > 0 && len(near) > 0 {
		m.connect(recent, next)
	}
	limit := next.best().cost + beam
	next.onRoad = slices.DeleteFunc(next.onRoad, func(s *state) bool { return s.cost > limit })
	return next
}

func (m *Matcher) pathTo(last *state) (path Path) {
	for s := last; s.from != nil; s = s.from {
		step := Step{From: s.from.fix, To: s.fix}
		toM, turnMs := s.OffsetM, uint32(0)
		for h := s.by; h != nil; h = h.from {
			ms := float64(m.graph.DefaultMs(h.edge))*(toM-h.fromM)/m.graph.LengthM(h.edge) + float64(turnMs)
			step.Spans = append(step.Spans, road.Span{Edge: h.edge, FromM: h.fromM, ToM: toM, DefaultMs: ms})
			if step.DistanceM += toM - h.fromM; h.from != nil {
				toM, turnMs = m.graph.LengthM(h.from.edge), h.turnMs
			}
		}
		slices.Reverse(step.Spans)
		for i := step.From; s.by == nil && i < step.To; i++ {
			step.DistanceM += geo.DistanceM(m.fixes[i].Point, m.fixes[i+1].Point)
		}
		path = append(path, step)
	}
	slices.Reverse(path)
	return path
}
