package partition

import (
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// layout says how one kind of record is stored.
type layout[T any] struct {
	prefix byte
	// write, if set, stores a record under prefix in place of a plain Set.
	write func(w replica.Writer, key []byte, record *T)
	// isLive, if set, picks the records that are also kept in memory. They are stored
	// under livePrefix, and hide any older copy under prefix, which so need not be deleted.
	isLive     func(*T) bool
	livePrefix byte
}

// table holds the records of one kind, by id.
type table[T any] struct {
	layout[T]
	draft   *draft
	changed map[string]*T // since the last Published; the Raft loop's alone
	live    map[string]*T // under mu, which the Raft loop, its only writer, need not take to read
}

func (t *table[T]) declare(d *draft, l layout[T]) part {
	*t = table[T]{layout: l, draft: d, changed: map[string]*T{}, live: map[string]*T{}}
	p := part{flush: t.flush, reset: func() { renew(&t.changed) }}
	if l.isLive != nil {
		p.load, p.publish = t.load, t.publish
	}
	return p
}

// cached is get without the disk.
func (t *table[T]) cached(id string) *T {
	if record := t.changed[id]; record != nil {
		return record
	}
	return t.live[id]
}

// get is the record as the Raft loop sees it, or nil.
func (t *table[T]) get(id string) *T {
	if record := t.cached(id); record != nil {
		return record
	}
	k := key(t.prefix, id)
	if t.draft.expiry.pruned[string(k)] {
		return nil
	}
	record, err := read[T](t.draft.machine.disk, k)
	t.draft.fail(err)
	return record
}

// inMemory is the published record if it is live, else nil. Any goroutine may call it.
func (t *table[T]) inMemory(id string) *T {
	t.draft.machine.mu.RLock()
	defer t.draft.machine.mu.RUnlock()
	return t.live[id]
}

// published is inMemory with the disk behind it. A record is on disk before it leaves memory, so none is missed.
func (t *table[T]) published(id string) (record *T, err error) {
	m := t.draft.machine
	if record = t.inMemory(id); record == nil {
		record, err = read[T](m.disk, key(t.prefix, id))
	}
	return record, m.readError(err)
}

func (t *table[T]) load() error {
	return scan(t.draft.machine.disk, []byte{t.livePrefix}, []byte{t.livePrefix + 1}, func(key []byte, record *T) bool {
		t.live[string(key[1:])] = record
		return true
	})
}

func (t *table[T]) flush(w replica.Writer) {
	for id, record := range t.changed {
		if t.isLive != nil {
			if t.isLive(record) {
				setLater(w, key(t.livePrefix, id), t.live[id] == nil, record)
				continue
			}
			w.Delete(key(t.livePrefix, id))
		}
		if t.write != nil {
			t.write(w, key(t.prefix, id), record)
		} else {
			w.Set(key(t.prefix, id), wire.Marshal(record))
		}
	}
}

func (t *table[T]) publish() {
	for id, record := range t.changed {
		if t.isLive(record) {
			t.live[id] = record
		} else {
			delete(t.live, id)
		}
	}
}
