package geo

import "slices"

// Each shard that holds an entry is the root of a quadtree of geohash cells. A
// cell splits when it is crowded and joins again when it empties, so a leaf
// holds a handful of entries downtown and in the desert alike. A leaf lists its
// rows, so that a search can fetch them from memory together. Each row stores its
// index in the list, so an update costs the same even when many entries share
// one point, which no split can separate.

const (
	splitAbove = 32
	joinAt     = 12
	// maxDepth makes the finest cell about a metre high.
	maxDepth = 24
)

type cell struct {
	count    uint32   // of the rows in it and below it
	children uint32   // the first of its four quarters, or 0 in a leaf
	rows     []uint32 // of a leaf
}

// quarterOf is which quarter of a cell at the given depth holds a geohash.
func quarterOf(hash uint64, depth uint8) uint32 { return uint32(hash>>(62-2*depth)) & 3 }

// move stores a row's new entry. Most moves stay in their leaf and touch no cell.
func (x *Index[T]) move(r uint32, entry *Entry[T]) {
	row := x.row(r)
	if (row.Point.cell()^entry.Point.cell())>>(64-2*row.depth) == 0 {
		row.Entry = *entry
		return
	}
	x.detachRow(r)
	row.Entry = *entry
	x.insertRow(r)
}

// insertRow puts a row in the leaf that holds its point.
func (x *Index[T]) insertRow(r uint32) {
	hash := x.row(r).Point.cell()
	c, ok := x.roots[shardOf(hash)]
	if !ok {
		c = x.newCells()
		x.roots[shardOf(hash)] = c
	}
	for depth := uint8(shardDepth); ; depth++ {
		if x.cells[c].children == 0 && x.cells[c].count >= splitAbove && depth < maxDepth {
			x.split(c, depth)
		}
		x.cells[c].count++
		if x.cells[c].children == 0 {
			x.link(r, c, depth)
			return
		}
		c = x.cells[c].children + quarterOf(hash, depth)
	}
}

// detachRow takes a row out of its leaf.
func (x *Index[T]) detachRow(r uint32) {
	row := x.row(r)
	hash := row.Point.cell()
	root := x.roots[shardOf(hash)]
	c := root
	for depth := uint8(shardDepth); ; depth++ {
		x.cells[c].count--
		if x.cells[c].children != 0 && x.cells[c].count <= joinAt {
			x.join(c, c, depth)
		}
		if x.cells[c].children == 0 {
			break
		}
		c = x.cells[c].children + quarterOf(hash, depth)
	}

	x.unlink(r, c)
	if x.cells[root].count == 0 {
		delete(x.roots, shardOf(hash))
		x.free(root)
	}
}

func (x *Index[T]) link(r, leaf uint32, depth uint8) {
	row, c := x.row(r), &x.cells[leaf]
	row.at, row.depth = uint32(len(c.rows)), depth
	c.rows = append(c.rows, r)
}

// unlink removes a row from its leaf, moving the leaf's last row into the gap.
func (x *Index[T]) unlink(r, leaf uint32) {
	at, c := x.row(r).at, &x.cells[leaf]
	last := c.rows[len(c.rows)-1]
	c.rows[at], x.row(last).at = last, at
	if c.rows = c.rows[:len(c.rows)-1]; cap(c.rows) > max(4*len(c.rows), splitAbove) {
		c.rows = slices.Clone(c.rows) // release unused capacity
	}
}

func (x *Index[T]) split(c uint32, depth uint8) {
	children, rows := x.newCells(), x.cells[c].rows
	x.cells[c].children, x.cells[c].rows = children, nil
	for _, r := range rows {
		child := children + quarterOf(x.row(r).Point.cell(), depth)
		x.cells[child].count++
		x.link(r, child, depth+1)
	}
}

// join moves every row below c into leaf, and frees the cells that held them.
func (x *Index[T]) join(c, leaf uint32, depth uint8) {
	children := x.cells[c].children
	x.cells[c].children = 0
	for child := children; child < children+4; child++ {
		if x.cells[child].children != 0 {
			x.join(child, leaf, depth)
		}
		for _, r := range x.cells[child].rows {
			x.link(r, leaf, depth)
		}
	}
	x.free(children)
}

func (x *Index[T]) free(first uint32) {
	clear(x.cells[first : first+4])
	x.freeCells = append(x.freeCells, first)
}

// newCells returns the first of four empty cells. A root uses only that one.
func (x *Index[T]) newCells() uint32 {
	if last := len(x.freeCells) - 1; last >= 0 {
		c := x.freeCells[last]
		x.freeCells = x.freeCells[:last]
		return c
	}
	x.cells = append(x.cells, make([]cell, 4)...)
	return uint32(len(x.cells) - 4)
}

func (x *Index[T]) rebuildCells() {
	x.roots, x.cells, x.freeCells = map[Shard]uint32{}, make([]cell, 1), nil
	for r := uint32(1); r <= x.count; r++ {
		x.insertRow(r)
	}
}
