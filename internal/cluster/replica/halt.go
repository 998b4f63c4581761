package replica

import (
	"context"
	"fmt"
	"slices"
)

// A replica that cannot be trusted is halted: it leaves Raft and serves nothing, and
// its keys stay as they are. The node's other replicas go on.

// HaltCause is why a replica is halted.
type HaltCause string

// The causes.
const (
	// HaltFailed is an error or a panic while loading the replica or applying its
	// log. The next start tries again.
	HaltFailed HaltCause = "failed"
	// HaltDiverged is a state that differed from the other replicas' at the same index.
	HaltDiverged HaltCause = "diverged"
	// HaltConflict is a log that may differ from the other replicas', since a member
	// of the group has voted from an old copy of its directory.
	HaltConflict HaltCause = "conflict"
)

// Halt says why a replica is halted.
type Halt struct {
	Cause  HaltCause `cbor:"1,keyasint"`
	Detail string    `cbor:"2,keyasint"`
}

// Replica describes what one node holds of a partition.
type Replica struct {
	Partition int      `cbor:"1,keyasint"`
	Members   []Member `cbor:"2,keyasint"`
	// Leader is empty if the replica knows of none.
	Leader    string `cbor:"3,keyasint"`
	LastIndex uint64 `cbor:"4,keyasint"`
	LastTerm  uint64 `cbor:"5,keyasint"`
	Applied   uint64 `cbor:"6,keyasint"`
	Halted    *Halt  `cbor:"7,keyasint,omitempty"`
}

// Replicas lists this node's replicas, halted or not, apart from those that are still empty.
func (h *Host) Replicas(ctx context.Context) ([]Replica, error) {
	return ask(ctx, h, func(done chan<- result[[]Replica]) {
		var replicas []Replica
		for partition := range h.statuses {
			if g := h.replica(partition); g != nil && (len(g.applied.Members) > 0 || g.halted != nil) {
				replicas = append(replicas, Replica{
					Partition: partition, Members: g.applied.Members, Leader: h.statuses[partition].Load().Leader,
					LastIndex: g.last.Index, LastTerm: g.last.Term, Applied: g.applied.At.Index, Halted: g.halted,
				})
			}
		}
		done <- result[[]Replica]{value: replicas}
	})
}

// MostlyHalted reports whether more of this node's replicas are halted than not.
func (h *Host) MostlyHalted() bool {
	var balance int
	for partition := range h.statuses {
		switch status := h.statuses[partition].Load(); {
		case status.halted:
			balance++
		case len(status.Members) > 0:
			balance--
		}
	}
	return balance > 0
}

// replica is the partition's group on this node, running or halted, or nil.
func (h *Host) replica(partition int) *group {
	if g := h.groups[partition]; g != nil {
		return g
	}
	return h.halted[partition]
}

// halt drops what the machine has not saved, which the log can rebuild.
func (g *group) halt(halt Halt) {
	h := g.host
	g.close()
	g.halted, g.applied, h.halted[g.partition] = &halt, g.saved, g
	h.publish(g.partition, Status{halted: true})
	h.config.Log.Error("a replica is halted; run: hailring recover", "partition", g.partition, "cause", halt.Cause, "detail", halt.Detail)
}

// confine halts the replica, and not the node, if work fails. It reports whether work succeeded.
func (g *group) confine(work func() error) bool {
	err := catchPanic(work)
	if err != nil {
		g.halt(Halt{Cause: HaltFailed, Detail: err.Error()})
	}
	return err == nil
}

func catchPanic(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return work()
}

// distrust gives the reason, if there is one, for which the replica must not run.
func (g *group) distrust() *Halt {
	if g.hard.DivergedAt != 0 {
		return &Halt{Cause: HaltDiverged, Detail: fmt.Sprintf("its state at entry %d differed from the other replicas'", g.hard.DivergedAt)}
	}
	for _, m := range g.applied.Members {
		switch {
		case slices.Contains(g.host.forked, m.Node):
			return &Halt{Cause: HaltConflict, Detail: fmt.Sprintf("node %s voted from an old copy of its data directory, so the replicas may hold different writes", m.Node)}
		case m.Replica == g.hard.Replica && m.Node != g.host.config.Node:
			return &Halt{Cause: HaltConflict, Detail: fmt.Sprintf("it was salvaged from node %s", m.Node)}
		}
	}
	return nil
}

// haltConflicts runs before each bundle is read, since that bundle's stamp may have shown a fork.
func (h *Host) haltConflicts() {
	forked := h.config.Witness.Forked()
	if len(forked) == len(h.forked) {
		return
	}
	h.forked = forked
	for _, g := range h.groups {
		if g == nil {
			continue
		}
		if reason := g.distrust(); reason != nil {
			h.fail(g.saveNow())
			g.halt(*reason)
		}
	}
}
