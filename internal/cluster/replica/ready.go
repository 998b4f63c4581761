package replica

import (
	"encoding/binary"
	"errors"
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
	ready  raft.Ready
	held   []*pb.Message // until the batch is durable
	saving bool          // the batch holds the machine's state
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
	appending := 0
	for _, s := range steps {
		if s.confine(func() error { return s.write(batch) }) && len(s.ready.CommittedEntries) > 0 && s.mustSave() {
			s.saving = true
			s.save(batch)
		}
		if s.ready.MustSync || !raft.IsEmptySnap(s.ready.Snapshot) {
			appending++
		}
	}
	h.pacer.synced(time.Now(), appending)
	var err error
	if appending > 0 {
		err = h.config.Witness.Commit(batch)
	} else {
		err = batch.Commit(pebble.NoSync) // applied state can be rebuilt from the log
	}
	if err != nil {
		return err
	}

	for _, s := range steps {
		if s.halted == nil {
			h.fail(s.finish())
		}
	}
	h.flushMessages()
	return nil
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
	if len(s.ready.CommittedEntries) == 0 {
		return nil
	}
	for _, entry := range s.ready.CommittedEntries {
		err := catchPanic(func() error { return s.apply(entry) })
		s.applied.At = position{Index: entry.GetIndex(), Term: entry.GetTerm()}
		if errors.Is(err, ErrReopen) {
			err = s.reopen(batch)
		}
		if err != nil {
			return fmt.Errorf("apply entry %d: %w", entry.GetIndex(), err)
		}
	}
	return s.reader.flush(s.machine)
}

// apply runs one entry: a change of members, a new leader's empty entry, or a
// proposal's id and command. An empty command asks for a hash.
func (g *group) apply(entry *pb.Entry) error {
	data := entry.GetData()
	if changesMembers(entry) {
		return g.applyChange(data)
	}
	if len(data) == 0 {
		return nil
	}
	id := binary.BigEndian.Uint64(data)
	done, wanted := g.waiting.proposals[id]
	var answer result[[]byte]
	var err error
	if command := data[proposalIDBytes:]; len(command) > 0 {
		answer.value, err = g.machine.Apply(command, wanted)
	} else {
		answer.value, err = binary.BigEndian.AppendUint64(nil, entry.GetIndex()), g.startHash(entry.GetIndex())
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		answer.err, err = refusal.Err, nil
	}
	if wanted && (err == nil || errors.Is(err, ErrReopen)) {
		delete(g.waiting.proposals, id)
		g.waiting.answerLater(done, answer)
	}
	return err
}

// finish does the work that requires the batch to be committed.
func (s *groupReady) finish() error {
	if s.saving {
		s.markSaved()
	}
	for _, m := range s.held {
		s.send(m)
	}
	if len(s.ready.CommittedEntries) > 0 {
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
