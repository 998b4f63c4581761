package partition

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

const (
	keySeal = string(keyRestored) + "s"
	// AllCommitted has RebuiltStep leave every event as it is.
	AllCommitted = math.MaxUint64
)

var (
	// ErrRecovering means that the partition takes nothing but the steps of a recovery.
	ErrRecovering = fault.New(fault.Unavailable, "recovering",
		"the cluster is being reconciled after a recovery; if that has stopped, run hailring recover again")

	errOvertaken = fault.New(fault.Conflict, "recovery_running", "another recovery of this cluster has taken over")
)

// Seal is a partition's progress in a recovery.
type Seal struct {
	Sealed bool `cbor:"1,keyasint,omitempty"`
	// Attempt is the latest one to have sealed it, and Step the last that it applied.
	Attempt uint32 `cbor:"2,keyasint,omitempty"`
	Step    int    `cbor:"3,keyasint,omitempty"`
	// Rebuilt is nil unless the partition is sealed and may have forgotten something.
	Rebuilt *Rebuilt `cbor:"4,keyasint,omitempty"`
}

// Rebuilt says what a partition was left with.
type Rebuilt struct {
	// Since is the time from which writes may be missing.
	Since int64 `cbor:"1,keyasint"`
	// Forked says that its replicas had different histories, so that Since is only an estimate.
	Forked bool `cbor:"2,keyasint,omitempty"`
	// Lost are the nodes that must never return.
	Lost []string `cbor:"3,keyasint,omitempty"`
}

// Horizon is the time before which the partition knows all that happened in it.
func (s Seal) Horizon() int64 {
	switch {
	case s.Rebuilt == nil:
		return dispatch.Intact
	case s.Rebuilt.Forked:
		return 0
	}
	return s.Rebuilt.Since
}

// RecoveryStep is a command of dispatch.Version2, and takes effect once. An attempt's
// first step seals the partition, and its Numbers must rise. At most one field after At is set.
type RecoveryStep struct {
	Attempt uint32 `cbor:"1,keyasint,omitempty"`
	Number  int    `cbor:"2,keyasint,omitempty"`
	At      int64  `cbor:"3,keyasint"`

	Repairs []dispatch.Repair `cbor:"4,keyasint,omitempty"`
	// Relink empties the outbox, and starts every count of messages again from a number
	// that the Attempt gives. It is far above any before, so no earlier message is taken.
	Relink bool `cbor:"5,keyasint,omitempty"`
	Open   bool `cbor:"6,keyasint,omitempty"`
	// The rest is RebuiltStep's, which belongs to no attempt.
	Rebuilt   *Rebuilt `cbor:"7,keyasint,omitempty"`
	Epoch     string   `cbor:"8,keyasint,omitempty"`
	Committed uint64   `cbor:"9,keyasint,omitempty"`
}

// Command encodes the step for proposing. It has no reply.
func (s RecoveryStep) Command() []byte { return wire.Marshal(command{Recover: &s}) }

// RebuiltStep seals a partition that may have forgotten something. As after a restore, its
// new events get new ids, and its trips' transfers are looked for at Stripe before they are made.
//
// committed is the last event known to be so. Later ones get new ids too, since the
// lost replicas may have replaced their entries, and given those ids to other events.
// In the log it must be AllCommitted, since what is on disk differs between replicas.
func RebuiltStep(now int64, r Rebuilt, committed uint64) RecoveryStep {
	return RecoveryStep{At: now, Rebuilt: &r, Epoch: newEpoch(), Committed: committed}
}

// ReadSeal reads a partition's seal from its keys.
func ReadSeal(state replica.Reader) (seal Seal, err error) {
	err = readRange(state, []byte(keySeal), []byte(keySeal+"\x00"), func(stored *Seal) { seal = *stored })
	return seal, err
}

// Seal is the partition's seal as this replica knows it.
func (m *Machine) Seal() (Seal, error) {
	seal, err := ReadSeal(m.disk)
	return seal, m.readError(err)
}

// Sealed lists the partitions whose replicas on this node a recovery has sealed.
func (s *Set) Sealed() (partitions []int) {
	for p := range s.machines {
		if m, err := s.EvenIfSealed(p); err == nil && m.sealed {
			partitions = append(partitions, p)
		}
	}
	return partitions
}

// The rest runs on the Raft loop.

// recoveryDraft is what the next Flush writes.
type recoveryDraft struct {
	stepped, relinked bool
	rebuilt           *RecoveryStep
	renamed           []Event // those after rebuilt.Committed
}

func (m *Machine) recover(step *RecoveryStep) error {
	seal, draft := &m.draft.seal, &m.draft.recovery
	switch {
	case step.Rebuilt != nil:
		r := *step.Rebuilt
		if earlier := seal.Rebuilt; earlier != nil {
			r = Rebuilt{Since: min(r.Since, earlier.Since), Forked: r.Forked || earlier.Forked, Lost: slices.Concat(earlier.Lost, r.Lost)}
		}
		*seal = Seal{Sealed: true, Attempt: seal.Attempt + 1, Rebuilt: &r}
		draft.stepped, draft.rebuilt = true, step
		step.Committed = min(max(step.Committed, m.feed.Floor), m.feed.Head)
		return cmp.Or(readRange(m.disk, eventKey(step.Committed+1), eventKey(m.feed.Head+1), func(e *Event) {
			e.Epoch = step.Epoch
			draft.renamed = append(draft.renamed, *e)
		}), replica.ErrReopen)
	case step.Attempt > seal.Attempt && step.Number == 0:
		*seal = Seal{Sealed: true, Attempt: step.Attempt, Rebuilt: seal.Rebuilt}
	case step.Attempt != seal.Attempt:
		return &replica.Refusal{Err: errOvertaken}
	case step.Number <= seal.Step || !seal.Sealed:
		return nil
	case step.Open:
		seal.Sealed, seal.Rebuilt = false, nil
	}
	seal.Step, draft.stepped, draft.relinked = step.Number, true, step.Relink
	for i := range step.Repairs {
		m.run(dispatch.Command{At: step.At, Version: dispatch.Version2, Repair: &step.Repairs[i]})
	}
	if m.draft.err != nil {
		return fmt.Errorf("partition %d: %w", m.partition, m.draft.err)
	}
	if step.Relink || seal.Sealed != m.sealed {
		return replica.ErrReopen
	}
	return nil
}

func (m *Machine) flushSeal(w replica.Writer) {
	draft := m.draft.recovery
	if draft.stepped {
		w.Set([]byte(keySeal), wire.Marshal(m.draft.seal))
	}
	if draft.rebuilt != nil {
		w.Set(RestoredRecord(max(draft.rebuilt.At, m.draft.clock.now)))
		w.Set([]byte(keyEpoch), wire.Marshal(draft.rebuilt.Epoch))
		for i, e := range draft.renamed {
			w.Set(eventKey(draft.rebuilt.Committed+1+uint64(i)), wire.Marshal(e))
		}
	}
	if draft.relinked {
		w.DeleteRange([]byte{keyMessage}, []byte{keyMessage + 1})
		count := uint64(m.draft.seal.Attempt) << 32
		for peer := range m.set.Partitions() {
			if peer != m.partition {
				w.Set(linkKey(peer), wire.Marshal(link{Peer: peer, Emitted: count, Trimmed: count, Received: count}))
			}
		}
	}
}

func (m *Machine) loadSeal() (err error) {
	m.draft.seal, err = ReadSeal(m.disk)
	m.sealed = m.draft.seal.Sealed
	return err
}
