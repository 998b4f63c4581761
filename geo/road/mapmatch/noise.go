package mapmatch

import (
	"math"
	"slices"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
)

const (
	// A trail's noise is the standard deviation of its fixes along one axis, within these bounds.
	leastNoiseM, mostNoiseM = 8.0, 25.0
	// noisePerMedian is 1.48 for one road alone. The nearest of several is nearer than the true one.
	noisePerMedian = 1.9
	// tails is the degrees of freedom of a fix's error: large errors are commoner than a normal law has them.
	tails = 6.0

	noiseSample = 100
	// Roads within reachNoises of a fix are considered, within these bounds.
	reachNoises, leastReachM, mostReachM = 4.5, 50, 150
)

// noiseOf estimates a trail's noise from how far its fixes are from the nearest road.
func noiseOf(g *road.Graph, fixes []Fix) float64 {
	var apartM []float64
	for i := 0; i < len(fixes); i += 1 + len(fixes)/noiseSample {
		if near := g.Near(fixes[i].Point, leastReachM); len(near) > 0 {
			apartM = append(apartM, near[0].DistanceM)
		}
	}
	if len(apartM) == 0 {
		return leastNoiseM
	}
	slices.Sort(apartM)
	return min(max(noisePerMedian*apartM[len(apartM)/2], leastNoiseM), mostNoiseM)
}

// noiseAt believes a receiver that owns to more. Its radius holds two fixes in three, which is 1.5 deviations.
func (m *Matcher) noiseAt(i int) float64 { return max(m.noiseM, m.fixes[i].AccuracyM/1.5) }

func reachM(noiseM float64) float64 { return min(max(reachNoises*noiseM, leastReachM), mostReachM) }

// errorCost is that of Student's t.
func errorCost(errorM, noiseM float64) float64 {
	return (tails + 1) / 2 * math.Log1p(errorM*errorM/(tails*noiseM*noiseM))
}

// lungeM is how much further the nth picked fix takes the car than its pace before and after would. A
// fix that lunges is likelier to be wrong, while the far end of a real detour is reached at the usual pace.
func lungeM(fixes []Fix, picked []int, n int) float64 {
	if n < 1 || n+1 >= len(picked) {
		return 0
	}
	apart := func(from, to int) (metres, ms float64) {
		a, b := fixes[picked[max(from, 0)]], fixes[picked[min(to, len(picked)-1)]]
		return geo.DistanceM(a.Point, b.Point), float64(max(b.At-a.At, 1))
	}
	beforeM, beforeMs := apart(n-2, n-1)
	inM, _ := apart(n-1, n)
	outM, _ := apart(n, n+1)
	afterM, afterMs := apart(n+1, n+2)
	pastM, ms := apart(n-1, n+1)
	return max(0, inM+outM-max(pastM, ms*max(beforeM/beforeMs, afterM/afterMs)))
}
