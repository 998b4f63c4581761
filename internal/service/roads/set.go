// Package roads keeps the cluster's street maps ready for routing on every node.
//
// A map is a blob, and its learnt speeds are another. Each node reads those that
// the catalog lists, builds their router off to the side, and then swaps one pointer.
package roads

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/blob"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
)

// Config holds a Set's dependencies.
type Config struct {
	Router *forward.Router
	Cache  *catalog.Cache
	Editor *catalog.Editor
	Blobs  *blob.Store
	Log    *slog.Logger
}

// Set is one node's maps. It is safe for concurrent use, and a nil one has no maps.
type Set struct {
	config   Config
	state    atomic.Pointer[state]
	loaded   chan struct{}
	upload   chan struct{} // the slot of the file being read
	learning chan struct{} // the slot of the lesson being learnt
	awaiting *forward.Await[uint64]
	routed   [len(Routings)]atomic.Uint64
}

// state is the maps in force on this node. It never changes.
type state struct {
	maps Maps
	// followed is the last version of the catalog whose maps were all tried, and behind how many of them failed.
	followed   uint64
	behind     int
	superseded chan struct{}
}

// New makes a Set that has no maps until it runs.
func New(config Config) *Set {
	s := &Set{config: config, loaded: make(chan struct{}), upload: make(chan struct{}, 1), learning: make(chan struct{}, 1)}
	s.state.Store(&state{superseded: make(chan struct{})})
	s.awaiting = forward.RegisterAwait(config.Router, "roads.await", s.await)
	return s
}

// Maps gives those in force. It takes no lock.
func (s *Set) Maps() Maps {
	if s == nil {
		return nil
	}
	return s.state.Load().maps
}

// Get finds a map by its name.
func (s *Set) Get(name string) (*Map, error) {
	if m := s.Maps().named(name); m != nil {
		return m, nil
	}
	return nil, noSuchMap(name)
}

func noSuchMap(name string) error {
	return fault.New(fault.NotFound, "map_not_found", "there is no map %.128q", name)
}

// Covering is the smallest map with a road near a point, or nil.
func (s *Set) Covering(p geo.Point, withinM float64) *Map { return s.Maps().Covering(p, withinM) }

// Router routes on the maps and with the settings that are now in force.
func (s *Set) Router(depart time.Time) *Router {
	return s.Maps().Router(s.config.Cache.Settings().MaxSnapM, depart)
}

// Route is a Router's, and is counted in the Stats.
func (s *Set) Route(from Origin, to geo.Point, depart time.Time) Route {
	route := s.Router(depart).Route(from, to)
	for i, routing := range Routings {
		if routing == route.Routing {
			s.routed[i].Add(1)
		}
	}
	return route
}

// AwaitLoaded returns once the node has the maps that the cluster had when the node
// started, or has given up waiting for them. Until then, a point may wrongly seem to be on none.
func (s *Set) AwaitLoaded(ctx context.Context) error {
	select {
	case <-s.loaded:
		return nil
	case <-ctx.Done():
		return fault.New(fault.Unavailable, "warming_up", "this node is still loading the maps")
	}
}

// Stats describe one node's maps.
type Stats struct {
	Maps int
	// Behind counts the listed maps that the node could not bring up to date.
	Behind int
	// Routes counts those asked for, in the order of Routings.
	Routes [len(Routings)]uint64
}

// Stats reads the counters.
func (s *Set) Stats() Stats {
	now := s.state.Load()
	stats := Stats{Maps: len(now.maps), Behind: now.behind}
	for i := range s.routed {
		stats.Routes[i] = s.routed[i].Load()
	}
	return stats
}
