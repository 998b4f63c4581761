package mapmatch

import (
	"math"

	"github.com/hailring/hailring/geo"
)

const (
	// A stop is at least stopFixes and stopMs within stopNoises of one place, or within leastStopM.
	stopNoises, leastStopM, stopMs = 3.5, 70.0, 90_000
	stopFixes                      = 4
	// A fix within stepNoises of the one before repeats its error.
	stepNoises = 2.0
)

// telling picks the first fix, the last, and those between that show the car to have moved on.
// Of a stop it picks the most central, since the rest would look like driving round it.
func telling(fixes []Fix, noiseM float64) []int {
	picked, last := []int{0}, len(fixes)-1
	for from := 0; from <= last; {
		stay, centre := firstStay(fixes[from:], max(stopNoises*noiseM, leastStopM))
		first, end := from, from+len(stay)
		from = end
		if len(stay) >= stopFixes && stay[len(stay)-1].At-stay[0].At >= stopMs {
			first += nearest(stay, centre)
			end = first + 1
		}
		for i := max(first, 1); i < min(end, last); i++ {
			if geo.DistanceM(fixes[picked[len(picked)-1]].Point, fixes[i].Point) >= stepNoises*noiseM {
				picked = append(picked, i)
			}
		}
	}
	return append(picked, last)
}

// firstStay is the fixes up to where the car leaves the place of the first, and does not soon return.
func firstStay(fixes []Fix, radiusM float64) (stay []Fix, centre geo.Point) {
	centre, count, end := fixes[0].Point, 1.0, 1
	for i := 1; i < len(fixes) && i-end <= maxSkips; i++ {
		p := fixes[i].Point
		awayM := geo.DistanceM(centre, p)
		if awayM > 2*radiusM {
			break
		}
		if awayM <= radiusM {
			count, end = count+1, i+1
			centre.Lat += (p.Lat - centre.Lat) / count
			centre.Lng += math.Remainder(p.Lng-centre.Lng, 360) / count
		}
	}
	return fixes[:end], centre
}

func nearest(fixes []Fix, to geo.Point) (best int) {
	for i, f := range fixes {
		if geo.DistanceM(f.Point, to) < geo.DistanceM(fixes[best].Point, to) {
			best = i
		}
	}
	return best
}
