package positions

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/rpc"
)

func point(lat, lng float64) geo.Point { return geo.Point{Lat: lat, Lng: lng} }

func TestNearbyAcrossBorders(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	for name, test := range map[string]struct {
		rider   geo.Point
		drivers []geo.Point
		wantM   float64
	}{
		"no common geohash prefix":       {point(51.48, -0.0002), []geo.Point{point(51.48, 0.0002)}, 28},
		"the antimeridian":               {point(-16.8, -179.999), []geo.Point{point(-16.8, 179.999)}, 213},
		"far east at latitude 69":        {point(69, 19), []geo.Point{point(69, 20.12928)}, 45_000},
		"a nearer one in the next shard": {point(10, -0.0002), []geo.Point{point(10.0045, -0.0002), point(10, 0.00035)}, 60},
		"over the pole":                  {point(89.999, 0), []geo.Point{point(89.999, 180)}, 222},
	} {
		for i, p := range test.drivers {
			c.move(c.trackers[0], fixAt(fmt.Sprint(name, i), p, 0))
		}
		q := Query{Center: test.rider, RadiusM: 50_000, Limit: 1}
		c.awaitExact(q)
		if got := c.nearby(c.trackers[1], q).Drivers; len(got) != 1 || math.Round(got[0].DistanceM) != test.wantM {
			t.Errorf("%s: got %v, want one at %v m", name, got, test.wantM)
		}
	}
}

func TestWhichFixShows(t *testing.T) {
	for _, version := range []dispatch.Version{dispatch.Version1, dispatch.Version2} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, 3)
			c.firstVersion.Store(version == dispatch.Version1)
			whichFixShows(t, c)
			if got := c.sawNewFormat.Load(); got != (version == dispatch.Version2) {
				t.Errorf("lists in the new format were sent: %v", got)
			}
		})
	}
}

func whichFixShows(t *testing.T, c *cluster) {
	const yearMs = 365 * 86_400_000
	for name, test := range map[string]struct {
		offsetsMs []int64 // of each fix from now
		shows     int
	}{
		"a late fix":                    {[]int64{0, -20_000}, 0},
		"a slightly late fix":           {[]int64{0, -1}, 0},
		"the same time twice":           {[]int64{0, 0}, 1},
		"next year":                     {[]int64{0, yearMs}, 1},
		"next year, then now":           {[]int64{yearMs, 0}, 1},
		"next year, then a second ago":  {[]int64{0, yearMs, -1000}, 2},
		"next year, then a late fix":    {[]int64{yearMs, -20_000}, 0},
		"in order after next year":      {[]int64{yearMs, -1000, -500, -700}, 2},
		"a fast clock, then a late fix": {[]int64{500, -1500}, 0},
		"last year, then now":           {[]int64{-yearMs, 0, -yearMs}, 1},
	} {
		nowMs := time.Now().UnixMilli()
		var fixes []Fix
		for i, offsetMs := range test.offsetsMs {
			fixes = append(fixes, fixAt(name, point(40, float64(i+1)), nowMs+offsetMs))
		}
		c.move(c.trackers[0], fixes...)
		want := fixes[test.shows]
		c.expected[name] = want.Point
		c.awaitCopies()
		got, err := c.trackers[1].Driver(t.Context(), name)
		if err != nil || got.Location == nil || got.Location.Point != want.Point || got.Location.TimeMs > time.Now().UnixMilli() ||
			want.TimeMs <= nowMs && got.Location.TimeMs != want.TimeMs {
			t.Errorf("%s: got %+v (%v), want %+v", name, got.Location, err, want)
		}
	}
	for lng := range 4 {
		c.awaitExact(everyoneNear(point(40, float64(lng+1))))
	}
}

func TestSilentDriverExpires(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	heard := delivery{tracker: c.trackers[0], fixes: []Fix{fixAt("quiet", london, 0)}, nowMs: time.Now().UnixMilli() - 40_000}
	heard.send(t.Context(), []int{0}, redirects{})
	c.expected["quiet"] = london
	c.awaitExact(everyoneNear(london))
	if got := c.nearby(c.trackers[0], Query{Center: london, RadiusM: 10, Limit: 1, MaxAge: 10 * time.Second}); len(got.Drivers) > 0 {
		t.Errorf("with a maximum age of 10 s: %v", got)
	}

	c.setTTL(30)
	for _, via := range c.trackers {
		d, err := via.Driver(t.Context(), "quiet")
		if got := c.nearby(via, everyoneNear(london)); len(got.Drivers) > 0 || d.Location != nil || err != nil {
			t.Errorf("%s: found %v, at %v (%v)", via.self, got, d.Location, err)
		}
	}
	c.awaitAll("to free the record", func(t *Tracker) bool { _, ok := stored(t, "quiet"); return !ok })
}

func TestRepliesCarryTheFixAndTheRecord(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.setRecord(&dispatch.Driver{ID: "busy", Holds: make([]dispatch.Hold, 1), PlanVersion: 7})
	c.setRecord(&dispatch.Driver{ID: "off", Offline: true})
	for i, via := range c.trackers {
		fix := fixAt("free", point(51.123456789, -0.987654321), time.Now().UnixMilli())
		fix.Heading = 12.5
		d := c.report(via, fix)
		if fix.HeardMs = d.Location.HeardMs; fmt.Sprint(*d.Location) != fmt.Sprint(fix) || d.Record != nil {
			t.Errorf("%s: got %+v, want %+v", via.self, d.Location, fix)
		}
		last := point(1, float64(i+2))
		busy, failed := via.ReportBatch(t.Context(), []Fix{fixAt("busy", london, 0), fix, fixAt("off", london, 0), fixAt("busy", last, 0)})
		if len(failed) > 0 || len(busy) != 1 || busy[0].Record.PlanVersion != 7 || busy[0].Location.Point != last {
			t.Errorf("%s: busy %+v, failed %v", via.self, busy, failed)
		}
		if d, err := via.Driver(t.Context(), "stranger"); err != nil || d != (Driver{ID: "stranger"}) {
			t.Errorf("%s: an unknown driver is %+v (%v)", via.self, d, err)
		}
	}
}

func TestAvailabilityShowsWithoutAHeartbeat(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 5)
	c.move(c.trackers[0], fixAt("d", london, 0))
	for version, offline := range []bool{true, false} {
		c.awaitExact(everyoneNear(london))
		d := &dispatch.Driver{ID: "d", Offline: offline, PlanVersion: uint64(version + 1)}
		c.setRecord(d)
		for _, tracker := range c.trackers {
			tracker.DriverChanged(tracker.homeOf("d"), d)
		}
		if c.expected["d"] = london; offline {
			delete(c.expected, "d")
		}
	}
	c.awaitAll("to show the plan version", func(t *Tracker) bool {
		found := c.nearby(t, everyoneNear(london)).Drivers
		return len(found) == 1 && found[0].PlanVersion == 2
	})
	if got := c.nearby(c.trackers[0], Query{Center: london, RadiusM: 10, Limit: 1, Requires: []string{"ramp"}}); len(got.Drivers) > 0 {
		t.Errorf("a driver without tags met a requirement: %v", got)
	}
}

func TestNearbyEqualsBruteForce(t *testing.T) {
	for _, nodes := range []int{1, 3, 5} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			t.Parallel()
			c, random := startCluster(t, nodes), rand.New(rand.NewPCG(1, uint64(nodes)))
			places := []geo.Point{london, point(-16.8, 180), point(69, 19), point(-89.9, 30)}
			startMs := time.Now().UnixMilli() - 100
			for round := range 2 {
				// Nearly every driver changes shard, three times in quick succession.
				for step := range 3 {
					c.move(c.trackers[random.IntN(nodes)], scatter(random, 300, startMs+int64(3*round+step), places...)...)
				}
				for _, place := range places {
					c.awaitExact(everyoneNear(place))
					for _, limit := range []int{1, 10} {
						c.awaitExact(Query{Center: around(random, place, 40_000), RadiusM: 30_000 * random.Float64(), Limit: limit})
					}
				}
			}
		})
	}
}

func TestCallsAreFewerThanFixesAndShards(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 5)
	var heartbeats, searches atomic.Int64
	c.setFault(func(_ context.Context, _, _ string, m rpc.Method) error {
		switch m.Name {
		case heartbeatsMethod.Name:
			heartbeats.Add(1)
		case nearbyMethod.Name:
			searches.Add(1)
		}
		return nil
	})
	middle := point(51.42, 0.17) // of its shard
	c.move(c.trackers[0], append(scatter(rand.New(rand.NewPCG(2, 2)), 1000, 0, london), fixAt("here", middle, 0))...)
	if n := heartbeats.Load(); n > 4*4 { // a wrong guess at each leader is the worst case
		t.Errorf("%d calls for one batch", n)
	}
	c.awaitExact(everyoneNear(london))
	for _, via := range c.trackers {
		searches.Store(0)
		c.nearby(via, everyoneNear(london))
		if n := searches.Swap(0); n > 4 {
			t.Errorf("%s made %d calls to 4 peers", via.self, n)
		}
		c.nearby(via, Query{Center: middle, RadiusM: 50_000, Limit: 1})
		if n := searches.Load(); n > 1 || n > 0 && slices.Contains(c.replicasAt(middle), via.self) {
			t.Errorf("%s made %d calls though the nearest shard settles the answer", via.self, n)
		}
	}
}

// BenchmarkReportBatch times an update's whole way to three copies, on three nodes
// in one process. With -cpu 1, the time is the CPU of all three.
func BenchmarkReportBatch(b *testing.B) {
	b.Run("no vehicles", func(b *testing.B) { benchmarkReportBatch(b, false) })
	b.Run("tagged vehicles", func(b *testing.B) { benchmarkReportBatch(b, true) })
}

func benchmarkReportBatch(b *testing.B, withVehicles bool) {
	const drivers, batch, clients = 200_000, 100, 32
	c, random := startCluster(b, 3), rand.New(rand.NewPCG(3, 3))
	var cities []geo.Point
	for i := range 40 {
		cities = append(cities, point(float64(i), float64(4*i)))
	}
	fixes := scatter(random, drivers, 0, cities...)
	if withVehicles {
		vehicles := map[string]*dispatch.Vehicle{}
		for _, fix := range fixes {
			vehicles[fix.DriverID] = &dispatch.Vehicle{ID: fix.DriverID, Seats: 4, Tags: someTags(random)}
		}
		c.vehicles.Store(&vehicles)
	}
	for part := range slices.Chunk(fixes, 10_000) {
		c.trackers[0].ReportBatch(b.Context(), part)
	}
	random.Shuffle(drivers, func(i, j int) { fixes[i], fixes[j] = fixes[j], fixes[i] })
	c.awaitCopies()

	var batches atomic.Int64
	b.SetParallelism(clients)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		moved := make([]Fix, batch)
		for pb.Next() {
			n := int(batches.Add(1))
			copy(moved, fixes[n*batch%drivers:])
			for i := range moved {
				moved[i].Point.Lat += float64(n*batch/drivers%8) * 0.0003
			}
			if _, failed := c.trackers[n%3].ReportBatch(b.Context(), moved); len(failed) > 0 {
				b.Errorf("%d fixes failed", len(failed))
			}
		}
	})
	c.awaitCopies()
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch), "ns/update")
}

// BenchmarkVisibility times a heartbeat until every node's search shows it. The
// senders are never idle here, so each copy waits out a whole pause.
func BenchmarkVisibility(b *testing.B) {
	c, q := startCluster(b, 3), Query{Center: london, RadiusM: 1000, Limit: 1}
	for n := 0; b.Loop(); n++ {
		c.move(c.trackers[n%3], fixAt("d", point(london.Lat, float64(n%100)*1e-5), 0))
		for _, via := range c.trackers {
			for !c.equalsBruteForce(q, c.nearby(via, q)) {
				time.Sleep(100 * time.Microsecond)
			}
		}
	}
}
