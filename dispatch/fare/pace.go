package fare

import "math"

const (
	// A fix may be minSlack standard deviations ahead of the car, or behind it. Among
	// dense fixes some stray further, so the slack is the most to expect in slackWindowS.
	minSlack, slackWindowS = 2, 90
	// A straight line under minChord standard deviations is more noise than length.
	minChord = 5
	// A stretch over windingShare times its chord is too winding to project a fix on that.
	windingShare = 1.5
	// tautSpan is the most fixes that are pulled taut at once, which bounds the work.
	tautSpan = 512
	// No car gathers speed faster than launchMps2, give or take launchM.
	launchMps2, launchM = 3, 30
)

// Pace is how a drive's distance was spread over its time. A Taximeter needs it.
//
// Noise in a fix looks like a sprint and then a crawl, and a meter would charge the one by
// distance and the other by time. So the Legs are those of the steadiest drive that stays
// within the noise of every fix: a string pulled taut. No such drive meters less.
type Pace struct{ Legs []Leg }

// Span is a stretch of time, in Unix milliseconds.
type Span struct{ From, To int64 }

func (s Span) overlap(other Span) int64 { return max(0, min(s.To, other.To)-max(s.From, other.From)) }

// unpaused is the length of a span outside some pauses, which do not overlap.
func (s Span) unpaused(pauses []Span) int64 {
	ms := s.To - s.From
	for _, pause := range pauses {
		ms -= s.overlap(pause)
	}
	return ms
}

// mark is how far a car had come at a time.
type mark struct {
	at        int64
	m, noiseM float64
}

// odometer collects a drive's marks, in order of time and with one for each instant.
type odometer struct {
	patches
	marks []mark
}

// add takes a part of the drive: its fixes, those of them that were measured, and the measure.
func (o *odometer) add(fixes, measured []Fix, stretches []Stretch) {
	var doneM float64
	if len(o.marks) > 0 {
		doneM = o.marks[len(o.marks)-1].m
	}
	o.mark(fixes[0].At, doneM)
	from, endAt, fixes := measured[0], fixes[len(fixes)-1].At, withoutFrozen(fixes)
	for i, s := range stretches {
		to := measured[s.To]
		if s.Straight {
			noiseM := o.noiseAt(to.At)
			if s.M = apartM(from, to); s.M < minChord*noiseM && i+1 < len(stretches) && stretches[i+1].Straight {
				continue
			}
			s.M = math.Sqrt(max(0, s.M*s.M-2*noiseM*noiseM)) // noise across the way lengthens it
		}
		for ; len(fixes) > 0 && fixes[0].At <= to.At; fixes = fixes[1:] {
			o.mark(fixes[0].At, doneM+s.M*shareOf(s, from, fixes[0], to))
		}
		from, doneM = to, doneM+s.M
	}
	if len(fixes) > 0 { // it ends in a stop
		o.mark(fixes[0].At, doneM)
	}
	o.mark(endAt, doneM)
}

// shareOf is how far along a stretch a fix lies. The centre of a stop has the time of its
// first fix, so a fix may be a little before the stretch or beyond it.
func shareOf(s Stretch, from, f, to Fix) float64 {
	behind, ahead, chord := apartM(from, f), apartM(f, to), apartM(from, to)
	if chord < 1 || math.Abs(s.M) > windingShare*chord {
		return behind / max(behind+ahead, 1)
	}
	return (behind*behind + chord*chord - ahead*ahead) / (2 * chord * chord)
}

func (o *odometer) mark(at int64, m float64) {
	if n := len(o.marks); n > 1 && o.marks[n-1].at >= at {
		o.marks[n-1].m = m
	} else if n == 0 || o.marks[n-1].at < at {
		o.marks = append(o.marks, mark{at, m, o.noiseAt(at)})
	}
}

// pace gives the legs of a drive whose time counts during a span, but for some pauses.
func (o *odometer) pace(timed Span, pauses []Span) *Pace {
	var marks []mark
	for i := 0; i < len(o.marks); i += tautSpan {
		marks = append(marks, taut(o.marks[i:min(i+tautSpan+1, len(o.marks))], o.slack())...)
	}
	var totalM float64
	if len(marks) > 0 {
		totalM = min(max(marks[len(marks)-1].m, 0), maxDistanceM)
	}
	pace, at, doneMm := &Pace{}, timed.From, int64(0)
	timed.To = min(timed.To, timed.From+maxDurationS*1000)
	for _, next := range append(marks, mark{at: timed.To, m: totalM}) {
		leg, mm := Span{at, min(max(next.at, at), timed.To)}, max(doneMm, int64(math.Round(min(next.m, totalM)*1000)))
		pace.Legs = append(pace.Legs, Leg{AtMs: at - timed.From, Ms: leg.unpaused(pauses), Mm: mm - doneMm})
		at, doneMm = leg.To, mm
	}
	return pace
}

// slack is by how many standard deviations a mark may be off. The largest of n normal errors is about sqrt(2 ln n).
func (o *odometer) slack() float64 {
	n := len(o.marks)
	inWindow := slackWindowS * 1000 * float64(n) / float64(max(1, o.marks[n-1].at-o.marks[0].at))
	return max(minSlack, math.Sqrt(2*math.Log(max(1, inWindow))))
}

// taut gives the corners of the shortest line from the first mark to the last that is within some deviations of each.
func taut(marks []mark, deviations float64) []mark {
	corners, last := []mark{marks[0]}, len(marks)-1
	for i := 0; i < last; {
		// The speeds that keep within reach of every mark so far narrow, until one mark rules them all out.
		from, slowest, fastest := corners[len(corners)-1], math.Inf(-1), math.Inf(1)
		corner, under, over := marks[last], i, i
		j := i + 1
		for i = last; j <= last; j++ {
			slack, ms := deviations*marks[j].noiseM*float64(min(last-j, 1)), float64(marks[j].at-from.at)
			least, most := (marks[j].m-slack-from.m)/ms, (marks[j].m+slack-from.m)/ms
			if least > fastest {
				i, corner = over, mark{at: marks[over].at, m: marks[over].m + deviations*marks[over].noiseM}
				break
			}
			if most < slowest {
				i, corner = under, mark{at: marks[under].at, m: marks[under].m - deviations*marks[under].noiseM}
				break
			}
			if least >= slowest {
				slowest, under = least, j
			}
			if most <= fastest {
				fastest, over = most, j
			}
		}
		corners = append(corners, corner)
	}
	return corners
}

// withoutFrozen leaves out the repeats of a position that the car must have left, to be
// where it was next. A meter would charge a tunnel's time, and then its length as well.
func withoutFrozen(track []Fix) (kept []Fix) {
	for i, f := range track {
		if i > 0 {
			if s := secondsBetween(track[i-1], f); apartM(track[i-1], f) > launchMps2*s*s/2+launchM {
				for len(kept) > 1 && kept[len(kept)-1].Point == kept[len(kept)-2].Point {
					kept = kept[:len(kept)-1]
				}
			}
		}
		kept = append(kept, f)
	}
	return kept
}
