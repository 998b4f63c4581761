package replica

import (
	"github.com/cockroachdb/pebble/v2"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// A leader defers truncating its log while a follower still needs the entries.
// Otherwise a follower of a busy partition would need one snapshot after another.
const (
	// catchUpTicks is how long a follower may be silent, and still be waited for.
	catchUpTicks = 4 * electionTicks
	// maxKeptLogBytes bounds the log kept for a follower, or a snapshot, that is slower than the writes.
	maxKeptLogBytes = 1 << 30
)

// truncateUnlessNeeded must be called before appending to the batch.
func (g *group) truncateUnlessNeeded(batch *pebble.Batch) error {
	saved, keep := g.saved.At.Index, g.host.config.LogEntries
	cut, due := g.dueCut(saved, keep)
	if !due || g.grownBy < maxKeptLogBytes && (g.snapshots > 0 || g.followerNeeds(cut)) {
		return nil
	}
	return g.maybeTruncate(batch, saved, keep)
}

// followerNeeds reports whether a live follower, which the log can still serve,
// lacks the entry.
func (g *group) followerNeeds(index uint64) (needs bool) {
	if g.raft.BasicStatus().RaftState != raft.StateLeader {
		return false
	}
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		needs = needs || p.Match < index && p.Next > g.truncated.Index && g.heardWithin(id, catchUpTicks)
	})
	return needs
}
