package overview

import (
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/ring"
)

const (
	maxCells = 1024
	// A geohash character is five halvings, of longitude and latitude in turn.
	cellsPerAxis = 1 << (geo.ShardChars * 5 / 2)
	cellLat      = 180.0 / cellsPerAxis
	cellLng      = 360.0 / cellsPerAxis
)

// cellsIn lists the shards that a box touches, or none if they are too many to draw.
func cellsIn(box Box, partitions int) (cells []ShardCell) {
	row := func(lat float64) int { return min(int((lat+90)/cellLat), cellsPerAxis-1) }
	column := func(lng float64) int { return min(int((lng+180)/cellLng), cellsPerAxis-1) }
	if (row(box.North)-row(box.South)+1)*(column(box.East)-column(box.West)+1) > maxCells {
		return nil
	}
	for r := row(box.South); r <= row(box.North); r++ {
		for c := column(box.West); c <= column(box.East); c++ {
			south, west := float64(r)*cellLat-90, float64(c)*cellLng-180
			shard := geo.Point{Lat: south + cellLat/2, Lng: west + cellLng/2}.Shard().String()
			cells = append(cells, ShardCell{
				Box:   Box{South: south, West: west, North: south + cellLat, East: west + cellLng},
				Shard: shard, Partition: ring.Partition(shard, partitions),
			})
		}
	}
	return cells
}
