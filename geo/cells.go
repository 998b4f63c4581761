package geo

// Each shard that holds an entry is the root of a quadtree of geohash cells. A
// cell splits when it is crowded and joins again when it empties, so a leaf
// holds a handful of entries downtown and in the desert alike. A leaf's rows
// form a doubly linked list: a crowd on one spot, which no split can part, still
// costs each update the same.

const (
	splitAbove = 32
	joinAt     = 12
	// maxDepth makes the finest cell about a metre high.
	maxDepth = 24
)

type cell struct {
	count    uint32 // of the rows in it and below it
	children uint32 // the first of its four quarters, or 0 in a leaf
	head     uint32 // a leaf's first row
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
	x.displace(r)
	row.Entry = *entry
	x.place(r)
}

// place puts a row in the leaf that holds its point.
func (x *Index[T]) place(r uint32) {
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

// displace takes a row out of its leaf.
func (x *Index[T]) displace(r uint32) {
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

	if row.prev == 0 {
		x.cells[c].head = row.next
	} else {
		x.row(row.prev).next = row.next
	}
	if row.next != 0 {
		x.row(row.next).prev = row.prev
	}
	if x.cells[root].count == 0 {
		delete(x.roots, shardOf(hash))
		x.freeCells = append(x.freeCells, root)
	}
}

func (x *Index[T]) link(r, leaf uint32, depth uint8) {
	row := x.row(r)
	row.prev, row.next, row.depth = 0, x.cells[leaf].head, depth
	if row.next != 0 {
		x.row(row.next).prev = r
	}
	x.cells[leaf].head = r
}

func (x *Index[T]) split(c uint32, depth uint8) {
	children := x.newCells()
	r := x.cells[c].head
	x.cells[c].children, x.cells[c].head = children, 0
	for r != 0 {
		next := x.row(r).next
		child := children + quarterOf(x.row(r).Point.cell(), depth)
		x.cells[child].count++
		x.link(r, child, depth+1)
		r = next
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
		for r := x.cells[child].head; r != 0; {
			next := x.row(r).next
			x.link(r, leaf, depth)
			r = next
		}
	}
	x.freeCells = append(x.freeCells, children)
}

// newCells returns the first of four empty cells. A root uses only that one.
func (x *Index[T]) newCells() uint32 {
	if last := len(x.freeCells) - 1; last >= 0 {
		c := x.freeCells[last]
		x.freeCells = x.freeCells[:last]
		clear(x.cells[c : c+4])
		return c
	}
	x.cells = append(x.cells, make([]cell, 4)...)
	return uint32(len(x.cells) - 4)
}

func (x *Index[T]) rebuildCells() {
	x.roots, x.cells, x.freeCells = map[Shard]uint32{}, make([]cell, 1), nil
	for r := uint32(1); r <= x.count; r++ {
		x.place(r)
	}
}
