package fencefile

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
)

func square(west, south, side float64) string {
	return fmt.Sprintf("[[%v,%v],[%v,%[2]v],[%[3]v,%v],[%[1]v,%[4]v],[%[1]v,%[2]v]]", west, south, west+side, south+side)
}

func ringed(rings ...string) string { return polygon("[" + strings.Join(rings, ",") + "]") }

func TestRingsAreReadByWhereTheyLie(t *testing.T) {
	outer, hole := square(0, 0, 6), square(1, 1, 4)
	for name, c := range map[string]struct {
		text    string
		in, out []float64 // longitudes at latitude 3
	}{
		"a ring outside the first":  {ringed(outer, square(10, 2, 2)), []float64{3, 11}, []float64{8}},
		"the hole first":            {ringed(hole, outer), []float64{0.5}, []float64{3, 7}},
		"an island in a lake":       {ringed(outer, hole, square(2, 2, 2)), []float64{0.5, 3}, []float64{1.5}},
		"a shared border":           {ringed(outer, square(6, 2, 2)), []float64{3, 7}, []float64{9}},
		"a hole at the border":      {ringed(square(0, 2, 2), outer), []float64{3}, []float64{1}},
		"a hole that pokes out":     {ringed(outer, "[[4,2],[6.01,3],[4,4]]"), []float64{3}, []float64{5}},
		"holes that overlap":        {ringed(outer, square(1, 1, 3), square(3, 1.5, 2)), []float64{0.5}, []float64{2, 3.5, 4.5}},
		"rings that come twice":     {ringed(outer, hole, outer, hole), []float64{0.5}, []float64{3}},
		"across the antimeridian":   {ringed(square(179, 2, 2), square(177, 0, 6)), []float64{178, -178}, []float64{179.5, -179.5, 0}},
		"a hole in the whole world": {ringed(hole, "[[-180,-90],[180,-90],[180,90],[-180,90]]"), []float64{-100}, []float64{3}},
		"in another feature's hole": {collection(ringed(square(-9, -9, 30), square(-8, -8, 28)), ringed(hole, outer)), []float64{0.5}, []float64{3}},
	} {
		layer := fence.NewLayer(mustRead(t, c.text, Options{}))
		for want, longitudes := range map[bool][]float64{true: c.in, false: c.out} {
			for _, lng := range longitudes {
				if got := layer.Smallest(geo.Point{Lat: 3, Lng: lng}) != nil; got != want {
					t.Errorf("%s: holding longitude %v is %v", name, lng, got)
				}
			}
		}
	}
}

func TestShuffledRingsEqualTheEvenOddRule(t *testing.T) {
	for seed := range uint64(10) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var squares [][3]float64
		var fill func(west, south, side float64)
		fill = func(west, south, side float64) {
			for i := 0.0; i < 4 && side > 1; i++ {
				if w, s := west+side*(0.05+math.Mod(i, 2)/2), south+side*(0.05+math.Floor(i/2)/2); i == 0 || rng.IntN(2) == 0 {
					squares = append(squares, [3]float64{w, s, 0.4 * side})
					fill(w, s, 0.4*side)
				}
			}
		}
		fill(0, 0, 20)
		var rings []string
		for _, i := range rng.Perm(len(squares)) {
			rings = append(rings, square(squares[i][0], squares[i][1], squares[i][2]))
		}
		layer := fence.NewLayer(mustRead(t, ringed(rings...), Options{}))
		for range 2000 {
			p, want := geo.Point{Lat: 20 * rng.Float64(), Lng: 20 * rng.Float64()}, false
			for _, s := range squares {
				want = want != (p.Lng > s[0] && p.Lng < s[0]+s[2] && p.Lat > s[1] && p.Lat < s[1]+s[2])
			}
			if got := layer.Smallest(p) != nil; got != want {
				t.Fatalf("seed %d: holding %v is %v", seed, p, got)
			}
		}
	}
}

// Nodes of two versions must agree about a stored layer, so only an upload sorts rings.
func TestAStoredLayerOpensAsItWasStored(t *testing.T) {
	const one, two, four = "000000000000f03f", "0000000000000040", "0000000000001040"
	stored, _ := hex.DecodeString("0101" + "0161" + "00" + "0102" + "03" + one + one + one + two + two + one + "03" + four + four + four + two + two + four + "00")
	want := []fence.Fence{{ID: "a", Polygons: []fence.Polygon{{
		{{Lat: 1, Lng: 1}, {Lat: 1, Lng: 2}, {Lat: 2, Lng: 1}}, {{Lat: 4, Lng: 4}, {Lat: 4, Lng: 2}, {Lat: 2, Lng: 4}},
	}}}}
	if got, err := Decode(stored); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
