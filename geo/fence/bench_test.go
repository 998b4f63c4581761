package fence_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/tidwall/rtree"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

// realLayers is GeoJSON for urban areas, taxi zones and 3 km round each airport.
func realLayers(b *testing.B) [][]byte {
	var airports []fence.Fence
	for i, p := range realPoints(b, "airports/airports.csv", "lon", "lat") {
		airports = append(airports, circle(strconv.Itoa(i), p.Lng, p.Lat, 3000))
	}
	var file bytes.Buffer
	if err := fencefile.Write(&file, airports); err != nil {
		b.Fatal(err)
	}
	return [][]byte{
		realFile(b, "polygons/world_urban_areas_named.geojson.gz"),
		realFile(b, "polygons/nyc_taxi_zones.geojson.gz"),
		file.Bytes(),
	}
}

// boxTree is the usual way: an R-tree of each part's bounding box, then ray casting.
type boxTree = rtree.RTreeG[func(geo.Point) bool]

func newBoxTree(fences []fence.Fence) *boxTree {
	tree := new(boxTree)
	for _, f := range fences {
		for _, polygon := range f.Polygons {
			outer := unwrap(polygon[0])
			tree.Insert(outer.min, outer.max, func(p geo.Point) bool {
				return rayCast(polygon[0], p) && !slices.ContainsFunc(polygon[1:], func(hole []geo.Point) bool { return rayCast(hole, p) })
			})
		}
		for _, c := range f.Circles {
			dLat := c.RadiusM / geo.EarthRadiusM * 180 / math.Pi
			dLng := min(1.01*dLat/math.Cos(c.Center.Lat*math.Pi/180), 360)
			tree.Insert([2]float64{c.Center.Lng - dLng, c.Center.Lat - dLat}, [2]float64{c.Center.Lng + dLng, c.Center.Lat + dLat},
				func(p geo.Point) bool { return geo.DistanceM(c.Center, p) <= c.RadiusM })
		}
	}
	return tree
}

// BenchmarkLookUp finds every fence of three layers at real pickups.
func BenchmarkLookUp(b *testing.B) {
	pickups := realPoints(b, "trips/nyc_yellow_2015-01-15.csv", "pickup_longitude", "pickup_latitude")
	var layers []*fence.Layer
	var trees []*boxTree
	for _, file := range realLayers(b) {
		fences := parse(b, file)
		layers, trees = append(layers, fence.NewLayer(fences)), append(trees, newBoxTree(fences))
	}
	run := func(name string, points []geo.Point, count func(geo.Point) int) {
		b.Run(name, func(b *testing.B) {
			found := 0
			for i := 0; b.Loop(); i++ {
				found += count(points[i%len(points)])
			}
			b.ReportMetric(float64(found)/float64(b.N), "fences/op")
		})
	}
	var reused []*fence.Fence
	run("hailring", pickups, func(p geo.Point) int {
		reused = reused[:0]
		at := fence.SpotAt(p)
		for _, layer := range layers {
			reused = layer.AppendAll(reused, at)
		}
		return len(reused)
	})
	run("hailring_allocating", pickups, func(p geo.Point) (found int) {
		for _, layer := range layers {
			found += len(layer.All(p))
		}
		return found
	})
	run("rtree", pickups, func(p geo.Point) (found int) {
		for _, tree := range trees {
			at := [2]float64{p.Lng, p.Lat}
			tree.Search(at, at, func(_, _ [2]float64, holds func(geo.Point) bool) bool {
				if holds(p) {
					found++
				}
				return true
			})
		}
		return found
	})
	airport := func(p geo.Point) int {
		if layers[2].Smallest(p) == nil {
			return 0
		}
		return 1
	}
	run("airport", pickups, airport)
	run("airport_miss", slices.DeleteFunc(slices.Clone(pickups), func(p geo.Point) bool { return airport(p) == 1 }), airport)
}

func heapMB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

// measureLoad reports the time that load takes, and the heap that its result keeps.
func measureLoad[T any](b *testing.B, load func() T) {
	var kept T
	before := heapMB()
	for b.Loop() {
		kept = load()
	}
	b.ReportMetric(heapMB()-before, "heap-MB")
	runtime.KeepAlive(kept)
	runtime.KeepAlive(load)
}

// BenchmarkLoad takes all three layers from GeoJSON, through the packed form, to an index.
func BenchmarkLoad(b *testing.B) {
	files := realLayers(b)
	b.ReportAllocs()
	measureLoad(b, func() (layers []*fence.Layer) {
		for _, file := range files {
			fences, err := fencefile.Decode(fencefile.Encode(parse(b, file)))
			if err != nil {
				b.Fatal(err)
			}
			layers = append(layers, fence.NewLayer(fences))
		}
		return layers
	})
}

// BenchmarkWorstCases indexes legal layers that splitting cannot simplify.
func BenchmarkWorstCases(b *testing.B) {
	for name, fences := range map[string][]fence.Fence{
		"overlapping": crowd(fencefile.MaxFences),
		"jagged_ring": {parts("ring", star(rand.New(rand.NewPCG(5, 6)), geo.Point{}, 80, 80, 4_000_000))},
	} {
		b.Run(name, func(b *testing.B) { measureLoad(b, func() *fence.Layer { return fence.NewLayer(fences) }) })
	}
}
