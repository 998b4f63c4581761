package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/tool/load"
)

const (
	peakUpdates, peakQueries, peakTrips = 150_000, 1000, 50 // a second
	peakP99Ms                           = 100
	memorySamples                       = 10
	// flatGrowth is how far the last third's memory may lie above the middle third's.
	flatGrowth = 1.1

	worldAirports, airportRadiusM = 28_000, 2500
	// holdingLotRadiusM holds some 140 of a default city's drivers.
	holdingLotRadiusM = 300
)

type peakLoad struct {
	duration time.Duration
	scale    float64
	// connections must let every batch take peakP99Ms, or batches wait in the generator first.
	connections int
}

// peakHour runs updates, queries and trips together at fixed rates, with tokens and airports.
func (b *bench) peakHour(ctx context.Context, kill bool) error {
	name, secured := "peak", *b
	if secured.secure = true; kill {
		name = "peak-kill"
	}
	h, err := secured.startHailring(ctx, name)
	if err != nil {
		return err
	}
	defer h.Stop()
	config := h.load
	config.Duration, config.Connections = b.peak.duration, b.peak.connections
	config.Rate, config.NearbyRate, config.TripRate = peakUpdates*b.peak.scale, peakQueries*b.peak.scale, peakTrips*b.peak.scale
	if err := h.loadAirports(ctx); err != nil {
		return err
	}
	if err := load.Populate(ctx, config); err != nil {
		return err
	}

	b.logf("%s: running for %v", name, config.Duration)
	var report *load.Report
	var resident []float64
	group, running := errgroup.WithContext(ctx)
	group.Go(h.startProfiles(running, config.Duration))
	group.Go(func() (err error) {
		report, err = load.Measure(running, config)
		return err
	})
	group.Go(func() (err error) {
		resident, err = h.watch(running, config.Duration, kill)
		return err
	})
	if err := cmp.Or(group.Wait(), h.cluster.Crashed()); err != nil {
		return err
	}
	b.printPeak(name, config, report, resident)
	return report.Err()
}

// watch samples the resident megabytes of the nodes that will survive. If it
// is to kill one, it does so midway.
func (h *hailring) watch(ctx context.Context, duration time.Duration, kill bool) (megabytes []float64, err error) {
	survivors := h.pids()
	if kill {
		survivors = survivors[1:]
	}
	for began := time.Now(); len(megabytes) < memorySamples; {
		if !async.Sleep(ctx, time.Until(began.Add(duration*time.Duration(len(megabytes)+1)/memorySamples))) {
			return nil, ctx.Err()
		}
		bytes, err := residentBytes(survivors...)
		if err != nil {
			return nil, err
		}
		if megabytes = append(megabytes, bytes/1e6/float64(len(survivors))); kill && len(megabytes) == memorySamples/2 {
			h.cluster.Nodes[0].Kill()
		}
	}
	return megabytes, nil
}

func (b *bench) printPeak(name string, config load.Config, report *load.Report, megabytes []float64) {
	fmt.Fprintf(b.out, "\n%s: %v\n", name, report)
	fmt.Fprintf(b.out, "resident MB per node, at each tenth: %.0f\n", megabytes)
	const keptUp = 0.99
	fmt.Fprintln(b.out, "the rates asked for:", verdict(
		float64(report.Updates.Count) >= keptUp*config.Rate*config.Duration.Seconds() &&
			float64(report.Nearby.Count) >= keptUp*config.NearbyRate*config.Duration.Seconds() &&
			float64(report.Trips.Count) >= keptUp*config.TripRate*config.Duration.Seconds()))
	fmt.Fprintln(b.out, "no errors:", verdict(report.Err() == nil))
	fmt.Fprintf(b.out, "p99 under %d ms for batches and nearby: %s\n", peakP99Ms, verdict(max(report.Updates.Latency.P99, report.Nearby.Latency.P99) < peakP99Ms))
	const third = memorySamples / 3
	growth := slices.Max(megabytes[memorySamples-third:]) / slices.Max(megabytes[third:memorySamples-third])
	fmt.Fprintf(b.out, "flat memory, the last third at %.2f times the middle: %s\n", growth, verdict(growth <= flatGrowth))
}

// loadAirports makes as many airports as the world has, north of the fleet, and
// one in each city, where drivers really come and go.
func (h *hailring) loadAirports(ctx context.Context) error {
	var features []json.RawMessage
	add := func(at geo.Point, radiusM int) {
		features = append(features, fmt.Appendf(nil,
			`{"type":"Feature","properties":{"radius_m":%d},"geometry":{"type":"Point","coordinates":[%f,%f]}}`, radiusM, at.Lng, at.Lat))
	}
	fleet, random := h.load.Fleet(), rand.New(rand.NewPCG(1, 1))
	for city := range h.load.Cities {
		add(fleet.Centre(city), holdingLotRadiusM)
	}
	for range worldAirports {
		add(geo.Point{Lat: -25 + 95*random.Float64(), Lng: -179 + 358*random.Float64()}, airportRadiusM)
	}
	list, err := json.Marshal(features)
	if err == nil {
		_, err = h.api.PutFences(ctx, "airports", fmt.Appendf(nil, `{"type":"FeatureCollection","features":%s}`, list), client.FenceOptions{})
	}
	return err
}
