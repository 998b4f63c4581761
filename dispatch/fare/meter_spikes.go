package fare

import (
	"math"
	"slices"
)

const (
	// No car goes further between two fixes than topSpeedMps allows, plus correctionM.
	topSpeedMps = 70
	correctionM = 100
	// Nor does one go out to a single fix and back faster than hairpinMps, give or take hairpinM.
	hairpinMps = 12
	hairpinM   = 40
	// impossibleWeight is how much more a metre out of reach counts against a route.
	impossibleWeight = 8
	// maxSpikeRun is the most fixes in a row that can be left out.
	maxSpikeRun = 64
)

func reachM(a, b Fix) float64 { return topSpeedMps*secondsBetween(a, b) + correctionM }

// withoutSpikes keeps the cheapest route through a track, where a leg costs its
// length and leaving fixes out costs the longest detour that a car could have
// made to them. Unlike a filter that trusts the last good fix, it is not led
// astray by a bad first fix or by several in a row.
func withoutSpikes(track []Fix) []Fix {
	costs, previous := make([]float64, len(track)), make([]int, len(track))
	last, lastCost := -1, math.Inf(1)
	for i := range track {
		costs[i], previous[i] = trimCost(track[:i+1]), -1
		for j := i - 1; j >= max(0, i-1-maxSpikeRun); j-- {
			cost := costs[j] + skipCost(track[j:i+1])
			if cost >= costs[i] {
				continue
			}
			legM := apartM(track[j], track[i])
			if cost += legM + impossibleWeight*max(0, legM-reachM(track[j], track[i])); cost < costs[i] {
				costs[i], previous[i] = cost, j
			}
		}
		if cost := costs[i] + trimCost(track[i:]); cost < lastCost {
			last, lastCost = i, cost
		}
	}

	kept := make([]Fix, 0, len(track))
	for i := last; i >= 0; i = previous[i] {
		kept = append(kept, track[i])
	}
	slices.Reverse(kept)
	return kept
}

// skipCost is for leaving out all of a stretch but its ends.
func skipCost(stretch []Fix) float64 {
	last := len(stretch) - 1
	if last < 2 {
		return 0
	}
	return hairpinM*float64(last-1) + hairpinMps*secondsBetween(stretch[0], stretch[last]) +
		topSpeedMps*secondsBetween(stretch[1], stretch[last-1])
}

// trimCost is for leaving out all but one fix of a stretch at either end of the track.
func trimCost(stretch []Fix) float64 {
	dropped := len(stretch) - 1
	if dropped > maxSpikeRun {
		return math.Inf(1)
	}
	return topSpeedMps*secondsBetween(stretch[0], stretch[dropped]) + correctionM*float64(dropped)
}
