package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/raft/v3/raftpb"
)

// entriesPerWorker is about the least work that is worth waking another core for.
const entriesPerWorker = 128

// startApplying has workers run the groups' committed commands. Until they end, the
// loop must not touch a machine, its waiters or its applied index.
func (h *Host) startApplying(steps []*groupReady) *sync.WaitGroup {
	entries := 0
	for _, s := range steps {
		entries += len(s.unapplied)
	}
	var workers sync.WaitGroup
	var taken atomic.Int64
	for range min((entries+entriesPerWorker-1)/entriesPerWorker, len(steps), runtime.GOMAXPROCS(0)) {
		h.appliers.Go(&workers, func() {
			for i := taken.Add(1); i <= int64(len(steps)); i = taken.Add(1) {
				steps[i-1].applyWhile(isCommand)
			}
		})
	}
	return &workers
}

// isCommand is true of an entry that concerns only the machine.
func isCommand(e *pb.Entry) bool { return !changesMembers(e) && len(e.GetData()) > proposalIDBytes }

// applyWhile stops at a failure, or at an entry that may not be applied. After the last one it flushes.
func (s *groupReady) applyWhile(may func(*pb.Entry) bool) {
	for s.failure == nil && len(s.unapplied) > 0 && may(s.unapplied[0]) {
		entry := s.unapplied[0]
		s.failure = catchPanic(func() error { return s.apply(entry) })
		s.unapplied, s.applied.At = s.unapplied[1:], position{Index: entry.GetIndex(), Term: entry.GetTerm()}
		if s.failure == nil && len(s.unapplied) == 0 {
			s.failure = catchPanic(func() error { return s.reader.flush(s.machine) })
		}
	}
}

// applyRest does on the loop what a worker has left.
func (s *groupReady) applyRest() error {
	for s.failure != nil || len(s.unapplied) > 0 {
		if errors.Is(s.failure, ErrReopen) {
			s.failure = s.reopen()
		}
		if s.failure != nil {
			return fmt.Errorf("apply entry %d: %w", s.applied.At.Index, s.failure)
		}
		s.applyWhile(func(*pb.Entry) bool { return true })
	}
	return nil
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
