package positions

// Fixes are ordered by the phone's own dates, so a clock that is merely wrong
// does no harm. Only a change of the clock has to be told from a late fix.

const (
	// guessGraceMs is how far before the arrival of a fix from the future the next
	// may be dated and still replace it: it may have been in transit, or cut to whole seconds.
	guessGraceMs = 3000
	// recentMs is how long a good fix is worth more than an unreliable one.
	recentMs = 30_000
)

// advance makes a heartbeat's record the successor of old, which may be nil. It
// returns false if the record keeps old's fix, and only notes the arrival.
func advance(old, next *record) (shown bool) {
	s, dated := &next.Value, next.Value.phoneMs != 0
	var pace Pace
	var waitMs int64
	if old != nil {
		s.takeStatus(&old.Value)
		s.offsetMs, waitMs = old.Value.offsetMs, next.TimeMs-old.TimeMs
		pace = Pace{old.Value.runLagMs, old.Value.runLastedMs}
	}
	if !dated {
		s.phoneMs = next.TimeMs - s.offsetMs
	}
	lagMs := next.TimeMs - s.phoneMs
	pace.Add(lagMs, waitMs)
	steady := pace.Steady()
	// A clock that seems nearly right is right, and the rest is delay.
	if steady && (lagMs > s.offsetMs+JitterMs || lagMs < s.offsetMs-JitterMs) {
		if s.offsetMs = lagMs; -JitterMs <= lagMs && lagMs <= JitterMs {
			s.offsetMs = 0
		}
	}

	shown = old == nil || replaces(old, next, dated, steady)
	switch {
	case !shown:
		heardMs := next.TimeMs
		*next = *old
		hear(next, heardMs)
	case old == nil:
	case s.phoneMs == old.Value.phoneMs && next.Point == old.Point:
		heardMs := max(next.TimeMs, old.TimeMs)
		next.TimeMs = firstHeardMs(old)
		hear(next, heardMs)
	default:
		s.flags &^= paused
		hear(next, old.TimeMs)
	}
	s.runLagMs, s.runLastedMs = pace.lagMs, pace.lastedMs
	return shown
}

// replaces reports whether next is the better guide to where the car is. It is
// steady if it ends a run of fixes that advance in real time.
func replaces(old, next *record, dated, steady bool) bool {
	newerMs := next.Value.phoneMs - old.Value.phoneMs
	switch {
	case !dated:
		newerMs = next.TimeMs - fixTimeMs(old)
	case newerMs >= 0:
	case steady && newerMs < -2*JitterMs: // old is not of the run, so the clock was set back
		newerMs = next.TimeMs - firstHeardMs(old)
	case fromTheFuture(old) && !fromTheFuture(next):
		newerMs = fixTimeMs(next) - (firstHeardMs(old) - guessGraceMs)
	}
	switch was, is := unreliable(old.Value.accuracyM), unreliable(next.Value.accuracyM); {
	case is && !was:
		return min(newerMs, next.TimeMs-fixTimeMs(old)) >= recentMs
	case was && !is:
		return newerMs > -recentMs
	default:
		return newerMs >= 0
	}
}

// fromTheFuture is true of a date that tells nothing: it is ahead of the
// cluster's clock, and of the phone's as far as that is known.
func fromTheFuture(r *record) bool {
	return r.Value.phoneMs+min(r.Value.offsetMs, 0) > firstHeardMs(r)+JitterMs
}
