package partition

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// maxPruned bounds one prune command: for each class, its entries of the index,
// and the keys under their prefixes.
const maxPruned = 2000

// retention is a class of keys that one setting keeps. Its number is stored.
// Events need no class: they are in order of time already.
type retention byte

const (
	retainTrails retention = iota
	retainReceipts
	retentions
)

// An entry of the index is keyExpiry, class, time, scope, and then its target.
const (
	scopeKey    = 'k'
	scopePrefix = 'p'
	expiryHead  = 1 + 1 + 8 + 1
)

// Cutoffs says, for each thing that expires, the time up to which it has.
type Cutoffs struct{ Now, Events, Trails, Receipts int64 }

// prune names every key to delete. A replica cannot look for them itself, since
// what its disk holds depends on where its batches happen to end.
type prune struct {
	Due []dueEntry `cbor:"1,keyasint,omitempty"`
	// Events are dropped up to and including this number.
	Events uint64 `cbor:"2,keyasint,omitempty"`
	// Sent is how far the leader's sink has come, or nil if it has none.
	Sent *uint64 `cbor:"3,keyasint,omitempty"`
}

type dueEntry struct {
	Entry []byte   `cbor:"1,keyasint"`
	Keys  [][]byte `cbor:"2,keyasint,omitempty"` // those under a prefix
	// More says that the prefix has other keys too, so the entry stays.
	More bool `cbor:"3,keyasint,omitempty"`
}

// expiryDraft is the draft's changes to the index, and what it has pruned.
type expiryDraft struct {
	marked, pruned map[string]bool // by disk key
}

// expireKey has the key deleted once the class's retention has passed from now.
func (d *draft) expireKey(class retention, key []byte) {
	delete(d.expiry.pruned, string(key)) // it is in use again
	d.markExpiring(class, scopeKey, key)
}

// markExpiring adds an entry to the index. With scopePrefix it covers all the keys that begin with target when it is due.
func (d *draft) markExpiring(class retention, scope byte, target []byte) {
	entry := string(slices.Concat(expiryAt(class, d.clock.now), []byte{scope}, target))
	delete(d.expiry.pruned, entry)
	include(&d.expiry.marked, entry)
}

func include(set *map[string]bool, key string) {
	if *set == nil {
		*set = map[string]bool{}
	}
	(*set)[key] = true
}

func expiryAt(class retention, at int64) []byte {
	return binary.BigEndian.AppendUint64([]byte{keyExpiry, byte(class)}, uint64(max(at, 0)))
}

// PruneCommand encodes one bounded step of deleting what has expired, or returns
// nil if nothing has. With hasSink, events that go unsent are counted. The reply
// is how many those were, as a uint64.
func (m *Machine) PruneCommand(until Cutoffs, hasSink bool) ([]byte, error) {
	var p prune
	for class, cutoff := range [retentions]int64{retainTrails: until.Trails, retainReceipts: until.Receipts} {
		// Starting where the last step ended skips the tombstones that it left.
		due, err := m.due(retention(class), m.prunedTo[class].Load(), cutoff)
		if from, to := m.misdated(cutoff, until.Now); due == nil && err == nil {
			due, err = m.due(retention(class), from+1, to)
		}
		if err != nil {
			return nil, m.readError(err)
		}
		p.Due = append(p.Due, due...)
	}
	var err error
	if p.Events, err = m.LastEventBy(until.Events, until.Now); err != nil || p.Events == 0 && p.Due == nil {
		return nil, m.readError(err)
	}
	if hasSink {
		p.Sent = new(m.Feed().Sent)
	}
	return wire.Marshal(command{Prune: &p}), m.readError(nil)
}

func (m *Machine) due(class retention, from, cutoff int64) ([]dueEntry, error) {
	if cutoff < from {
		return nil, nil
	}
	var due []dueEntry
	err := m.disk.Scan(expiryAt(class, from), expiryAt(class, cutoff+1), func(entry, _ []byte) bool {
		due = append(due, dueEntry{Entry: bytes.Clone(entry)})
		return len(due) < maxPruned
	})
	for i, keys := 0, 0; i < len(due) && err == nil; i++ {
		if keys >= maxPruned {
			return due[:i], nil
		}
		if e := &due[i]; e.Entry[expiryHead-1] == scopePrefix {
			prefix := e.Entry[expiryHead:]
			err = m.disk.Scan(prefix, afterPrefix(prefix), func(key, _ []byte) bool {
				if e.More = keys+len(e.Keys) == maxPruned; !e.More {
					e.Keys = append(e.Keys, bytes.Clone(key))
				}
				return !e.More
			})
			keys += len(e.Keys)
		}
	}
	return due, err
}

// afterPrefix is the first key past all that begin with prefix, whose first byte is a letter.
func afterPrefix(prefix []byte) []byte {
	end := bytes.Clone(prefix)
	for end[len(end)-1] == 0xFF {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

// prune runs on the Raft loop, and returns how many events it dropped unsent.
func (d *draft) prune(p *prune) uint64 {
	for _, e := range p.Due {
		if !d.isMarked(e.Entry) {
			continue // a repeated command must not delete a key that is in use again
		}
		keys := e.Keys
		if !e.More {
			keys = append(keys, e.Entry)
		}
		if e.Entry[expiryHead-1] == scopeKey {
			keys = append(keys, e.Entry[expiryHead:])
		}
		d.remove(keys...)
		if at := int64(binary.BigEndian.Uint64(e.Entry[2:])); at <= d.clock.now {
			d.machine.prunedTo[e.Entry[1]].Store(at)
		}
	}
	return d.pruneEvents(p)
}

func (d *draft) isMarked(entry []byte) bool {
	if d.expiry.pruned[string(entry)] {
		return false
	}
	if d.expiry.marked[string(entry)] {
		return true
	}
	value, err := d.machine.disk.Get(entry)
	d.fail(err)
	return value != nil
}

func (d *draft) flushExpiry(w replica.Writer) {
	for entry := range d.expiry.marked {
		w.Set([]byte(entry), []byte{wire.Version})
	}
	// One by one, because many small range deletions slow every read in Pebble.
	for key := range d.expiry.pruned {
		w.Delete([]byte(key))
	}
}
