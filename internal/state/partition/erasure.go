package partition

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// ErasureStage is how far this cluster has come with an erasure. The numbers are stored.
type ErasureStage uint8

// The stages. A swept erasure is done once no partition has the person frozen.
const (
	ErasurePending  ErasureStage = 0
	ErasureDeferred ErasureStage = 1
	ErasureSwept    ErasureStage = 2
	ErasureDone     ErasureStage = 3
)

// Erasure is this cluster's part of a person's latest erasure. Partition 0 begins one in
// the commit that raises a Standing's ErasedAt, whichever region that comes from.
type Erasure struct {
	Hash dispatch.PersonHash `cbor:"1,keyasint"`
	// Generation is the Standing's ErasedAt.
	Generation int64        `cbor:"2,keyasint"`
	Stage      ErasureStage `cbor:"3,keyasint,omitempty"`
	// Obstacle is why it is deferred.
	Obstacle dispatch.Refusal `cbor:"4,keyasint,omitzero"`
	// Revision counts the record's changes.
	Revision int64 `cbor:"5,keyasint"`
	// Events is how many events have listed the trips of that Sweep.
	Sweep  uint64 `cbor:"6,keyasint,omitempty"`
	Events int    `cbor:"7,keyasint,omitempty"`
	DoneAt int64  `cbor:"8,keyasint,omitempty"`
}

// ErasureUpdate replaces an Erasure, if that still has the same Revision, and may emit an event with it.
type ErasureUpdate struct {
	Erasure  Erasure               `cbor:"1,keyasint"`
	Announce *dispatch.ErasedTrips `cbor:"2,keyasint,omitempty"`
}

// erasureCommand is of Version3. One field after Replaces is set.
type erasureCommand struct {
	At       int64            `cbor:"1,keyasint,omitempty"`
	Replaces uint64           `cbor:"6,keyasint,omitempty"` // the Version that Freeze follows
	Freeze   *dispatch.Freeze `cbor:"2,keyasint,omitempty"`
	Updates  []ErasureUpdate  `cbor:"3,keyasint,omitempty"`
	Scrub    *scrub           `cbor:"4,keyasint,omitempty"`
	Expire   []expiredTrip    `cbor:"5,keyasint,omitempty"`
}

func (c erasureCommand) encode() []byte { return wire.Marshal(command{Erasure: &c}) }

// FreezeCommand encodes replacing a partition's freeze, if that still has the version. The reply is a bool that says if it did.
func FreezeCommand(version uint64, f dispatch.Freeze) []byte {
	return erasureCommand{Replaces: version, Freeze: &f}.encode()
}

// UpdateErasuresCommand encodes a command for partition 0.
func UpdateErasuresCommand(now int64, updates []ErasureUpdate) []byte {
	return erasureCommand{At: now, Updates: updates}.encode()
}

// erasing is a partition's freeze, and how far its sweep has come.
type erasing struct {
	Freeze dispatch.Freeze `cbor:"1,keyasint"`
	Cursor sweepCursor     `cbor:"2,keyasint,omitzero"`
}

// Freeze is this replica's. Do not change it.
func (m *Machine) Freeze() *dispatch.Freeze { return &m.erasing.Load().Freeze }

// Erasure is partition 0's record for a hash, or nil.
func (m *Machine) Erasure(h dispatch.PersonHash) (*Erasure, error) {
	return m.erasures.published(hashID(h))
}

// Erasures lists those of partition 0 that are not done, oldest first.
func (m *Machine) Erasures() []*Erasure {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Values(m.erasures.live), func(a, b *Erasure) int {
		return cmp.Or(cmp.Compare(a.Generation, b.Generation), bytes.Compare(a.Hash[:], b.Hash[:]))
	})
}

// HashKeys is partition 0's keyring.
func (m *Machine) HashKeys() (dispatch.Keyring, error) {
	ring, err := m.keyrings.published(sharedKeys)
	return *cmp.Or(ring, new(dispatch.Keyring)), err
}

// The rest runs on the Raft loop.

func (d *draft) Freeze() *dispatch.Freeze { return &d.erasing.Freeze }

// beginErasure runs with each change of a Standing.
func (d *draft) beginErasure(s *dispatch.Standing) {
	if e := *cmp.Or(d.erasures.get(hashID(s.Hash)), &Erasure{}); s.ErasedAt > e.Generation {
		d.erasures.changed[hashID(s.Hash)] = &Erasure{Hash: s.Hash, Generation: s.ErasedAt, Revision: e.Revision + 1, Sweep: e.Sweep, Events: e.Events}
	}
}

func (m *Machine) erase(c *erasureCommand) (applied bool) {
	d := &m.draft
	d.books.version = dispatch.Version3
	d.SetClock(max(c.At, d.Clock()))
	switch {
	case c.Freeze != nil:
		return d.freeze(c.Replaces, c.Freeze)
	case c.Scrub != nil:
		m.scrub(c.Scrub)
	}
	d.expireTrips(c.Expire)
	for _, u := range c.Updates {
		e := u.Erasure
		if stored := d.erasures.get(hashID(e.Hash)); stored == nil || stored.Revision != e.Revision {
			continue
		}
		e.Revision++
		if d.erasures.changed[hashID(e.Hash)] = &e; u.Announce != nil {
			d.Emit(dispatch.Event{Kind: dispatch.EventPersonErased, RecordID: e.Hash.String(), Number: e.Revision, Erased: u.Announce})
		}
	}
	return true
}

func (d *draft) freeze(replaces uint64, f *dispatch.Freeze) bool {
	was := d.erasing
	if was.Freeze.Version != replaces {
		return false
	}
	if d.erasing = (&erasing{Freeze: *f}); f.Sweep == was.Freeze.Sweep {
		d.erasing.Cursor = was.Cursor
	} else if was.Freeze.Sweep != 0 {
		d.rewrites = append(d.rewrites, func(w replica.Writer) { w.DeleteRange([]byte{keyScrubbed}, []byte{keyScrubbed + 1}) })
	}
	return true
}

// erasureParts come after the parts whose keys a sweep replaces.
func (m *Machine) erasureParts() []part {
	d := &m.draft
	unfinished := func(e *Erasure) bool { return e.Stage != ErasureDone }
	return []part{
		m.erasures.declare(d, layout[Erasure]{prefix: keyErasureDone, livePrefix: keyErasure, isLive: unfinished}),
		{load: m.loadErasing, flush: d.flushErasing, publish: func() { m.erasing.Store(d.erasing) }},
	}
}

func (d *draft) flushErasing(w replica.Writer) {
	if d.erasing != d.machine.erasing.Load() {
		setLater(w, []byte{keyFreeze}, false, d.erasing)
	}
	for _, rewrite := range d.rewrites {
		rewrite(w)
	}
}

func (m *Machine) loadErasing() error {
	stored, err := read[erasing](m.disk, []byte{keyFreeze})
	m.draft.erasing = cmp.Or(stored, &erasing{})
	m.erasing.Store(m.draft.erasing)
	return err
}
