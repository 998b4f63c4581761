package partition

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// The change feed lists the records that regions share, each once, in the order of
// their last changes. So it needs no retention, and a new reader gets the whole state.

// maxChangesScanned bounds the index entries that one read of the feed looks at.
const maxChangesScanned = 4096

// ChangeMark is a place in a partition's change feed. The zero mark is before it all.
type ChangeMark struct {
	// Seq is the time of a change in microseconds, or just above the one before.
	Seq uint64 `cbor:"1,keyasint,omitempty"`
	// Restored is the partition's RestoredAt. A mark from before another restore or recovery counts as zero.
	Restored int64 `cbor:"2,keyasint,omitempty"`
}

// ChangeRun is a stretch of a partition's change feed.
type ChangeRun struct {
	Entries []dispatch.Entry `cbor:"1,keyasint,omitempty"`
	Next    ChangeMark       `cbor:"2,keyasint,omitzero"`
	More    bool             `cbor:"3,keyasint,omitempty"`
}

func changeKey(seq uint64) []byte { return binary.BigEndian.AppendUint64([]byte{keyChange}, seq) }

// Changes reads about most of the entries that follow a mark, or only the standings and
// keys among them. If there are none, it reads only memory.
func (m *Machine) Changes(after ChangeMark, most int, onlyStandings bool) (ChangeRun, error) {
	m.mu.RLock()
	head := m.changes
	m.mu.RUnlock()
	if after.Restored != head.Restored {
		after = ChangeMark{Restored: head.Restored}
	}
	run := ChangeRun{Next: after}
	if after.Seq >= head.Seq {
		return run, m.readError(nil)
	}
	var records [][]byte
	scanned := 0
	err := m.disk.Scan(changeKey(after.Seq+1), changeKey(head.Seq+1), func(key, record []byte) bool {
		if run.More = len(records) >= most || scanned == maxChangesScanned; run.More {
			return false
		}
		scanned, run.Next.Seq = scanned+1, binary.BigEndian.Uint64(key[1:])
		if !onlyStandings || record[0] == keyStanding || record[0] == keyKeyring {
			records = append(records, bytes.Clone(record))
		}
		return true
	})
	if !run.More {
		run.Next = head
	}
	// An erasure must not arrive before its key, which a later key may have moved to a later run.
	if run.More && slices.ContainsFunc(records, func(record []byte) bool { return record[0] == keyStanding }) {
		records = slices.Insert(records, 0, key(keyKeyring, sharedKeys))
	}
	for i := 0; err == nil && i < len(records); i++ {
		run.Entries, err = m.appendEntries(run.Entries, records[i])
	}
	return run, m.readError(err)
}

// appendEntries adds nothing for a record that has just been deleted.
func (m *Machine) appendEntries(entries []dispatch.Entry, record []byte) (_ []dispatch.Entry, err error) {
	switch record[0] {
	case keyProfile:
		var p *dispatch.Profile
		if p, err = read[dispatch.Profile](m.disk, record); p != nil {
			entries = append(entries, dispatch.Entry{Profile: p.Shared()})
		}
	case keyStanding:
		var s *dispatch.Standing
		if s, err = read[dispatch.Standing](m.disk, record); s != nil {
			entries = append(entries, dispatch.Entry{Standing: s})
		}
	case keyFreeDriver:
		var d *dispatch.Driver
		if d, err = m.Driver(string(record[1:])); d != nil && d.Residence != nil {
			entries = append(entries, dispatch.Entry{Resident: &dispatch.Resident{DriverID: d.ID, Residence: d.Residence}})
		}
	case keyKeyring:
		var ring *dispatch.Keyring
		if ring, err = read[dispatch.Keyring](m.disk, record); ring != nil {
			for _, k := range *ring {
				entries = append(entries, dispatch.Entry{Key: &k})
			}
		}
	}
	return entries, err
}

// The rest runs on the Raft loop.

// move takes a record from one place in the feed to another. Zero is no place.
type move struct{ from, to uint64 }

// listChange puts a record, named by its key, at the end of the feed.
func (d *draft) listChange(record []byte) {
	d.changes.Seq = max(d.changes.Seq+1, uint64(d.clock.now)*1000)
	d.moveChange(record, d.changes.Seq)
}

func (d *draft) unlistChange(record []byte) { d.moveChange(record, 0) }

func (d *draft) moveChange(record []byte, to uint64) {
	m, moved := d.moves[string(record)]
	if !moved {
		stored, err := read[uint64](d.machine.disk, key(keyChangeOf, string(record)))
		if d.fail(err); stored != nil {
			m.from = *stored
		}
	}
	if d.moves == nil {
		d.moves = map[string]move{}
	}
	d.moves[string(record)] = move{m.from, to}
}

func (d *draft) flushChanges(w replica.Writer) {
	for record, m := range d.moves {
		if m.from != 0 {
			w.Delete(changeKey(m.from))
		}
		if m.to == 0 {
			w.Delete(key(keyChangeOf, record))
			continue
		}
		w.Set(changeKey(m.to), []byte(record))
		w.Set(key(keyChangeOf, record), wire.Marshal(m.to))
	}
	if d.changes != d.machine.changes {
		w.Set([]byte{keyChangeOf}, wire.Marshal(d.changes.Seq))
	}
}

func (m *Machine) loadChanges() error {
	seq, err := read[uint64](m.disk, []byte{keyChangeOf})
	restored, restoredErr := m.RestoredAt()
	m.changes = ChangeMark{Seq: *cmp.Or(seq, new(uint64)), Restored: restored}
	m.draft.changes = m.changes
	return cmp.Or(err, restoredErr)
}
