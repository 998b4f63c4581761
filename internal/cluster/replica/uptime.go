package replica

import (
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/cluster/store"
)

// A lone node that starts with its clock a month ahead cannot tell whether it was
// off for a month. So it uses the clock, but what cannot be undone waits for time
// that the node has seen pass: its uptime, summed over all its starts.
const (
	uptimeRecord = "uptime"
	// uptimeSaveMs is the most uptime that a stop forgets.
	uptimeSaveMs = 60_000
	maxSpans     = 64
	// trustedGap is the longest jump, or time off, that is believed at once, and
	// also how long a longer one is doubted.
	trustedGap = time.Hour
)

// span is a stretch of uptime in which the clock did not jump.
type span struct {
	FromMs   int64 `cbor:"1,keyasint"`
	LengthMs int64 `cbor:"2,keyasint"`
}

// uptime is safe for concurrent use.
type uptime struct {
	mu      sync.Mutex
	spans   []span    // oldest first
	seenAt  time.Time // by the monotonic clock: the end of the last span, or else the start of the node
	savedMs int64
}

func (u *uptime) load(s *store.Store) error {
	spans, err := store.LoadLocal[[]span](s, uptimeRecord)
	if u.seenAt = time.Now(); spans != nil {
		u.spans = *spans
	}
	return err
}

// observe extends the last span to now or, if the clock has jumped, starts another.
// It returns the spans if they are due to be saved.
func (u *uptime) observe(now time.Time) (unsaved []span) {
	u.mu.Lock()
	defer u.mu.Unlock()
	nowMs, passedMs := now.UnixMilli(), time.Since(u.seenAt).Milliseconds()
	u.seenAt = time.Now()
	if n := len(u.spans) - 1; n >= 0 && within(nowMs-u.spans[n].FromMs-u.spans[n].LengthMs-passedMs, maxClockSkew.Milliseconds()) {
		if u.spans[n].LengthMs = max(nowMs-u.spans[n].FromMs, 0); within(nowMs-u.savedMs, uptimeSaveMs) {
			return nil
		}
	} else if u.spans = append(u.spans, span{FromMs: nowMs}); len(u.spans) > maxSpans {
		first, second := u.spans[0], u.spans[1]
		u.spans = slices.Replace(u.spans, 0, 2, span{min(first.FromMs, second.FromMs-first.LengthMs), first.LengthMs + second.LengthMs})
	}
	u.savedMs = nowMs
	return slices.Clone(u.spans)
}

func within(ms, limitMs int64) bool { return -limitMs <= ms && ms <= limitMs }

// earliest is the lowest that the clock has read in the last d of uptime. Before
// the first span, it is taken to have run evenly.
func (u *uptime) earliest(now time.Time, d time.Duration) time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	leftMs := d.Milliseconds()
	lowest := now.UnixMilli() - leftMs
	for i, s := range slices.Backward(u.spans) {
		if leftMs -= s.LengthMs; leftMs <= 0 || i == 0 {
			return time.UnixMilli(min(lowest, s.FromMs-leftMs))
		}
		lowest = min(lowest, s.FromMs)
	}
	return time.UnixMilli(lowest)
}

// Now is the time of day, for commands and for comparing with what they stored.
func (h *Host) Now() time.Time { return h.config.WallClock().Round(0) }

// Ago is the time at or before which anything is surely d old. It is earlier than
// d before Now by any jump of the clock, or time off, in the last d of uptime.
func (h *Host) Ago(d time.Duration) time.Time { return h.uptime.earliest(h.Now(), d) }

// Confirmed is Now or, for trustedGap after a longer gap, the time without that gap.
func (h *Host) Confirmed() time.Time {
	now := h.Now()
	if steady := h.uptime.earliest(now, trustedGap).Add(trustedGap); now.Sub(steady) > trustedGap {
		return steady
	}
	return now
}

// JumpedSince reports whether the time since then holds a gap longer than trustedGap.
// This node may only have been off. So a gap does not count if the cluster recorded
// something within it, at one of the times in seen, which are in order.
func (h *Host) JumpedSince(then time.Time, seen ...time.Time) bool {
	now := h.Now()
	for _, next := range append(slices.Clip(seen), now) {
		if next.Sub(then) > trustedGap && then.Sub(h.uptime.earliest(now, now.Sub(then))) > trustedGap {
			return true
		}
		if next.After(then) {
			then = next
		}
	}
	return false
}
