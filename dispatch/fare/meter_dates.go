package fare

import "slices"

const (
	// A fix is apart from a track if it is over apartS, and over apartSteps of the usual steps, from it.
	apartS     = 60
	apartSteps = 10
	// walkingMps is slower than any drive.
	walkingMps = 1
)

// withoutMisdated leaves out a first or last fix that is apart from the others in
// time, and yet no drive away from them. One that is misdated among them is a spike.
func withoutMisdated(track []Fix) []Fix {
	if len(track) < 3 {
		return track
	}
	steps := make([]float64, len(track)-1)
	for i := range steps {
		steps[i] = secondsBetween(track[i], track[i+1])
	}
	firstS, lastS := steps[0], steps[len(steps)-1]
	slices.Sort(steps)
	usualS := steps[(len(steps)-1)/2]
	misdated := func(f Fix, gapS float64, others []Fix) bool {
		return gapS > max(apartS, apartSteps*usualS) &&
			slices.ContainsFunc(others, func(other Fix) bool { return apartM(f, other) < walkingMps*gapS })
	}
	if misdated(track[0], firstS, track[1:]) {
		track = track[1:]
	}
	if last := len(track) - 1; misdated(track[last], lastS, track[:last]) {
		track = track[:last]
	}
	return track
}
