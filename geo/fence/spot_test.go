package fence_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
)

func TestOneSpotServesLayersNearAndFar(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var layers []*fence.Layer
	for _, lng := range []float64{100, 0, 0.5, -100} {
		var circles []fence.Fence
		for i := range 20 {
			circles = append(circles, circle(strconv.Itoa(i), lng+random.Float64(), random.Float64(), 20_000))
		}
		layers = append(layers, fence.NewLayer(circles))
	}
	hits := 0
	for range 2000 {
		p := geo.Point{Lat: random.Float64(), Lng: 2 * random.Float64()}
		spot := fence.SpotAt(p)
		for _, layer := range layers {
			got := layer.AppendAll(nil, spot)
			hits += len(got)
			for i, f := range layer.Fences() {
				if want := geo.DistanceM(f.Circles[0].Center, p) <= f.Circles[0].RadiusM; slices.Contains(got, &layer.Fences()[i]) != want {
					t.Fatalf("%v in %v: want %v", p, f.Circles[0], want)
				}
			}
		}
	}
	if hits == 0 {
		t.Error("no point was in any fence")
	}
}
