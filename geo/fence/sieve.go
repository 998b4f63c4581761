package fence

import (
	"math"

	"github.com/hailring/hailring/geo"
)

const (
	sieveBitsPerShape = 4096
	maxSieveBits      = 1 << 26
)

// sieve rejects most points that are far from every shape, without the
// trigonometry of finding their cell. It is a grid over the layer's bounds with
// a bit set wherever a shape's bounds reach.
type sieve struct {
	bounds       box
	perDegree    float64
	columns      int
	nearAnyShape []uint64 // nil if the shapes are too dense for it to help
}

func newSieve(shapes []shape) sieve {
	s := sieve{bounds: noBox}
	if len(shapes) == 0 {
		return s
	}
	for i := range shapes {
		s.bounds = s.bounds.union(shapes[i].bounds)
	}
	s.bounds = s.bounds.grown(marginDeg)
	bits := float64(min(len(shapes)*sieveBitsPerShape, maxSieveBits))
	width, height := s.bounds.width(), s.bounds.height()
	s.perDegree = min(math.Sqrt(bits/(width*height)), bits/max(width, height))
	lastColumn, lastRow := s.square(s.bounds.east, s.bounds.north)
	s.columns = lastColumn + 1

	squares := s.columns * (lastRow + 1)
	near, marksLeft := make([]uint64, squares/64+1), squares
	for i := range shapes {
		b := shapes[i].bounds
		west, south := s.square(b.west, b.south)
		east, north := s.square(b.east, b.north)
		if marksLeft -= (east - west + 1) * (north - south + 1); marksLeft < 0 {
			return s
		}
		for row := south; row <= north; row++ {
			for bit := row*s.columns + west; bit <= row*s.columns+east; bit++ {
				near[bit/64] |= 1 << (bit % 64)
			}
		}
	}
	s.nearAnyShape = near
	return s
}

func (s *sieve) square(lng, lat float64) (column, row int) {
	return int((lng - s.bounds.west) * s.perDegree), int((lat - s.bounds.south) * s.perDegree)
}

// passes is false only if no shape holds p.
func (s *sieve) passes(p geo.Point) bool {
	if !s.bounds.covers(box{p.Lng, p.Lat, p.Lng, p.Lat}) {
		return false
	}
	if s.nearAnyShape == nil {
		return true
	}
	column, row := s.square(p.Lng, p.Lat)
	bit := uint(row*s.columns + column)
	return s.nearAnyShape[bit/64]&(1<<(bit%64)) != 0
}
