package positions

import (
	"math"

	"github.com/hailring/hailring/dispatch"
)

// A cluster at dispatch.Version1 has nodes that read only the first format of a
// list. It has no arrival: a record's time is its fix's, never in the future, and
// two bytes after it say how much earlier the fix may really be.
const (
	firstFormat = 2
	// guessedTime says that the fix was dated far ahead, so its time is that of its arrival.
	// It has the bit of a flag that the first format lacks.
	guessedTime = paused
)

// format is that of the lists which every node can read.
func (t *Tracker) format() byte {
	if t.config.Version != nil && t.config.Version() < dispatch.Version2 {
		return firstFormat
	}
	return listFormat
}

func toFirstFormat(r *record) (first record, earlierMs uint16) {
	first = *r
	s := &first.Value
	if s.flags &^= paused; fromTheFuture(r) {
		s.flags |= guessedTime
	}
	if s.accuracyM < 0 {
		s.accuracyM = float32(math.NaN())
	}
	switch {
	case s.phoneMs == 0:
	case s.stamp == stamp{}: // a heartbeat
		first.TimeMs = fixTimeMs(r)
	default:
		earlierMs = uint16(min(r.TimeMs-fixTimeMs(r), math.MaxUint16))
	}
	return first, earlierMs
}

func fromFirstFormat(r *record, earlierMs uint16) {
	s := &r.Value
	s.phoneMs, s.offsetMs, s.heldMs = r.TimeMs-int64(earlierMs), 0, uint32(earlierMs)
	if s.flags&guessedTime != 0 {
		s.phoneMs += JitterMs + 1
		s.flags &^= guessedTime
	}
}
