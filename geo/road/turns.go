package road

import (
	"fmt"
	"math"
)

// The default times of turns.
const (
	crossMs    = 1000   // any passage through a junction, off motorways
	giveWayMs  = 3000   // more, for crossing or joining a greater road
	nearSideMs = 6000   // more, for a right angle
	farSideMs  = 10_000 // more, for a right angle across oncoming traffic
	deadEndMs  = 20_000 // turning round where there is no way on
	uTurnMs    = 90_000 // turning round at a junction: dear, so that a small block is driven round
)

// turnBuilder makes the turn graph.
type turnBuilder struct {
	*Graph
	rules     rules
	passage   []access // by junction
	degree    []int32  // by junction: its segments
	greatest  []Class  // by junction
	keepsLeft bool
	histories []history // by state, after the edges
}

func (b *Builder) addTurns(g *Graph, junctions map[int64]int32) error {
	t := turnBuilder{
		Graph: g, rules: b.resolve(g, junctions), keepsLeft: g.roundaboutsRunClockwise(),
		passage: filled(len(junctions), open), degree: make([]int32, len(junctions)), greatest: filled(len(junctions), Service),
	}
	for id, passage := range b.barriers {
		if j, ok := junctions[id]; ok {
			t.passage[j] = passage
		}
	}
	for s, class := range g.class {
		for _, j := range [2]int32{g.tail[s], g.head[s]} {
			t.greatest[j] = min(t.greatest[j], class)
			if t.degree[j]++; t.degree[j] > maxDegree {
				return fmt.Errorf("%w: way %d is one of more than %d roads that meet at one node", ErrTooLarge, g.way[s], maxDegree)
			}
		}
	}
	g.firstTurn = []int32{0}
	for state := 0; state < g.states(); state++ { // which grows as copies are found
		if state < g.Edges() {
			t.addTurnsFrom(Edge(state), history("").then(Edge(state)))
		} else {
			t.addTurnsFrom(g.edgeOf(int32(state)), t.histories[state-g.Edges()])
		}
		g.firstTurn = append(g.firstTurn, int32(len(g.turnTo)))
	}
	return nil
}

func (t *turnBuilder) addTurnsFrom(e Edge, h history) {
	_, at := t.ends(e)
	back, publicExits := t.Opposite(e), 0
	for _, leaving := range t.leaving.of(at) {
		next := Edge(leaving)
		if allowed, _ := t.rules.allow(h, next); !allowed || next == back || t.passage[at] == closed {
			continue
		}
		c := t.turnMs(e, next, at) * millisecond
		if t.passage[at] == toAddress || t.Private(next) && !t.Private(e) {
			c += trespass
		} else {
			publicExits++
		}
		t.add(h, next, c)
	}
	if back == NoEdge {
		return
	}
	switch allowed, required := t.rules.allow(h, back); {
	case !allowed:
	case publicExits == 0 || required:
		t.add(h, back, deadEndMs*millisecond)
	case t.degree[at] > 2 && !t.is(e, noStopping):
		t.add(h, back, uTurnMs*millisecond)
	}
}

func (t *turnBuilder) add(h history, next Edge, c cost) {
	state := int32(next)
	if h = t.rules.longestKnown(h.then(next)); len(h) > 4 {
		r := t.rules[h]
		if r.state == 0 {
			r.state = int32(t.states())
			t.copyOf, t.histories = append(t.copyOf, next), append(t.histories, h)
		}
		state = r.state
	}
	t.turnTo, t.turnCost = append(t.turnTo, state), append(t.turnCost, c)
}

func (t *turnBuilder) turnMs(from, to Edge, at int32) cost {
	if t.degree[at] <= 2 || t.is(from, roundabout) || t.is(from, noStopping) && t.is(to, noStopping) {
		return 0
	}
	angle := t.angleDeg(from, to)
	ms, rightAngleMs := float64(crossMs), float64(nearSideMs)
	if (angle > 0) == t.keepsLeft && !t.is(from, oneWay) {
		rightAngleMs = farSideMs
	}
	if t.greatest[at] < t.Class(from) {
		ms += giveWayMs
	}
	return cost(ms + rightAngleMs*angle*angle/(90*90))
}

// angleDeg is the turn from the end of one edge to the start of another.
func (g *Graph) angleDeg(from, to Edge) float64 {
	return turnDeg(g.headingDeg(from, g.nodes(from)-2), g.headingDeg(to, 0))
}

// roundaboutsRunClockwise tells that traffic keeps left, which an extract does not say.
func (g *Graph) roundaboutsRunClockwise() bool {
	votes := 0.0
	for e := range Edge(g.Edges()) {
		if g.is(e, roundabout) && g.is(e, oneWay) && g.nodes(e) > 2 {
			votes += math.Copysign(1, turnDeg(g.headingDeg(e, 0), g.headingDeg(e, 1)))
		}
	}
	return votes > 0
}
