package fence

import (
	"math/rand/v2"
	"testing"

	"github.com/golang/geo/s2"

	"github.com/hailring/hailring/geo"
)

func TestLocateAgreesWithS2(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for range 2000 {
		p := geo.Point{Lat: rng.Float64()*180 - 90, Lng: rng.Float64()*360 - 180}
		want := s2.PointFromLatLng(s2.LatLngFromDegrees(p.Lat, p.Lng))
		if off := direction(p).Sub(want.Vector).Norm(); off > 4e-15 {
			t.Fatalf("the direction of %v is off by %v", p, off)
		}
		leaf := s2.CellFromPoint(want).ID()
		face, i, j := locate(direction(p))
		id := s2.CellIDFromFace(face)
		for level := range maxLevel {
			id = quarters(id)[quarter(i, j, level)]
		}
		if id != leaf.Parent(maxLevel) {
			t.Fatalf("%v is in cell %v, not %v", p, leaf.Parent(maxLevel), id)
		}
	}
}
