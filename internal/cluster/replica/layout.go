package replica

import (
	"encoding/binary"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/store"
	pb "go.etcd.io/raft/v3/raftpb"
)

// The keys, with the partition as two big-endian bytes:
//
//	h PP          hardRecord: which replica this node has, and its vote
//	p PP a        appliedRecord
//	p PP d KEY    the machine's state
//	p PP l INDEX  a log entry
//	p PP t        position: the last entry cut from the log
//
// A snapshot replaces everything under "p PP", in that order, as one file.

// MaxPartitions is the most that the keys can name.
const MaxPartitions = 1<<16 - 1

func hardKey(partition int) []byte {
	return binary.BigEndian.AppendUint16([]byte{'h'}, uint16(partition))
}

func partitionPrefix(partition int) []byte {
	return binary.BigEndian.AppendUint16([]byte{'p'}, uint16(partition))
}

func appliedKey(partition int) []byte   { return append(partitionPrefix(partition), 'a') }
func statePrefix(partition int) []byte  { return append(partitionPrefix(partition), 'd') }
func logPrefix(partition int) []byte    { return append(partitionPrefix(partition), 'l') }
func truncatedKey(partition int) []byte { return append(partitionPrefix(partition), 't') }

func entryKey(partition int, index uint64) []byte {
	return binary.BigEndian.AppendUint64(logPrefix(partition), index)
}

// prefixEnd is the first key after all that start with a prefix ending in a letter.
func prefixEnd(prefix []byte) []byte {
	end := slices.Clone(prefix)
	end[len(end)-1]++
	return end
}

type hardRecord struct {
	Replica uint64 `cbor:"1,keyasint"`
	Term    uint64 `cbor:"2,keyasint"`
	Vote    uint64 `cbor:"3,keyasint"`
	Commit  uint64 `cbor:"4,keyasint"`
	// Removed makes the record a tombstone: no replica up to this one may be
	// created here again, since it would have forgotten its votes.
	Removed bool `cbor:"5,keyasint,omitempty"`
	// DivergedAt, unless zero, is the entry at which the state differed from the other replicas'.
	DivergedAt uint64 `cbor:"6,keyasint,omitempty"`
}

type position struct {
	Index uint64 `cbor:"1,keyasint"`
	Term  uint64 `cbor:"2,keyasint"`
}

// appliedRecord is the last entry applied to the state, and the members at that
// entry. An empty replica, which waits for its first snapshot, has none.
type appliedRecord struct {
	At      position `cbor:"1,keyasint"`
	Members []Member `cbor:"2,keyasint"`
	// NextReplica only rises, so a lower id outside Members was removed for good.
	NextReplica uint64 `cbor:"3,keyasint"`
}

// Member is one replica of a group.
type Member struct {
	Replica uint64 `cbor:"1,keyasint"`
	Node    string `cbor:"2,keyasint"`
	Learner bool   `cbor:"3,keyasint,omitempty"`
}

func (a appliedRecord) member(match func(Member) bool) (Member, bool) {
	if i := slices.IndexFunc(a.Members, match); i >= 0 {
		return a.Members[i], true
	}
	return Member{}, false
}

func (a appliedRecord) onNode(node string) (Member, bool) {
	return a.member(func(m Member) bool { return m.Node == node })
}

func (a appliedRecord) removed(replica uint64) bool {
	_, present := a.member(func(m Member) bool { return m.Replica == replica })
	return !present && replica < a.NextReplica
}

func (a appliedRecord) confState() *pb.ConfState {
	state := &pb.ConfState{AutoLeave: new(false)}
	for _, m := range a.Members {
		if m.Learner {
			state.Learners = append(state.Learners, m.Replica)
		} else {
			state.Voters = append(state.Voters, m.Replica)
		}
	}
	return state
}

func (a appliedRecord) snapshot() *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(a.At.Index), Term: new(a.At.Term), ConfState: a.confState()}}
}

// foundedAt is where every log begins. Starting past 0 means that a new, empty
// replica can only be filled by a snapshot, which names the members.
var foundedAt = position{Index: 1, Term: 1}

// Found writes the first replicas of a new cluster. Every founder calls it with
// the same placement and seed, before its Host has ever run; it replaces what an
// earlier, unfinished call wrote.
func Found(s *store.Store, self string, placement [][]string, seed func(partition int, w Writer)) error {
	batch := s.DB.NewBatch()
	defer batch.Close()
	_ = batch.DeleteRange([]byte{'h'}, []byte{'i'}, nil)
	_ = batch.DeleteRange([]byte{'p'}, []byte{'q'}, nil)
	for partition, nodes := range placement {
		applied := appliedRecord{At: foundedAt, NextReplica: uint64(len(nodes)) + 1}
		for i, node := range nodes {
			applied.Members = append(applied.Members, Member{Replica: uint64(i) + 1, Node: node})
		}
		own, hosted := applied.onNode(self)
		if !hosted {
			continue
		}
		put(batch, hardKey(partition), hardRecord{Replica: own.Replica, Term: foundedAt.Term, Commit: foundedAt.Index})
		put(batch, appliedKey(partition), applied)
		put(batch, truncatedKey(partition), foundedAt)
		seed(partition, stateWriter{batch: batch, prefix: statePrefix(partition)})
	}
	return batch.Commit(pebble.Sync)
}

func put[T any](batch *pebble.Batch, key []byte, record T) {
	_ = batch.Set(key, wire.Marshal(record), nil) // fails only with an index
}
