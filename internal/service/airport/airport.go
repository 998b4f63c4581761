// Package airport runs the airports' queues.
//
// The leader of a driver's home watches the driver's fixes, and commits a
// sighting only when the driver crosses a fence (crossings.go). The dispatch rules
// keep the place there, and copy it through the outbox to the queue, in the
// partition of the airport's id. Matchers and operators read the queue at its
// leader; driver replies use a recent copy (standing.go).
package airport

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/ring"
)

// pageDrivers is how many queued drivers are looked up at their homes at once.
const pageDrivers = 256

// Config is what a Service needs.
type Config struct {
	Host     *replica.Host
	Router   *forward.Router
	Machines *partition.Set
	Settings func() settings.Values
	// Airports gives the fences in force. It is called for every heartbeat.
	Airports func() *fence.Layer
	// AwaitAirports returns once a node that has just started has its fences.
	// Until then, a missing fence costs nobody a place.
	AwaitAirports func(ctx context.Context) error
	Tracker       *positions.Tracker
	Log           *slog.Logger // nil means slog.Default
}

// Service is one node's part in the queues. It is safe for concurrent use.
type Service struct {
	config    Config
	read      *forward.Route[string, []dispatch.QueueEntry]
	crossings []crossings // by home partition
	copies    copies
	loaded    atomic.Bool // AwaitAirports has returned
}

// New makes the service and registers its route.
func New(config Config) *Service {
	if config.Log == nil {
		config.Log = slog.Default()
	}
	s := &Service{config: config, crossings: make([]crossings, config.Machines.Partitions())}
	for i := range s.crossings {
		s.crossings[i].crossed = make(chan struct{}, 1)
	}
	s.read = forward.Register(config.Router, "airport.read", s.serveRead)
	config.Tracker.Watch(s.watch)
	return s
}

// Run keeps the places of the drivers whose homes this node leads, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	if s.config.AwaitAirports(ctx) == nil {
		s.loaded.Store(true)
		s.config.Host.Lead(ctx, s.lead)
	}
}

// At is the id of the smallest airport that holds the point, or "".
func (s *Service) At(p geo.Point) string {
	if f := s.config.Airports().Smallest(p); f != nil {
		return f.ID
	}
	return ""
}

// Queue lists an airport's queue, first in first. Do not change the slice.
func (s *Service) Queue(ctx context.Context, airportID string) ([]dispatch.QueueEntry, error) {
	if err := s.config.AwaitAirports(ctx); err != nil {
		return nil, err
	}
	if s.config.Airports().ByID(airportID) == nil {
		return nil, fault.New(fault.NotFound, "airport_not_found", "the airports layer has no fence %.200q", airportID)
	}
	return s.fetch(ctx, airportID)
}

// Ready lists, in the queue's order, the drivers who are free and were heard from
// within maxSilence. It may stop once it has found enough.
func (s *Service) Ready(ctx context.Context, airportID string, maxSilence time.Duration, enough int) ([]positions.Driver, error) {
	queue, err := s.fetch(ctx, airportID)
	if err != nil {
		return nil, err
	}
	var ready []positions.Driver
	for page := range slices.Chunk(queue, pageDrivers) {
		if ready = append(ready, s.readyAmong(ctx, airportID, page, maxSilence)...); len(ready) >= enough {
			break
		}
	}
	return ready, ctx.Err()
}

func (s *Service) readyAmong(ctx context.Context, airportID string, entries []dispatch.QueueEntry, maxSilence time.Duration) (ready []positions.Driver) {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.DriverID
	}
	heardSinceMs := time.Now().Add(-maxSilence).UnixMilli()
	for _, d := range s.config.Tracker.Drivers(ctx, ids) {
		// A home at dispatch.Version1 may give no HeardMs.
		fix := d.Location
		if fix == nil || fix.Unreliable() || max(fix.HeardMs, fix.TimeMs) < heardSinceMs || d.Paused {
			continue
		}
		// The queue lags behind the homes, which so have the last word.
		if d.Record.Queued().AirportID == airportID && d.Record.Available() && s.At(fix.Point) == airportID {
			ready = append(ready, d)
		}
	}
	slices.SortFunc(ready, func(a, b positions.Driver) int { return entryOf(a.Record).Compare(entryOf(b.Record)) })
	return ready
}

func entryOf(d *dispatch.Driver) dispatch.QueueEntry {
	return dispatch.QueueEntry{DriverID: d.ID, EnteredUs: d.QueuePlace.EnteredUs}
}

func (s *Service) partitionOf(airportID string) int {
	return ring.Partition(airportID, len(s.crossings))
}

func (s *Service) fetch(ctx context.Context, airportID string) ([]dispatch.QueueEntry, error) {
	return s.read.Call(ctx, s.partitionOf(airportID), airportID)
}

func (s *Service) serveRead(ctx context.Context, id int, airportID string) (queue []dispatch.QueueEntry, err error) {
	machine, err := s.config.Machines.AfterBarrier(ctx, s.config.Host, id)
	if err == nil {
		queue, err = machine.AirportQueue(airportID)
	}
	return queue, err
}
