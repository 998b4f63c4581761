// Package load measures a cluster under a moving fleet and nearby queries. It
// spends as little CPU as it can, since it often shares a machine with the
// cluster.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/client"
)

const (
	maxConnections = 4096
	placeBatch     = 1000
	placeTimeout   = 2 * time.Minute
	// pauseAfterError keeps a dead cluster from being dialled in a tight loop.
	pauseAfterError = 10 * time.Millisecond
)

// Config describes a run. Error messages call its fields by their flags.
type Config struct {
	URLs     []string
	Token    string
	Duration time.Duration
	// Connections is how many requests of each kind may be in flight.
	Connections int

	Drivers int
	Cities  int
	CityKm  float64 // the side of a city
	Batch   int     // positions in a request; 1 uses the single-heartbeat route
	Rate    float64 // positions a second; 0 is flat out

	Nearby     bool    // a NearbyRate implies it
	NearbyRate float64 // queries a second; 0 is flat out
	RadiusM    float64
	Limit      int
}

// Defaults are a fleet of the size that Hailring is built for, flat out.
func Defaults() Config {
	return Config{
		Duration: 10 * time.Second, Connections: 32,
		Drivers: 200_000, Cities: 40, CityKm: 20, Batch: 100, RadiusM: 3000, Limit: 10,
	}
}

func (c Config) check() error {
	return cmp.Or(
		within("--duration", c.Duration, time.Millisecond, 24*time.Hour),
		within("--connections", c.Connections, 1, maxConnections),
		within("--drivers", c.Drivers, 1, maxDrivers),
		within("--cities", c.Cities, 1, maxCities),
		within("--city-km", c.CityKm, 0.01, 50),
		within("--batch", c.Batch, 1, client.MaxBatch),
		within("--rate", c.Rate, 0, 1e9),
		within("--nearby-rate", c.NearbyRate, 0, 1e9),
		within("--radius-m", c.RadiusM, 1, 50_000),
		within("--nearby-limit", c.Limit, 1, 1000),
	)
}

func within[T cmp.Ordered](flag string, value, least, most T) error {
	if value >= least && value <= most {
		return nil
	}
	return fmt.Errorf("%s must be from %v to %v, not %v", flag, least, most, value)
}

// Run places the fleet, then loads the cluster until the duration or ctx ends.
// If requests failed, it returns both a Report and an error.
func Run(ctx context.Context, config Config) (*Report, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	cluster, err := newNodes(config.URLs, config.Token)
	if err != nil {
		return nil, err
	}
	defer cluster.http.CloseIdleConnections()
	fleet := NewFleet(config.Cities, config.CityKm)
	if err := place(ctx, cluster, fleet, config.Drivers); err != nil {
		return nil, fmt.Errorf("placing the fleet: %w", err)
	}

	report := &Report{Drivers: config.Drivers, Batch: min(config.Batch, config.Drivers)}
	p := phase{cluster: cluster, connections: config.Connections, began: time.Now()}
	ctx, cancel := context.WithTimeout(ctx, config.Duration)
	defer cancel()
	var asking sync.WaitGroup
	if config.Nearby || config.NearbyRate > 0 {
		asking.Go(func() {
			report.Nearby = new(p.drive(ctx, config.NearbyRate, func() workload {
				return &queries{fleet: fleet, radiusM: config.RadiusM, limit: config.Limit}
			}))
		})
	}
	report.Updates = p.drive(ctx, config.Rate/float64(report.Batch), func() workload {
		if config.Batch == 1 {
			return newSingles(fleet, config.Drivers)
		}
		return newBatches(fleet, config.Drivers, report.Batch)
	})
	asking.Wait()
	report.ElapsedS = time.Since(p.began).Seconds()

	total := report.Updates
	if report.Nearby != nil {
		total.add(*report.Nearby)
	}
	if total.Errors > 0 {
		return report, fmt.Errorf("%d requests failed, such as: %s", total.Errors, total.FirstError)
	}
	return report, nil
}

// place reports every driver once, so that the run measures updates to a full
// index from its first request.
func place(ctx context.Context, cluster *nodes, fleet Fleet, drivers int) error {
	ctx, cancel := context.WithTimeout(ctx, placeTimeout)
	defer cancel()
	c, work := cluster.connect(), newBatches(fleet, drivers, min(drivers, placeBatch))
	for n := 0; n*work.size < drivers; n++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := c.exchange(work, n, 0, new(Stats)); err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) exchange(work workload, n int, at time.Duration, into *Stats) error {
	body, retries, err := c.send(n, work.prepare(&c.request, n, at))
	into.Requests++
	into.Retries += retries
	if err != nil {
		return err
	}
	return work.read(body, into)
}

// phase is the measured part of a run.
type phase struct {
	cluster     *nodes
	connections int
	began       time.Time
}

// drive sends one kind of request until ctx ends. At a rate, request n is due
// at n/perSecond, and its latency runs from then: a stall counts against every
// request that it held back, not only those in flight.
func (p phase) drive(ctx context.Context, perSecond float64, newWorkload func() workload) Stats {
	var (
		turn      atomic.Int64
		senders   sync.WaitGroup
		mu        sync.Mutex
		total     Stats
		latencies histogram
	)
	for range p.connections {
		senders.Go(func() {
			stats, seen := p.sendAll(ctx, perSecond, &turn, newWorkload())
			mu.Lock()
			defer mu.Unlock()
			total.add(stats)
			latencies.add(seen)
		})
	}
	<-ctx.Done()
	due := int(time.Since(p.began).Seconds() * perSecond)
	if deadline, _ := ctx.Deadline(); errors.Is(ctx.Err(), context.DeadlineExceeded) {
		due = int(deadline.Sub(p.began).Seconds() * perSecond)
	}
	senders.Wait()
	total.PerSecond = float64(total.Count) / time.Since(p.began).Seconds()
	total.Unsent = max(due-total.Requests, 0)
	total.Latency = latencies.latency()
	return total
}

func (p phase) sendAll(ctx context.Context, perSecond float64, turn *atomic.Int64, work workload) (stats Stats, latencies *histogram) {
	c, latencies := p.cluster.connect(), new(histogram)
	for ctx.Err() == nil {
		n, due := int(turn.Add(1)-1), time.Since(p.began)
		if perSecond > 0 {
			const beyondAnyRunS = 1e6
			due = time.Duration(min(float64(n)/perSecond, beyondAnyRunS) * float64(time.Second))
			if !sleep(ctx, due-time.Since(p.began)) {
				break
			}
		}
		err := c.exchange(work, n, due, &stats)
		latencies.record(time.Since(p.began) - due)
		if err != nil {
			stats.add(Stats{Errors: 1, FirstError: err.Error()})
			sleep(ctx, pauseAfterError)
		}
	}
	return stats, latencies
}

func sleep(ctx context.Context, d time.Duration) (finished bool) {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
