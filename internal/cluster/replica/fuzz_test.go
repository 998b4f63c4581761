package replica

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/test/testkit"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

const fuzzPartitions = 4

func bundleOf(t testing.TB, flags byte, envelopes ...envelope) []byte {
	t.Helper()
	bundle := []byte{bundleVersion, flags}
	for _, e := range envelopes {
		var err error
		if bundle, err = e.appendTo(bundle); err != nil {
			t.Fatal(err)
		}
	}
	return bundle
}

func raftMessage(kind pb.MessageType, edit func(*pb.Message)) envelope {
	m := &pb.Message{Type: kind.Enum(), From: new(uint64(1)), To: new(uint64(2)), Term: new(uint64(3))}
	if edit != nil {
		edit(m)
	}
	return envelope{partition: 1, message: m}
}

func withEntry(index uint64, data string) func(*pb.Message) {
	return func(m *pb.Message) { m.Entries = []*pb.Entry{{Index: new(index), Data: []byte(data)}} }
}

func badBundles(t testing.TB) map[string][]byte {
	good := bundleOf(t, 0, raftMessage(pb.MsgHeartbeat, nil))
	return map[string][]byte{
		"nothing":               nil,
		"cut short":             good[:len(good)-1],
		"no such partition":     bundleOf(t, 0, envelope{kind: askEnvelope, partition: fuzzPartitions, message: &pb.Message{}}),
		"unknown envelope":      bundleOf(t, 0, envelope{kind: removedEnvelope + 1, message: &pb.Message{}}),
		"a proposal":            bundleOf(t, 0, raftMessage(pb.MsgProp, nil)),
		"a snapshot":            bundleOf(t, 0, raftMessage(pb.MsgSnap, nil)),
		"no term":               bundleOf(t, 0, raftMessage(pb.MsgVote, func(m *pb.Message) { m.Term = nil })),
		"from a local thread":   bundleOf(t, 0, raftMessage(pb.MsgAppResp, func(m *pb.Message) { m.From = new(raft.LocalAppendThread) })),
		"a short read counter":  bundleOf(t, 0, raftMessage(pb.MsgHeartbeatResp, func(m *pb.Message) { m.Context = []byte{1} })),
		"an entry without id":   bundleOf(t, 0, raftMessage(pb.MsgApp, withEntry(1, "short"))),
		"an entry out of place": bundleOf(t, 0, raftMessage(pb.MsgApp, withEntry(2, "12345678"))),
	}
}

func TestMalformedBundlesAreRefused(t *testing.T) {
	for name, bundle := range badBundles(t) {
		if _, _, err := decodeBundle(bundle, fuzzPartitions); !errors.Is(err, errBadBundle) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, _, err := decodeBundle([]byte{bundleVersion + 1, 0}, fuzzPartitions); !errors.Is(err, wire.ErrVersion) {
		t.Errorf("a newer version: got %v", err)
	}
}

// Whatever is accepted comes through encoding and decoding unchanged.
func FuzzBundle(f *testing.F) {
	f.Add(bundleOf(f, flagAbstaining, raftMessage(pb.MsgApp, withEntry(1, "12345678command")), raftMessage(pb.MsgVote, nil)))
	f.Add(bundleOf(f, 0, envelope{kind: removedEnvelope, partition: 3, message: &pb.Message{To: new(uint64(7))}}))
	for _, bundle := range badBundles(f) {
		f.Add(bundle)
	}
	f.Fuzz(func(t *testing.T, bundle []byte) {
		testkit.BoundedAllocation(t, len(bundle), func() { _, _, _ = decodeBundle(bundle, fuzzPartitions) })
		flags, envelopes, err := decodeBundle(bundle, fuzzPartitions)
		if err != nil {
			return
		}
		flagsAgain, again, err := decodeBundle(bundleOf(t, flags, envelopes...), fuzzPartitions)
		same := func(a, b envelope) bool {
			return a.kind == b.kind && a.partition == b.partition && a.partition < fuzzPartitions && proto.Equal(a.message, b.message)
		}
		if err != nil || flagsAgain != flags || !slices.EqualFunc(envelopes, again, same) {
			t.Fatalf("%v came back as %v, %v", envelopes, again, err)
		}
	})
}

// Raft takes or ignores every accepted snapshot, without a panic.
func FuzzChunk(f *testing.F) {
	for _, members := range [][]Member{
		{{Replica: 1, Node: "a"}, {Replica: 2, Node: "b", Learner: true}},
		{{Replica: 2, Node: "b", Learner: true}},
		{{Replica: 1}, {Replica: 2}, {Replica: 2, Learner: true}},
		{{Replica: 0}, {Replica: 2}},
	} {
		applied := appliedRecord{At: position{Index: 9, Term: 2}, Members: members, NextReplica: 3}
		f.Add(wire.Marshal(chunk{Partition: 1, Header: header{From: 1, To: 2, Term: 2, Applied: applied}, Pairs: []keyValue{{Key: []byte("k")}}, Last: true}))
	}
	f.Add(wire.Marshal(chunk{Partition: -1}))
	f.Fuzz(func(t *testing.T, request []byte) {
		testkit.BoundedAllocation(t, len(request), func() { _, _ = decodeChunk(request, fuzzPartitions) })
		c, err := decodeChunk(request, fuzzPartitions)
		if err != nil {
			return
		}
		if c.Partition < 0 || c.Partition >= fuzzPartitions {
			t.Fatalf("accepted partition %d", c.Partition)
		}
		follower, err := raft.NewRawNode(&raft.Config{
			ID: c.Header.To, ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks,
			Storage: raft.NewMemoryStorage(), MaxInflightMsgs: 1, Logger: quietLogger{},
		})
		if err == nil {
			err = follower.Step(c.Header.message())
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzEntry(f *testing.F) {
	f.Add(entryKey(1, 5), []byte("\x00\x00\x00\x00\x00\x00\x00\x00\x02data"))
	f.Add(entryKey(1, 5), []byte{1})
	f.Add([]byte("p"), make([]byte, entryHeaderBytes))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		if entry, err := decodeEntry(key, value); err == nil && !bytes.Equal(entry.GetData(), value[entryHeaderBytes:]) {
			t.Fatalf("%x gave the data %x", value, entry.GetData())
		}
	})
}
