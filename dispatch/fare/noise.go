package fare

import (
	"cmp"
	"math"
	"slices"
)

const (
	// No fix is taken to be noisier than maxNoiseM.
	maxNoiseM = 30
	// A fix's median distance from the line between its neighbours is this many standard deviations.
	medianOffset = 0.826
	// Noise is judged for patchFixes at a time. A patch has its own only if that is louderRatio times the track's.
	patchFixes, louderRatio = 16, 1.5
)

// patch is a part of a track, with the standard deviation of its fixes.
type patch struct {
	until  int64
	noiseM float64
}

// patches cover a track, in order.
type patches []patch

// patchesOf finds where a track is noisier than on the whole, as among tall buildings.
func patchesOf(track []Fix) (all patches) {
	usualM := noiseOf(track)
	for i := 0; i < len(track); i += patchFixes {
		end := min(i+patchFixes, len(track))
		p := patch{track[end-1].At, noiseOf(track[max(0, i-patchFixes):min(end+patchFixes, len(track))])}
		if p.noiseM < louderRatio*usualM {
			p.noiseM = usualM
		}
		all = append(all, p)
	}
	return all
}

func (all patches) noiseAt(at int64) float64 {
	i, _ := slices.BinarySearchFunc(all, at, func(p patch, at int64) int { return cmp.Compare(p.until, at) })
	return all[min(i, len(all)-1)].noiseM
}

// noiseOf estimates the standard deviation of a track's fixes. A car mostly drives
// straight, so how far a fix lies beside the line between its neighbours is mostly noise.
func noiseOf(track []Fix) float64 {
	var offsets []float64
	for i := 2; i < len(track); i++ {
		a, b, c := apartM(track[i-2], track[i-1]), apartM(track[i-1], track[i]), apartM(track[i-2], track[i])
		if min(a, b, c) > 0 { // a repeat shows no noise
			offsets = append(offsets, math.Sqrt(max(0, (a+b+c)*(b+c-a)*(a+c-b)*(a+b-c)))/(2*c))
		}
	}
	if len(offsets) < stopFixes { // these may all be corners
		return 0
	}
	slices.Sort(offsets)
	return min(offsets[len(offsets)/2]/medianOffset, maxNoiseM)
}
