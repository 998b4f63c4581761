package geo

import (
	"github.com/golang/geo/s2"
	"github.com/mmcloughlin/geohash"
)

// ShardChars is the length of the geohash that names a shard.
const ShardChars = 4

// Geohash is the point's 12-character geohash.
func (p Point) Geohash() string {
	p = p.clamped()
	return geohash.Encode(p.Lat, p.Lng)
}

// S2Cell is the id of the S2 leaf cell that holds the point.
func (p Point) S2Cell() uint64 {
	return uint64(s2.CellIDFromLatLng(s2.LatLngFromDegrees(p.Lat, p.Lng)))
}

// clamped keeps the north pole and longitude 180 in the last cell; the geohash
// library would wrap them round to the first.
func (p Point) clamped() Point {
	return Point{Lat: min(p.Lat, 89.99999999), Lng: min(p.Lng, 179.99999999)}
}
