package road_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/valhalla"
)

const porto = "roads/porto.osm.pbf"

func open(b *testing.B, name string) *road.Graph {
	g, err := osmfile.Open(testkit.RealData(b, name), nil)
	if err != nil {
		b.Fatal(err)
	}
	return g
}

func timed(b *testing.B, name string, work func(i int)) {
	b.Run(name, func(b *testing.B) { testkit.Loop(b, work) })
}

func liveMB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

// rows has a file's rows by the names in its header.
func rows(b *testing.B, name string) (all []map[string]string) {
	file, err := os.Open(testkit.RealData(b, name))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	reader := csv.NewReader(file)
	header, _ := reader.Read()
	for cells, err := reader.Read(); err == nil; cells, err = reader.Read() {
		row := map[string]string{}
		for i, name := range header {
			row[name] = cells[i]
		}
		all = append(all, row)
	}
	return all
}

// portoTrips are the ends of real taxi trips.
func portoTrips(b *testing.B) (trips [][2]geo.Point) {
	for _, row := range rows(b, "traces/porto_trips.csv") {
		var line [][2]float64
		if json.Unmarshal([]byte(row["POLYLINE"]), &line) == nil && len(line) > 1 {
			first, last := line[0], line[len(line)-1]
			trips = append(trips, [2]geo.Point{{Lat: first[1], Lng: first[0]}, {Lat: last[1], Lng: last[0]}})
		}
	}
	return trips
}

// randomTrips join roads anywhere on a map.
func randomTrips(g *road.Graph) [][2]geo.Point {
	trips, random := make([][2]geo.Point, 1000), rand.New(rand.NewPCG(1, 1))
	for i := range trips {
		trips[i] = [2]geo.Point{randomPosition(random, g).Point, randomPosition(random, g).Point}
	}
	return trips
}

// valhallaRoutes gives the length of each trip, or 0, and the processor time of one.
func valhallaRoutes(b *testing.B, peer *valhalla.Peer, trips [][2]geo.Point) (metres []float64, each time.Duration) {
	var requests []json.RawMessage
	for _, t := range trips {
		requests = append(requests, fmt.Appendf(nil, `{"costing":"taxi","directions_type":"none","locations":[{"lat":%f,"lon":%f},{"lat":%f,"lon":%f}]}`,
			t[0].Lat, t[0].Lng, t[1].Lat, t[1].Lng))
	}
	type answer struct {
		Trip struct{ Summary struct{ Length float64 } }
	}
	answers, each := valhalla.Ask[answer](b, peer, "route", requests)
	for _, a := range answers {
		metres = append(metres, 1000*a.Trip.Summary.Length)
	}
	return metres, each
}

func benchmarkPhases(b *testing.B, build func() *road.Graph) *road.Metric {
	var g *road.Graph
	before := liveMB()
	timed(b, "load", func(int) { g = build() })
	if g == nil {
		g = build()
	}
	graphMB, m := liveMB()-before, g.Customize(nil)
	metricMB, stored := liveMB()-before-graphMB, g.Encode()
	b.Logf("%d edges take %.0f MB, and %.0f MB for each set of speeds; %.1f MB stored", g.Edges(), graphMB, metricMB, float64(len(stored))/1e6)
	timed(b, "decode", func(int) { _, _ = road.Decode(stored) })
	timed(b, "customize", func(int) { g.Customize(nil) })
	return m
}

// benchmarkRoutes snaps both ends in "route", as Valhalla must, and beforehand in the others.
func benchmarkRoutes(b *testing.B, m *road.Metric, trips [][2]geo.Point) {
	snap := func(i, end int) road.Place {
		place, _ := m.Graph().Snap(trips[i%len(trips)][end], 300)
		return place
	}
	from, to := make([]road.Place, len(trips)), make([]road.Place, len(trips))
	for i := range trips {
		from[i], to[i] = snap(i, 0), snap(i, 1)
	}
	timed(b, "snap", func(i int) { snap(i, 0) })
	timed(b, "time", func(i int) { m.Leg(from[i%len(trips)], to[i%len(trips)]) })
	timed(b, "route", func(i int) { m.Route(snap(i, 0), snap(i, 1)) })
	timed(b, "matrix-100x100", func(int) { m.Matrix(from[:100], to[:100]) })
}

func BenchmarkPorto(b *testing.B) {
	m := benchmarkPhases(b, func() *road.Graph { return open(b, porto) })
	taxi, anywhere := portoTrips(b), randomTrips(m.Graph())
	b.Run("taxi", func(b *testing.B) { benchmarkRoutes(b, m, taxi) })
	b.Run("anywhere", func(b *testing.B) { benchmarkRoutes(b, m, anywhere) })
	b.Run("valhalla", func(b *testing.B) {
		peer := valhalla.Build(b, testkit.RealData(b, porto))
		var taxiCPU, anywhereCPU time.Duration
		for b.Loop() {
			_, taxiCPU = valhallaRoutes(b, peer, taxi)
			_, anywhereCPU = valhallaRoutes(b, peer, anywhere)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(peer.BuildCPU.Seconds(), "load-cpu-s")
		b.ReportMetric(float64(taxiCPU.Microseconds()), "taxi-cpu-µs")
		b.ReportMetric(float64(anywhereCPU.Microseconds()), "anywhere-cpu-µs")
	})
}

// BenchmarkGrowth has a town of as many edges as Porto, and one of ten times as many.
func BenchmarkGrowth(b *testing.B) {
	for _, blocks := range []int{226, 715} {
		b.Run(strconv.Itoa(blocks), func(b *testing.B) {
			m := benchmarkPhases(b, town.Plan{Centre: centre, Blocks: blocks}.Graph)
			benchmarkRoutes(b, m, randomTrips(m.Graph()))
		})
	}
}

// meteredTrips are those of at least 500 m that took 1 to 120 minutes, with both ends within 150 m of a road.
func meteredTrips(b *testing.B, g *road.Graph, name string) (trips [][2]geo.Point, meteredM []float64) {
	for _, row := range rows(b, name) {
		number := func(column string) float64 { v, _ := strconv.ParseFloat(row[column], 64); return v }
		clock := func(column string) time.Time {
			t, _ := time.Parse(time.DateTime, row[column][:len(time.DateTime)])
			return t
		}
		from := geo.Point{Lat: number("pickup_latitude"), Lng: number("pickup_longitude")}
		to := geo.Point{Lat: number("dropoff_latitude"), Lng: number("dropoff_longitude")}
		metres, took := 1609.344*number("trip_distance"), clock("tpep_dropoff_datetime").Sub(clock("tpep_pickup_datetime"))
		if metres >= 500 && took >= time.Minute && took <= 2*time.Hour && g.Covers(from, 150) && g.Covers(to, 150) {
			trips, meteredM = append(trips, [2]geo.Point{from, to}), append(meteredM, metres)
		}
	}
	return trips, meteredM
}

// BenchmarkManhattanDistance reports the median error of routed distances against taxis' meters.
func BenchmarkManhattanDistance(b *testing.B) {
	const manhattan = "roads/manhattan.osm.pbf"
	g := open(b, manhattan)
	m := g.Customize(nil)
	for _, day := range []string{"2015-01-15", "2016-03-10"} {
		trips, meteredM := meteredTrips(b, g, "trips/nyc_yellow_"+day+".csv")
		report := func(b *testing.B, metres func(i int) float64) {
			misses := make([]float64, len(trips))
			for b.Loop() {
				for i := range trips {
					misses[i] = math.Abs(metres(i)/meteredM[i] - 1)
				}
			}
			slices.Sort(misses)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*misses[len(misses)/2], "median-error-%")
			b.ReportMetric(float64(len(trips)), "trips")
		}
		b.Run(day+"/hailring", func(b *testing.B) {
			report(b, func(i int) float64 {
				from, _ := g.Snap(trips[i][0], 300)
				to, _ := g.Snap(trips[i][1], 300)
				return m.Leg(from, to).DistanceM
			})
		})
		b.Run(day+"/great-circle", func(b *testing.B) {
			report(b, func(i int) float64 { return geo.DistanceM(trips[i][0], trips[i][1]) })
		})
		b.Run(day+"/valhalla", func(b *testing.B) {
			metres, _ := valhallaRoutes(b, valhalla.Build(b, testkit.RealData(b, manhattan)), trips)
			report(b, func(i int) float64 { return metres[i] })
		})
	}
}
