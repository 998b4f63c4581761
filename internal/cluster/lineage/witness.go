package lineage

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/store"
)

// The keys. A count changes at every sync, so it is stored apart from the runs.
//
//	w c NODE  the history's Written
//	w r NODE  the history
const (
	countPrefix   = "wc"
	historyPrefix = "wr"
	historyEnd    = "ws"
	refusalRecord = "refusal"
)

// ErrOldCopy is wrapped by the error with which a node refuses its own directory.
var ErrOldCopy = errors.New("is an old or second copy")

// Witness holds a node's own history, and what it knows of every other node's. It is
// safe for concurrent use.
type Witness struct {
	self  string
	dir   string
	store *store.Store

	mu        sync.Mutex
	histories map[string]history // by node; this node's holds only what is durable
	digest    uint64             // of the histories, apart from their counts
	heard     map[string]contact // by node
	renewRun  bool               // at the next Commit
	unsaved   map[string]bool    // by node: true if more than the count has changed
	forked    []string           // replaced, never changed
	refused   map[string]Refusal // by node
}

// Open loads the histories, and durably starts a new run of this node's. It fails if
// the directory has ever been refused, since the witness may be down by now.
func Open(s *store.Store, dir, self string) (*Witness, error) {
	w := &Witness{
		self: self, dir: dir, store: s,
		histories: map[string]history{}, heard: map[string]contact{}, unsaved: map[string]bool{}, refused: map[string]Refusal{},
	}
	witness, err := store.LoadLocal[string](s, refusalRecord)
	if err != nil {
		return nil, err
	}
	if witness != nil {
		return nil, w.refusal(*witness)
	}
	if err := w.load(); err != nil {
		return nil, fmt.Errorf("data directory %s: %w", dir, err)
	}
	w.set(self, w.histories[self].started(newToken()))
	batch := s.DB.NewBatch()
	defer batch.Close()
	w.Save(batch)
	return w, batch.Commit(pebble.Sync)
}

// newToken asks the kernel, which reseeds when a machine is resumed. A generator in memory would repeat itself.
func newToken() uint64 {
	var token [8]byte
	_, _ = rand.Read(token[:]) // it never fails
	return binary.BigEndian.Uint64(token[:])
}

// Pardon lets a refused directory open again. It must do so under a new node id.
func Pardon(s *store.Store) error { return store.DeleteLocal(s, refusalRecord) }

// Refused reports whether the directory has been found to be an old or second copy.
func Refused(s *store.Store) (bool, error) {
	witness, err := store.LoadLocal[string](s, refusalRecord)
	return witness != nil, err
}

func (w *Witness) load() error {
	iter, err := w.store.DB.NewIter(&pebble.IterOptions{LowerBound: []byte(historyPrefix), UpperBound: []byte(historyEnd)})
	if err != nil {
		return err
	}
	for iter.First(); iter.Valid(); iter.Next() {
		node := string(iter.Key()[len(historyPrefix):])
		h, err := wire.Unmarshal[history](iter.Value())
		written, countErr := store.Load[uint64](w.store.DB, []byte(countPrefix+node))
		if err = cmp.Or(err, countErr); err != nil {
			return errors.Join(err, iter.Close())
		}
		if written != nil {
			h.Written = *written
		}
		w.set(node, h)
	}
	clear(w.unsaved)
	return iter.Close()
}

// set needs mu.
func (w *Witness) set(node string, h history) {
	old := w.histories[node]
	reshaped := h.lastRun() != old.lastRun() || h.Forked != old.Forked
	if !reshaped && h.Written == old.Written {
		return
	}
	w.histories[node], w.unsaved[node] = h, reshaped || w.unsaved[node]
	if reshaped {
		w.digest ^= digestOf(node, old) ^ digestOf(node, h)
	}
	if h.Forked && !old.Forked {
		w.forked = slices.Concat(w.forked, []string{node})
	}
}

// learn merges what a peer knows. It needs mu.
func (w *Witness) learn(from string, histories map[string]history) error {
	for node, h := range histories {
		if node != w.self {
			w.set(node, merge(w.histories[node], h))
		}
	}
	if own, seen := w.histories[w.self], histories[w.self]; !own.includes(merge(own, seen)) {
		return w.refuse(from)
	}
	return nil
}

// Forked lists the nodes of which two copies have both taken part in Raft. Replicas
// that shared a group with one may hold different entries at the same index.
func (w *Witness) Forked() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.forked
}

// Save adds to a batch what has been learnt since the last call.
func (w *Witness) Save(batch *pebble.Batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for node, reshaped := range w.unsaved {
		h := w.histories[node]
		if reshaped {
			_ = batch.Set([]byte(historyPrefix+node), wire.Marshal(h), nil) // fails only with an index
		}
		_ = batch.Set([]byte(countPrefix+node), wire.Marshal(h.Written), nil)
	}
	clear(w.unsaved)
}

// Commit syncs a batch of Raft writes and counts it. No peer hears of the new count
// before it is durable, or a crash would look like an old copy. One goroutine may call it.
func (w *Witness) Commit(batch *pebble.Batch) error {
	w.Save(batch)
	w.mu.Lock()
	own, renew := w.histories[w.self], w.renewRun
	w.renewRun = false
	w.mu.Unlock()
	if renew {
		own = own.started(newToken())
		_ = batch.Set([]byte(historyPrefix+w.self), wire.Marshal(own), nil)
	}
	own.Written = own.count() + 1
	_ = batch.Set([]byte(countPrefix+w.self), wire.Marshal(own.Written), nil)
	if err := batch.Commit(pebble.Sync); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.set(w.self, own)
	delete(w.unsaved, w.self)
	return nil
}

func (w *Witness) refuse(witness string) error {
	return cmp.Or(store.SaveLocal(w.store, refusalRecord, witness), w.refusal(witness))
}

func (w *Witness) refusal(witness string) error {
	return fmt.Errorf("data directory %s %w: node %s has seen node %s get further. If that node runs elsewhere, delete this copy; "+
		"otherwise move it aside, start on an empty directory, and run: hailring decommission %[4]s", w.dir, ErrOldCopy, witness, w.self)
}
