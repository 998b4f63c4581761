package replica

import (
	"context"
	"fmt"
	"slices"

	"github.com/hailring/hailring/internal/base/wire"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"
)

// Group is a leader's view of its partition.
type Group struct {
	Partition int        `cbor:"1,keyasint"`
	Leader    string     `cbor:"2,keyasint"`
	Term      uint64     `cbor:"3,keyasint"`
	Members   []Progress `cbor:"4,keyasint"`
}

// Progress is the replication state of one member.
type Progress struct {
	Node    string `cbor:"1,keyasint"`
	Learner bool   `cbor:"2,keyasint"`
	// Current means that it answers, and has all that was committed a moment ago.
	Current bool `cbor:"3,keyasint"`
	// Abstains means that it declines leadership transfers.
	Abstains bool `cbor:"4,keyasint"`
	// ClockWrong means that its node's clock is far from most nodes'. It then abstains.
	ClockWrong bool `cbor:"5,keyasint,omitempty"`
}

// Action is one step in moving a group.
type Action uint8

// The actions. Each changes at most one voter, so that any two quorums overlap.
const (
	AddLearner Action = iota + 1
	Promote
	Demote
	RemoveLearner
	HandOver // the leadership
)

// Change is an action on the replica on one node.
type Change struct {
	Action Action
	Node   string
}

// DeclineLeadership tells the other nodes, with each message, not to hand this one any
// leadership: it is stopping, or not yet warm. It may still win elections.
func (h *Host) DeclineLeadership(abstain bool) { h.declinesLeadership.Store(abstain) }

// Led describes the groups that this node leads.
func (h *Host) Led(ctx context.Context) ([]Group, error) {
	return ask(ctx, h, func(done chan<- result[[]Group]) {
		var led []Group
		for _, g := range h.groups {
			if g != nil && g.leading() {
				led = append(led, g.describe())
			}
		}
		done <- result[[]Group]{value: led}
	})
}

func (g *group) describe() Group {
	h := g.host
	current := map[uint64]bool{}
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		current[id] = g.heardWithin(id, electionTicks) && p.State == tracker.StateReplicate && p.Match >= g.commits[0]
	})
	view := Group{Partition: g.partition, Leader: h.config.Node, Term: g.hard.Term}
	for _, m := range g.applied.Members {
		p, flags := Progress{Node: m.Node, Learner: m.Learner, Current: current[m.Replica]}, h.peerFlags[m.Node]
		if m.Replica == g.hard.Replica {
			p.Current, flags = true, h.flags()
		}
		p.Abstains, p.ClockWrong = flags&flagAbstaining != 0, flags&flagClockWrong != 0
		view.Members = append(view.Members, p)
	}
	return view
}

func (g *group) heardWithin(replica uint64, ticks int) bool {
	at, heard := g.heard[replica]
	return heard && g.host.ticks-at <= ticks && g.host.config.Network.Reachable(g.nodes[replica])
}

// Start begins a change to a group as Led described it. It does nothing if the
// members differ by now, or if another change is under way; Led tells what
// came of it.
func (h *Host) Start(ctx context.Context, seen Group, change Change) error {
	return h.do(ctx, func() {
		g := h.groups[seen.Partition]
		if g == nil || !g.leading() {
			return
		}
		if slices.EqualFunc(g.applied.Members, seen.Members, func(m Member, p Progress) bool { return m.Node == p.Node && m.Learner == p.Learner }) {
			g.start(change)
			g.touch()
		}
	})
}

func (g *group) start(change Change) {
	member, present := g.applied.onNode(change.Node)
	var kind pb.ConfChangeType
	switch {
	case change.Action == AddLearner && !present:
		kind, member.Replica = pb.ConfChangeAddLearnerNode, g.applied.NextReplica
	case !present || member.Replica == g.hard.Replica:
		return
	case change.Action == Promote && member.Learner:
		kind = pb.ConfChangeAddNode
	case change.Action == Demote && !member.Learner:
		kind = pb.ConfChangeAddLearnerNode
	case change.Action == RemoveLearner && member.Learner:
		kind = pb.ConfChangeRemoveNode
	case change.Action == HandOver && !member.Learner:
		g.raft.TransferLeader(member.Replica)
		return
	default:
		return
	}
	g.proposeChange(kind, Member{Replica: member.Replica, Node: change.Node})
}

// proposeChange relies on Raft taking a change only when every earlier one is
// applied, so the members seen now are those that it will be applied to.
func (g *group) proposeChange(kind pb.ConfChangeType, m Member) {
	_ = g.raft.ProposeConfChange(&pb.ConfChange{Type: kind.Enum(), NodeId: new(m.Replica), Context: wire.Marshal(m.Node)})
}

func (g *group) applyChange(data []byte) error {
	change := &pb.ConfChange{}
	if err := proto.Unmarshal(data, change); err != nil {
		return fmt.Errorf("decode a change of members: %w", err)
	}
	node, err := wire.Unmarshal[string](change.GetContext())
	if err != nil {
		return err
	}
	changed := Member{Replica: change.GetNodeId(), Node: node, Learner: change.GetType() == pb.ConfChangeAddLearnerNode}

	next := g.applied
	next.Members = slices.Clone(next.Members) // statuses share the old slice
	next.NextReplica = max(next.NextReplica, changed.Replica+1)
	switch i := slices.IndexFunc(next.Members, func(m Member) bool { return m.Replica == changed.Replica }); {
	case i < 0:
		next.Members = append(next.Members, changed)
	case change.GetType() == pb.ConfChangeRemoveNode:
		next.Members = slices.Delete(next.Members, i, i+1)
		if node != g.host.config.Node {
			g.tellRemoved(node, changed.Replica)
		}
	default:
		next.Members[i] = changed
	}
	g.setApplied(next)
	g.raft.ApplyConfChange(change)
	return nil
}
