// Package metrics gathers one node's counters into a plain Snapshot, and shows
// that to Prometheus. Nothing is gathered until someone asks.
package metrics

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/erasure"
	"github.com/hailring/hailring/internal/service/events/sink"
	"github.com/hailring/hailring/internal/service/events/webhook"
	"github.com/hailring/hailring/internal/service/payment"
	"github.com/hailring/hailring/internal/service/people"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/pricing"
	"github.com/hailring/hailring/internal/service/regions"
	"github.com/hailring/hailring/internal/service/reports"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/trail"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// maxAge bounds the work that readers can cause.
	maxAge        = time.Second
	gatherTimeout = 2 * time.Second
)

// Snapshot is one node at one moment. Trips, positions and messages are counted
// by their partition's leader alone, so the nodes' figures add up to the cluster's.
type Snapshot struct {
	At       time.Time
	Ready    bool
	Requests admission.Stats
	// Unavailable and Internal count the admitted requests that ended in 503 and 500.
	Unavailable, Internal uint64
	DiskFree, DiskSize    uint64 // in bytes
	Sealed                int    // this node's replicas that a recovery has sealed
	Cluster               Health
	Trips                 TripCounts
	Led                   Led
	Positions             positions.Stats
	Trails                trail.Stats
	Roads                 roads.Stats
	Learner               roads.LearnerStats
	Payments              payment.Stats
	Stripe                payment.PollStats
	Books                 trips.BookStats
	Backlog               partition.Backlog
	Reports               reports.Stats
	Pricing               pricing.Stats
	People                people.Stats
	Erasures              erasure.Stats
	Pruner                partition.PrunerStats
	Sink                  *sink.Stats // nil without NATS
	Webhooks              []webhook.Progress
	Regions               regions.Stats
}

// Health is the whole cluster as this node sees it.
type Health struct {
	Version                                         int
	NodesAlive, NodesDead                           int
	Partitions, Leaderless, UnderReplicated, Moving int
	// Distrusted counts the partitions with a halted replica, or whose replicas differ.
	Distrusted int
}

// HealthOf sums up a cluster's status.
func HealthOf(status client.Cluster) Health {
	h := Health{Version: status.Version, Partitions: len(status.Partitions)}
	for _, n := range status.Nodes {
		if n.State == "dead" {
			h.NodesDead++
		} else {
			h.NodesAlive++
		}
	}
	for _, p := range status.Partitions {
		if p.Leader == "" {
			h.Leaderless++
		} else if p.AtRisk {
			h.UnderReplicated++
		}
		if len(p.Halted) > 0 || p.Differs {
			h.Distrusted++
		}
		if p.Moving {
			h.Moving++
		}
	}
	return h
}

// Monitor is one node's. It is safe for concurrent use.
type Monitor struct {
	gather                func(context.Context, *Snapshot)
	trips                 tripCounter
	unavailable, internal atomic.Uint64

	mu   sync.Mutex
	last Snapshot
}

// New makes a Monitor. gather fills in what the node's other parts count.
func New(gather func(context.Context, *Snapshot)) *Monitor { return &Monitor{gather: gather} }

// Failed counts a request that ended with an error's status.
func (m *Monitor) Failed(status int) {
	switch status {
	case http.StatusServiceUnavailable:
		m.unavailable.Add(1)
	case http.StatusInternalServerError:
		m.internal.Add(1)
	}
}

// Read gives a Snapshot that is at most a second old. Do not change its maps.
func (m *Monitor) Read() Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.last.At) >= maxAge {
		ctx, cancel := context.WithTimeout(context.Background(), gatherTimeout)
		defer cancel()
		m.last = Snapshot{Trips: m.trips.read(), Unavailable: m.unavailable.Load(), Internal: m.internal.Load()}
		m.gather(ctx, &m.last)
		m.last.At = time.Now()
	}
	return m.last
}
