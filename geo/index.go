package geo

import (
	"encoding/binary"
	"hash/maphash"
	"math"
)

// MaxIDBytes is the length of the longest id that an Index holds.
const MaxIDBytes = math.MaxUint8

// ScanStart is the cursor that begins a Scan or an Expire. They are done when
// they return zero.
const ScanStart = math.MaxInt

const (
	pageRows      = 256
	inlineIDBytes = 18
	minSlots      = 64
	// lookupGroup is how many look-ups wait for memory at the same time.
	lookupGroup = 32
)

// Entry is what an Index holds for one id.
type Entry[T any] struct {
	Point  Point
	TimeMs int64
	Value  T
}

// Index holds moving things by id, and finds those nearest to a point.
//
// Entries lie side by side in pages, so if T has no pointers the garbage
// collector has next to nothing to trace. Get, Len, Scan and Nearest may run at the
// same time; Update and Expire need the index to themselves.
type Index[T any] struct {
	seed  maphash.Seed
	pages []*[pageRows]row[T]
	count uint32 // rows 1 to count are in use; row 0 means none
	slots []slot // open addressing with linear probing; the length is a power of two

	longIDs     []byte // the ids that do not fit in their rows
	deadIDBytes int

	roots     map[Shard]uint32
	cells     []cell
	freeCells []uint32

	touched uint32 // keeps the compiler from dropping the loads of prefetch
}

type row[T any] struct {
	Entry[T]
	at    uint32 // its index among the rows of its leaf cell
	depth uint8  // of its leaf cell
	idLen uint8
	id    [inlineIDBytes]byte // the id, or its offset in longIDs
}

type slot struct{ hash, row uint32 }

// NewIndex makes an empty index. A random seed keeps clients from choosing ids
// that collide; no result depends on it.
func NewIndex[T any](seed maphash.Seed) *Index[T] {
	x := &Index[T]{seed: seed, slots: make([]slot, minSlots)}
	x.rebuildCells()
	return x
}

// Len is the number of entries.
func (x *Index[T]) Len() int { return int(x.count) }

// Get finds an id's entry.
func (x *Index[T]) Get(id string) (Entry[T], bool) {
	if r := x.find(id, x.hash(id)); r != 0 {
		return x.row(r).Entry, true
	}
	return Entry[T]{}, false
}

// Update calls change for each id in turn, with its position in ids and its
// entry, or nil if it has none. If change returns true, the entry that it
// returns is stored; its point must be valid. Change must not keep or modify
// old. An id longer than MaxIDBytes panics.
//
// Many ids in one call cost far less than a call for each.
func (x *Index[T]) Update(ids []string, change func(i int, old *Entry[T]) (Entry[T], bool)) {
	var hashes [lookupGroup]uint32
	for start := 0; start < len(ids); start += lookupGroup {
		group := ids[start:min(start+lookupGroup, len(ids))]
		for i, id := range group {
			hashes[i] = x.hash(id)
		}
		x.prefetch(hashes[:len(group)])
		for i, id := range group {
			if r := x.find(id, hashes[i]); r != 0 {
				if entry, store := change(start+i, &x.row(r).Entry); store {
					x.move(r, &entry)
				}
			} else if entry, store := change(start+i, nil); store {
				x.add(id, hashes[i], &entry)
			}
		}
	}
}

// Scan visits up to limit entries and returns the cursor for the next call. The
// index may change between calls: an entry that is there throughout is visited
// at least once.
func (x *Index[T]) Scan(cursor, limit int, visit func(id string, entry Entry[T])) int {
	// Going downwards is what makes that so: a removal only moves a row down.
	r := max(min(cursor, x.Len()), 0)
	for ; r > 0 && limit > 0; r, limit = r-1, limit-1 {
		row := x.row(uint32(r))
		visit(string(x.idOf(row)), row.Entry)
	}
	return r
}

// Expire looks at up to limit entries, removes those dated before fromMs or after
// toMs, and returns the cursor for the next call. Memory is given back as the index
// shrinks.
func (x *Index[T]) Expire(cursor, limit int, fromMs, toMs int64) int {
	r := max(min(cursor, x.Len()), 0)
	for ; r > 0 && limit > 0; r, limit = r-1, limit-1 {
		if at := x.row(uint32(r)).TimeMs; at < fromMs || at > toMs {
			x.remove(uint32(r))
		}
	}
	if r == 0 {
		x.shrink()
	}
	return r
}

func (x *Index[T]) row(r uint32) *row[T] { return &x.pages[r/pageRows][r%pageRows] }

func (x *Index[T]) hash(id string) uint32 { return uint32(maphash.String(x.seed, id)) }

func (x *Index[T]) mask() uint32 { return uint32(len(x.slots) - 1) }

func (x *Index[T]) idOf(r *row[T]) []byte {
	if r.idLen <= inlineIDBytes {
		return r.id[:r.idLen]
	}
	return x.longIDs[binary.LittleEndian.Uint64(r.id[:]):][:r.idLen]
}

// prefetch reads the slots and then the rows of the hashes, in loops whose loads
// do not depend on each other, so that their cache misses overlap.
func (x *Index[T]) prefetch(hashes []uint32) {
	var rows [lookupGroup]uint32
	mask, sum := x.mask(), uint32(0)
	for _, hash := range hashes {
		sum += x.slots[hash&mask].row
	}
	for i, hash := range hashes {
		at := hash & mask
		for x.slots[at].row != 0 && x.slots[at].hash != hash {
			at = (at + 1) & mask
		}
		rows[i] = x.slots[at].row
	}
	for _, r := range rows[:len(hashes)] {
		if r != 0 {
			row := x.row(r)
			sum += uint32(math.Float64bits(row.Point.Lat)) + uint32(row.idLen) + uint32(row.id[inlineIDBytes-1])
		}
	}
	x.touched = sum
}

func (x *Index[T]) find(id string, hash uint32) uint32 {
	mask := x.mask()
	for at := hash & mask; ; at = (at + 1) & mask {
		s := x.slots[at]
		if s.row == 0 || s.hash == hash && string(x.idOf(x.row(s.row))) == id {
			return s.row
		}
	}
}

func (x *Index[T]) add(id string, hash uint32, entry *Entry[T]) {
	if len(id) > MaxIDBytes {
		panic("geo: an id is longer than MaxIDBytes")
	}
	x.count++
	if int(x.count/pageRows) == len(x.pages) {
		x.pages = append(x.pages, new([pageRows]row[T]))
	}
	r := x.row(x.count)
	*r = row[T]{Entry: *entry, idLen: uint8(len(id))}
	if len(id) <= inlineIDBytes {
		copy(r.id[:], id)
	} else {
		binary.LittleEndian.PutUint64(r.id[:], uint64(len(x.longIDs)))
		x.longIDs = append(x.longIDs, id...)
	}
	if x.Len() > len(x.slots)/5*4 {
		x.resizeSlots(2 * len(x.slots))
	}
	x.addSlot(slot{hash, x.count})
	x.insertRow(x.count)
}

// remove fills the hole with the last row, which keeps the pages dense.
func (x *Index[T]) remove(r uint32) {
	hole, last := x.row(r), x.row(x.count)
	x.detachRow(r)
	x.removeSlot(x.slotOf(r))
	if hole.idLen > inlineIDBytes {
		x.deadIDBytes += int(hole.idLen)
	}
	if r != x.count {
		x.slots[x.slotOf(x.count)].row = r
		x.detachRow(x.count)
		*hole = *last
		x.insertRow(r)
	}
	*last = row[T]{}
	x.count--
}

func (x *Index[T]) slotOf(r uint32) uint32 {
	at := uint32(maphash.Bytes(x.seed, x.idOf(x.row(r)))) & x.mask()
	for x.slots[at].row != r {
		at = (at + 1) & x.mask()
	}
	return at
}

func (x *Index[T]) addSlot(s slot) {
	at := s.hash & x.mask()
	for x.slots[at].row != 0 {
		at = (at + 1) & x.mask()
	}
	x.slots[at] = s
}

// removeSlot shifts later slots back, so that no probe meets a gap too early.
func (x *Index[T]) removeSlot(gap uint32) {
	mask := x.mask()
	for at := (gap + 1) & mask; x.slots[at].row != 0; at = (at + 1) & mask {
		if probes := (at - x.slots[at].hash) & mask; probes >= (at-gap)&mask {
			x.slots[gap], gap = x.slots[at], at
		}
	}
	x.slots[gap] = slot{}
}

func (x *Index[T]) resizeSlots(size int) {
	old := x.slots
	x.slots = make([]slot, size)
	for _, s := range old {
		if s.row != 0 {
			x.addSlot(s)
		}
	}
}

// shrink frees the storage that is mostly unused.
func (x *Index[T]) shrink() {
	if used := x.Len()/pageRows + 1; used < len(x.pages) {
		clear(x.pages[used:])
		x.pages = x.pages[:used]
	}
	size := len(x.slots)
	for size > minSlots && x.Len() < size/5 {
		size /= 2
	}
	if size < len(x.slots) {
		x.resizeSlots(size)
		x.rebuildCells()
	}
	if x.deadIDBytes > len(x.longIDs)/4 {
		live := make([]byte, 0, len(x.longIDs)-x.deadIDBytes)
		for r := uint32(1); r <= x.count; r++ {
			if row := x.row(r); row.idLen > inlineIDBytes {
				id := x.idOf(row)
				binary.LittleEndian.PutUint64(row.id[:], uint64(len(live)))
				live = append(live, id...)
			}
		}
		x.longIDs, x.deadIDBytes = live, 0
	}
}
