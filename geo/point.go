// Package geo holds Hailring's geometry: points, geohashes, S2 cells and the
// index of live drivers. It is pure: no I/O, goroutine, clock or randomness.
package geo

import "math"

// EarthRadiusM is the radius of the sphere on which all distances are measured.
const EarthRadiusM = 6_371_008.8

// MetresPerDegree is the length of a degree of latitude.
const MetresPerDegree = EarthRadiusM * math.Pi / 180

const radiansPerDegree = math.Pi / 180

// Point is a place on Earth, in WGS 84 degrees.
type Point struct {
	Lat float64 `json:"lat" cbor:"1,keyasint"`
	Lng float64 `json:"lng" cbor:"2,keyasint"`
}

// Valid reports whether both coordinates are numbers within their ranges.
func (p Point) Valid() bool {
	return p.Lat >= -90 && p.Lat <= 90 && p.Lng >= -180 && p.Lng <= 180
}

// DistanceM is the great-circle distance between two points, in metres.
func DistanceM(a, b Point) float64 {
	sinLat := math.Sin((b.Lat - a.Lat) * radiansPerDegree / 2)
	sinLng := math.Sin((b.Lng - a.Lng) * radiansPerDegree / 2)
	h := sinLat*sinLat + math.Cos(a.Lat*radiansPerDegree)*math.Cos(b.Lat*radiansPerDegree)*sinLng*sinLng
	return 2 * EarthRadiusM * math.Asin(math.Sqrt(min(h, 1)))
}
