package tracker

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

// Watcher hears, at the leader of a driver's home, of each new fix, and of the
// last one again whenever the durable record changes. The record is as
// Config.Drivers gives it. A Watcher runs under the tracker's lock, so it must be
// quick and must not call the tracker. It must clone id in order to keep it.
type Watcher func(partition int, id string, at geo.Point, timeMs int64, record *dispatch.Driver)

// LastSeen is the newest position that this node holds for a driver. It may have expired.
func (t *Tracker) LastSeen(id string) (at geo.Point, timeMs int64, ok bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	r, ok := t.index.Get(id)
	return r.Point, r.TimeMs, ok
}

// Drivers is Driver for many, with one call to each node involved. The answer is
// in no order, and lacks those whose homes could not be reached.
func (t *Tracker) Drivers(ctx context.Context, ids []string) []Driver {
	fixes, all := make([]Fix, len(ids)), make([]int, len(ids))
	for i, id := range ids {
		fixes[i].DriverID, all[i] = id, i
	}
	d := delivery{tracker: t, fixes: fixes, flags: noFix, options: replyForAll, nowMs: time.Now().UnixMilli()}
	d.send(ctx, all, detour{})
	return d.drivers
}
