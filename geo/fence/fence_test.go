package fence_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
)

func ring(lngLats ...float64) (points []geo.Point) {
	for pair := range slices.Chunk(lngLats, 2) {
		points = append(points, geo.Point{Lng: pair[0], Lat: pair[1]})
	}
	return points
}

func rectangle(west, south, east, north float64) []geo.Point {
	return ring(west, south, east, south, east, north, west, north)
}

// parts makes a fence with one polygon for each ring.
func parts(id string, rings ...[]geo.Point) fence.Fence {
	f := fence.Fence{ID: id}
	for _, r := range rings {
		f.Polygons = append(f.Polygons, fence.Polygon{r})
	}
	return f
}

func circle(id string, lng, lat, radiusM float64) fence.Fence {
	return fence.Fence{ID: id, Circles: []fence.Circle{{Center: geo.Point{Lat: lat, Lng: lng}, RadiusM: radiusM}}}
}

func ids(fences []*fence.Fence) (list []string) {
	for _, f := range fences {
		list = append(list, f.ID)
	}
	return list
}

func TestKnownPoints(t *testing.T) {
	layer := fence.NewLayer([]fence.Fence{
		parts("world", rectangle(-180, -90, 180, 90)),
		parts("across", rectangle(170, -10, -170, 10)),
		parts("cut", rectangle(175, -5, 180, 5), rectangle(-180, -5, -175, 5)),
		parts("antarctic", ring(-180, -70, 0, -65, 180, -70, 180, -90, -180, -90)),
		parts("arctic", ring(0, 80, 120, 80, -120, 80)),
		circle("pole", 0, 90, 3000),
		{ID: "holed", Polygons: []fence.Polygon{{rectangle(10, 10, 20, 20), rectangle(11, 11, 15, 15), rectangle(14, 14, 22, 16)}}},
		parts("solid", rectangle(10, 10, 19.8, 19.8)),
		// Its parts add up to more than "between", but their union is less.
		parts("doubled", rectangle(30, 0, 32, 2), rectangle(30.5, 0, 32.5, 2)),
		parts("between", rectangle(30, 0, 33, 2)),
		parts("tie b", rectangle(40, 40, 41, 41)),
		parts("tie a", ring(41, 41, 41, 40, 40, 40, 40, 41)),
		// Fewer square degrees, but more square metres.
		parts("southern", rectangle(60, 40, 61, 61)),
		parts("northern", rectangle(60, 60, 61, 85)),
		parts("nothing", nil, ring(0, 0, 1, 1), ring(0, 0, 1, math.NaN(), 1, 0)),
	})
	for _, c := range []struct {
		lng, lat float64
		want     string
	}{
		{0.5, 0.25, "[world]"},
		{180, 0, "[cut across world]"},
		{-180, 0, "[cut across world]"},
		{-172, 0, "[across world]"},
		{33, -90, "[antarctic world]"},
		{33, 90, "[pole arctic world]"},
		{-179, 81, "[arctic world]"},
		{18, 18, "[holed solid world]"},
		{14.5, 14.5, "[solid world]"},
		{21, 15, "[world]"},
		{31, 1, "[doubled between world]"},
		{40.5, 40.5, "[tie a tie b world]"},
		{60.5, 60.5, "[northern southern world]"},
		{181, 0, "[]"},
		{0, math.NaN(), "[]"},
	} {
		if got := fmt.Sprint(ids(layer.All(geo.Point{Lng: c.lng, Lat: c.lat}))); got != c.want {
			t.Errorf("at %v, %v: got %s, want %s", c.lng, c.lat, got, c.want)
		}
	}
	if layer.ByID("cut") != &layer.Fences()[2] || layer.ByID("absent") != nil {
		t.Error("ByID gave the wrong fence")
	}
	if allocs := testing.AllocsPerRun(10, func() { layer.Smallest(geo.Point{Lng: 18, Lat: 18}) }); allocs != 0 {
		t.Errorf("Smallest allocates %v times", allocs)
	}
}

func TestEmptyLayers(t *testing.T) {
	for _, layer := range []*fence.Layer{nil, {}, fence.NewLayer(nil)} {
		if p := (geo.Point{Lat: 1}); len(layer.Fences()) != 0 || layer.ByID("") != nil || layer.Smallest(p) != nil || layer.All(p) != nil {
			t.Error("an empty layer holds something")
		}
	}
}

func TestNeighboursShareNoPointAndLeaveNoGap(t *testing.T) {
	layer := fence.NewLayer([]fence.Fence{
		parts("a", ring(-74.1, 40.3, -73.2, 41.7, -75, 42)),
		parts("b", ring(-73.2, 41.7, -74.1, 40.3, -72, 40)),
	})
	for i := 1.0; i < 1000; i++ {
		if p := (geo.Point{Lng: -74.1 + 0.9*i/1000, Lat: 40.3 + 1.4*i/1000}); len(layer.All(p)) != 1 {
			t.Fatalf("%v is in %v", p, ids(layer.All(p)))
		}
	}
}

// star is a jagged ring whose longitudes may run past ±180°.
func star(rng *rand.Rand, center geo.Point, widthDeg, heightDeg float64, points int) (r []geo.Point) {
	for i := range points {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(points))
		reach := 0.3 + 0.7*rng.Float64()
		r = append(r, onEarth(center.Lng+widthDeg*reach*cos, center.Lat+heightDeg*reach*sin))
	}
	if rng.IntN(2) == 0 {
		slices.Reverse(r)
	}
	return r
}

func generated(rng *rand.Rand, id string) fence.Fence {
	pick := func(values ...float64) float64 { return values[rng.IntN(len(values))] }
	lng := pick(180, -180, 179.99, 0, 45, 135, rng.Float64()*360-180)
	lat := pick(90, -90, 89.999, 0, 35.26, 45, rng.Float64()*180-90, rng.Float64()*180-90)
	center, size := geo.Point{Lng: lng, Lat: lat}, math.Pow(10, rng.Float64()*6.9-5)
	switch rng.IntN(7) {
	case 0:
		return circle(id, lng, lat, size*250_000)
	case 1: // a sliver
		end := onEarth(lng+rng.Float64()*170, rng.Float64()*180-90)
		return parts(id, []geo.Point{center, end, onEarth(end.Lng+1e-6, end.Lat)})
	case 2: // a polar cap, cut at the antimeridian or left to wrap
		pole, r := pick(90, -90), []geo.Point(nil)
		for lng := -180.0; lng <= 180; lng += 30 {
			r = append(r, geo.Point{Lng: lng, Lat: pole - math.Copysign(size*rng.Float64(), pole)})
		}
		if rng.IntN(2) == 0 {
			return parts(id, r[1:])
		}
		return parts(id, append(r, ring(180, pole, -180, pole)...))
	case 3:
		return parts(id, rectangle(-180, max(lat-size, -90), 180, min(lat+size, 90)))
	case 4: // overlapping parts
		return parts(id, star(rng, center, size, size, 9), star(rng, center, size, size/2, 40))
	case 5: // a ring that crosses itself
		r := star(rng, center, size, size, 20)
		rng.Shuffle(len(r), func(i, j int) { r[i], r[j] = r[j], r[i] })
		return parts(id, r)
	}
	return fence.Fence{ID: id, Polygons: []fence.Polygon{{star(rng, center, size, size, 150), star(rng, center, size/3, size/3, 12)}}}
}

func TestGeneratedShapesEqualBruteForce(t *testing.T) {
	for seed := range uint64(24) {
		rng := rand.New(rand.NewPCG(seed, 1))
		fences := make([]fence.Fence, 1+seed%12)
		for i := range fences {
			fences[i] = generated(rng, fmt.Sprint(i))
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { compareWithBruteForce(t, fences, 1200) })
	}
}

// crowd is large shapes that all overlap, which no amount of splitting simplifies.
func crowd(count int) []fence.Fence {
	rng := rand.New(rand.NewPCG(1, 2))
	fences := make([]fence.Fence, count)
	for i := range fences {
		if fences[i] = parts(fmt.Sprint(i), star(rng, geo.Point{}, 80, 80, 5)); i%4 == 0 {
			fences[i] = circle(fmt.Sprint(i), rng.Float64(), rng.Float64(), 5e6)
		}
	}
	return fences
}

func TestCrowdedShapesEqualBruteForce(t *testing.T) { compareWithBruteForce(t, crowd(200), 200) }
