package replica

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/hailring/hailring/internal/base/fault"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	proposalIDBytes = 8
	// maxCommandBytes keeps an entry well within what the transport carries.
	maxCommandBytes = 8 << 20
)

// NotLeaderError means that this node does not lead the partition, or stopped
// leading it before the outcome was known.
type NotLeaderError struct {
	Partition int
	// Leader is the node to try instead, if one is known.
	Leader string
}

func (e *NotLeaderError) Error() string {
	return fmt.Sprintf("this node does not lead partition %d", e.Partition)
}

// Propose commits a command and returns the machine's reply. After any error the
// command may still take effect, so it must be safe to propose twice. Take any
// timestamp in it just before the call, because the clock is checked here.
func (h *Host) Propose(ctx context.Context, partition int, command []byte) ([]byte, error) {
	if status := h.Status(partition); status != nil && status.copies() < h.config.MinVoters {
		return nil, fault.New(fault.Unavailable, "too_few_nodes",
			"writes begin once %d nodes hold each partition, and %d do: start more with --join", h.config.MinVoters, status.copies())
	}
	if h.clockDisagrees() {
		return nil, h.notLeader(partition) // the next tick hands the leadership over
	}
	if h.config.Check != nil {
		if err := h.config.Check(command); err != nil {
			return nil, fmt.Errorf("a command for partition %d was not proposed: %w", partition, err)
		}
	}
	return h.ProposeUnchecked(ctx, partition, command)
}

// ProposeUnchecked is Propose without the checks of MinVoters, the clock and
// Config.Check, for the commands by which a cluster grows. They must contain no timestamp.
func (h *Host) ProposeUnchecked(ctx context.Context, partition int, command []byte) ([]byte, error) {
	if len(command) > maxCommandBytes {
		return nil, fault.New(fault.TooLarge, "too_large", "a write of %d bytes is over the limit of %d", len(command), maxCommandBytes)
	}
	id := h.lastID.Add(1)
	data := append(binary.BigEndian.AppendUint64(make([]byte, 0, proposalIDBytes+len(command)), id), command...)
	return h.asLeader(ctx, partition, func(g *group, done waiter) {
		if g.waiting.proposals == nil {
			g.waiting.proposals = map[uint64]waiter{}
		}
		g.waiting.proposals[id] = done
		g.waiting.unsubmitted = append(g.waiting.unsubmitted, &pb.Entry{Data: data})
	})
}

// Barrier returns once the local machine holds every write that was
// acknowledged before the call, by this leader or any other.
func (h *Host) Barrier(ctx context.Context, partition int) error {
	_, err := h.asLeader(ctx, partition, func(g *group, done waiter) {
		g.waiting.unsubmittedReads = append(g.waiting.unsubmittedReads, done)
	})
	return err
}

func (h *Host) asLeader(ctx context.Context, partition int, work func(*group, waiter)) ([]byte, error) {
	return ask(ctx, h, func(done waiter) {
		g := h.groups[partition]
		if g == nil || !g.leading() {
			done <- result[[]byte]{err: h.notLeader(partition)}
			return
		}
		work(g, done)
		g.touch()
	})
}

func (h *Host) notLeader(partition int) error {
	return &NotLeaderError{Partition: partition, Leader: h.statuses[partition].Load().Leader}
}

type waiter = chan<- result[[]byte]

// waiters are the callers that wait on one leader. All of them fail when its
// leadership ends, which Raft would otherwise leave unanswered.
type waiters struct {
	unsubmitted      []*pb.Entry
	proposals        map[uint64]waiter // by proposal id
	replies          []pendingReply    // applied, but not yet published
	unsubmittedReads []waiter          // readers since the last ReadIndex
	reads            []readBatch       // oldest first
	lastRead         uint64
}

type pendingReply struct {
	done  waiter
	reply result[[]byte]
}

type readBatch struct {
	id      uint64
	index   uint64 // 0 until a quorum has confirmed the leader
	readers []waiter
}

// submitWaiting gives Raft a cycle's proposals as one message, and its reads as
// one ReadIndex.
func (g *group) submitWaiting() {
	w := &g.waiting
	if len(w.unsubmitted) > 0 {
		// Refused while leadership is being handed over, or the log is far behind.
		if g.raft.Step(&pb.Message{Type: pb.MsgProp.Enum(), From: new(g.hard.Replica), Entries: w.unsubmitted}) != nil {
			for _, entry := range w.unsubmitted {
				if done, ok := w.takeProposal(binary.BigEndian.Uint64(entry.GetData())); ok {
					done <- result[[]byte]{err: g.host.notLeader(g.partition)}
				}
			}
		}
		w.unsubmitted = nil
	}
	// Leadership may have ended since the readers came; they then fail with it.
	if len(w.unsubmittedReads) > 0 && g.leading() {
		w.lastRead++
		w.reads = append(w.reads, readBatch{id: w.lastRead, readers: w.unsubmittedReads})
		w.unsubmittedReads = nil
		g.raft.ReadIndex(binary.BigEndian.AppendUint64(nil, w.lastRead))
	}
}

func (w *waiters) takeProposal(id uint64) (waiter, bool) {
	done, ok := w.proposals[id]
	delete(w.proposals, id)
	return done, ok
}

func (w *waiters) answerLater(done waiter, reply result[[]byte]) {
	w.replies = append(w.replies, pendingReply{done, reply})
}

func (w *waiters) answer(confirmed []raft.ReadState, applied uint64) {
	for _, r := range w.replies {
		r.done <- r.reply
	}
	w.replies = nil
	for _, state := range confirmed {
		id := binary.BigEndian.Uint64(state.RequestCtx)
		for i := range w.reads {
			if w.reads[i].id <= id && w.reads[i].index == 0 {
				w.reads[i].index = state.Index
			}
		}
	}
	for len(w.reads) > 0 && w.reads[0].index != 0 && w.reads[0].index <= applied {
		for _, done := range w.reads[0].readers {
			done <- result[[]byte]{}
		}
		w.reads = w.reads[1:]
	}
}

func (w *waiters) failAll(err error) {
	failed := w.unsubmittedReads
	for _, done := range w.proposals {
		failed = append(failed, done)
	}
	for _, r := range w.replies {
		failed = append(failed, r.done)
	}
	for _, batch := range w.reads {
		failed = append(failed, batch.readers...)
	}
	for _, done := range failed {
		done <- result[[]byte]{err: err}
	}
	*w = waiters{lastRead: w.lastRead}
}
