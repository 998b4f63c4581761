package positions

import (
	"cmp"
	"context"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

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
	Unsure  bool     `cbor:"6,keyasint,omitempty"` // as a Driver's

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

// arrival is one heartbeat at its home. The tracker's lock is held only to store
// it: what other packages know is read before, and they are told afterwards.
type arrival struct {
	home   int
	status *replica.Status // nil if the heartbeat belongs elsewhere
	known  driverState

	// These are set by store, which leaves the driver's present record in place of the fix.
	refused, located, moved, changed bool
	moveTo                           *geo.Point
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
	err = eachRun(list, func(ids, _ []string, fixes []record) {
		arrivals, readAt, hooks := make([]arrival, len(ids)), t.counter.Load(), t.hooks.Load()
		for i, id := range ids {
			fixes[i].TimeMs = min(fixes[i].TimeMs, nowMs+maxSkewMs) // the sender's clock may be wrong too
			arrivals[i] = t.arrive(id, opts, &reply)
			hooks.record(id, &fixes[i], arrivals[i].known.driver)
		}
		t.store(ids, fixes, arrivals, readAt, nowMs)
		for i, id := range ids {
			a, position := &arrivals[i], &fixes[i]
			if a.changed {
				hooks.onChange(a.home, id)
			}
			if a.moved {
				hooks.watch(a.home, id, position, a.known.driver)
			}
			if !a.located {
				position = nil
			}
			if a.refused {
				reply.Refused = append(reply.Refused, id)
			} else if a.status != nil {
				reply.add(id, a.known, position, a.moveTo, opts)
				reply.Unsure = reply.Unsure || !a.status.Leading
			}
		}
	})
	return reply, err
}

// arrive reads a heartbeat's driver, or else adds a redirect to the reply.
func (t *Tracker) arrive(id string, opts options, reply *heartbeatsReply) arrival {
	home := t.homeOf(id)
	status := t.config.Host.Status(home)
	if leader, elsewhere := t.redirect(status, opts); elsewhere {
		if reply.Redirects == nil {
			reply.Redirects = map[int]string{}
		}
		reply.Redirects[home] = leader
		return arrival{}
	}
	if opts&replyForAll != 0 {
		return arrival{home: home, status: status, known: t.driverStateOf(home, id)}
	}
	return arrival{home: home, status: status, known: t.driverStateInBatch(home, id)}
}

// store updates the index with a run of arrivals, whose drivers were read when Tracker.counter was readAt.
func (t *Tracker) store(ids []string, fixes []record, arrivals []arrival, readAt uint64, nowMs int64) {
	liveSinceMs := t.liveSinceMs(nowMs)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.index.Update(ids, func(i int, old *record) (record, bool) {
		id, fix, a := ids[i], &fixes[i], &arrivals[i]
		if a.status == nil {
			return record{}, false
		}
		a.moveTo = t.hintFor(id, a.known.driver, nowMs)
		wasLive := old != nil && old.TimeMs >= liveSinceMs
		if fix.Value.flags&noFix != 0 || fix.TimeMs < liveSinceMs {
			if a.located = wasLive; wasLive {
				*fix = *old
			}
			return record{}, false
		}

		// Nearly always this leader stamped the record before the driver was read,
		// and publishStatus will follow any later change.
		settled := wasLive && a.status.Leading && old.Value.term == a.status.Term && old.Value.counter <= readAt && old.Value.flags&paused == 0
		if !settled {
			a.known = t.driverStateOf(a.home, id)
		}
		if a.refused = old == nil && t.index.Len() >= t.capacity && (a.known.driver == nil || len(a.known.driver.Holds) == 0); a.refused {
			return record{}, false
		}
		a.located, a.changed = true, !wasLive || old.Value.flags&paused != 0
		a.moved = advance(old, fix) && a.status.Leading
		t.updates++
		t.stampFix(fix, old == nil, a.known, a.status)
		followers := t.homePeers(a.home, a.status)
		if len(followers) < len(t.peers) && settled && a.known.driver == nil && followersCanWait(old, fix, nowMs-liveSinceMs) {
			followers = nil
		}
		t.sendCopies(id, fix, old, followers)
		return *fix, true
	})
}

// add answers one heartbeat, if there is anything to say. The position may be nil.
func (r *heartbeatsReply) add(id string, known driverState, position *record, moveTo *geo.Point, opts options) {
	isPaused := position != nil && position.Value.flags&paused != 0
	if opts&replyForAll != 0 && known == (driverState{}) && moveTo == nil && position != nil && !isPaused {
		if r.Located == nil {
			r.Located = newList(r.format, 0, typicalRecordBytes+motionBytes)
		}
		r.Located = appendRecord(r.Located, id, "", position)
	} else if opts&replyForAll != 0 || isPaused || known.driver != nil && (len(known.driver.Holds) > 0 || known.driver.Visiting) {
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
// read driver since the record's last stamp, so that a higher counter is a later status.
func (t *Tracker) stampAsLeader(r *record, driver driverState, status *replica.Status) bool {
	if status == nil || !status.Leading || status.Term < r.Value.term {
		return false
	}
	r.Value.stamp = stamp{status.Term, t.counter.Add(leaderStep)}
	t.setStatus(&r.Value, driver)
	return true
}
