package positions

import (
	"sync"
	"time"
)

// maxStall is the longest that the process may stand still and still count as listening.
const maxStall = 3 * time.Second

// listening knows since when this node could have heard each home's drivers.
type listening struct {
	mu        sync.Mutex
	checkedAt time.Time
	homes     []leaderSpan // by partition
}

// leaderSpan is an unbroken time as a warm leader. The zero value is none.
type leaderSpan struct {
	term  uint64
	since time.Time
}

// stalled also holds if the wall clock has jumped, which makes every heartbeat look old.
func (l *listening) stalled(now time.Time) bool {
	return max(now.Sub(l.checkedAt), now.Round(0).Sub(l.checkedAt)) > maxStall
}

func (t *Tracker) checkListening() {
	l, now := &t.listening, time.Now()
	able := t.Warm() && !t.config.Host.ClockWrong()
	l.mu.Lock()
	defer l.mu.Unlock()
	stalled := l.stalled(now)
	l.checkedAt = now
	for p := range l.homes {
		if status := t.config.Host.Status(p); !able || status == nil || !status.Leading {
			l.homes[p] = leaderSpan{}
		} else if stalled || l.homes[p].term != status.Term {
			l.homes[p] = leaderSpan{status.Term, now}
		}
	}
}

// SilentMs is for how much of the time since heardMs this node has listened for
// a home's drivers without a break. An outage is not a driver's silence.
func (t *Tracker) SilentMs(home int, heardMs int64) int64 {
	l, now, status := &t.listening, time.Now(), t.config.Host.Status(home)
	l.mu.Lock()
	defer l.mu.Unlock()
	if status == nil || !status.Leading || l.homes[home].term != status.Term || l.stalled(now) {
		return 0
	}
	return max(min(now.UnixMilli()-heardMs, now.Sub(l.homes[home].since).Milliseconds()), 0)
}

// Heartbeat is a driver's position as the phone dated it.
type Heartbeat struct {
	Fix
	// OffsetMs is added to the phone's time to get the cluster's. It is 0 until a steady run has shown it.
	OffsetMs int64
}

// LastHeartbeat is the newest that this node holds for a driver. It may have expired.
func (t *Tracker) LastHeartbeat(id string) (Heartbeat, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	r, ok := t.index.Get(id)
	return Heartbeat{asSent(id, &r), r.Value.offsetMs}, ok
}
