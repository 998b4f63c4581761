package fence_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
)

func onEarth(lng, lat float64) geo.Point {
	return geo.Point{Lng: math.Remainder(lng, 360), Lat: min(max(lat, -90), 90)}
}

// eastwards is the change in longitude along an edge.
func eastwards(a, b geo.Point) float64 {
	if d := b.Lng - a.Lng; math.Abs(d) <= 180 || math.Abs(d) == 360 {
		return d
	}
	return math.Remainder(b.Lng-a.Lng, 360)
}

// rayCast is the textbook test, for a ring that does not wrap.
func rayCast(ring []geo.Point, p geo.Point) (inside bool) {
	a := ring[len(ring)-1]
	for _, b := range ring {
		if (a.Lat > p.Lat) != (b.Lat > p.Lat) && p.Lng < (b.Lng-a.Lng)*(p.Lat-a.Lat)/(b.Lat-a.Lat)+a.Lng {
			inside = !inside
		}
		a = b
	}
	return inside
}

// plainRing is a ring laid flat by letting its longitudes run on past ±180°.
type plainRing struct {
	points   []geo.Point
	min, max [2]float64
}

func unwrap(ring []geo.Point) plainRing {
	points, turns, meanLat := []geo.Point{ring[0]}, 0.0, 0.0
	for i, a := range ring {
		b := ring[(i+1)%len(ring)]
		turns += math.Round((eastwards(a, b) - (b.Lng - a.Lng)) / 360)
		points = append(points, geo.Point{Lng: b.Lng + 360*turns, Lat: b.Lat})
		meanLat += a.Lat
	}
	if pole := math.Copysign(90, meanLat); turns != 0 {
		points = append(points, geo.Point{Lng: ring[0].Lng + 360*turns, Lat: pole}, geo.Point{Lng: ring[0].Lng, Lat: pole})
	}
	r := plainRing{points, [2]float64{1e9, 1e9}, [2]float64{-1e9, -1e9}}
	for _, p := range points {
		r.min = [2]float64{min(r.min[0], p.Lng), min(r.min[1], p.Lat)}
		r.max = [2]float64{max(r.max[0], p.Lng), max(r.max[1], p.Lat)}
	}
	return r
}

func (r *plainRing) holds(p geo.Point) (inside bool) {
	if p.Lat < r.min[1] || p.Lat > r.max[1] {
		return false
	}
	for _, lng := range [...]float64{p.Lng - 360, p.Lng, p.Lng + 360} {
		if lng >= r.min[0] && lng <= r.max[0] && rayCast(r.points, geo.Point{Lng: lng, Lat: p.Lat}) {
			inside = !inside
		}
	}
	return inside
}

// bruteForce returns a function that tries every shape, and gives sorted ids.
func bruteForce(fences []fence.Fence) func(geo.Point) []string {
	var owners []string
	var polygons [][]plainRing
	for _, f := range fences {
		for _, polygon := range f.Polygons {
			var rings []plainRing
			for _, r := range polygon {
				rings = append(rings, unwrap(r))
			}
			owners, polygons = append(owners, f.ID), append(polygons, rings)
		}
	}
	return func(p geo.Point) (found []string) {
		for i, rings := range polygons {
			if rings[0].holds(p) && !slices.ContainsFunc(rings[1:], func(hole plainRing) bool { return hole.holds(p) }) {
				found = append(found, owners[i])
			}
		}
		for i := range fences {
			for _, c := range fences[i].Circles {
				if geo.DistanceM(c.Center, p) <= c.RadiusM {
					found = append(found, fences[i].ID)
				}
			}
		}
		slices.Sort(found)
		return slices.Compact(found)
	}
}

// besideBorder picks a point from a hundredth of a millimetre to a few
// kilometres off a fence's border.
func besideBorder(rng *rand.Rand, f fence.Fence) geo.Point {
	var lng, lat float64
	if len(f.Circles) > 0 {
		c := f.Circles[0]
		sinR, cosR := math.Sincos(c.RadiusM / geo.EarthRadiusM)
		sinLat, cosLat := math.Sincos(c.Center.Lat * math.Pi / 180)
		sinB, cosB := math.Sincos(rng.Float64() * 2 * math.Pi)
		x, y, z := cosLat*cosR-sinLat*sinR*cosB, sinR*sinB, sinLat*cosR+cosLat*sinR*cosB
		lng, lat = c.Center.Lng+math.Atan2(y, x)*180/math.Pi, math.Atan2(z, math.Hypot(x, y))*180/math.Pi
	} else {
		polygon := f.Polygons[rng.IntN(len(f.Polygons))]
		r := polygon[rng.IntN(len(polygon))]
		i := rng.IntN(len(r))
		a, b, along := r[i], r[(i+1)%len(r)], max(rng.Float64()*1.3-0.3, 0)
		lng, lat = a.Lng+eastwards(a, b)*along, a.Lat+(b.Lat-a.Lat)*along
		if along == 0 && math.Abs(lat) < 90 && a.Lat != b.Lat && rng.IntN(2) == 0 {
			return onEarth(lng+rng.NormFloat64()*1e-4, lat) // the ray meets a vertex
		}
	}
	off := math.Pow(10, rng.Float64()*8.5-10)
	if lat += rng.NormFloat64() * off; math.Abs(lat) >= 90 {
		lat = math.Copysign(90-off, lat)
	}
	return onEarth(lng+rng.NormFloat64()*off, lat)
}

func compareWithBruteForce(t *testing.T, fences []fence.Fence, points int) {
	t.Helper()
	layer, brute, rng := fence.NewLayer(fences), bruteForce(fences), rand.New(rand.NewPCG(3, 4))
	hits := 0
	for i := range points {
		p := besideBorder(rng, fences[rng.IntN(len(fences))])
		if i%10 == 0 {
			p = onEarth(p.Lng+rng.NormFloat64()*20, (p.Lat+rng.Float64()*180-90)/2)
		}
		all := layer.All(p)
		if got, want := slices.Sorted(slices.Values(ids(all))), brute(p); !slices.Equal(got, want) {
			t.Fatalf("at %+v: got %v, want %v", p, got, want)
		}
		if smallest := layer.Smallest(p); len(all) == 0 && smallest != nil || len(all) > 0 && smallest != all[0] {
			t.Fatalf("at %+v: Smallest is not the first of All", p)
		}
		hits += len(all)
	}
	if hits == 0 {
		t.Error("no point fell inside a fence")
	}
}
