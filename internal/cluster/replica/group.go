package replica

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hailring/hailring/internal/cluster/store"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	maxMessageBytes     = 1 << 20
	maxInflightMessages = 256
	maxInflightBytes    = 4 << 20
	maxUncommittedBytes = 64 << 20
)

// group is this node's replica of one partition. Only the loop touches it.
type group struct {
	*raftLog
	host    *Host
	db      *pebble.DB
	raft    *raft.RawNode
	hard    hardRecord
	applied appliedRecord
	saved   appliedRecord // what the state in Pebble has applied
	machine Machine       // nil while the replica is empty
	reader  *stateReader
	touched bool
	halted  *Halt      // nil while it runs
	hash    *stateHash // the latest, if any
	// probed is set if a follower answered a heartbeat, or rejected entries, in this cycle.
	probed bool
	// reopened counts the times that a command has replaced the machine.
	reopened int

	nodes        map[uint64]string // by replica id: members, and any other sender
	heard        map[uint64]int    // by replica id: the tick of its last message
	ledAt        int               // the tick of the last message from a leader
	commits      [2]uint64         // the commit index at two recent ticks, the older first
	fastElection fastElection
	waiting      waiters
	incoming     *receivedSnapshot
	snapshots    int // being sent; the log must keep what follows them
	// unreachable lists replicas whose entries were dropped in this cycle. Raft must
	// not be told before Advance.
	unreachable []uint64
}

// openGroup gives nil for a replica that it has had to halt.
func (h *Host) openGroup(partition int, hard hardRecord) (*group, error) {
	db := h.config.Store.DB
	log, err := loadLog(db, partition)
	if err != nil {
		return nil, err
	}
	g := &group{raftLog: log, host: h, db: db, hard: hard, heard: map[uint64]int{}, nodes: map[uint64]string{}, ledAt: h.ticks}
	applied, err := store.Load[appliedRecord](db, appliedKey(partition))
	if err != nil {
		return nil, err
	}
	if applied != nil {
		g.setApplied(*applied)
		g.saved = *applied
	}
	if reason := g.distrust(); reason != nil {
		g.halt(*reason)
	} else if g.confine(g.run) {
		return g, nil
	}
	return nil, nil
}

func (g *group) run() (err error) {
	if len(g.applied.Members) > 0 {
		if err := g.openMachine(g.applied); err != nil {
			return err
		}
	}
	// A crash may fall between installing a snapshot and writing the hard state.
	// No message was sent in between, so no vote is lost.
	g.hard.Commit = max(g.hard.Commit, g.applied.At.Index)
	if g.hard.Term < g.applied.At.Term {
		g.hard.Term, g.hard.Vote = g.applied.At.Term, raft.None
	}

	g.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        g.hard.Replica,
		ElectionTick:              electionTicks,
		HeartbeatTick:             heartbeatTicks,
		Storage:                   g,
		Applied:                   g.applied.At.Index,
		MaxSizePerMsg:             maxMessageBytes,
		MaxInflightMsgs:           maxInflightMessages,
		MaxInflightBytes:          maxInflightBytes,
		MaxUncommittedEntriesSize: maxUncommittedBytes,
		CheckQuorum:               true,
		PreVote:                   true,
		StepDownOnRemoval:         true,
		DisableProposalForwarding: true,
		Logger:                    quietLogger{g.partition},
	})
	if err != nil {
		return err
	}
	g.host.groups[g.partition] = g
	g.touch()
	g.publishStatus()
	return nil
}

func (g *group) openMachine(applied appliedRecord) (err error) {
	g.setApplied(applied)
	g.saved = applied
	g.reader = &stateReader{db: g.db, partition: g.partition, prefix: statePrefix(g.partition), active: &g.host.offLoop}
	g.machine, err = g.host.config.Open(g.partition, g.reader)
	if err != nil {
		g.machine = nil
	}
	return err
}

func (g *group) closeMachine() {
	if g.machine != nil {
		g.reader.close()
		g.machine.Close()
		g.machine = nil
	}
}

func (g *group) setApplied(applied appliedRecord) {
	g.applied = applied
	for _, m := range applied.Members {
		g.nodes[m.Replica] = m.Node
	}
}

// InitialState and Snapshot complete raft.Storage.
func (g *group) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return &pb.HardState{Term: new(g.hard.Term), Vote: new(g.hard.Vote), Commit: new(g.hard.Commit)}, g.applied.confState(), nil
}

// Snapshot returns metadata only. The sender reads the state later, and puts the
// index that it finds into the message.
func (g *group) Snapshot() (*pb.Snapshot, error) { return g.saved.snapshot(), nil }

// touch schedules the group for the next cycle.
func (g *group) touch() {
	if !g.touched {
		g.touched = true
		g.host.touched = append(g.host.touched, g)
	}
}

func (g *group) tick() {
	status := g.raft.BasicStatus()
	if status.RaftState == raft.StateLeader {
		g.ledAt = g.host.ticks
	}
	if g.host.ticks%(electionTicks/2) == 0 {
		g.commits = [2]uint64{g.commits[1], status.GetCommit()}
	}
	if (g.host.ticks+g.partition)%saveTicks == 0 { // staggered across partitions
		g.host.fail(g.saveNow())
	}
	if status.RaftState != raft.StateLeader {
		g.raft.Tick()
	} else if g.host.ticks%heartbeatTicks == 0 {
		// All of a node's leaders send heartbeats in the same cycle, and so in one bundle.
		for range heartbeatTicks {
			g.raft.Tick()
		}
	}
	if g.host.ClockWrong() && g.leading() {
		g.transferLeadership()
	}
	g.maybeAskIfRemoved()
	if g.raft.HasReady() {
		g.touch()
	}
}

func (g *group) close() {
	h := g.host
	h.groups[g.partition], h.halted[g.partition] = nil, nil
	h.publish(g.partition, Status{})
	g.waiting.failAll(&NotLeaderError{Partition: g.partition})
	g.finishSnapshot(errStopping)
	g.stopHash()
	g.closeMachine()
}

// destroy deletes a replica that its group has removed, and leaves a tombstone.
func (g *group) destroy() error {
	g.close()
	g.host.tombstones[g.partition] = g.hard.Replica
	batch := g.db.NewBatch()
	defer batch.Close()
	_ = batch.DeleteRange(partitionPrefix(g.partition), partitionPrefix(g.partition+1), nil)
	put(batch, hardKey(g.partition), hardRecord{Replica: g.hard.Replica, Removed: true})
	return batch.Commit(pebble.Sync)
}

// quietLogger discards Raft's log, but still panics on a broken invariant.
type quietLogger struct{ partition int }

func (quietLogger) Debug(...any)            {}
func (quietLogger) Debugf(string, ...any)   {}
func (quietLogger) Info(...any)             {}
func (quietLogger) Infof(string, ...any)    {}
func (quietLogger) Warning(...any)          {}
func (quietLogger) Warningf(string, ...any) {}
func (quietLogger) Error(...any)            {}
func (quietLogger) Errorf(string, ...any)   {}

func (l quietLogger) Fatal(v ...any)                 { l.Panic(v...) }
func (l quietLogger) Fatalf(format string, v ...any) { l.Panicf(format, v...) }
func (l quietLogger) Panicf(format string, v ...any) { l.Panic(fmt.Sprintf(format, v...)) }

func (l quietLogger) Panic(v ...any) {
	panic(fmt.Sprintf("raft, partition %d: %s", l.partition, fmt.Sprint(v...)))
}
