package backup

import (
	"errors"
	"sync/atomic"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
)

// keyPrefix starts a restore's commands and its one key.
const keyPrefix = partition.KeysEnd

var (
	stateKey = []byte{keyPrefix}

	errSuperseded = fault.New(fault.Conflict, "restore_overtaken", "another restore of this cluster has taken over")
)

type phase uint8

// The numbers are stored and never change.
const (
	open    phase = 0 // the partition serves
	sealed  phase = 1 // it takes no writes, and its records are untouched
	loading phase = 2 // it was found empty, and holds some of a backup
)

// state is a partition's progress in a restore.
type state struct {
	Phase phase `cbor:"1,keyasint,omitempty"`
	// Attempt is the latest restore to have sealed it. No earlier one can change it.
	Attempt uint64 `cbor:"2,keyasint,omitempty"`
	// Restored is set by the restore that opened it.
	Restored *receipt `cbor:"3,keyasint,omitempty"`
	// Cleared keeps a late copy of Clear from deleting what the same attempt has loaded.
	Cleared bool `cbor:"4,keyasint,omitempty"`
}

type receipt struct {
	Checksum digest `cbor:"1,keyasint"`
	// Token comes from the request's idempotency key, and is 0 without one.
	Token uint64 `cbor:"2,keyasint,omitempty"`
}

// command is one step of a restore, and may be applied again. One field besides Attempt is set.
type command struct {
	Attempt uint64 `cbor:"1,keyasint"`
	Seal    bool   `cbor:"2,keyasint,omitempty"`
	// Unseal gives up before anything has changed.
	Unseal bool `cbor:"3,keyasint,omitempty"`
	// Clear deletes what an earlier attempt loaded.
	Clear bool     `cbor:"4,keyasint,omitempty"`
	Load  []record `cbor:"5,keyasint,omitempty"`
	Open  *receipt `cbor:"6,keyasint,omitempty"`
}

func (c command) encode() []byte { return append([]byte{keyPrefix}, wire.Marshal(c)...) }

func readState(disk replica.Reader) (state, error) {
	stored, err := disk.Get(stateKey)
	if stored == nil {
		return state{}, err
	}
	return wire.Unmarshal[state](stored)
}

// Machines opens a node's partition machines, but not while a restore has sealed them.
type Machines struct {
	set    *partition.Set
	disks  []atomic.Pointer[replica.Reader]
	sealed atomic.Int64
}

// NewMachines wraps a set.
func NewMachines(set *partition.Set) *Machines {
	return &Machines{set: set, disks: make([]atomic.Pointer[replica.Reader], set.Partitions())}
}

// Open is partition.Set's, with the commands of a restore added.
func (ms *Machines) Open(p int, disk replica.Reader) (_ replica.Machine, err error) {
	m := &machine{machines: ms}
	if m.state, err = readState(disk); err != nil {
		return nil, err
	}
	ms.disks[p].Store(&disk)
	if m.state.Phase == open {
		m.inner, err = ms.set.Open(p, disk)
		return m, err
	}
	ms.set.Withhold(p)
	ms.sealed.Add(1)
	return m, nil
}

// disk is only for a partition that this node has had a replica of.
func (ms *Machines) disk(p int) replica.Reader { return *ms.disks[p].Load() }

type machine struct {
	machines *Machines
	inner    replica.Machine // nil while sealed
	state    state
	// The next Flush clears, writes the records, and writes the state, in that order.
	clear   bool
	records []record
	changed bool
}

func (m *machine) Apply(data []byte, wantReply bool) ([]byte, error) {
	if len(data) == 0 || data[0] != keyPrefix {
		if m.inner == nil {
			return nil, &replica.Refusal{Err: partition.ErrRestoring}
		}
		return m.inner.Apply(data, wantReply)
	}
	c, err := wire.Unmarshal[command](data[1:])
	if err != nil {
		return nil, err
	}
	before := m.state
	if err := m.step(c); err != nil {
		return nil, err
	}
	m.changed = m.changed || m.state != before
	if (m.state.Phase == open) != (m.inner != nil) {
		return nil, replica.ErrReopen
	}
	return nil, nil
}

func (m *machine) step(c command) error {
	s := &m.state
	if c.Seal && c.Attempt > s.Attempt && s.Restored == nil {
		s.Attempt, s.Phase, s.Cleared = c.Attempt, max(s.Phase, sealed), false
	}
	if c.Attempt != s.Attempt {
		return &replica.Refusal{Err: errSuperseded}
	}
	switch {
	case c.Seal:
	case c.Unseal:
		if s.Phase == sealed {
			s.Phase = open
		}
	case c.Clear:
		if s.Phase != open && !s.Cleared {
			s.Phase, s.Cleared, m.clear, m.records = loading, true, true, nil
		}
	case c.Load != nil:
		if s.Phase == loading {
			m.records = append(m.records, c.Load...)
		}
	case c.Open != nil:
		if s.Phase == loading {
			s.Phase, s.Restored = open, c.Open
		}
	default:
		return errors.New("unknown step of a restore: upgrade this node")
	}
	return nil
}

func (m *machine) Flush(w replica.Writer) error {
	if m.clear {
		w.DeleteRange(nil, []byte{partition.KeysEnd})
	}
	for _, r := range m.records {
		w.Set(r.Key, r.Value)
	}
	if m.changed {
		w.Set(stateKey, wire.Marshal(m.state))
	}
	m.clear, m.records, m.changed = false, nil, false
	if m.inner == nil {
		return nil
	}
	return m.inner.Flush(w)
}

func (m *machine) Published() {
	if m.inner != nil {
		m.inner.Published()
	}
}

func (m *machine) Close() {
	if m.inner != nil {
		m.inner.Close()
	} else {
		m.machines.sealed.Add(-1)
	}
}
