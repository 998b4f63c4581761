package fare

import (
	"cmp"
	"math"
	"slices"

	"github.com/hailring/hailring/geo"
)

// worstAccuracyM leaves out positions guessed from cell towers.
const worstAccuracyM = 200

// Fix is one GPS position of a drive.
type Fix struct {
	At    int64 // Unix milliseconds
	Point geo.Point
	// AccuracyM is the radius of error that the receiver gave, or 0 if it gave none.
	// It is negative if the receiver calls the fix invalid.
	AccuracyM float64
}

// Vague reports whether the fix is too wide to meter, or its receiver calls it invalid.
func (f Fix) Vague() bool { return f.AccuracyM < 0 || f.AccuracyM > worstAccuracyM }

// Reading is what a drive measured.
type Reading struct {
	DistanceM int64 `cbor:"1,keyasint,omitempty"`
	DurationS int64 `cbor:"2,keyasint,omitempty"`
	// Flaw is set when the reading cannot be billed.
	Flaw Flaw `cbor:"3,keyasint,omitempty"`
	// Pace is nil unless it was asked for. Without it, a Taximeter's charge is an estimate.
	Pace *Pace `cbor:"-"`
}

// Ruler measures the way that a car drove through some fixes, which are in order and
// free of spikes and jitter. A nil Ruler joins them with straight lines.
type Ruler func(track []Fix) []Stretch

// Stretch is the way to a fix from the end of the stretch before, or from the first fix.
type Stretch struct {
	To int // the fix's index
	// M is negative if noise put the fix behind the last.
	M float64
	// Straight says that it follows no road.
	Straight bool
}

func straightLines(track []Fix) (stretches []Stretch) {
	for i := 1; i < len(track); i++ {
		stretches = append(stretches, Stretch{To: i, M: apartM(track[i-1], track[i]), Straight: true})
	}
	return stretches
}

// Meter measures a recorded drive, whose fixes may be in any order. It leaves
// out repeats, spikes, (0, 0), vague and misdated fixes, and the jitter of a parked car.
func Meter(fixes []Fix) Reading { return Ruler(nil).Meter(fixes) }

// Meter is the package's Meter, with this ruler in place of straight lines.
func (r Ruler) Meter(fixes []Fix) Reading { return r.meter(fixes, nil) }

// Paced is Meter, with the reading's Pace.
func (r Ruler) Paced(fixes []Fix) Reading { return r.meter(fixes, &odometer{}) }

func (r Ruler) meter(fixes []Fix, o *odometer) Reading {
	track := withoutMisdated(usable(fixes))
	reading := r.measure(withoutSpikes(track), o)
	if len(track) == 0 {
		return reading
	}
	timed := Span{track[0].At, track[len(track)-1].At} // a spike is wrong about the place, not the time
	if reading.DurationS = wholeSeconds(timed.To - timed.From); o != nil {
		reading.Pace = o.pace(timed, nil)
	}
	return reading
}

// Ends gives the first and the last of the fixes that Meter believes, if there are two.
func Ends(fixes []Fix) (first, last Fix, ok bool) {
	track := withoutSpikes(withoutMisdated(usable(fixes)))
	if len(track) < 2 {
		return first, last, false
	}
	return track[0], track[len(track)-1], true
}

// inOrder returns the fixes by time, each once. Those of one instant keep their order.
func inOrder(fixes []Fix) []Fix {
	seen := make(map[Fix]bool, len(fixes))
	track := slices.DeleteFunc(slices.Clone(fixes), func(f Fix) bool {
		f.AccuracyM = 0
		repeat := seen[f]
		seen[f] = true
		return repeat
	})
	slices.SortStableFunc(track, func(a, b Fix) int { return cmp.Compare(a.At, b.At) })
	return track
}

// usable keeps invalid fixes only for want of others: some apps give every fix
// a negative accuracy, for "unknown".
func usable(fixes []Fix) []Fix {
	track := slices.DeleteFunc(inOrder(fixes), func(f Fix) bool {
		return !f.Point.Valid() || f.Point == geo.Point{} || f.AccuracyM > worstAccuracyM
	})
	if exact := slices.DeleteFunc(slices.Clone(track), Fix.Vague); len(exact) >= 2 {
		return exact
	}
	return track
}

// measure gives the length of a track that has no spikes. The odometer may be nil.
func (r Ruler) measure(track []Fix, o *odometer) Reading {
	if len(track) < 2 {
		return Reading{Flaw: TooFewPoints}
	}
	if r == nil {
		r = straightLines
	}
	if o != nil {
		o.patches = patchesOf(track)
	}
	var drivenM, jumpedM float64
	drive := func(fixes []Fix) {
		measured, partM := withoutJitter(fixes), 0.0
		stretches := r(measured)
		for _, s := range stretches {
			partM += s.M
		}
		if drivenM += max(partM, 0); o != nil {
			o.add(fixes, measured, stretches)
		}
	}
	from, stillSince := 0, track[0]
	for i := 1; i < len(track); i++ {
		// A receiver that has lost the sky repeats its last position, and then catches up.
		if stepM := apartM(track[i-1], track[i]); stepM > reachM(stillSince, track[i]) {
			drive(track[from:i])
			jumpedM += stepM
			from = i
		}
		if track[i].Point != stillSince.Point {
			stillSince = track[i]
		}
	}
	drive(track[from:])

	reading := Reading{DistanceM: int64(math.Round(drivenM))}
	if jumpedM > drivenM {
		reading.Flaw = TooShort
	}
	return reading
}

func lengthM(track []Fix) (total float64) {
	for i := 1; i < len(track); i++ {
		total += apartM(track[i-1], track[i])
	}
	return total
}

func apartM(a, b Fix) float64 { return geo.DistanceM(a.Point, b.Point) }

func secondsBetween(a, b Fix) float64 { return float64(b.At-a.At) / 1000 }

func wholeSeconds(ms int64) int64 { return (ms + 500) / 1000 }
