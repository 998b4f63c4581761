package fare

import "github.com/hailring/hailring/geo"

// Fix is one GPS position of a drive.
type Fix struct {
	At    int64 // Unix milliseconds
	Point geo.Point
	// AccuracyM is the radius of error that the receiver gave, or 0 if it gave none.
	AccuracyM float64
}

// Reading is what a drive measured.
type Reading struct {
	DistanceM int64 `cbor:"1,keyasint,omitempty"`
	DurationS int64 `cbor:"2,keyasint,omitempty"`
	// Flaw is set when the reading cannot be billed.
	Flaw Flaw `cbor:"3,keyasint,omitempty"`
}

// Meter measures a recorded drive, whose fixes may be in any order.
func Meter(fixes []Fix) Reading {
	track := withoutSpikes(inOrder(fixes))
	if len(track) < 2 {
		return Reading{Flaw: TooFewPoints}
	}
	return Reading{DistanceM: lengthM(track), DurationS: wholeSeconds(track[len(track)-1].At - track[0].At)}
}

func wholeSeconds(ms int64) int64 { return (ms + 500) / 1000 }
