package replica

import (
	"context"

	"go.etcd.io/raft/v3"
)

// A fast election skips the election timeout when the leader's process is known to
// be gone, or when a node has just started. Voters campaign in rotation, in slots
// of a fifth of a tick, so that they seldom split the vote. PreVote keeps a
// mistaken campaign from deposing a live leader. A fast election expires, so an
// overloaded cluster falls back to the ordinary timeouts.
const (
	electionSlotsPerTick = 5
	slotsPerVoter        = 2
	// voteSlots lets a vote in progress, with its two syncs, finish undisturbed.
	voteSlots         = 12
	fastElectionSlots = 100
)

type fastElection struct {
	slotsLeft int
	slot      int // negative while a vote is in progress
	term      uint64
	gone      string // the node that is believed to have died
}

// NodeGone hints that a node's process has ended. It does not block.
func (h *Host) NodeGone(node string) {
	h.config.Witness.Gone(node)
	go func() {
		_ = h.do(context.Background(), func() {
			for _, g := range h.groups {
				if g == nil {
					continue
				}
				if leader := g.raft.BasicStatus().Lead; leader == raft.None || g.nodes[leader] == node {
					g.beginFastElection(node)
				}
			}
		})
	}()
}

func (g *group) beginFastElection(gone string) {
	g.fastElection = fastElection{slotsLeft: fastElectionSlots, term: g.raft.BasicStatus().GetTerm(), gone: gone}
	g.host.fastElecting = true
	g.stepFastElection()
}

func (h *Host) stepFastElections() {
	h.fastElecting = false
	for _, g := range h.groups {
		if g != nil && g.fastElection.slotsLeft > 0 {
			h.fastElecting = true
			g.stepFastElection()
		}
	}
}

func (g *group) stepFastElection() {
	status := g.raft.BasicStatus()
	if status.Lead != raft.None {
		// A last heartbeat can arrive after the hint, so forget as often as needed.
		if leader := g.nodes[status.Lead]; leader != g.fastElection.gone || g.host.config.Network.Reachable(leader) {
			g.fastElection = fastElection{}
			return
		}
		_ = g.raft.ForgetLeader()
	}
	if status.GetTerm() != g.fastElection.term {
		g.fastElection.term, g.fastElection.slot = status.GetTerm(), -voteSlots
	}
	var voters []uint64
	for _, m := range g.applied.Members {
		if !m.Learner && m.Node != g.fastElection.gone {
			voters = append(voters, m.Replica)
		}
	}
	if slot := g.fastElection.slot; slot >= 0 && len(voters) > 0 && voters[slot/slotsPerVoter%len(voters)] == g.hard.Replica {
		_ = g.raft.Campaign()
	}
	g.fastElection.slot++
	g.fastElection.slotsLeft--
	g.touch()
}
