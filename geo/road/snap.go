package road

import (
	"math"

	"github.com/hailring/hailring/geo"
)

// Place is where a drive starts or ends. It means something only to the graph that made it.
type Place struct {
	Point     geo.Point // on the road
	DistanceM float64   // from the point that was snapped

	edge    Edge
	offsetM float64
	kind    placeKind
}

type placeKind uint8

const (
	onEdge     placeKind = iota
	onSegment            // the edge or its opposite
	atJunction           // where the edge starts: any road may be taken
)

const (
	// samePlaceM is the gap below which a point is at a junction, or has not passed another point.
	samePlaceM = 5
	// cornerM is how much farther a junction reaches for a point off the road, which may as well be on the cross street.
	cornerM = 15
	// firstRadiusM settles most snaps with one small search.
	firstRadiusM = 40

	// A road is chosen as if it were this much farther away:
	minorPenaltyM    = 10  // a service road or private road
	bridgePenaltyM   = 100 // for an address, which is more likely beneath it
	tunnelPenaltyM   = 20  // for a moving car, which seldom has a fix there
	wrongWayPenaltyM = 60  // for a car that heads against it, and half that across it
)

// Snap finds where a car would stop for an address. It is false if no road is within maxM.
//
// It takes a tunnel or a motorway only if there is no street, and a road that cannot
// be both reached and left only if there is no other.
func (g *Graph) Snap(p geo.Point, maxM float64) (Place, bool) {
	f, _, ok := g.choose(p, maxM, func(e Edge, _ foot) float64 {
		switch {
		case g.is(e, tunnel|noStopping):
			return maxM + bridgePenaltyM
		case g.is(e, bridge):
			return bridgePenaltyM
		}
		return 0
	})
	if !ok {
		return Place{}, false
	}
	at := g.position(f)
	place := g.Place(at)
	if toEnd := g.LengthM(at.Edge) - at.OffsetM; min(at.OffsetM, toEnd) <= samePlaceM+min(2*at.DistanceM, cornerM) {
		junction, end := g.ends(at.Edge)
		if toEnd < at.OffsetM {
			junction = end
		}
		if leaving := g.leaving.of(junction); len(leaving) > 0 {
			place.edge, place.offsetM, place.kind = Edge(leaving[0]), 0, atJunction
			place.Point = g.node(place.edge, 0).point()
		}
	} else if !g.is(at.Edge, oneWay) {
		place.kind = onSegment
	}
	return place, true
}

// SnapMoving finds the road and direction of a car whose heading is known, in degrees
// clockwise from north. It is false if no road is within maxM.
func (g *Graph) SnapMoving(p geo.Point, headingDeg, maxM float64) (Place, bool) {
	f, e, ok := g.choose(p, maxM, func(e Edge, f foot) float64 {
		agreement := math.Cos((g.headingDeg(g.firstEdge[f.segment], f.piece) - headingDeg) * math.Pi / 180)
		if g.reversed(e) {
			agreement = -agreement
		}
		penaltyM := wrongWayPenaltyM * (1 - agreement) / 2
		if g.is(e, tunnel) {
			penaltyM += tunnelPenaltyM
		}
		return penaltyM
	})
	if !ok {
		return Place{}, false
	}
	at := g.position(f)
	if at.Edge != e {
		at = g.turnedRound(at)
	}
	return g.Place(at), true
}

// Place is exactly a position, in its edge's direction.
func (g *Graph) Place(at Position) Place {
	return Place{Point: at.Point, DistanceM: at.DistanceM, edge: at.Edge, offsetM: max(0, min(at.OffsetM, g.LengthM(at.Edge)))}
}

// choose finds the edge within maxM whose distance plus penalty is least.
func (g *Graph) choose(p geo.Point, maxM float64, penaltyM func(Edge, foot) float64) (best foot, edge Edge, ok bool) {
	bestM := math.Inf(1)
	for radiusM := min(firstRadiusM, maxM); ; radiusM = min(3*radiusM, maxM) {
		for f := range g.feet(p, radiusM) {
			for e := g.firstEdge[f.segment]; e < g.firstEdge[f.segment+1] && f.distanceM < bestM; e++ {
				score := f.distanceM + penaltyM(e, f)
				if g.Class(e) == Service || g.is(e, private) {
					score += minorPenaltyM
				}
				if !g.connected[e] {
					score += 2 * (maxM + bridgePenaltyM + minorPenaltyM)
				}
				if score < bestM {
					best, edge, ok, bestM = f, e, true, score
				}
			}
		}
		if bestM > radiusM && radiusM < maxM {
			continue
		}
		return best, edge, ok
	}
}

// edges yields the one or two edges of a place that is not at a junction, with its offset on each.
func (g *Graph) edges(p Place) func(func(Edge, float64) bool) {
	return func(yield func(Edge, float64) bool) {
		if yield(p.edge, p.offsetM) && p.kind == onSegment {
			yield(g.Opposite(p.edge), g.LengthM(p.edge)-p.offsetM)
		}
	}
}
