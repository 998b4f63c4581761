package positions

import (
	"cmp"
	"math"

	"github.com/hailring/hailring/geo"
)

const (
	// maxSkewMs is how far apart the clocks of two nodes are taken to be.
	maxSkewMs = 1000
	// A record dated more than maxAheadMs ahead is from a node with a wrong clock.
	// Kept, it would outlive its driver's silence.
	maxAheadMs = 30_000
	// leaderStep separates the counters that a leader gives out, which leaves room
	// for other replicas to count between them without overtaking the next.
	leaderStep = 1 << 16
)

// record is what a node holds for a driver, whether as a replica of the home or
// of the shard. Its TimeMs is when the last heartbeat arrived, which expires it,
// and never goes back.
type record = geo.Entry[state]

type state struct {
	stamp
	// phoneMs is the date that the phone gave the fix. Zero, in a heartbeat, is none.
	phoneMs int64
	// offsetMs puts the phone's dates on the cluster's clock.
	offsetMs int64
	// heldMs is how long before TimeMs the fix first arrived.
	heldMs                       uint32
	planVersion                  uint32
	tags                         tagSetID
	heading, speedMps, accuracyM float32
	// These two are a Pace, apart so that the next two fill its padding. They are not copied.
	runLagMs    int32
	runLastedMs uint16
	flags       flags
	seats       uint8 // zero with no vehicle
}

type flags uint8

const (
	available flags = 1 << iota
	paused          // let offers lapse, and has sent no newer fix since
	noFix           // in a heartbeat: only asks for the driver

	sharingShift = 3
	finishing    = flags(Finishing) << sharingShift
	pooling      = flags(Pooling) << sharingShift
	delivering   = flags(Delivering) << sharingShift
	classFlags   = available | finishing | pooling | delivering
	statusFlags  = classFlags | paused
)

// stamp orders what a driver's home has said about the driver.
type stamp struct{ term, counter uint64 }

func (s stamp) compare(other stamp) int {
	return cmp.Or(cmp.Compare(s.term, other.term), cmp.Compare(s.counter, other.counter))
}

// recordOf notes a fix's arrival where it enters the cluster. Noted at the home,
// a heartbeat that was stuck on its way would pass for a new one.
func recordOf(fix *Fix, nowMs int64) record {
	return record{Point: fix.Point, TimeMs: nowMs, Value: state{
		phoneMs: fix.TimeMs, heading: fix.Heading, speedMps: fix.SpeedMps, accuracyM: fix.AccuracyM,
	}}
}

// firstHeardMs is when the fix that the record shows first arrived.
func firstHeardMs(r *record) int64 { return r.TimeMs - int64(r.Value.heldMs) }

// fixTimeMs is when the fix was taken, by the cluster's clock.
func fixTimeMs(r *record) int64 { return min(r.Value.phoneMs+r.Value.offsetMs, firstHeardMs(r)) }

// hear notes a heartbeat that brought no newer fix.
func hear(r *record, atMs int64) {
	if atMs > r.TimeMs {
		r.TimeMs, r.Value.heldMs = atMs, uint32(min(atMs-firstHeardMs(r), math.MaxUint32))
	}
}

func fixOf(id string, r *record) Fix {
	return Fix{
		DriverID: id, Point: r.Point, TimeMs: fixTimeMs(r), HeardMs: r.TimeMs,
		Heading: r.Value.heading, SpeedMps: r.Value.speedMps, AccuracyM: r.Value.accuracyM,
	}
}

// asSent is the record's fix with the phone's own date, or none.
func asSent(id string, r *record) Fix {
	fix := fixOf(id, r)
	if fix.TimeMs = r.Value.phoneMs; fix.TimeMs == r.TimeMs {
		fix.TimeMs = 0
	}
	return fix
}

// merge joins two copies of a record. The status is that with the highest (term,
// counter), so that a new leader is believed even if it missed the last fix. So
// is the position, unless the other copy may have a fix that was missed, and it is newer.
func merge(a, b *record) record {
	if a.Value.compare(b.Value.stamp) < 0 {
		a, b = b, a
	}
	merged := *a
	if (a.Value.term != b.Value.term || a.TimeMs < b.TimeMs) && fixTimeMs(b) > fixTimeMs(a) {
		merged = *b
		merged.Value.takeStatus(&a.Value)
	}
	hear(&merged, max(a.TimeMs, b.TimeMs))
	return merged
}
