package dispatch

// MaxAheadMs is how far a stored time may be ahead of a sound clock. Nodes whose
// clocks differ by a third of this stop serving.
const MaxAheadMs = 60_000

// Ahead reports whether a time came from a clock that has since been set back.
func Ahead(at, now int64) bool { return at > now+MaxAheadMs }

// SetBack brings a partition's time back to the command's, if it is Ahead. It is
// of Version2. Timers start again, and the times of what has happened stay as they
// were recorded, since the clock may be wrong now and have been right then.
type SetBack struct {
	// Trips lists those whose TimerAhead is true.
	Trips []string `cbor:"1,keyasint,omitempty"`
}

// TimerAhead reports whether the trip's search or offer was timed by a clock that has since been set back.
func (t *Trip) TimerAhead(now int64) bool {
	return t.searchAhead(now) || t.attemptAhead(now) || t.Assigning() && Ahead(t.Assignment.Attempt.Since, now)
}

func (t *Trip) searchAhead(now int64) bool  { return Ahead(t.SearchFrom, max(now, t.NotBefore())) }
func (t *Trip) attemptAhead(now int64) bool { return Ahead(t.Attempt.Since, now) }

func (s *step) setBack(b *SetBack, at int64) {
	if Ahead(s.now, at) {
		s.now = at
		s.SetClock(at)
	}
	for _, id := range b.Trips {
		t := s.editTrip(id)
		if t == nil || t.Status.Finished() || !t.TimerAhead(s.now) {
			continue
		}
		if t.Assigning() {
			s.dropAssignment(t, t.unanswered())
		}
		if t.searchAhead(s.now) {
			t.SearchFrom = max(s.now, t.NotBefore())
		}
		if t.attemptAhead(s.now) {
			t.Attempt.Since, t.Attempt.ExpiresAt = s.now, s.now+t.Attempt.ExpiresAt-t.Attempt.Since
		}
		s.PutTrip(t)
	}
}
