// Package load measures a cluster under a moving fleet, nearby queries and
// whole trips. It spends as little CPU as it can, since it often shares a
// machine with the cluster.
package load

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hailring/hailring/client"
)

const (
	maxConnections  = 4096
	populateBatch   = 1000
	populateTimeout = 2 * time.Minute
	runIDLength     = 8
)

// Config describes a run. Error messages call its fields by their flags.
type Config struct {
	URLs     []string
	Token    string
	Duration time.Duration
	// Connections is how many updates, and how many queries, may be in flight.
	Connections int

	Drivers  int
	Cities   int
	CityKm   float64 // the side of a city
	Batch    int     // positions in a request; 1 uses the single-heartbeat route
	Rate     float64 // positions a second; 0 is flat out
	Direct   bool    // a single heartbeat goes to the node that replies have shown to be its home
	NoResend bool    // a request that is shed is not sent to another node
	Still    bool    // no positions are sent once the fleet is placed

	Nearby     bool    // a NearbyRate implies it
	NearbyRate float64 // queries a second; 0 is flat out
	RadiusM    float64
	Limit      int

	Trips       bool    // a TripRate implies it
	TripRate    float64 // trips a second; 0 is flat out
	TripClients int     // trips under way at once
	TripCount   int     // no more are begun; 0 is no bound
}

// Defaults are a fleet of the size that Hailring is built for, flat out.
func Defaults() Config {
	return Config{
		Duration: 10 * time.Second, Connections: 32,
		Drivers: 200_000, Cities: 40, CityKm: 20, Batch: 100, RadiusM: 3000, Limit: 10, TripClients: 512,
	}
}

// Fleet lays out the run's cities.
func (c Config) Fleet() Fleet { return NewFleet(c.Cities, c.CityKm) }

func (c Config) open() (*nodes, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	cluster, err := newNodes(c.URLs, c.Token)
	if err == nil {
		cluster.noResend = c.NoResend
	}
	return cluster, err
}

// Check names the first flag that is out of range.
func (c Config) Check() error {
	if c.Still && (c.Trips || c.TripRate > 0 || !c.Nearby && c.NearbyRate == 0) {
		return errors.New("--still needs --nearby or --nearby-rate, and no trips, since silent drivers get no offers")
	}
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
		within("--trip-rate", c.TripRate, 0, 1e9),
		within("--trip-clients", c.TripClients, 1, maxConnections),
	)
}

func within[T cmp.Ordered](flag string, value, least, most T) error {
	if value >= least && value <= most {
		return nil
	}
	return fmt.Errorf("%s must be from %v to %v, not %v", flag, least, most, value)
}

// Run populates the cluster, then loads it until the duration or ctx ends.
// If requests failed, it returns both a Report and an error.
func Run(ctx context.Context, config Config) (*Report, error) {
	if err := Populate(ctx, config); err != nil {
		return nil, err
	}
	report, err := Measure(ctx, config)
	if err != nil {
		return nil, err
	}
	return report, report.Err()
}

// Populate reports every driver once, so that a run meets a full index from its
// first request.
func Populate(ctx context.Context, config Config) error {
	cluster, err := config.open()
	if err != nil {
		return err
	}
	defer cluster.http.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, populateTimeout)
	defer cancel()
	size := min(config.Drivers, populateBatch)
	c, send := cluster.connect(), exchange(newBatches(config.Fleet(), config.Drivers, size))
	for n := 0; n*size < config.Drivers; n++ {
		if err := cmp.Or(ctx.Err(), send(c, n, 0, new(Stats))); err != nil {
			return fmt.Errorf("placing the fleet: %w", err)
		}
	}
	return nil
}

// Measure loads a populated cluster. Requests that fail are in the
// Report, and are no error.
func Measure(ctx context.Context, config Config) (*Report, error) {
	cluster, err := config.open()
	if err != nil {
		return nil, err
	}
	defer cluster.http.CloseIdleConnections()
	fleet, began := config.Fleet(), time.Now()
	report := &Report{Drivers: config.Drivers, Batch: min(config.Batch, config.Drivers)}
	ctx, cancel := context.WithTimeout(ctx, config.Duration)
	defer cancel()

	var streams sync.WaitGroup
	driving := ctx
	if config.Trips || config.TripRate > 0 {
		// Riders have their own connections, as they would in service. A trip's call
		// takes a connection off a node's fast path for heartbeats.
		riders, _ := config.open() // as above
		defer riders.http.CloseIdleConnections()
		// Silent drivers get no offers, so they report until the last trip ends.
		var park context.CancelFunc
		driving, park = context.WithCancel(context.WithoutCancel(ctx))
		streams.Go(func() {
			defer park()
			run := rand.Text()[:runIDLength]
			report.Trips = stream{riders, began, config.TripClients, config.TripRate, config.TripCount}.drive(ctx, func() task {
				return (&rider{fleet: fleet, run: run}).ride
			})
		})
	}
	if config.Nearby || config.NearbyRate > 0 {
		streams.Go(func() {
			report.Nearby = stream{cluster, began, config.Connections, config.NearbyRate, 0}.drive(ctx, func() task {
				return exchange(&queries{fleet: fleet, radiusM: config.RadiusM, limit: config.Limit})
			})
		})
	}
	if !config.Still {
		var homes client.Homes
		report.Updates = stream{cluster, began, config.Connections, config.Rate / float64(report.Batch), 0}.drive(driving, func() task {
			return config.reporter(fleet, report.Batch, &homes)
		})
	}
	streams.Wait()
	report.ElapsedS = time.Since(began).Seconds()
	return report, nil
}

// reporter is one connection's share of the fleet's reports.
func (c Config) reporter(fleet Fleet, batch int, homes *client.Homes) task {
	var send task
	switch {
	case c.Batch > 1:
		send = exchange(newBatches(fleet, c.Drivers, batch))
	case c.Direct:
		send = newSingles(fleet, c.Drivers).direct(homes)
	default:
		send = exchange(newSingles(fleet, c.Drivers))
	}
	if c.Rate > 0 {
		return send
	}
	return func(conn *connection, n int, _ time.Duration, into *Stats) error {
		return send(conn, n, FlatOutTime(n*batch, c.Drivers), into)
	}
}
