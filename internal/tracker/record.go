package tracker

import (
	"cmp"

	"github.com/hailring/hailring/geo"
)

const (
	// A fix dated more than maxSkewMs ahead tells nothing about when it was taken.
	maxSkewMs = 1000
	// A record dated more than maxAheadMs ahead is from a node with a wrong clock.
	// Kept, it would shut out every fix until its time came.
	maxAheadMs = 30_000
	// guessGraceMs is how far before such a fix's arrival the next one may be dated
	// and still replace it: it may have been in transit, or cut to whole seconds.
	guessGraceMs = 3000
	// leaderStep separates the counters that a leader gives out, which leaves room
	// for other replicas to count between them without overtaking the next.
	leaderStep = 1 << 16
)

// record is what a node holds for a driver, whether as a replica of the home or
// of the shard. Its TimeMs orders and expires it, and never goes back.
type record = geo.Entry[state]

type state struct {
	stamp
	planVersion                  uint32
	tags                         tagSetID
	heading, speedMps, accuracyM float32
	// earlierMs is how long before TimeMs the fix was taken. It is zero except
	// just after a guessed time.
	earlierMs uint16
	flags     flags
	seats     uint8 // zero with no vehicle
}

type flags uint8

const (
	available   flags = 1 << iota
	guessedTime       // the fix was dated far ahead, so its time is that of its arrival
	noFix             // in a heartbeat: only asks for the driver

	sharingShift = 3
	finishing    = flags(Finishing) << sharingShift
	pooling      = flags(Pooling) << sharingShift
	delivering   = flags(Delivering) << sharingShift
	statusFlags  = available | finishing | pooling | delivering
)

// stamp orders what a driver's home has said about the driver.
type stamp struct{ term, counter uint64 }

func (s stamp) compare(other stamp) int {
	return cmp.Or(cmp.Compare(s.term, other.term), cmp.Compare(s.counter, other.counter))
}

// recordOf dates a fix where it enters the cluster. Dated at the home, a
// heartbeat that was stuck on its way would pass for a new one.
func recordOf(fix *Fix, nowMs int64) record {
	r := record{Point: fix.Point, TimeMs: fix.TimeMs}
	r.Value.heading, r.Value.speedMps, r.Value.accuracyM = fix.Heading, fix.SpeedMps, fix.AccuracyM
	if fix.TimeMs > nowMs+maxSkewMs {
		r.Value.flags = guessedTime
	}
	if fix.TimeMs == 0 || fix.TimeMs > nowMs {
		r.TimeMs = nowMs
	}
	return r
}

func fixTimeMs(r *record) int64 { return r.TimeMs - int64(r.Value.earlierMs) }

func fixOf(id string, r *record) *Fix {
	return &Fix{
		DriverID: id, Point: r.Point, TimeMs: fixTimeMs(r), HeardMs: r.TimeMs,
		Heading: r.Value.heading, SpeedMps: r.Value.speedMps, AccuracyM: r.Value.accuracyM,
	}
}

// advance makes a heartbeat's record the successor of old, which may be nil. It
// returns false if old has the newer fix.
func advance(old, next *record) bool {
	if old == nil {
		return true
	}
	oldestMs := fixTimeMs(old)
	if old.Value.flags&guessedTime != 0 {
		oldestMs -= guessGraceMs
	}
	if next.TimeMs < oldestMs {
		return false
	}
	if next.TimeMs < old.TimeMs {
		next.Value.earlierMs = uint16(min(old.TimeMs-next.TimeMs, guessGraceMs))
		next.TimeMs = old.TimeMs
	}
	next.Value.takeStatus(&old.Value)
	return true
}

// merge joins two copies of a record. The position is that with the highest
// (time, term, counter). The status is that with the highest (term, counter)
// alone, so that a new leader is believed even if it missed the last fix.
func merge(a, b *record) record {
	order := a.Value.compare(b.Value.stamp)
	if order < 0 {
		a, b = b, a
	}
	if a.TimeMs >= b.TimeMs {
		return *a
	}
	merged := *b
	merged.Value.takeStatus(&a.Value)
	return merged
}
