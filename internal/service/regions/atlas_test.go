package regions

import (
	"log/slog"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

// star is a ring of many edges round a centre, which may reach across the antimeridian.
func star(random *rand.Rand, centre geo.Point, degrees float64) (ring []geo.Point) {
	for i := range 60 {
		angle, reach := float64(i)*2*math.Pi/60, degrees*(0.6+0.4*random.Float64())
		ring = append(ring, geo.Point{Lat: centre.Lat + reach*math.Sin(angle), Lng: math.Remainder(centre.Lng+reach*math.Cos(angle), 360)})
	}
	return ring
}

func TestNoPointOfARegionIsNearerThanItsReach(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 3))
		near := func() geo.Point {
			return geo.Point{Lat: 50 + 4*random.Float64(), Lng: math.Remainder(178+4*random.Float64(), 360)}
		}
		var listed []catalog.Region
		for _, name := range []string{"a", "b", "c"} { // they overlap, nest and leave gaps
			area := fence.Fence{ID: name, Polygons: []fence.Polygon{{star(random, near(), 0.3+2*random.Float64())}}}
			listed = append(listed, catalog.Region{Name: name, Area: fencefile.Encode([]fence.Fence{area})})
		}
		a := new(atlas).of(listed, slog.Default())
		points, in := make([]geo.Point, 300), make([]string, 300)
		for i := range points {
			points[i] = near()
			if in[i] = a.regionAt(points[i], "a"); in[i] != a.regionAt(points[i], "c") {
				t.Fatalf("seed %d: regions disagree on who serves %v", seed, points[i])
			}
		}
		for i, p := range points[:60] {
			for _, r := range listed {
				nearestM := math.Inf(1)
				for j, q := range points {
					if in[j] == r.Name {
						nearestM = min(nearestM, geo.DistanceM(p, q))
					}
				}
				reachM := a.reachM(p, in[i], r.Name)
				if reachM > nearestM+20 {
					t.Fatalf("seed %d: region %s has a point %.0f m from %v, but a reach of %.0f m", seed, r.Name, nearestM, p, reachM)
				}
			}
		}
	}
}

func TestTheReachOfANeighbourIsTheDistanceToTheBorder(t *testing.T) {
	box := func(name string, south, north float64) catalog.Region {
		ring := []geo.Point{{Lat: south, Lng: -20}, {Lat: south, Lng: 20}, {Lat: north, Lng: 20}, {Lat: north, Lng: -20}}
		return catalog.Region{Name: name, Area: fencefile.Encode([]fence.Fence{{ID: name, Polygons: []fence.Polygon{{ring}}}})}
	}
	a := new(atlas).of([]catalog.Region{box("north", 49, 60), box("south", 30, 49)}, slog.Default())
	for _, lat := range []float64{48.999, 48.9, 45} { // a great circle between the corners would pass 190 km further north
		p := geo.Point{Lat: lat, Lng: 0.1}
		if got, want := a.reachM(p, "south", "north"), geo.DistanceM(p, geo.Point{Lat: 49, Lng: 0.1}); math.Abs(got-want) > 20 {
			t.Errorf("from %v it is %.0f m, want %.0f", p, got, want)
		}
	}
}

func TestURLsAreOriginsAndPublicOnesUseTLS(t *testing.T) {
	for given, want := range map[string]string{
		" HTTPS://EU-1.example.com:8080/ ": "https://eu-1.example.com:8080", "http://10.1.2.3:8080": "http://10.1.2.3:8080", "http://[::1]:80": "http://[::1]:80",
		"http://203.0.113.7": "", "eu-1:8080": "", "https://eu-1/v1": "", "https://user:pass@eu-1": "", "ftp://eu-1": "",
	} {
		if got, err := cleanURL(given); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v, want %q", given, got, err, want)
		}
	}
}
