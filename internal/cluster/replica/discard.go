package replica

import (
	"context"
	"slices"
	"time"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/rpc"
	pb "go.etcd.io/raft/v3/raftpb"
)

var dropMethod = rpc.Method{Name: "replica.drop", Lane: rpc.Control}

// Discard removes a node's replica from a group that this node leads, so that a new one
// can be copied there. If the replica is halted, the node deletes it.
func (h *Host) Discard(ctx context.Context, partition int, node string) error {
	for {
		status := h.Status(partition)
		if status == nil || !status.Leading {
			return h.notLeader(partition)
		}
		member, present := appliedRecord{Members: status.Members}.onNode(node)
		if !present {
			_, err := h.call(ctx, node, dropMethod, h.serveDrop, replicaRequest{Partition: partition})
			return err
		}
		if err := h.do(ctx, func() {
			if g := h.groups[partition]; g != nil && g.leading() && member.Replica != g.hard.Replica && slices.Contains(g.applied.Members, member) {
				g.proposeChange(pb.ConfChangeRemoveNode, member)
				g.touch()
			}
		}); err != nil {
			return err
		}
		select {
		case <-status.Superseded:
		case <-time.After(electionTicks * h.config.Tick): // Raft drops a change while another is under way
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (h *Host) serveDrop(ctx context.Context, _ string, data []byte) ([]byte, error) {
	request, err := wire.Unmarshal[replicaRequest](data)
	if err != nil {
		return nil, err
	}
	return ask(ctx, h, func(done waiter) {
		if p := request.Partition; p >= 0 && p < len(h.halted) && h.halted[p] != nil {
			h.fail(h.halted[p].destroy())
		}
		done <- result[[]byte]{err: h.failure}
	})
}

// yieldsTo reports whether the replica may be deleted for a group whose replica ids have
// reached the given one. After a fork it may hold the only copy of acknowledged writes,
// so it waits until an operator has discarded it, or rebuilt the group.
func (g *group) yieldsTo(replica uint64) bool {
	forked := slices.ContainsFunc(g.applied.Members, func(m Member) bool { return slices.Contains(g.host.forked, m.Node) })
	return !forked || replica > g.applied.NextReplica+rebuildLeap/2
}
