package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hailring/hailring/internal/cluster/store"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	// The newest entries stay in memory for followers that are a moment behind.
	tailEntries = 128
	tailBytes   = 256 << 10
	// maxLogBytes cuts a log of few but large entries early.
	maxLogBytes = 64 << 20
	// An entry's value is its type, its term and then its data.
	entryHeaderBytes = 1 + 8
)

// raftLog is one group's log on Pebble, as raft.Storage wants it.
type raftLog struct {
	disk      pebble.Reader
	partition int
	truncated position
	last      position
	tail      []*pb.Entry // ends at last; holds all that is not yet on disk
	tailSize  int
	grownBy   int // bytes since the log was last cut to nothing
}

func loadLog(db pebble.Reader, partition int) (*raftLog, error) {
	l := &raftLog{disk: db, partition: partition}
	truncated, err := store.Load[position](db, truncatedKey(partition))
	if truncated == nil || err != nil {
		return l, err
	}
	l.truncated, l.last = *truncated, *truncated
	iter, err := db.NewIter(&pebble.IterOptions{LowerBound: entryKey(partition, truncated.Index+1), UpperBound: prefixEnd(logPrefix(partition))})
	if err != nil {
		return nil, err
	}
	if iter.Last() {
		entry, err := decodeEntry(iter.Key(), iter.Value())
		if err != nil {
			return nil, errors.Join(err, iter.Close())
		}
		l.last = position{Index: entry.GetIndex(), Term: entry.GetTerm()}
	}
	return l, iter.Close()
}

func decodeEntry(key, value []byte) (*pb.Entry, error) {
	if len(key) < 8 || len(value) < entryHeaderBytes {
		return nil, fmt.Errorf("the log entry at key %x is damaged", key)
	}
	return &pb.Entry{
		Index: new(binary.BigEndian.Uint64(key[len(key)-8:])),
		Type:  pb.EntryType(value[0]).Enum(),
		Term:  new(binary.BigEndian.Uint64(value[1:])),
		Data:  slices.Clone(value[entryHeaderBytes:]),
	}, nil
}

func (l *raftLog) FirstIndex() (uint64, error) { return l.truncated.Index + 1, nil }
func (l *raftLog) LastIndex() (uint64, error)  { return l.last.Index, nil }

func (l *raftLog) tailStart() uint64 { return l.last.Index + 1 - uint64(len(l.tail)) }

func (l *raftLog) Term(index uint64) (uint64, error) {
	switch index {
	case l.last.Index:
		return l.last.Term, nil
	case l.truncated.Index:
		return l.truncated.Term, nil
	}
	entries, err := l.Entries(index, index+1, 0)
	if err != nil {
		return 0, err
	}
	return entries[0].GetTerm(), nil
}

// Entries gives the range from lo up to hi: at least one entry, and no more once
// they pass maxSize.
func (l *raftLog) Entries(lo, hi, maxSize uint64) ([]*pb.Entry, error) {
	if lo <= l.truncated.Index {
		return nil, raft.ErrCompacted
	}
	if hi > l.last.Index+1 {
		return nil, raft.ErrUnavailable
	}
	var (
		entries []*pb.Entry
		size    uint64
		full    bool
	)
	add := func(e *pb.Entry) bool {
		size += uint64(len(e.GetData())) + entryHeaderBytes
		if full = size > maxSize && len(entries) > 0; !full {
			entries = append(entries, e)
		}
		return !full
	}
	if diskEnd := min(hi, l.tailStart()); lo < diskEnd {
		if err := l.scan(lo, diskEnd, add); err != nil {
			return nil, err
		}
		lo = diskEnd
	}
	for ; lo < hi && !full; lo++ {
		add(l.tail[lo-l.tailStart()])
	}
	return entries, nil
}

func (l *raftLog) scan(lo, hi uint64, visit func(*pb.Entry) bool) error {
	iter, err := l.disk.NewIter(&pebble.IterOptions{LowerBound: entryKey(l.partition, lo), UpperBound: entryKey(l.partition, hi)})
	if err != nil {
		return err
	}
	for iter.First(); lo < hi; lo++ {
		if !iter.Valid() {
			return errors.Join(fmt.Errorf("partition %d: log entry %d is missing", l.partition, lo), iter.Close())
		}
		entry, err := decodeEntry(iter.Key(), iter.Value())
		if err != nil {
			return errors.Join(err, iter.Close())
		}
		if !visit(entry) {
			break
		}
		iter.Next()
	}
	return iter.Close()
}

// append adds entries, replacing any from the first one's index on.
func (l *raftLog) append(batch *pebble.Batch, entries []*pb.Entry) {
	if len(entries) == 0 {
		return
	}
	if first := entries[0].GetIndex(); first <= l.last.Index {
		_ = batch.DeleteRange(entryKey(l.partition, first), entryKey(l.partition, l.last.Index+1), nil)
		keep := int(max(first, l.tailStart()) - l.tailStart())
		for _, e := range l.tail[keep:] {
			l.tailSize -= len(e.GetData())
		}
		l.tail = l.tail[:keep]
	}
	key := entryKey(l.partition, 0)
	for _, e := range entries {
		binary.BigEndian.PutUint64(key[len(key)-8:], e.GetIndex())
		op := batch.SetDeferred(len(key), entryHeaderBytes+len(e.GetData()))
		copy(op.Key, key)
		op.Value[0] = byte(e.GetType())
		binary.BigEndian.PutUint64(op.Value[1:], e.GetTerm())
		copy(op.Value[entryHeaderBytes:], e.GetData())
		_ = op.Finish()
		l.tailSize += len(e.GetData())
		l.grownBy += len(e.GetData())
		l.last = position{Index: e.GetIndex(), Term: e.GetTerm()}
	}
	l.tail = append(l.tail, entries...)
}

// trimTail frees memory. Call it only when every append is committed.
func (l *raftLog) trimTail() {
	for len(l.tail) > tailEntries || l.tailSize > tailBytes {
		l.tailSize -= len(l.tail[0].GetData())
		l.tail[0] = nil
		l.tail = l.tail[1:]
	}
}

// dueCut is the last entry to drop, once the log has a quarter more applied
// entries than it should keep, or too many bytes.
func (l *raftLog) dueCut(applied, keep uint64) (index uint64, due bool) {
	switch length := applied - l.truncated.Index; {
	case l.grownBy > maxLogBytes && length > 0:
		return applied, true
	case length > keep+keep/4:
		return applied - keep, true
	default:
		return 0, false
	}
}

// maybeTruncate makes the cut that is due. Call it before appending to the batch.
func (l *raftLog) maybeTruncate(batch *pebble.Batch, applied, keep uint64) error {
	index, due := l.dueCut(applied, keep)
	if !due {
		return nil
	}
	return l.truncate(batch, index, applied)
}

// truncate drops the entries up to index, which the saved state must include.
func (l *raftLog) truncate(batch *pebble.Batch, index, applied uint64) error {
	l.grownBy = int(uint64(l.grownBy) * (applied - index) / (applied - l.truncated.Index))
	cut := position{Index: index}
	var err error
	if cut.Term, err = l.Term(cut.Index); err != nil {
		return err
	}
	_ = batch.DeleteRange(entryKey(l.partition, l.truncated.Index), entryKey(l.partition, cut.Index+1), nil)
	put(batch, truncatedKey(l.partition), cut)
	l.truncated = cut
	return nil
}

// reset empties the log, as installing a snapshot has done on disk.
func (l *raftLog) reset(at position) {
	*l = raftLog{disk: l.disk, partition: l.partition, truncated: at, last: at}
}
