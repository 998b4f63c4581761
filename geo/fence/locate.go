package fence

import (
	"math"

	"github.com/golang/geo/r3"
	"github.com/golang/geo/s2"

	"github.com/hailring/hailring/geo"
)

// Finding a point's cell is most of a look-up. The tree needs neither the
// Hilbert order of a cell id nor the last bit of a sine, so it takes this
// shorter way to the cell that s2.CellIDFromLatLng would give.

// wholeDegrees holds the sine and cosine of each degree from -180 to 180.
var wholeDegrees = func() (table [361]struct{ sin, cos float64 }) {
	for i := range table {
		table[i].sin, table[i].cos = math.Sincos(float64(i-180) * radiansPerDegree)
	}
	return table
}()

// sincos is good to about 1e-15, from -180° to 180°.
func sincos(deg float64) (sin, cos float64) {
	nearest := int(deg + 180.5)
	whole := &wholeDegrees[nearest]
	d := (deg - float64(nearest-180)) * radiansPerDegree
	dd := d * d
	sinD, cosD := d+d*dd*(dd*(1.0/120)-1.0/6), 1+dd*(dd*(1.0/24)-0.5)
	return whole.sin*cosD + whole.cos*sinD, whole.cos*cosD - whole.sin*sinD
}

// direction is p as a unit vector, kept on p's own side of the antimeridian.
func direction(p geo.Point) r3.Vector {
	const limit = 180 - marginDeg/2
	if math.Abs(p.Lng) > limit {
		p.Lng = math.Copysign(limit, p.Lng)
	}
	sinLat, cosLat := sincos(p.Lat)
	sinLng, cosLng := sincos(p.Lng)
	return r3.Vector{X: cosLat * cosLng, Y: cosLat * sinLng, Z: sinLat}
}

// locate is the S2 face that a direction meets, and its leaf cell's column and row.
func locate(d r3.Vector) (face int, i, j uint32) {
	var u, v float64
	switch x, y, z := math.Abs(d.X), math.Abs(d.Y), math.Abs(d.Z); {
	case x > y && x > z && d.X > 0:
		face, u, v = 0, d.Y/d.X, d.Z/d.X
	case x > y && x > z:
		face, u, v = 3, d.Z/d.X, d.Y/d.X
	case y > z && d.Y > 0:
		face, u, v = 1, -d.X/d.Y, d.Z/d.Y
	case y > z:
		face, u, v = 4, d.Z/d.Y, -d.X/d.Y
	case d.Z > 0:
		face, u, v = 2, -d.X/d.Z, -d.Y/d.Z
	default:
		face, u, v = 5, -d.Y/d.Z, -d.X/d.Z
	}
	return face, leafIndex(u), leafIndex(v)
}

// leafIndex applies S2's quadratic projection to a coordinate on a face.
func leafIndex(u float64) uint32 {
	const half = s2.MaxSize / 2
	fromMiddle := min(int32(half*math.Sqrt(1+3*math.Abs(u)))-half, half-1)
	if u < 0 {
		fromMiddle = -1 - fromMiddle
	}
	return uint32(half + fromMiddle)
}

// quarter is which child of a cell at the given level holds a leaf cell.
func quarter(i, j uint32, level int) node {
	bit := uint(s2.MaxLevel-1-level) % 32
	return node(i>>bit&1<<1 | j>>bit&1)
}

// quarters lists a cell's children in the order that quarter numbers them.
func quarters(id s2.CellID) (children [4]s2.CellID) {
	for _, child := range id.Children() {
		_, i, j := locate(child.Point().Vector)
		children[quarter(i, j, id.Level())] = child
	}
	return children
}
