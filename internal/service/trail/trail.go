// Package trail records where each trip went.
//
// A driver's home gathers the fixes in memory (recorder.go) and ships them to
// the trips' partitions every few seconds, in one command for each (ship.go).
// Whoever needs a whole trail adds the tail that the home still has (read.go),
// and moves it from the phone's clock to the cluster's (clock.go). The home also
// remembers how a driver came to the pickup (approach.go).
package trail

import (
	"context"
	"sync/atomic"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
)

// Config connects a Service to its node.
type Config struct {
	Host     *replica.Host
	Router   *forward.Router
	Machines *partition.Set
	// Tracker is the source of the fixes. If it is nil, there are none.
	Tracker *positions.Tracker
}

// Service is one node's part in keeping trails. It is safe for concurrent use.
type Service struct {
	*recorder
	config Config

	store     *forward.Route[[]partition.Stretch, bool]
	tail      *forward.Route[ride, partition.Stretch]
	firstTail *forward.Route[ride, []partition.TrailPoint] // for dispatch.Version1
	approach  *forward.Route[string, Approach]

	shipping    chan struct{} // a lock that is held across calls to peers
	missedTails atomic.Uint64
}

// Stats counts points since the node started.
type Stats struct {
	Waiting int    // in memory now
	Shipped uint64 // taken by their trips' partitions
	Dropped uint64 // past a limit
	// MissedTails counts the trails read without their tails, since no home answered.
	MissedTails uint64
}

// New makes the service and registers its routes.
func New(config Config) *Service {
	s := &Service{config: config, recorder: newRecorder(), shipping: make(chan struct{}, 1)}
	s.store = forward.Register(config.Router, "trail.store", s.serveStore)
	s.tail = forward.Register(config.Router, "trail.stretch", func(_ context.Context, _ int, r ride) (partition.Stretch, error) {
		return s.unshipped(r, dispatch.Version2), nil
	})
	s.firstTail = forward.Register(config.Router, "trail.tail", func(_ context.Context, _ int, r ride) ([]partition.TrailPoint, error) {
		return s.unshipped(r, dispatch.Version1).Points, nil
	})
	s.approach = forward.Register(config.Router, "trail.approach", s.serveApproach)
	if config.Tracker != nil {
		config.Tracker.RecordTo(s.recorder)
	}
	return s
}

// Stats is for metrics.
func (s *Service) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{Waiting: s.waiting, Shipped: s.shipped, Dropped: s.dropped, MissedTails: s.missedTails.Load()}
}
