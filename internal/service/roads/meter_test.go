package roads

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/mapmatch"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
	"github.com/hailring/hailring/internal/test/drive"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/valhalla"
)

func realGraph(t testing.TB, name string) *road.Graph {
	g, err := osmfile.Open(testkit.RealData(t, name), nil)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func realRows(t testing.TB, name string) [][]string {
	file, err := os.Open(testkit.RealData(t, name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.FieldsPerRecord = -1
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestATrailIsMeteredOnItsOwnMap(t *testing.T) {
	here, there := geo.Point{Lat: 41, Lng: -8}, geo.Point{Lat: 42, Lng: -8}
	maps := Maps{NewMap("here", town.Plan{Centre: here, Blocks: 6}.Graph(), time.UTC), NewMap("there", town.Plan{Centre: there, Blocks: 6}.Graph(), time.UTC)}
	route, _ := drive.Route(maps[1].At(time.Now()), drive.Moved(there, -300, -300), drive.Moved(there, 300, 300))
	trail := drive.Phone{EveryS: 30, Random: rand.New(rand.NewPCG(1, 0))}.Record(maps[1].Graph, route.Spans)
	if got := maps.Ruler(trail).Meter(trail); math.Abs(float64(got.DistanceM)-route.DistanceM) > 2 || got == fare.Meter(trail) {
		t.Errorf("metered %+v of %.0f m", got, route.DistanceM)
	}
	if got := maps[:1].Ruler(trail).Meter(trail); got != fare.Meter(trail) {
		t.Errorf("off the map, metered %+v, want %+v", got, fare.Meter(trail))
	}
}

func TestNoFalseUTurnsOnARealTrack(t *testing.T) {
	g := realGraph(t, "roads/false-u-turns.osm.gz")
	var gpx struct {
		Points []struct {
			Lat  float64   `xml:"lat,attr"`
			Lng  float64   `xml:"lon,attr"`
			Time time.Time `xml:"time"`
		} `xml:"trk>trkseg>trkpt"`
	}
	if err := xml.Unmarshal(testkit.Must(os.ReadFile(testkit.RealData(t, "roads/false-u-turns.gpx")))(t), &gpx); err != nil {
		t.Fatal(err)
	}
	var fixes []mapmatch.Fix
	for _, p := range gpx.Points {
		fixes = append(fixes, mapmatch.Fix{At: p.Time.UnixMilli(), Point: geo.Point{Lat: p.Lat, Lng: p.Lng}})
	}
	var edges []road.Edge
	for _, step := range mapmatch.New(g).Match(fixes) {
		for _, s := range step.Spans {
			if slices.Contains(edges, g.Opposite(s.Edge)) {
				t.Errorf("it turns round before fix %d", step.To)
			}
			edges = append(edges, s.Edge)
		}
		if len(step.Spans) == 0 {
			t.Errorf("it leaves the roads before fix %d", step.To)
		}
	}
	if len(edges) == 0 {
		t.Error("nothing was matched")
	}
}

// portoRoutes join the ends of real trips. Their drivers have tastes that the matcher does not know.
func portoRoutes(b *testing.B, g *road.Graph) (routes []road.Route) {
	tastes, random := make([]float32, g.Edges()), rand.New(rand.NewPCG(1, 0))
	for e := range tastes {
		tastes[e] = float32(math.Exp(0.3 * random.NormFloat64()))
	}
	metric, rows := g.Customize(tastes), realRows(b, "traces/porto_trips.csv")
	for _, row := range rows[1:] {
		var line [][2]float64
		if json.Unmarshal([]byte(row[slices.Index(rows[0], "POLYLINE")]), &line) != nil || len(line) < 2 {
			continue
		}
		from, to := line[0], line[len(line)-1]
		route, ok := drive.Route(metric, geo.Point{Lat: from[1], Lng: from[0]}, geo.Point{Lat: to[1], Lng: to[0]})
		if ok && route.DistanceM >= 500 && route.TimeMs >= 60_000 {
			routes = append(routes, route)
		}
	}
	return routes
}

func BenchmarkMeterOnPorto(b *testing.B) {
	const extract = "roads/porto.osm.pbf"
	maps := Maps{NewMap("porto", realGraph(b, extract), time.UTC)}
	routes := portoRoutes(b, maps[0].Graph)
	for _, phone := range []drive.Phone{{EveryS: 15, NoiseM: 5}, {EveryS: 15, NoiseM: 10}, {EveryS: 15, NoiseM: 20}, {EveryS: 60, NoiseM: 10}} {
		phone.Traffic, phone.Random = true, rand.New(rand.NewPCG(2, 0))
		trails, meteredM := make([][]fare.Fix, len(routes)), make([]float64, len(routes))
		for i, route := range routes {
			trails[i] = phone.Record(maps[0].Graph, route.Spans)
		}
		report := func(b *testing.B) {
			var exact, over float64
			for i, route := range routes {
				if off := meteredM[i]/route.DistanceM - 1; math.Abs(off) <= 0.02 {
					exact++
				} else if off > 0 {
					over++
				}
			}
			b.ReportMetric(100*exact/float64(len(routes)), "%within2%")
			b.ReportMetric(100*over/float64(len(routes)), "%over")
			b.ReportMetric(float64(len(routes)), "trails")
		}
		name := fmt.Sprintf("%vs,%vm/", phone.EveryS, phone.NoiseM)
		for i, on := range []Maps{maps, nil} {
			b.Run(name+[]string{"roads", "straight"}[i], func(b *testing.B) {
				for b.Loop() {
					for i, trail := range trails {
						meteredM[i] = float64(on.Ruler(trail).Meter(trail).DistanceM)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(trails)), "ns/op")
				report(b)
			})
		}
		b.Run(name+"valhalla", func(b *testing.B) {
			var each time.Duration
			meteredM, each = meterByValhalla(b, valhalla.Build(b, testkit.RealData(b, extract)), trails, phone.NoiseM)
			b.ReportMetric(float64(each.Nanoseconds()), "ns/op")
			report(b)
		})
	}
}

// meterByValhalla tells it the true noise, which the meter has to estimate.
func meterByValhalla(b *testing.B, peer *valhalla.Peer, trails [][]fare.Fix, noiseM float64) (meteredM []float64, each time.Duration) {
	var requests []json.RawMessage
	for _, trail := range trails {
		var shape []byte
		for _, f := range trail {
			shape = fmt.Appendf(shape, `,{"lat":%.7f,"lon":%.7f,"time":%d}`, f.Point.Lat, f.Point.Lng, f.At/1000)
		}
		requests = append(requests, fmt.Appendf(nil, `{"shape":[%s],"costing":"taxi","shape_match":"map_snap","trace_options":{"gps_accuracy":%v},`+
			`"filters":{"action":"include","attributes":["edge.length"]}}`, shape[1:], noiseM))
	}
	answers, each := valhalla.Ask[struct{ Edges []struct{ Length float64 } }](b, peer, "traceAttributes", requests)
	meteredM = make([]float64, len(answers))
	for i, answer := range answers {
		for _, edge := range answer.Edges {
			meteredM[i] += 1000 * edge.Length
		}
	}
	return meteredM, each
}
