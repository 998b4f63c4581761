package replica

import (
	"bytes"
	"maps"
	"slices"
	"sync"
)

// changeOverhead is about what a change takes in memory besides its key and value.
const changeOverhead = 256

// unsaved is what a machine has written since its state was last saved. The log
// can rebuild it, so it waits in memory, where a record that changes again, or
// is deleted, costs Pebble nothing. It is the Writer of the loop, which holds mu
// for a whole Flush.
type unsaved struct {
	mu      sync.RWMutex
	cleared []keyRange // deleted before any of the changes were made
	changes map[string]change
	size    int
}

// change sets a key or, with neither value nor encode, deletes it.
type change struct {
	value  []byte
	encode func() []byte
	isNew  bool // the saved state lacks the key
}

func (c change) deletes() bool { return c.value == nil && c.encode == nil }

// bytes is nil for a deletion. The caller must not change it.
func (c change) bytes() []byte {
	if c.encode != nil {
		return c.encode()
	}
	return c.value
}

type keyedChange struct {
	key string
	change
}

// keyRange runs from start up to, but not including, end. A nil end is no bound.
type keyRange struct{ start, end []byte }

func (r keyRange) holds(key string) bool {
	return key >= string(r.start) && (r.end == nil || key < string(r.end))
}

func anyHolds(ranges []keyRange, key []byte) bool {
	return slices.ContainsFunc(ranges, func(r keyRange) bool { return r.holds(string(key)) })
}

func (u *unsaved) Set(key, value []byte) { u.put(key, change{value: append([]byte{}, value...)}) }
func (u *unsaved) Delete(key []byte)     { u.put(key, change{}) }

func (u *unsaved) SetLater(key []byte, isNew bool, encode func() []byte) {
	u.put(key, change{encode: encode, isNew: isNew})
}

func (u *unsaved) DeleteRange(start, end []byte) {
	r := keyRange{bytes.Clone(start), append([]byte{}, end...)}
	maps.DeleteFunc(u.changes, func(key string, _ change) bool { return r.holds(key) })
	u.cleared = append(u.cleared, r)
}

func (u *unsaved) put(key []byte, c change) {
	if earlier, ok := u.changes[string(key)]; ok {
		c.isNew = earlier.isNew
		u.size -= changeOverhead + len(key) + len(earlier.value)
	}
	if c.isNew && c.deletes() {
		delete(u.changes, string(key))
		return
	}
	if u.changes == nil {
		u.changes = map[string]change{}
	}
	u.changes[string(key)] = c
	u.size += changeOverhead + len(key) + len(c.value)
}

// get reports whether the key has changed, and if so how.
func (u *unsaved) get(key []byte) (change, bool) {
	u.mu.RLock()
	defer u.mu.RUnlock()
	c, changed := u.changes[string(key)]
	return c, changed || anyHolds(u.cleared, key)
}

// within lists the changes in a range, in order. It needs mu, except on the loop.
func (u *unsaved) within(r keyRange) (found []keyedChange) {
	var keys []string
	for key := range u.changes {
		if r.holds(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	found = make([]keyedChange, len(keys))
	for i, key := range keys {
		found[i] = keyedChange{key, u.changes[key]}
	}
	return found
}

func (u *unsaved) writeTo(w stateWriter) {
	for _, r := range u.cleared {
		w.DeleteRange(r.start, r.end)
	}
	for _, c := range u.within(keyRange{}) { // Pebble inserts keys faster in order
		if c.deletes() {
			w.Delete([]byte(c.key))
		} else {
			w.Set([]byte(c.key), c.bytes())
		}
	}
}

// forget drops the changes, once the batch given to writeTo is committed.
func (u *unsaved) forget() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.size > 2*saveBytes { // a map never shrinks
		u.changes = nil
	}
	clear(u.changes)
	u.cleared, u.size = nil, 0
}
