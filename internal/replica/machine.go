package replica

import (
	"errors"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hailring/hailring/internal/store"
)

// Machine is a partition's replicated state. One goroutine calls the machines
// of all partitions, so none of these methods may wait for anything but a read.
type Machine interface {
	// Apply runs a committed command, deterministically. The reply is needed
	// only if wantReply is set. An error stops the node, unless it is ErrReopen
	// or a *Refusal.
	Apply(command []byte, wantReply bool) (reply []byte, err error)
	// Flush writes what the commands since the last Flush have changed. It is
	// stored atomically with the applied index.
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

// end fails a read that the machine's closing overtook.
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
	return store.Get(r.db, slices.Concat(r.prefix, key))
}

func (r *stateReader) Scan(start, end []byte, visit func(key, value []byte) bool) error {
	return r.scan(start, end, (*pebble.Iterator).First, (*pebble.Iterator).Next, visit)
}

func (r *stateReader) ScanBack(start, end []byte, visit func(key, value []byte) bool) error {
	return r.scan(start, end, (*pebble.Iterator).Last, (*pebble.Iterator).Prev, visit)
}

func (r *stateReader) scan(start, end []byte, first, next func(*pebble.Iterator) bool, visit func(key, value []byte) bool) (err error) {
	if err := r.begin(); err != nil {
		return err
	}
	defer r.end(&err)
	bounds := &pebble.IterOptions{LowerBound: slices.Concat(r.prefix, start), UpperBound: prefixEnd(r.prefix)}
	if end != nil {
		bounds.UpperBound = slices.Concat(r.prefix, end)
	}
	iter, err := r.db.NewIter(bounds)
	if err != nil {
		return err
	}
	for ok := first(iter); ok; ok = next(iter) {
		value, err := iter.ValueAndErr()
		if err != nil {
			return errors.Join(err, iter.Close())
		}
		if !visit(iter.Key()[len(r.prefix):], value) {
			break
		}
	}
	return iter.Close()
}
