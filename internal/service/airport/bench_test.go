package airport

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward/forwardtest"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/outbox"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/test/testkit"
)

const benchPartitions = 8

// continent scatters 28,291 airports of 2 km radius about as densely as those of
// the United States, and 200,000 drivers round 40 cities among them. Drivers who
// fall in a circle are in its queue.
func continent() (*fence.Layer, []positions.Fix) {
	random := rand.New(rand.NewPCG(4, 4))
	anywhere := func() geo.Point { return geo.Point{Lat: 20 + 35*random.Float64(), Lng: -130 + 65*random.Float64()} }
	fences := make([]fence.Fence, 28_291)
	for i := range fences {
		fences[i] = fence.Fence{ID: fmt.Sprint("airport-", i), Circles: []fence.Circle{{Center: anywhere(), RadiusM: 2000}}}
	}
	var cities [40]geo.Point
	for i := range cities {
		cities[i] = anywhere()
	}
	fixes := make([]positions.Fix, 200_000)
	for i := range fixes {
		fixes[i] = positions.Fix{DriverID: fmt.Sprint("driver-", i), Point: geo.Toward(cities[random.IntN(len(cities))], anywhere(), 45_000*random.Float64())}
	}
	return fence.NewLayer(fences), fixes
}

func startTrackers(b *testing.B, airports *fence.Layer) []*positions.Tracker {
	values := settings.Defaults()
	values.PositionTTLS, values.AirportGraceS = 3600, 3600
	current := func() settings.Values { return values }
	trackers := make([]*positions.Tracker, 3)
	forwardtest.Start(b, forwardtest.Config{Nodes: len(trackers), Partitions: benchPartitions, Setup: func(n *forwardtest.Node) {
		machines := partition.NewSet(benchPartitions)
		n.Open = machines.Open
		n.Wire = func() {
			trackers[n.Index] = positions.New(positions.Config{
				Transport: n.Transport, Router: n.Router, Host: n.Host, Drivers: machines.Driver, Settings: current,
			})
			s := New(Config{
				Host: n.Host, Router: n.Router, Machines: machines, Settings: current,
				Airports: func() *fence.Layer { return airports }, AwaitAirports: func(context.Context) error { return nil },
				Tracker: trackers[n.Index],
			})
			n.Go(trackers[n.Index].Run)
			n.Go(s.Run)
			n.Go(outbox.New(outbox.Config{Host: n.Host, Router: n.Router, Machines: machines}).Run)
		}
	}})
	return trackers
}

// reportAll sends every fix once, in batches of 100, and counts the drivers with places.
func reportAll(b *testing.B, trackers []*positions.Tracker, fixes []positions.Fix) (took time.Duration, queued int) {
	const batch, clients = 100, 32
	var senders sync.WaitGroup
	var placed atomic.Int64
	began := time.Now()
	for share := range slices.Chunk(fixes, len(fixes)/clients) {
		senders.Go(func() {
			for part := range slices.Chunk(share, batch) {
				drivers, failed := trackers[rand.IntN(len(trackers))].ReportBatch(b.Context(), part)
				if placed.Add(int64(len(drivers))); len(failed) > 0 {
					b.Errorf("%d fixes failed", len(failed))
				}
			}
		})
	}
	senders.Wait()
	return time.Since(began), int(placed.Load())
}

// BenchmarkBatchedHeartbeats drives the trackers of two three-node clusters in
// turn, one without airports and one with them.
func BenchmarkBatchedHeartbeats(b *testing.B) {
	airports, fixes := continent()
	inside := 0
	for _, fix := range fixes {
		if airports.Smallest(fix.Point) != nil {
			inside++
		}
	}
	plain, fenced := startTrackers(b, nil), startTrackers(b, airports)
	reportAll(b, plain, fixes)
	testkit.Await(b, "the queues to form", func() bool {
		_, queued := reportAll(b, fenced, fixes)
		return queued == inside
	})

	var without, with time.Duration
	for b.Loop() {
		// Short turns, so that other work on the machine slows both alike.
		for turn := range slices.Chunk(fixes, 25_000) {
			took, _ := reportAll(b, plain, turn)
			without += took
			took, _ = reportAll(b, fenced, turn)
			with += took
		}
	}
	updates := float64(b.N * len(fixes))
	b.ReportMetric(updates/without.Seconds(), "updates/s-without")
	b.ReportMetric(updates/with.Seconds(), "updates/s-with")
	b.ReportMetric(100*(1-without.Seconds()/with.Seconds()), "%lost")
	b.ReportMetric(float64(inside), "queued")
}
