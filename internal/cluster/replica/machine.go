package replica

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hailring/hailring/internal/cluster/store"
)

// Machine is a partition's replicated state. Its methods are called one at a time,
// but Apply and Flush may run beside those of other partitions' machines. All
// partitions wait for each call, so none may wait for anything but a read.
type Machine interface {
	// Apply runs a committed command, deterministically. The reply is needed
	// only if wantReply is set. A panic halts the replica, and so does an error
	// other than ErrReopen or a *Refusal.
	Apply(command []byte, wantReply bool) (reply []byte, err error)
	// Flush writes what the commands since the last Flush have changed. It is
	// stored atomically with the applied index, within a few seconds; a crash
	// before then has the commands applied again. It must not use the Reader.
	Flush(w Writer) error
	// Published says that the Reader now sees those writes. Proposers get their
	// replies after it.
	Published()
	// Close says that the replica was removed, that a snapshot replaces its
	// state, or that the node is stopping.
	Close()
}

// Writer changes a partition's keys. It copies its arguments.
type Writer interface {
	Set(key, value []byte)
	// SetLater is Set for a record that may well change before it is stored or read.
	// encode must give the same whenever it runs, on any goroutine. isNew promises
	// that the key is absent, so that a Delete soon after leaves no trace.
	SetLater(key []byte, isNew bool, encode func() []byte)
	Delete(key []byte)
	// DeleteRange deletes from start up to, but not including, end.
	DeleteRange(start, end []byte)
}

// Reader reads a partition's published keys, from any goroutine.
type Reader interface {
	// Get copies a key's value, or gives nil if there is none.
	Get(key []byte) ([]byte, error)
	// Scan visits keys in order, from start up to but not including end (nil for
	// no bound), until visit returns false. The slices last only for that call.
	Scan(start, end []byte, visit func(key, value []byte) bool) error
	// ScanBack is Scan from the last key to the first.
	ScanBack(start, end []byte, visit func(key, value []byte) bool) error
}

type stateWriter struct {
	batch  *pebble.Batch
	prefix []byte
}

// A batch without an index cannot fail before it is committed.

func (w stateWriter) Set(key, value []byte) {
	op := w.batch.SetDeferred(len(w.prefix)+len(key), len(value))
	copy(op.Key[copy(op.Key, w.prefix):], key)
	copy(op.Value, value)
	_ = op.Finish()
}

func (w stateWriter) SetLater(key []byte, _ bool, encode func() []byte) { w.Set(key, encode()) }

func (w stateWriter) Delete(key []byte) {
	_ = w.batch.Delete(slices.Concat(w.prefix, key), nil)
}

func (w stateWriter) DeleteRange(start, end []byte) {
	_ = w.batch.DeleteRange(slices.Concat(w.prefix, start), slices.Concat(w.prefix, end), nil)
}

// stateReader serves one Machine, and fails once that machine is closed, so
// that nobody mixes its memory with the keys of a later snapshot.
type stateReader struct {
	db        pebble.Reader
	partition int
	prefix    []byte
	unsaved   unsaved // overlays db
	// active counts reads in every partition, which must end before the database closes.
	active *sync.WaitGroup

	mu     sync.Mutex
	closed bool
}

func (r *stateReader) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

func (r *stateReader) begin() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return &NotLeaderError{Partition: r.partition}
	}
	r.active.Add(1)
	return nil
}

// end fails a read during which the machine was closed.
func (r *stateReader) end(err *error) {
	r.active.Done()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		*err = &NotLeaderError{Partition: r.partition}
	}
}

func (r *stateReader) Get(key []byte) (value []byte, err error) {
	if err := r.begin(); err != nil {
		return nil, err
	}
	defer r.end(&err)
	if c, changed := r.unsaved.get(key); changed {
		return bytes.Clone(c.bytes()), nil
	}
	return store.Get(r.db, slices.Concat(r.prefix, key))
}

func (r *stateReader) Scan(start, end []byte, visit func(key, value []byte) bool) error {
	return r.scan(keyRange{start, end}, false, visit)
}

func (r *stateReader) ScanBack(start, end []byte, visit func(key, value []byte) bool) error {
	return r.scan(keyRange{start, end}, true, visit)
}

// scan merges the saved keys with the unsaved changes, as both were at one moment.
func (r *stateReader) scan(keys keyRange, back bool, visit func(key, value []byte) bool) (err error) {
	if err := r.begin(); err != nil {
		return err
	}
	defer r.end(&err)
	bounds := &pebble.IterOptions{LowerBound: slices.Concat(r.prefix, keys.start), UpperBound: prefixEnd(r.prefix)}
	if keys.end != nil {
		bounds.UpperBound = slices.Concat(r.prefix, keys.end)
	}
	r.unsaved.mu.RLock()
	changes, cleared := r.unsaved.within(keys), r.unsaved.cleared
	iter, err := r.db.NewIter(bounds)
	r.unsaved.mu.RUnlock()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, iter.Close()) }()

	first, next, direction := iter.First, iter.Next, 1
	if back {
		first, next, direction = iter.Last, iter.Prev, -1
		slices.Reverse(changes)
	}
	for saved := first(); saved || len(changes) > 0 && iter.Error() == nil; {
		var key []byte
		if saved {
			key = iter.Key()[len(r.prefix):]
		}
		if len(changes) > 0 && (!saved || direction*bytes.Compare([]byte(changes[0].key), key) <= 0) {
			c := changes[0]
			if changes = changes[1:]; !c.deletes() && !visit([]byte(c.key), c.bytes()) {
				return nil
			}
			if saved && c.key == string(key) {
				saved = next()
			}
			continue
		}
		value, err := iter.ValueAndErr()
		if err != nil || !anyHolds(cleared, key) && !visit(key, value) {
			return err
		}
		saved = next()
	}
	return nil
}
