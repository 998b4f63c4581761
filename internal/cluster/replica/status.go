package replica

import (
	"context"
	"slices"
	"sync"

	"go.etcd.io/raft/v3"
)

// Status is what a replica knew of its group at one moment. It never changes.
type Status struct {
	// Leader is a node's id, or empty during an election.
	Leader string
	// Leading means that this node is the leader and has applied an entry of its
	// term, so its machine holds all that earlier leaders committed.
	Leading bool
	Term    uint64
	Members []Member
	// Superseded is closed when a newer Status exists.
	Superseded <-chan struct{}

	supersede chan struct{}
	reopened  int
	halted    bool
}

func (s *Status) voters() (count int) {
	for _, m := range s.Members {
		if !m.Learner {
			count++
		}
	}
	return count
}

// copies counts a replica that is still being filled, once two voters store every write.
func (s *Status) copies() int {
	if s.voters() < 2 {
		return s.voters()
	}
	return len(s.Members)
}

// Status is nil unless this node has a filled replica of the partition. It takes no lock.
func (h *Host) Status(partition int) *Status {
	if status := h.statuses[partition].Load(); len(status.Members) > 0 {
		return status
	}
	return nil
}

func (h *Host) publish(partition int, status Status) {
	status.supersede = make(chan struct{})
	status.Superseded = status.supersede
	if old := h.statuses[partition].Swap(&status); old != nil {
		close(old.supersede)
	}
}

func (g *group) leading() bool {
	status := g.raft.BasicStatus()
	return status.RaftState == raft.StateLeader && g.applied.At.Term == status.GetTerm()
}

func (g *group) publishStatus() {
	h, status := g.host, g.raft.BasicStatus()
	old := h.statuses[g.partition].Load()
	leader, leading, term := g.nodes[status.Lead], g.leading(), status.GetTerm()
	if leader == old.Leader && leading == old.Leading && term == old.Term && g.reopened == old.reopened && slices.Equal(g.applied.Members, old.Members) {
		return
	}
	h.publish(g.partition, Status{Leader: leader, Leading: leading, Term: term, Members: g.applied.Members, reopened: g.reopened})
	if !leading || term != old.Term {
		g.waiting.failAll(h.notLeader(g.partition))
	}
}

// Lead runs job for each partition while this node leads it, until ctx ends. A
// job's context ends with its term of leadership or its machine, and the job
// returns before the partition's next one starts.
func (h *Host) Lead(ctx context.Context, job func(ctx context.Context, partition int)) {
	var watchers sync.WaitGroup
	for partition := range h.statuses {
		watchers.Go(func() {
			for ctx.Err() == nil {
				if status := h.await(ctx, partition, func(s *Status) bool { return s.Leading }); status != nil {
					h.leadOneTerm(ctx, partition, status, job)
				}
			}
		})
	}
	watchers.Wait()
}

func (h *Host) leadOneTerm(ctx context.Context, partition int, began *Status, job func(context.Context, int)) {
	jobCtx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { job(jobCtx, partition) })
	h.await(ctx, partition, func(s *Status) bool { return !s.Leading || s.Term != began.Term || s.reopened != began.reopened })
	cancel()
	running.Wait()
}

// await gives the partition's status once it meets the condition, or nil when ctx ends.
func (h *Host) await(ctx context.Context, partition int, met func(*Status) bool) *Status {
	for ctx.Err() == nil {
		status := h.statuses[partition].Load()
		if met(status) {
			return status
		}
		select {
		case <-status.Superseded:
		case <-ctx.Done():
		}
	}
	return nil
}

// Leads reports whether this node leads a partition, as far as it knows.
func (h *Host) Leads(partition int) bool {
	status := h.Status(partition)
	return status != nil && status.Leading
}
