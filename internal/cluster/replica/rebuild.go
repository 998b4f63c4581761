package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hailring/hailring/internal/cluster/store"
	pb "go.etcd.io/raft/v3/raftpb"
)

// rebuildLeap puts a rebuilt group's term and replica ids beyond any that its lost
// replicas can have reached, so that those count as removed if they return.
const rebuildLeap = 1 << 20

// Preview gives a replica's keys as Rebuild would leave them, and changes nothing.
// open must make machines that nothing else uses.
func (h *Host) Preview(ctx context.Context, partition int, open func(int, Reader) (Machine, error)) (*Capture, error) {
	view := h.config.Store.DB.NewSnapshot()
	reader := &stateReader{db: view, partition: partition, prefix: statePrefix(partition), active: new(sync.WaitGroup)}
	if _, err := replayLog(ctx, reader, open, nil); err != nil {
		_ = view.Close() // fails only if closed twice
		return nil, err
	}
	return &Capture{Reader: reader, reader: reader, view: view}, nil
}

// Rebuild makes this node's replica the only voter of a partition that has no leader.
// It applies the whole log, since any entry may have been acknowledged, and then the
// command, if there is one. It gives the indexes of the entries that failed and were skipped.
func (h *Host) Rebuild(ctx context.Context, partition int, command []byte) (skipped []uint64, err error) {
	return ask(ctx, h, func(done chan<- result[[]uint64]) {
		skipped, err := h.rebuild(partition, command)
		done <- result[[]uint64]{value: skipped, err: err}
	})
}

func (h *Host) rebuild(partition int, command []byte) ([]uint64, error) {
	g := h.replica(partition)
	if g == nil || len(g.applied.Members) == 0 {
		return nil, fmt.Errorf("node %s has no replica of partition %d", h.config.Node, partition)
	}
	if leader := h.statuses[partition].Load().Leader; leader == h.config.Node || leader != "" && h.config.Network.Reachable(leader) {
		return nil, fmt.Errorf("partition %d has a leader, node %s", partition, leader)
	}
	g.close()
	reader := &stateReader{db: g.db, partition: partition, prefix: statePrefix(partition), active: &h.offLoop}
	skipped, err := replayLog(h.ctx, reader, h.config.Open, command)
	reader.close()
	if err != nil {
		return nil, errors.Join(err, h.load(partition))
	}

	id := g.applied.NextReplica + rebuildLeap
	at := position{Index: g.last.Index + 1, Term: g.hard.Term + rebuildLeap}
	batch := g.db.NewBatch()
	defer batch.Close()
	reader.unsaved.writeTo(stateWriter{batch: batch, prefix: reader.prefix})
	_ = batch.DeleteRange(logPrefix(partition), prefixEnd(logPrefix(partition)), nil)
	put(batch, truncatedKey(partition), at)
	put(batch, appliedKey(partition), appliedRecord{At: at, Members: []Member{{Replica: id, Node: h.config.Node}}, NextReplica: id + 1})
	put(batch, hardKey(partition), hardRecord{Replica: id, Term: at.Term, Commit: at.Index})
	h.fail(h.config.Witness.Commit(batch))
	h.fail(h.load(partition))
	return skipped, h.failure
}

// replayLog applies the entries after the saved state, and then the command, into the
// reader's unsaved changes.
func replayLog(ctx context.Context, reader *stateReader, open func(int, Reader) (Machine, error), command []byte) (skipped []uint64, err error) {
	applied, err := store.Load[appliedRecord](reader.db, appliedKey(reader.partition))
	if err != nil {
		return nil, err
	}
	if applied == nil {
		return nil, fmt.Errorf("this node has no replica of partition %d", reader.partition)
	}
	log, err := loadLog(reader.db, reader.partition)
	if err != nil {
		return nil, err
	}
	r := replayer{reader: reader, open: open}
	defer r.closeMachine()
	var stopped error
	err = log.scan(applied.At.Index+1, log.last.Index+1, func(e *pb.Entry) bool {
		if stopped = errors.Join(ctx.Err(), r.openMachine()); stopped == nil && !changesMembers(e) && len(e.GetData()) > proposalIDBytes {
			if r.apply(e.GetData()[proposalIDBytes:]) != nil {
				skipped = append(skipped, e.GetIndex())
			}
		}
		return stopped == nil
	})
	if err = errors.Join(err, stopped); err != nil || command == nil {
		return skipped, err
	}
	if err := r.openMachine(); err != nil {
		return nil, err
	}
	return skipped, r.apply(command)
}

// replayer flushes after each command, so that a new machine can take over from one that fails.
type replayer struct {
	reader  *stateReader
	open    func(int, Reader) (Machine, error)
	machine Machine
}

func (r *replayer) openMachine() error {
	if r.machine != nil {
		return nil
	}
	return catchPanic(func() error {
		machine, err := r.open(r.reader.partition, r.reader)
		if err == nil {
			r.machine = machine
		}
		return err
	})
}

func (r *replayer) closeMachine() {
	if r.machine != nil {
		r.machine.Close()
		r.machine = nil
	}
}

func (r *replayer) apply(command []byte) error {
	err := catchPanic(func() error {
		_, err := r.machine.Apply(command, false)
		if _, refused := errors.AsType[*Refusal](err); err != nil && !refused && !errors.Is(err, ErrReopen) {
			return err
		}
		if err := r.reader.flush(r.machine); err != nil {
			return err
		}
		r.machine.Published()
		if errors.Is(err, ErrReopen) {
			r.closeMachine()
		}
		return nil
	})
	if err != nil {
		r.closeMachine()
	}
	return err
}
