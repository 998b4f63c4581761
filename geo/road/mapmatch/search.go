package mapmatch

import (
	"container/heap"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
)

const (
	// A detour costs 1 for each detourM, plus detourShare of the straight line, plus a metre for each
	// second, if the car moved as many. So a car that stands still is never taken to have gone round the block.
	detourM, detourShare, detourPerS = 8.0, 0.15, 1.0
	// Of two ways, drivers take the faster: a metre of slow road counts for more, and so does a turn.
	briskMps, slowWeight, turnMps = 10.0, 0.3, 3.0
	// A way is no longer than windingRatio times the straight line, give or take slackM, unless the car
	// had time for it at hasteRatio times the default speeds. So a banned turn is not taken for a loop round the block.
	windingRatio, slackM, hasteRatio, slackMs = 1.5, 50, 3, 5000
	// maxTurnMs leaves out the router's penalty for turning round.
	maxTurnMs = 10_000
	// maxSpreadM bounds the beam across a long gap, where a detour is cheap.
	maxSpreadM = 800
)

// hop is the entry to an edge, on a way from a state.
type hop struct {
	source *state
	from   *hop // nil on the source's own road
	edge   road.Edge
	turnMs uint32  // onto the edge
	fromM  float64 // the offset of the entry
	// The car could have gone on for spareM, or for spareMs at the default speeds.
	spareM, spareMs float64
	// rank is the cost, plus the least that the rest of the way can add.
	cost, rank float64
}

// search is an A* from all recent states at once to all those of the next fix.
type search struct {
	targets   []*state
	fix       Fix
	fixNoiseM float64
	costPerM  float64
	bestCost  float64 // of any target
	queue     hops
	// settledIn has, for each edge, the number of the last search that reached it.
	settledIn []int32
	number    int32
}

// connect lowers the cost of each state of the next layer to that of the best way to it by road.
func (m *Matcher) connect(recent []layer, next layer) {
	i := next.offMap.fix
	m.number++
	m.targets, m.fix, m.fixNoiseM, m.bestCost, m.queue = next.onRoad, m.fixes[i], m.noiseAt(i), next.best().cost, m.queue[:0]
	straightM, seconds := m.apart(recent[0])
	m.costPerM = 1 / (detourM + detourShare*straightM + detourPerS*min(seconds, straightM))

	var skipping float64
	for _, l := range recent {
		straightM, seconds := m.apart(l)
		for _, s := range l.onRoad {
			start := hop{source: s, edge: s.Edge, fromM: s.OffsetM, cost: s.cost + skipping}
			start.spareM, start.spareMs = windingRatio*straightM+slackM, hasteRatio*seconds*1000+slackMs
			m.drive(start)
			if start.edge = m.graph.Opposite(s.Edge); start.edge != road.NoEdge { // a car may turn round anywhere
				start.fromM, start.cost = m.graph.LengthM(start.edge)-s.OffsetM, start.cost+uTurnCost
				m.drive(start)
			}
		}
		skipping += max(skipCost-l.lungeM*m.costPerM, skipCost/3)
	}
	// Until a way by road is found, bestCost is that of leaving the roads, which is high.
	for len(m.queue) > 0 && m.work <= maxWork && m.queue[0].rank < m.limit() {
		if h := heap.Pop(&m.queue).(*hop); m.settledIn[h.edge] != m.number {
			m.settledIn[h.edge] = m.number
			m.drive(*h)
		}
	}
}

func (m *Matcher) limit() float64 { return m.bestCost + min(beam, maxSpreadM*m.costPerM) }

// apart is how far an earlier layer's fix is from the one being reached.
func (m *Matcher) apart(l layer) (metres, seconds float64) {
	earlier := m.fixes[l.offMap.fix]
	return geo.DistanceM(earlier.Point, m.fix.Point), float64(m.fix.At-earlier.At) / 1000
}

// drive goes along a hop's edge to the targets on it, and on to the edges that follow.
func (m *Matcher) drive(h hop) {
	g, lengthM := m.graph, m.graph.LengthM(h.edge)
	m.work++
	msPerM := float64(g.DefaultMs(h.edge)) / max(lengthM, 1)
	slowness := msPerM / 1000 * briskMps
	costPerM := m.costPerM * (1 + slowWeight*min(max(slowness-1, 0), 3))
	for _, t := range m.targets {
		if aheadM := t.OffsetM - h.fromM; t.Edge == h.edge && (aheadM <= h.spareM || aheadM*msPerM <= h.spareMs) {
			m.arrive(&h, t, costPerM)
		}
	}
	restM := lengthM - h.fromM
	leftM := geo.DistanceM(g.PointAt(h.edge, lengthM), m.fix.Point)
	spareMs := h.spareMs - restM*msPerM
	if restM+leftM-reachM(m.fixNoiseM) > h.spareM && spareMs < 0 {
		return
	}
	estimate := (leftM - geo.DistanceM(h.source.Point, m.fix.Point)) * m.costPerM
	for edge, turnMs := range g.Turns(h.edge) {
		cost := h.cost + restM*costPerM + float64(turnMs)/1000*turnMps*m.costPerM
		if edge == g.Opposite(h.edge) {
			cost = h.cost + restM*costPerM + uTurnCost
		}
		if cost+estimate < m.limit() && m.settledIn[edge] != m.number {
			heap.Push(&m.queue, &hop{
				source: h.source, from: &h, edge: edge, turnMs: turnMs,
				spareM: h.spareM - restM, spareMs: spareMs - min(float64(turnMs), maxTurnMs), cost: cost, rank: cost + estimate,
			})
		}
	}
}

func (m *Matcher) arrive(h *hop, t *state, costPerM float64) {
	aheadM, behindM := t.OffsetM-h.fromM, 0.0
	cost := h.cost + errorCost(t.DistanceM, m.fixNoiseM)
	if sameEdge := h.from == nil && h.edge == h.source.Edge; sameEdge {
		behindM = max(0, h.source.behindM-aheadM)
	} else if aheadM < 0 {
		return
	}
	if aheadM >= 0 {
		cost += aheadM*costPerM - geo.DistanceM(h.source.Point, t.Point)*m.costPerM
	} else { // the error of two fixes, or of many if the car seems to go on reversing
		cost += (behindM*behindM - h.source.behindM*h.source.behindM) / (4 * m.fixNoiseM * m.fixNoiseM)
	}
	if cost < t.cost {
		t.cost, t.behindM, t.from, t.by = cost, behindM, h.source, h
		m.bestCost = min(m.bestCost, cost)
	}
}

// hops is a heap.Interface.
type hops []*hop

func (q hops) Len() int           { return len(q) }
func (q hops) Less(i, j int) bool { return q[i].rank < q[j].rank }
func (q hops) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *hops) Push(h any)        { *q = append(*q, h.(*hop)) }

func (q *hops) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
