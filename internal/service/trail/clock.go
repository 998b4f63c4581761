package trail

import (
	"cmp"
	"math"
	"slices"

	"github.com/hailring/hailring/internal/service/positions"
)

// A point's lag is the error of the phone's clock plus the time that it spent on
// the way. So the least lag of many is the clock's offset, in whatever order they
// came. Only differences between lags are judged, which a constant error leaves alone.

// leapMs is the least that counts as a clock set forward, or as a wrong date.
const leapMs = 10_000

// dated is a point on the cluster's clock.
type dated struct {
	point
	at int64
	// misdated is set if the phone's date cannot be true. Then at is the arrival.
	misdated bool
	// repeat is set if the phone had no newer fix, and sent this one again.
	repeat bool
}

// date puts points on the cluster's clock, in order of arrival. It also gives the
// offset of the phone's latest clock, if two different fixes show it.
func date(points []point) (all []dated, offsetMs int64, known bool) {
	all = make([]dated, len(points))
	for i, p := range points {
		all[i].point = p
	}
	slices.SortStableFunc(all, func(a, b dated) int { return cmp.Compare(a.heardAt(), b.heardAt()) })
	for rest := all; len(rest) > 0; {
		n := untilSetBack(rest)
		offsetMs, known = dateEra(rest[:n])
		rest = rest[n:]
	}
	return all, offsetMs, known
}

// untilSetBack counts the points that came before the clock was set back: that
// is, before an older fix began a run which advanced in real time.
func untilSetBack(points []dated) int {
	var run positions.Pace
	newest, began, older := points[0].At, 0, false
	for i := 1; i < len(points); i++ {
		p := &points[i]
		if run.Add(p.lagMs, p.heardAt()-points[i-1].heardAt()); i == 1 || run.Began() {
			began, older = i, p.At < newest
		}
		if older && run.Steady() {
			return began
		}
		newest = max(newest, p.At)
	}
	return len(points)
}

// instant is the points that the phone gave one time.
type instant struct {
	at     int64
	lagMs  int64 // their least
	points []*dated
}

// dateEra dates points between which the clock was never set back.
func dateEra(points []dated) (offsetMs int64, known bool) {
	instants := instantsOf(points)
	leastBefore := make([]int64, len(instants)+1)
	leastBefore[0] = math.MaxInt64
	for i, in := range instants {
		leastBefore[i+1] = min(leastBefore[i], in.lagMs)
	}
	// A clock that is set forward leaves a gap as long as the fall in lag.
	end, least := len(instants), int64(math.MaxInt64)
	for i := end - 1; i >= 0; i-- {
		least = min(least, instants[i].lagMs)
		if i > 0 {
			leap, gap := leastBefore[i]-least, instants[i].at-instants[i-1].at
			if i == 1 || leap <= leapMs || gap < leap-positions.JitterMs {
				continue
			}
		}
		span := instants[i:end]
		offset := offsetOf(span)
		if len(span) == 1 && i > 0 { // no other fix bears the leap out
			offset = leastBefore[i]
		} else if !known && len(span) > 1 {
			offsetMs, known = offset, true
		}
		for _, in := range span {
			in.shift(offset)
		}
		end, least = i, math.MaxInt64
	}
	return offsetMs, known
}

func instantsOf(points []dated) (instants []instant) {
	byTime, newest := make([]*dated, len(points)), int64(math.MinInt64)
	for i := range points {
		p := &points[i]
		byTime[i], p.repeat, newest = p, p.At == newest, max(newest, p.At)
	}
	slices.SortStableFunc(byTime, func(a, b *dated) int { return cmp.Compare(a.At, b.At) })
	for from, i := 0, 1; from < len(byTime); i++ {
		if first := byTime[from]; i == len(byTime) || byTime[i].At != first.At {
			instants, from = append(instants, instant{first.At, first.lagMs, byTime[from:i]}), i
		}
	}
	return instants
}

// offsetOf is the least lag, but for lone fixes that undercut those which were sent as they were taken.
func offsetOf(span []instant) int64 {
	live := int64(math.MaxInt64)
	for i := 1; i < len(span); i++ {
		a, b := span[i-1], span[i]
		if max(a.lagMs-b.lagMs, b.lagMs-a.lagMs) <= min(positions.JitterMs, (b.at-a.at)/2) {
			live = min(live, a.lagMs, b.lagMs)
		}
	}
	undercuts := func(i int) bool {
		return i >= 0 && i < len(span) && live != math.MaxInt64 && span[i].lagMs < live-positions.JitterMs
	}
	least := live
	for i, in := range span {
		if !undercuts(i) || undercuts(i-1) || undercuts(i+1) {
			least = min(least, in.lagMs)
		}
	}
	return least
}

// shift dates the points, none later than the first arrived.
func (in instant) shift(offsetMs int64) {
	for _, p := range in.points {
		if p.at = p.At; p.lagMs != 0 {
			p.at, p.misdated = in.at+min(offsetMs, in.lagMs), offsetMs-in.lagMs > leapMs
		}
	}
}
