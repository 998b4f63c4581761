package surge

import (
	"iter"

	"github.com/hailring/hailring/geo"
)

// A 6-character geohash is 15 halvings of each axis.
const (
	cellChars = 6
	perAxis   = 1 << 15
	cellLat   = 180.0 / perAxis
	cellLng   = 360.0 / perAxis

	// reach is how many cells away a rider or a car still counts.
	reach = 2
)

// Cell is a 6-character geohash, of 0.6 km by at most 1.2 km, as its row and column.
type Cell uint32

// Box is a rectangle that does not cross the antimeridian.
type Box struct{ South, West, North, East float64 }

// Meets reports whether two boxes share a point.
func (b Box) Meets(o Box) bool {
	return b.South <= o.North && b.North >= o.South && b.West <= o.East && b.East >= o.West
}

// Center is the middle of the box.
func (b Box) Center() geo.Point {
	return geo.Point{Lat: (b.South + b.North) / 2, Lng: (b.West + b.East) / 2}
}

// Cells gives those that the box touches.
func (b Box) Cells() iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		first, last := CellOf(geo.Point{Lat: b.South, Lng: b.West}), CellOf(geo.Point{Lat: b.North, Lng: b.East})
		for row := first.row(); row <= last.row(); row++ {
			for column := first.column(); column <= last.column(); column++ {
				if !yield(cellAt(row, column)) {
					return
				}
			}
		}
	}
}

// CellOf finds a point's cell.
func CellOf(p geo.Point) Cell {
	return cellAt(min(int((p.Lat+90)/cellLat), perAxis-1), min(int((p.Lng+180)/cellLng), perAxis-1))
}

func cellAt(row, column int) Cell { return Cell(row*perAxis + (column+perAxis)%perAxis) }

func (c Cell) row() int    { return int(c / perAxis) }
func (c Cell) column() int { return int(c % perAxis) }

// Box is the cell's outline.
func (c Cell) Box() Box {
	south, west := float64(c.row())*cellLat-90, float64(c.column())*cellLng-180
	return Box{South: south, West: west, North: south + cellLat, East: west + cellLng}
}

func (c Cell) String() string { return c.Box().Center().Geohash()[:cellChars] }

// around gives the cells within reach, this one too. Their weights fall in equal steps from 1 to nothing.
func (c Cell) around(yield func(Cell, float64) bool) {
	weight := func(away int) float64 { return 1 - float64(max(away, -away))/(reach+1) }
	for row := max(c.row()-reach, 0); row <= min(c.row()+reach, perAxis-1); row++ {
		for east := -reach; east <= reach; east++ {
			if !yield(cellAt(row, c.column()+east), weight(row-c.row())*weight(east)) {
				return
			}
		}
	}
}
