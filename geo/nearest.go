package geo

import (
	"bytes"
	"slices"
)

// Search describes the entries that Nearest looks for.
type Search[T any] struct {
	Center  Point
	RadiusM float64
	Limit   int
	// Shards are where to look, each once: all or some of ShardsWithin.
	Shards []Shard
	// SinceMs leaves out entries from before that time.
	SinceMs int64
	// Accept, unless nil, chooses among entries before Limit applies. It must not
	// keep or modify the value.
	Accept func(value *T) bool
}

// Neighbor is an entry that Nearest found.
type Neighbor[T any] struct {
	Entry[T]
	ID        string
	DistanceM float64
}

// Nearest returns the entries nearest to the center, in order of DistanceM and
// then of id. It reads cells in order of their distance, so it widens from the
// leaf at the center, and stops when no unread cell can hold a nearer entry.
func (x *Index[T]) Nearest(s Search[T]) []Neighbor[T] {
	if s.Limit <= 0 {
		return nil
	}
	from := newOrigin(s.Center)
	best := shortlist[T]{index: x, limit: s.Limit, reachM: s.RadiusM}
	unread := make(cellQueue, 0, 64)
	for _, shard := range s.Shards {
		if root, ok := x.roots[shard]; ok {
			b := shard.box()
			unread = unread.push(unreadCell{from.minSquareM(b), b, root})
		}
	}
	for len(unread) > 0 && unread[0].minSquareM <= best.reachM*best.reachM {
		next := unread[0]
		unread = unread.pop()
		c := &x.cells[next.cell]
		if c.children == 0 {
			x.readLeaf(c.rows, &s, from, &best)
			continue
		}
		for bits := range uint32(4) {
			if x.cells[c.children+bits].count > 0 {
				b := next.box.quarter(bits)
				unread = unread.push(unreadCell{from.minSquareM(b), b, c.children + bits})
			}
		}
	}

	found := make([]Neighbor[T], len(best.rows))
	for i, c := range best.rows {
		row := x.row(c.row)
		found[i] = Neighbor[T]{row.Entry, string(x.idOf(row)), c.distanceM}
	}
	return found
}

func (x *Index[T]) readLeaf(rows []uint32, s *Search[T], from origin, best *shortlist[T]) {
	// Entries at the same point need their distance computed only once.
	measured, distanceM := s.Center, 0.0
	var entries [splitAbove]Entry[T]
	for group := range slices.Chunk(rows, len(entries)) {
		// In a loop of their own, the cache misses overlap, those for Accept too.
		for i, r := range group {
			entries[i] = x.row(r).Entry
		}
		for i, r := range group {
			p := entries[i].Point
			if p != measured && from.minSquareM(box{lat: p.Lat, lng: p.Lng}) > best.reachM*best.reachM {
				continue
			}
			if row := x.row(r); row.TimeMs < s.SinceMs || s.Accept != nil && !s.Accept(&row.Value) {
				continue
			}
			if p != measured {
				measured, distanceM = p, DistanceM(s.Center, p)
			}
			if distanceM <= best.reachM {
				best.offer(candidate{distanceM, r})
			}
		}
	}
}

type candidate struct {
	distanceM float64
	row       uint32
}

// shortlist is the nearest rows so far, in order.
type shortlist[T any] struct {
	index  *Index[T]
	rows   []candidate
	limit  int
	reachM float64 // nothing farther can enter
}

func (l *shortlist[T]) offer(c candidate) {
	if l.rows == nil {
		l.rows = make([]candidate, 0, min(l.limit, 64))
	}
	if len(l.rows) < l.limit {
		l.rows = append(l.rows, c)
	} else if !l.before(c, l.rows[l.limit-1]) {
		return
	}
	low, high := 0, len(l.rows)-1
	for low < high {
		if middle := (low + high) / 2; l.before(c, l.rows[middle]) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	copy(l.rows[low+1:], l.rows[low:])
	l.rows[low] = c
	if len(l.rows) == l.limit {
		l.reachM = l.rows[l.limit-1].distanceM
	}
}

func (l *shortlist[T]) before(a, b candidate) bool {
	if a.distanceM != b.distanceM {
		return a.distanceM < b.distanceM
	}
	x := l.index
	return bytes.Compare(x.idOf(x.row(a.row)), x.idOf(x.row(b.row))) < 0
}

type unreadCell struct {
	minSquareM float64
	box        box
	cell       uint32
}

// cellQueue is a binary heap with the nearest cell first. container/heap would
// allocate for every push.
type cellQueue []unreadCell

func (q cellQueue) push(c unreadCell) cellQueue {
	q = append(q, c)
	at := len(q) - 1
	for ; at > 0 && c.minSquareM < q[(at-1)/2].minSquareM; at = (at - 1) / 2 {
		q[at] = q[(at-1)/2]
	}
	q[at] = c
	return q
}

func (q cellQueue) pop() cellQueue {
	last, at := len(q)-1, 0
	for child := 1; child < last; child = 2*at + 1 {
		if child+1 < last && q[child+1].minSquareM < q[child].minSquareM {
			child++
		}
		if q[last].minSquareM <= q[child].minSquareM {
			break
		}
		q[at], at = q[child], child
	}
	q[at] = q[last]
	return q[:last]
}
