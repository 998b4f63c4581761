package positions

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// maxChanges bounds the drivers waiting to have their status sent. Past it, the
// status of every driver is sent instead.
const maxChanges = 1 << 16

type heartbeatsReply struct {
	// Drivers has one entry per heartbeat of a busy driver, or of any with replyForAll.
	Drivers []Driver `cbor:"1,keyasint,omitempty"`
	// Redirects has the partitions whose heartbeats were not taken, each with its
	// leader, or "" if this node has no replica.
	Redirects map[int]string `cbor:"2,keyasint,omitempty"`
	// Free has the free drivers with a hint or a place at an airport, unless Drivers has them.
	Free []freeDriver `cbor:"3,keyasint,omitempty"`
	// Located is a list of records, for those of whom Drivers would have only the location.
	Located []byte `cbor:"4,keyasint,omitempty"`
	// Refused has the new drivers for whom there was no room.
	Refused []string `cbor:"5,keyasint,omitempty"`

	format byte // of the request, and so of Located
}

func (t *Tracker) handleHeartbeats(_ context.Context, _ string, list []byte) ([]byte, error) {
	reply, err := t.takeHeartbeats(list)
	// Most batches have nothing to be told, which takes no bytes.
	if err != nil || len(reply.Drivers)+len(reply.Redirects)+len(reply.Free)+len(reply.Located)+len(reply.Refused) == 0 {
		return nil, err
	}
	return wire.Marshal(reply), nil
}

// takeHeartbeats is the home's side of a list of heartbeats.
func (t *Tracker) takeHeartbeats(list []byte) (heartbeatsReply, error) {
	var reply heartbeatsReply
	opts, err := listOptions(list)
	if err = cmp.Or(err, t.CheckClock()); err != nil {
		return reply, err
	}
	t.currentLayout()
	reply.format = list[0]
	nowMs := time.Now().UnixMilli()
	liveSinceMs := t.liveSinceMs(nowMs)
	err = eachRun(list, func(ids, _ []string, fixes []record) {
		t.mu.Lock()
		defer t.mu.Unlock()
		defer t.tellWatcher()
		t.index.Update(ids, func(i int, old *record) (record, bool) {
			id, fix, partition := ids[i], &fixes[i], t.homeOf(ids[i])
			status := t.config.Host.Status(partition)
			if leader, elsewhere := t.redirect(status, opts); elsewhere {
				if reply.Redirects == nil {
					reply.Redirects = map[int]string{}
				}
				reply.Redirects[partition] = leader
				return record{}, false
			}

			known, current := t.driverStateAtHeartbeat(partition, id, old, status, opts), old
			fix.TimeMs = min(fix.TimeMs, nowMs+maxSkewMs) // the sender's clock may be wrong too
			if known.driver != nil {
				t.tellRecorder(id, fix, known.driver)
			}
			taken := fix.Value.flags&noFix == 0 && fix.TimeMs >= liveSinceMs
			if taken && old == nil && t.index.Len() >= t.capacity && (known.driver == nil || len(known.driver.Holds) == 0) {
				reply.Refused = append(reply.Refused, id)
				return record{}, false
			}
			if taken {
				shown := advance(old, fix)
				if old == nil || old.TimeMs < liveSinceMs || old.Value.flags&paused != 0 {
					t.onChange(partition, id)
				}
				t.updates++
				t.stampFix(fix, old == nil, known, status)
				t.sendCopies(id, fix, old, t.homePeers(partition, status))
				current = fix
				if shown && status.Leading {
					t.noteForWatcher(partition, id, fix, known.driver)
				}
			}
			if current != nil && current.TimeMs < liveSinceMs {
				current = nil
			}
			reply.add(id, known, current, t.hintFor(id, known.driver, nowMs), opts)
			return *fix, taken
		})
	})
	return reply, err
}

// add answers one heartbeat, if there is anything to say. The position may be nil.
func (r *heartbeatsReply) add(id string, known driverState, position *record, moveTo *geo.Point, opts options) {
	isPaused := position != nil && position.Value.flags&paused != 0
	if opts&replyForAll != 0 && known == (driverState{}) && moveTo == nil && position != nil && !isPaused {
		if r.Located == nil {
			r.Located = newList(r.format, 0, typicalRecordBytes+motionBytes)
		}
		r.Located = appendRecord(r.Located, id, "", position)
	} else if opts&replyForAll != 0 || isPaused || known.driver != nil && len(known.driver.Holds) > 0 {
		d := Driver{ID: id, Record: known.record(id), MoveTo: moveTo, Paused: isPaused}
		if position != nil {
			d.Location = new(fixOf(id, position))
		}
		r.Drivers = append(r.Drivers, d)
	} else if place := known.driver.Queued(); place.AirportID != "" || moveTo != nil {
		r.Free = append(r.Free, freeDriver{id, place.AirportID, place.EnteredUs, moveTo})
	}
}

// redirect says whether a heartbeat belongs elsewhere, and where if that is known.
func (t *Tracker) redirect(status *replica.Status, opts options) (leader string, elsewhere bool) {
	if status == nil {
		return "", true
	}
	if status.Leading || opts&leaderOnly == 0 || status.Leader == "" || status.Leader == t.self {
		return "", false
	}
	return status.Leader, t.config.Router.Reachable(status.Leader)
}

// stampFix gives a new fix its status. A replica that does not lead may be behind
// in its log, so it keeps the last leader's status if it has one.
func (t *Tracker) stampFix(fix *record, first bool, driver driverState, status *replica.Status) {
	if t.stampAsLeader(fix, driver, status) {
		return
	}
	if first {
		t.setStatus(&fix.Value, driver)
	}
	fix.Value.counter++
}

// stampAsLeader sets a record's status, unless this node does not lead its home
// or the record has been stamped by a later leader. The caller holds mu, and has
// held it since reading driver, so that a higher counter is a later status.
func (t *Tracker) stampAsLeader(r *record, driver driverState, status *replica.Status) bool {
	if status == nil || !status.Leading || status.Term < r.Value.term {
		return false
	}
	t.counter += leaderStep
	r.Value.stamp = stamp{status.Term, t.counter}
	t.setStatus(&r.Value, driver)
	return true
}

// DriverChanged tells the tracker that a durable record has changed, so that
// searches see it without waiting for a heartbeat. It never blocks.
func (t *Tracker) DriverChanged(_ int, d *dispatch.Driver) { t.changes.add(d) }

// publishStatus sends the present status of those of the drivers whose homes this node leads.
// pausedAt has the Driver.PausedAt of those whose records have changed, since a
// free driver's is not in memory.
func (t *Tracker) publishStatus(drivers []string, pausedAt map[string]int64) {
	t.currentLayout()
	for ids := range slices.Chunk(drivers, runRecords) {
		t.mu.Lock()
		t.index.Update(ids, func(i int, old *record) (record, bool) {
			partition := t.homeOf(ids[i])
			known := t.driverStateOf(partition, ids[i])
			t.onChange(partition, ids[i])
			if !known.driver.Available() {
				delete(t.hints, ids[i])
			}
			if old == nil {
				return record{}, false
			}
			next, status := *old, t.config.Host.Status(partition)
			if !t.stampAsLeader(&next, known, status) {
				return record{}, false
			}
			if atMs, changed := pausedAt[ids[i]]; changed {
				if next.Value.flags &^= paused; atMs > firstHeardMs(&next) {
					next.Value.flags |= paused
				}
			}
			if known.driver != nil && len(known.driver.Holds) > 0 && t.recorder != nil {
				t.recorder.Recall(known.driver, asSent(ids[i], &next))
			}
			t.noteForWatcher(partition, ids[i], &next, known.driver)
			t.sendCopies(ids[i], &next, nil, t.homePeers(partition, status))
			return next, true
		})
		t.tellWatcher()
		t.mu.Unlock()
	}
}

// publishNewlyLed corrects the copies of every driver whose home this node has
// begun to lead: the last leader may have stopped between a commit and its
// copies. ledTerms has the term in which that was last done, by partition.
func (t *Tracker) publishNewlyLed(ledTerms []uint64) {
	var newlyLed []bool
	for p := range ledTerms {
		if status := t.config.Host.Status(p); status != nil && status.Leading && status.Term != ledTerms[p] {
			if newlyLed == nil {
				newlyLed = make([]bool, t.partitions)
			}
			ledTerms[p], newlyLed[p] = status.Term, true
		}
	}
	for cursor := geo.ScanStart; newlyLed != nil && cursor > 0; {
		var ids []string
		t.mu.RLock()
		cursor = t.index.Scan(cursor, scanRecords, func(id string, _ record) {
			if newlyLed[t.homeOf(id)] {
				ids = append(ids, id)
			}
		})
		t.mu.RUnlock()
		t.publishStatus(ids, nil)
	}
}

// changes carries the ids of changed drivers from the Raft loop to Run.
type changes struct {
	arrived chan struct{}

	mu         sync.Mutex
	ids        []string         // in order, since that of two who enter an airport counts
	pausedAt   map[string]int64 // by driver
	overflowed bool
}

func (c *changes) add(d *dispatch.Driver) {
	c.mu.Lock()
	if c.pausedAt == nil {
		c.pausedAt = map[string]int64{}
	}
	if len(c.ids) < maxChanges {
		c.ids, c.pausedAt[d.ID] = append(c.ids, d.ID), d.PausedAt
	} else {
		c.overflowed = true
	}
	c.mu.Unlock()
	signal(c.arrived)
}

func (c *changes) take() (ids []string, pausedAt map[string]int64, overflowed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids, pausedAt, overflowed = c.ids, c.pausedAt, c.overflowed
	c.ids, c.pausedAt, c.overflowed = nil, nil, false
	return ids, pausedAt, overflowed
}
