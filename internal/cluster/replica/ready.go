package replica

import (
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// groupReady is one group's work in a cycle.
type groupReady struct {
	*group
	ready     raft.Ready
	held      []*pb.Message // until the batch is durable
	unapplied []*pb.Entry   // of the committed entries
	failure   error         // of the last one applied
}

// processReady is one cycle: it handles every touched group's Ready, with at most one sync.
func (h *Host) processReady() error {
	steps := h.collect()
	h.flushMessages()
	if len(steps) == 0 {
		return nil
	}

	batch := h.config.Store.DB.NewBatch()
	defer batch.Close()
	steps = slices.DeleteFunc(steps, func(s *groupReady) bool { return !s.confine(func() error { return s.write(batch) }) })

	// A quorum has synced what is committed, so applying it need not wait for this node's disk.
	applying := h.startApplying(steps)
	defer applying.Wait()
	if err := h.commit(batch, steps); err != nil {
		return err
	}
	for _, s := range steps {
		for _, m := range s.held {
			s.send(m)
		}
	}
	h.flushMessages()
	applying.Wait()

	for _, s := range steps {
		if s.confine(s.applyRest) {
			h.fail(s.finish())
		}
	}
	h.flushMessages()
	return nil
}

// commit syncs the batch, if Raft needs that of any group.
func (h *Host) commit(batch *pebble.Batch, steps []*groupReady) error {
	groups, entries := 0, 0
	for _, s := range steps {
		if s.ready.MustSync || !raft.IsEmptySnap(s.ready.Snapshot) {
			groups, entries = groups+1, entries+len(s.ready.Entries)
		}
	}
	if groups == 0 {
		return batch.Commit(pebble.NoSync)
	}
	h.pacer.synced(time.Now(), groups, entries)
	return h.config.Witness.Commit(batch)
}

// collect takes each touched group's Ready. Messages that do not depend on this
// node's disk are sent at once, so that followers write in parallel with it.
func (h *Host) collect() []*groupReady {
	touched := h.touched
	h.touched = nil
	steps := make([]*groupReady, 0, len(touched))
	for _, g := range touched {
		g.touched = false
		if h.groups[g.partition] != g {
			continue
		}
		g.submitWaiting()
		if !g.raft.HasReady() {
			g.finishSnapshot(nil)
			continue
		}
		s := &groupReady{group: g, ready: g.raft.Ready()}
		s.unapplied = s.ready.CommittedEntries
		termIsDurable := s.ready.HardState == nil || s.ready.GetTerm() == g.hard.Term
		quiet := !g.probed && onlyCommands(s.ready.CommittedEntries)
		g.probed = false
		for _, m := range s.ready.Messages {
			if quiet && m.GetType() == pb.MsgApp && len(m.GetEntries()) == 0 {
				// It only announces a commit, and would be answered. The next entry or
				// heartbeat tells the follower as well, with half the messages.
				continue
			}
			if t := m.GetType(); termIsDurable && (t == pb.MsgApp || t == pb.MsgHeartbeat || t == pb.MsgHeartbeatResp) {
				g.send(m)
			} else {
				s.held = append(s.held, m)
			}
		}
		steps = append(steps, s)
	}
	return steps
}

// onlyCommands is false for no entries, a change of members or a leader's first entry.
func onlyCommands(entries []*pb.Entry) bool {
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(e *pb.Entry) bool { return changesMembers(e) || len(e.GetData()) == 0 })
}

func changesMembers(e *pb.Entry) bool { return e.GetType() == pb.EntryConfChange }

// write adds the group's log and vote to the batch.
func (s *groupReady) write(batch *pebble.Batch) error {
	if !raft.IsEmptySnap(s.ready.Snapshot) {
		if err := s.installSnapshot(); err != nil {
			return fmt.Errorf("install a snapshot: %w", err)
		}
	}
	if err := s.truncateUnlessNeeded(batch); err != nil {
		return err
	}
	s.append(batch, s.ready.Entries)
	before := s.hard
	if hard := s.ready.HardState; !raft.IsEmptyHardState(hard) {
		s.hard.Term, s.hard.Vote, s.hard.Commit = hard.GetTerm(), hard.GetVote(), hard.GetCommit()
	}
	// The commit index can be relearned from a leader. It must be stored only with a
	// change of members, or a restart could leave the replica two changes behind.
	if s.hard.Term != before.Term || s.hard.Vote != before.Vote || slices.ContainsFunc(s.ready.Entries, changesMembers) {
		put(batch, hardKey(s.partition), s.hard)
	}
	return nil
}

// finish does the work that requires the batch to be committed, and the entries applied.
func (s *groupReady) finish() error {
	if len(s.ready.CommittedEntries) > 0 {
		if s.mustSave() {
			if err := s.saveNow(); err != nil {
				return err
			}
		}
		s.machine.Published()
	}
	s.raft.Advance(s.ready)
	for _, replica := range s.unreachable {
		s.raft.ReportUnreachable(replica)
	}
	s.unreachable = nil
	s.trimTail()
	s.finishSnapshot(nil)
	s.waiting.answer(s.ready.ReadStates, s.applied.At.Index)
	if s.applied.removed(s.hard.Replica) {
		return s.destroy()
	}
	s.publishStatus()
	if s.raft.HasReady() {
		s.touch()
	}
	return nil
}
