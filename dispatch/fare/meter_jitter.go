package fare

import "math"

const (
	// A stop is at least stopFixes fixes, over at least stopS, within stopRadiusM of their centre.
	stopRadiusM = 40
	stopFixes   = 5
	stopS       = 15
	// stopWander is how many times longer than its progress a stop's path is. A
	// car that creeps along in traffic has a straighter one.
	stopWander = 3
	// Fixes closer than both minStepM and minStepS add more noise than shape.
	minStepM = 30
	minStepS = 5
)

// withoutJitter replaces each stop by its centre, and thins dense fixes.
func withoutJitter(track []Fix) []Fix {
	kept := make([]Fix, 0, len(track))
	for len(track) > 0 {
		stay, centre := firstStay(track)
		track = track[len(stay):]
		if isStop(stay) {
			kept = append(kept, centre)
			continue
		}
		for i, f := range stay {
			isLast := len(track) == 0 && i == len(stay)-1
			if len(kept) == 0 || isLast || isStep(kept[len(kept)-1], f) {
				kept = append(kept, f)
			}
		}
	}
	return kept
}

// firstStay is the fixes up to where the car leaves the place of the first.
func firstStay(track []Fix) (stay []Fix, centre Fix) {
	centre = track[0]
	near := func(i int) bool { return apartM(centre, track[i]) <= max(stopRadiusM, 2*track[i].AccuracyM) }
	n := 1
	for ; n < len(track); n++ {
		// One stray fix does not end a stay that is long enough to be a stop.
		if !near(n) && (n < stopFixes || n+1 == len(track) || !near(n+1)) {
			break
		}
		p := track[n].Point
		centre.Point.Lat += (p.Lat - centre.Point.Lat) / float64(n+1)
		centre.Point.Lng += math.Remainder(p.Lng-centre.Point.Lng, 360) / float64(n+1)
	}
	return track[:n], centre
}

func isStop(stay []Fix) bool {
	first, last := stay[0], stay[len(stay)-1]
	return len(stay) >= stopFixes && secondsBetween(first, last) >= stopS && lengthM(stay) > stopWander*apartM(first, last)
}

func isStep(from, to Fix) bool {
	return secondsBetween(from, to) >= minStepS || apartM(from, to) >= minStepM
}
