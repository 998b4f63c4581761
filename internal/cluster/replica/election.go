package replica

import (
	"context"

	"go.etcd.io/raft/v3"
)

// Waiting out an election timeout is needless when the leader's process is
// known to be gone, or when a node has just started. A hurried group campaigns
// at once. Its voters take turns, in slots of a fifth of a tick, so that they
// seldom split the vote. PreVote keeps a mistaken hurry from harming a live
// leader, and a hurry ends by itself, so a starved cluster is left to the
// ordinary timeouts.
const (
	hurrySlotsPerTick = 5
	slotsPerVoter     = 2
	// ballotSlots lets a real ballot, with its two syncs, finish undisturbed.
	ballotSlots = 12
	hurrySlots  = 100
)

type hurry struct {
	slotsLeft int
	slot      int // negative while a ballot runs
	term      uint64
	gone      string // the node that is not to be waited for
}

// NodeGone hints that a node's process has ended. It does not block.
func (h *Host) NodeGone(node string) {
	go func() {
		_ = h.do(context.Background(), func() {
			for _, g := range h.groups {
				if g == nil {
					continue
				}
				if leader := g.raft.BasicStatus().Lead; leader == raft.None || g.nodes[leader] == node {
					g.beginHurry(node)
				}
			}
		})
	}()
}

func (g *group) beginHurry(gone string) {
	g.hurry = hurry{slotsLeft: hurrySlots, term: g.raft.BasicStatus().GetTerm(), gone: gone}
	g.host.hurrying = true
	g.hurryOneSlot()
}

func (h *Host) hurry() {
	h.hurrying = false
	for _, g := range h.groups {
		if g != nil && g.hurry.slotsLeft > 0 {
			h.hurrying = true
			g.hurryOneSlot()
		}
	}
}

func (g *group) hurryOneSlot() {
	status := g.raft.BasicStatus()
	if status.Lead != raft.None {
		// A last heartbeat can arrive after the hint, so forget as often as needed.
		if leader := g.nodes[status.Lead]; leader != g.hurry.gone || g.host.config.Network.Reachable(leader) {
			g.hurry = hurry{}
			return
		}
		_ = g.raft.ForgetLeader()
	}
	if status.GetTerm() != g.hurry.term {
		g.hurry.term, g.hurry.slot = status.GetTerm(), -ballotSlots
	}
	var voters []uint64
	for _, m := range g.applied.Members {
		if !m.Learner && m.Node != g.hurry.gone {
			voters = append(voters, m.Replica)
		}
	}
	if slot := g.hurry.slot; slot >= 0 && len(voters) > 0 && voters[slot/slotsPerVoter%len(voters)] == g.hard.Replica {
		_ = g.raft.Campaign()
	}
	g.hurry.slot++
	g.hurry.slotsLeft--
	g.touch()
}
