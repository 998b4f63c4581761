package positions

import (
	"context"
	"time"
)

// maxFollowerLagMs bounds how much older an idle driver's fix may be on a follower of the home.
const maxFollowerLagMs = 10_000

// followersCanWait is true of most fixes of an idle driver. The shard's replicas are
// three copies already. A home's follower needs only to know the driver's shard and
// status until it leads, and those replicas then send it the newest fix (reviewCopy).
func followersCanWait(old, next *record, ttlMs int64) bool {
	periodMs := max(min(ttlMs/3, maxFollowerLagMs), 1)
	return old.TimeMs/periodMs == next.TimeMs/periodMs && old.Point.Shard() == next.Point.Shard() &&
		(fixTimeMs(next) > fixTimeMs(old) || next.Point == old.Point) && // or merge would prefer the follower's
		old.Value.flags == next.Value.flags && old.Value.planVersion == next.Value.planVersion &&
		old.Value.seats == next.Value.seats && old.Value.tags == next.Value.tags
}

// sendCopies queues a record for the home's other replicas and for its shard's.
// If the driver has just left the shard of old, that shard's replicas get the
// record too, and so learn that the driver is gone. The caller holds mu.
func (t *Tracker) sendCopies(id string, r, old *record, homePeers []*peer) {
	t.broadcast++
	t.queue(homePeers, id, r)
	if len(homePeers) == len(t.peers) {
		return // there is no other node
	}
	others, shard := t.layout.Load().others, r.Point.Shard()
	t.queue(others[t.partitionOf(shard)], id, r)
	if old != nil && old.Point.Shard() != shard {
		t.queue(others[t.partitionOf(old.Point.Shard())], id, r)
	}
}

func (t *Tracker) handleCopies(_ context.Context, _ string, list []byte) ([]byte, error) {
	opts, err := listOptions(list)
	if err != nil {
		return nil, err
	}
	if opts&missedCopies != 0 {
		t.mu.Lock()
		clear(t.warm)
		t.startFill()
		t.mu.Unlock()
	}
	return nil, t.takeCopies(list)
}

// takeCopies merges records from another node into the index.
func (t *Tracker) takeCopies(list []byte) error {
	t.currentLayout()
	latestMs := time.Now().UnixMilli() + maxAheadMs
	return eachRun(list, func(ids, tags []string, copies []record) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.index.Update(ids, func(i int, old *record) (record, bool) {
			id, copied := ids[i], &copies[i]
			if copied.TimeMs > latestMs {
				return record{}, false
			}
			if old != nil && t.tagSets.text(old.Value.tags) == tags[i] {
				copied.Value.tags = old.Value.tags
			} else {
				copied.Value.tags = t.tagSets.intern(tags[i])
			}
			merged := *copied
			if old != nil {
				merged = merge(old, copied)
			}
			if !isRoutineCopy(old, copied) {
				t.reviewCopy(id, &merged, old, copied)
			}
			return merged, true
		})
	})
}

// isRoutineCopy is true of nearly every copy: it comes from the same leader as the last,
// and the driver is in the same shard.
func isRoutineCopy(old, copied *record) bool {
	return old != nil && copied.Value.term == old.Value.term && copied.Value.counter%leaderStep == 0 &&
		copied.Point.Shard() == old.Point.Shard()
}

// reviewCopy checks a record that another node accepted. The caller holds mu.
func (t *Tracker) reviewCopy(id string, merged, old, copied *record) {
	partition := t.homeOf(id)
	if old != nil && copied.Value.term > old.Value.term && (merged.TimeMs > copied.TimeMs || merged.Point != copied.Point) {
		t.broadcast++ // a new leader lacks the last fix
		t.queue(t.layout.Load().others[partition], id, merged)
	}
	status := t.config.Host.Status(partition)
	if status == nil {
		return
	}
	if status.Leading {
		driver := t.driverStateOf(partition, id)
		wrong := !t.hasStatus(&copied.Value, driver) || !t.hasStatus(&merged.Value, driver)
		if wrong && t.stampAsLeader(merged, driver, status) {
			t.sendCopies(id, merged, nil, t.homePeers(partition, status))
		}
	}
	if old == nil || old.Point.Shard() == copied.Point.Shard() {
		return
	}
	// The sender may not know of the shard that the driver left, or may stop before
	// telling it. The driver would be found in that shard until the record expired.
	left := old.Point.Shard()
	if left == merged.Point.Shard() {
		left = copied.Point.Shard()
	}
	t.broadcast++
	for _, p := range t.homePeers(partition, status) {
		p.lastBroadcast = t.broadcast // the sender tells these
	}
	t.queue(t.layout.Load().others[t.partitionOf(left)], id, merged)
}
