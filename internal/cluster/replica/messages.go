package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/lineage"
	"github.com/hailring/hailring/rpc"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

var messagesMethod = rpc.Method{Name: "raft", Lane: rpc.Raft, Inline: true}

// A bundle is one cycle's messages from one node to another: a version, a byte of flags,
// then for each envelope its kind (1 byte), partition (2), size (4) and message. When it
// is sent, the witness's stamp and its size (4) are appended, if flagWitnessed is set, and
// then the sender's wall clock, in Unix milliseconds.
const (
	bundleVersion       = 1
	bundleHeaderBytes   = 2
	flagAbstaining      = 1
	flagClockWrong      = 2
	flagWitnessed       = 4
	stampBytes          = 8
	envelopeHeaderBytes = 7
	// readCounterBytes is the context that Raft puts in a heartbeat to confirm reads.
	readCounterBytes = 8
	// witnessedSince is the first version of a cluster whose bundles may set flagWitnessed.
	witnessedSince = 2
	// maxBundleBytes splits a large cycle into bundles that the transport accepts.
	maxBundleBytes = 4 << 20
	// A replica that no leader has written to for this long asks if it was removed.
	orphanTicks = 4 * electionTicks
)

type envelopeKind byte

const (
	raftEnvelope    envelopeKind = iota
	askEnvelope                  // is replica From still a member?
	removedEnvelope              // replica To is not, and the next id is Index
)

type envelope struct {
	kind      envelopeKind
	partition int
	message   *pb.Message
}

var errBadBundle = errors.New("malformed Raft messages")

func (e envelope) appendTo(bundle []byte) ([]byte, error) {
	bundle = binary.BigEndian.AppendUint16(append(bundle, byte(e.kind)), uint16(e.partition))
	start := len(bundle) + 4
	bundle, err := proto.MarshalOptions{}.MarshalAppend(append(bundle, 0, 0, 0, 0), e.message)
	binary.BigEndian.PutUint32(bundle[start-4:], uint32(len(bundle)-start))
	return bundle, err
}

func decodeBundle(bundle []byte, partitions int) (flags byte, envelopes []envelope, err error) {
	if len(bundle) < bundleHeaderBytes {
		return 0, nil, errBadBundle
	}
	if bundle[0] != bundleVersion {
		return 0, nil, fmt.Errorf("the Raft messages are %w: upgrade this node", wire.ErrVersion)
	}
	for rest := bundle[bundleHeaderBytes:]; len(rest) > 0; {
		if len(rest) < envelopeHeaderBytes {
			return 0, nil, errBadBundle
		}
		e := envelope{kind: envelopeKind(rest[0]), partition: int(binary.BigEndian.Uint16(rest[1:])), message: &pb.Message{}}
		size := uint64(binary.BigEndian.Uint32(rest[3:]))
		rest = rest[envelopeHeaderBytes:]
		if e.partition >= partitions || size > uint64(len(rest)) || proto.Unmarshal(rest[:size], e.message) != nil || !e.wellFormed() {
			return 0, nil, errBadBundle
		}
		envelopes, rest = append(envelopes, e), rest[size:]
	}
	return bundle[1], envelopes, nil
}

// wellFormed accepts only what replicas send each other. Raft treats a message
// without a term as local, and panics on several malformed kinds.
func (e envelope) wellFormed() bool {
	m := e.message
	if e.kind != raftEnvelope {
		return e.kind <= removedEnvelope
	}
	if m.GetTerm() == 0 || !validReplica(m.GetFrom()) || !validReplica(m.GetTo()) || m.GetFrom() == m.GetTo() {
		return false
	}
	switch m.GetType() {
	case pb.MsgApp:
		for i, entry := range m.GetEntries() {
			if size := len(entry.GetData()); entry.GetIndex() != m.GetIndex()+uint64(i)+1 || size > 0 && size < proposalIDBytes {
				return false
			}
		}
		return true
	case pb.MsgHeartbeat, pb.MsgHeartbeatResp:
		return len(m.GetContext()) == 0 || len(m.GetContext()) == readCounterBytes
	case pb.MsgAppResp, pb.MsgPreVote, pb.MsgPreVoteResp, pb.MsgVote, pb.MsgVoteResp, pb.MsgTimeoutNow:
		return true
	default:
		return false
	}
}

func validReplica(id uint64) bool { return id != raft.None && !raft.IsLocalMsgTarget(id) }

func (g *group) send(m *pb.Message) {
	node := g.nodes[m.GetTo()]
	switch {
	case m.GetType() == pb.MsgSnap:
		g.sendSnapshot(node, m)
	case g.host.config.Network.Reachable(node):
		g.host.post(node, envelope{kind: raftEnvelope, partition: g.partition, message: m})
	case m.GetType() == pb.MsgApp:
		g.unreachable = append(g.unreachable, m.GetTo())
	}
}

// bundleFor gives what is waiting for a node, or else a bundle with no envelopes.
func (h *Host) bundleFor(node string) []byte {
	bundle := h.outgoing[node]
	if len(bundle) == 0 {
		bundle = append(bundle, bundleVersion, 0)
	}
	return bundle
}

func (h *Host) flags() byte {
	switch {
	case h.ClockWrong():
		return flagAbstaining | flagClockWrong
	case h.declinesLeadership.Load():
		return flagAbstaining
	default:
		return 0
	}
}

func (h *Host) post(node string, e envelope) {
	bundle, err := e.appendTo(h.bundleFor(node))
	h.fail(err)
	h.outgoing[node] = bundle
	if len(bundle) > maxBundleBytes {
		h.flushMessages()
	}
}

func (h *Host) flushMessages() {
	for node, bundle := range h.outgoing {
		if len(bundle) == 0 {
			continue
		}
		bundle[1] = h.flags()
		if size := len(bundle); h.config.Network.Version() >= witnessedSince {
			bundle[1] |= flagWitnessed
			bundle = h.config.Witness.AppendStamp(bundle, node)
			bundle = binary.BigEndian.AppendUint32(bundle, uint32(len(bundle)-size))
		}
		bundle = binary.BigEndian.AppendUint64(bundle, uint64(h.config.WallClock().UnixMilli()))
		h.config.Network.Send(node, messagesMethod, bundle) // Raft repeats what is lost
		h.outgoing[node] = make([]byte, 0, min(len(bundle), 4096))
	}
}

func (h *Host) serveMessages(_ context.Context, from string, stamped []byte) ([]byte, error) {
	end := max(len(stamped)-stampBytes, 0)
	bundle, lineageStamp := splitWitnessed(stamped[:end])
	flags, envelopes, err := decodeBundle(bundle, h.config.Partitions)
	if err != nil {
		return nil, err
	}
	sentAt := time.UnixMilli(int64(binary.BigEndian.Uint64(stamped[end:])))
	if flags&flagWitnessed != 0 {
		if err = h.config.Witness.Hear(from, lineageStamp, sentAt); errors.Is(err, lineage.ErrUntrusted) {
			return nil, nil
		}
	}
	h.clocks.note(from, sentAt)
	select {
	case h.bundles <- func() {
		h.fail(err) // this node's directory is an old copy
		h.haltConflicts()
		h.peerFlags[from] = flags
		for i := 0; i < len(envelopes) && h.failure == nil; i++ {
			h.fail(h.receive(from, envelopes[i]))
		}
	}:
	default: // the loop is far behind, and Raft repeats what is lost
	}
	return nil, nil
}

// splitWitnessed takes the witness's stamp, if any, off a bundle. It gives no bundle if the size is wrong.
func splitWitnessed(data []byte) (bundle, stamp []byte) {
	if len(data) < bundleHeaderBytes+4 || data[1]&flagWitnessed == 0 {
		return data, nil
	}
	end := len(data) - 4
	size := uint64(binary.BigEndian.Uint32(data[end:]))
	if size > uint64(end) {
		return nil, nil
	}
	return data[:end-int(size)], data[end-int(size) : end]
}

func (h *Host) receive(from string, e envelope) error {
	m, g := e.message, h.replica(e.partition)
	switch {
	case e.kind == removedEnvelope && g != nil && g.hard.Replica == m.GetTo() && g.yieldsTo(m.GetIndex()):
		return g.destroy()
	case e.kind != removedEnvelope && g != nil && g.halted == nil && g.applied.removed(m.GetFrom()):
		g.tellRemoved(from, m.GetFrom())
	case e.kind == raftEnvelope:
		g, err := h.recipient(e.partition, m)
		if g != nil {
			g.step(from, m)
		}
		return err
	}
	return nil
}

func fromLeader(m *pb.Message) bool {
	return m.GetType() == pb.MsgApp || m.GetType() == pb.MsgHeartbeat || m.GetType() == pb.MsgSnap
}

// recipient finds the replica that a message is for, or nil. A leader writing to
// a newer replica than this node has ever had creates it, empty.
func (h *Host) recipient(partition int, m *pb.Message) (*group, error) {
	g := h.replica(partition)
	if g != nil && g.hard.Replica == m.GetTo() {
		return h.groups[partition], nil
	}
	if !fromLeader(m) || m.GetTo() <= h.tombstones[partition] || g != nil && (m.GetTo() < g.hard.Replica || !g.yieldsTo(m.GetTo())) {
		return nil, nil
	}
	if g != nil { // it was removed without being told
		if err := g.destroy(); err != nil {
			return nil, err
		}
	}
	return h.openGroup(partition, hardRecord{Replica: m.GetTo()})
}

func (g *group) step(from string, m *pb.Message) {
	g.nodes[m.GetFrom()] = from
	g.heard[m.GetFrom()] = g.host.ticks
	if fromLeader(m) {
		g.ledAt = g.host.ticks
	}
	g.probed = g.probed || m.GetType() == pb.MsgHeartbeatResp || m.GetReject()
	g.touch()
	g.confine(func() error {
		_ = g.raft.Step(m) // rejects only unknown peers and local message types
		return nil
	})
}

func (g *group) tellRemoved(node string, replica uint64) {
	g.host.post(node, envelope{kind: removedEnvelope, partition: g.partition, message: &pb.Message{To: new(replica), Index: new(g.applied.NextReplica)}})
}

// maybeAskIfRemoved finds out about a removal that happened while this node was
// away. It asks every node, since all the members that it knows may have gone too.
func (g *group) maybeAskIfRemoved() {
	h := g.host
	if quiet := h.ticks - g.ledAt; quiet == 0 || quiet%orphanTicks != 0 {
		return
	}
	for _, node := range h.config.Nodes() {
		if node != h.config.Node {
			h.post(node, envelope{kind: askEnvelope, partition: g.partition, message: &pb.Message{From: new(g.hard.Replica)}})
		}
	}
}
