package geo

import (
	"cmp"
	"math"
	"slices"

	"github.com/mmcloughlin/geohash"
)

// Shard is a geohash cell of ShardChars characters, as its 20 bits. It measures
// about 20 by 39 km at the equator.
type Shard uint32

const (
	// shardDepth is how often latitude and longitude are each halved to make a shard.
	shardDepth    = ShardChars * 5 / 2
	shardsPerAxis = 1 << shardDepth
	shardLatDeg   = 180.0 / shardsPerAxis
	shardLngDeg   = 360.0 / shardsPerAxis

	// slackDeg, a tenth of a millimetre, widens every cell past any rounding error.
	slackDeg = 1e-9
)

// Shard is the shard that holds the point.
func (p Point) Shard() Shard { return shardOf(p.cell()) }

// cell is the point's 64-bit geohash: a longitude and a latitude bit per halving.
func (p Point) cell() uint64 {
	p = p.clamped()
	return geohash.EncodeInt(p.Lat, p.Lng)
}

func shardOf(cell uint64) Shard { return Shard(cell >> (64 - 2*shardDepth)) }

// String is the shard's geohash.
func (s Shard) String() string {
	const digits = "0123456789bcdefghjkmnpqrstuvwxyz"
	return string([]byte{digits[s>>15&31], digits[s>>10&31], digits[s>>5&31], digits[s&31]})
}

func (s Shard) box() box {
	b := geohash.BoundingBoxIntWithPrecision(uint64(s), 2*shardDepth)
	return box{lat: (b.MinLat + b.MaxLat) / 2, lng: (b.MinLng + b.MaxLng) / 2, halfLat: shardLatDeg / 2}
}

// NearShard is a shard and how close it comes to some point.
type NearShard struct {
	Shard Shard
	// MinDistanceM is at most the distance to any point of the shard.
	MinDistanceM float64
}

// ShardsWithin lists every shard that the circle touches, nearest first. It may
// add some that the circle narrowly misses.
func ShardsWithin(center Point, radiusM float64) []NearShard {
	if !center.Valid() || !(radiusM >= 0) {
		return nil
	}
	angle := min(radiusM/EarthRadiusM, math.Pi)
	latDeg := angle/radiansPerDegree + slackDeg
	south := max(int(math.Floor((center.Lat-latDeg+90)/shardLatDeg)), 0)
	north := min(int(math.Floor((center.Lat+latDeg+90)/shardLatDeg)), shardsPerAxis-1)
	west, east := 0, shardsPerAxis-1
	if holdsPole := math.Abs(center.Lat)+latDeg >= 90; !holdsPole {
		sinLng := math.Sin(angle) / math.Cos(center.Lat*radiansPerDegree)
		lngDeg := math.Asin(min(sinLng, 1))/radiansPerDegree + slackDeg
		west = int(math.Floor((center.Lng - lngDeg + 180) / shardLngDeg))
		east = int(math.Floor((center.Lng + lngDeg + 180) / shardLngDeg))
	}

	from := newOrigin(center)
	near := make([]NearShard, 0, (north-south+1)*(east-west+1))
	for row := south; row <= north; row++ {
		for column := west; column <= east; column++ {
			wrapped := column & (shardsPerAxis - 1)
			b := box{
				lat:     (float64(row)+0.5)*shardLatDeg - 90,
				lng:     (float64(wrapped)+0.5)*shardLngDeg - 180,
				halfLat: shardLatDeg / 2,
			}
			if minM := math.Sqrt(from.minSquareM(b)); minM <= radiusM {
				near = append(near, NearShard{Point{b.lat, b.lng}.Shard(), minM})
			}
		}
	}
	slices.SortFunc(near, func(a, b NearShard) int { return cmp.Compare(a.MinDistanceM, b.MinDistanceM) })
	return near
}

// box is a cell by its middle, in degrees. It is twice as wide as it is high.
type box struct{ lat, lng, halfLat float64 }

// quarter is the box's child for two geohash bits: east, then north.
func (b box) quarter(bits uint32) box {
	half := b.halfLat / 2
	return box{
		lat:     b.lat + half*(float64(bits&1)*2-1),
		lng:     b.lng + 2*half*(float64(bits&2)-1),
		halfLat: half,
	}
}

// origin is the center of a search.
type origin struct {
	Point
	cosLat float64
}

func newOrigin(p Point) origin { return origin{p, math.Cos(p.Lat * radiansPerDegree)} }

// minSquareM is at most the squared distance to any point of the box. It is the
// haversine formula with each term replaced by a lower bound that needs no
// trigonometry, and with the chord in place of the arc.
func (o origin) minSquareM(b box) float64 {
	latDeg, lngDeg := math.Abs(b.lat-o.Lat), math.Abs(b.lng-o.Lng)
	if lngDeg > 180 {
		lngDeg = 360 - lngDeg
	}
	northSouth := minChord(latDeg - b.halfLat)
	eastWest := minChord(lngDeg - 2*b.halfLat)
	// A cosine changes no faster than its angle.
	minCosLat := positive(o.cosLat - (latDeg+b.halfLat+slackDeg)*radiansPerDegree)
	return EarthRadiusM * EarthRadiusM * (northSouth*northSouth + o.cosLat*minCosLat*eastWest*eastWest)
}

// minChord is at most the chord of an angle on the unit circle, 2 sin(x/2).
func minChord(degrees float64) float64 {
	x := positive(degrees-slackDeg) * radiansPerDegree
	return x - x*x*x*(1.0/24)
}

// positive is max(x, 0), without the built-in's costly care for NaN and -0.
func positive(x float64) float64 { return (x + math.Abs(x)) / 2 }
