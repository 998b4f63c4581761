// Package positions keeps the drivers' positions, in memory, three times over.
//
// A heartbeat goes to the leader of the driver's home partition (report.go),
// which answers from memory, keeps the better of the fix and the last one
// (advance.go), and stamps it with the driver's status (home.go).
// The record is then copied, in batches, to the replicas of the shard that the
// driver is in and, unless they can wait, to the home's others (copies.go). A search
// reads one replica of each shard it touches (nearby.go). A replica that may
// lack records is cold, and is not read until its peers have filled it (fill.go).
//
// A node keeps one record per driver, in one geo.Index, whichever of these roles
// it plays for that driver. Nothing here touches Raft or the disk.
package positions

import (
	"context"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/ring"
	"github.com/hailring/hailring/rpc"
)

const (
	// watchInterval is how soon an idle node notices a new ring or leadership.
	watchInterval  = 200 * time.Millisecond
	expiryInterval = time.Second
	// scanRecords is how many records a scan reads under one hold of the lock.
	scanRecords = 4096
	// MaxDrivers is how many positions a node holds, copies included, before it refuses new drivers.
	MaxDrivers = 4_000_000
)

var (
	heartbeatsMethod = rpc.Method{Name: "tracker.heartbeats", Lane: rpc.Positions, Inline: true}
	copiesMethod     = rpc.Method{Name: "tracker.copies", Lane: rpc.Positions, Inline: true, Pace: batchPace}
	nearbyMethod     = rpc.Method{Name: "tracker.nearby", Lane: rpc.Positions, Inline: true, Pace: singlePace}
	hintsMethod      = rpc.Method{Name: "tracker.hints", Lane: rpc.Positions, Inline: true}
	fillMethod       = rpc.Method{Name: "tracker.fill", Lane: rpc.Bulk}
)

// ErrTooManyDrivers refuses the heartbeat of a driver who is Refused.
var ErrTooManyDrivers = fault.New(fault.Unavailable, "too_many_drivers",
	"this driver's node holds %d positions, which is the limit, and takes no new driver until some expire", MaxDrivers)

// Transport is what the tracker needs of an rpc.Transport.
type Transport interface {
	Handle(m rpc.Method, h rpc.Handler)
	Call(ctx context.Context, node string, m rpc.Method, request []byte) ([]byte, error)
}

// Router is what the tracker needs of a forward.Router.
type Router interface {
	Self() string
	Nodes() []string
	Ring() *ring.Ring
	Reachable(node string) bool
	Leader(partition int) string
	Redirect(partition int, from, leader string)
}

// Host is what the tracker needs of a replica.Host.
type Host interface {
	Status(partition int) *replica.Status
	ClockWrong() bool
}

// Config connects a Tracker to its node.
type Config struct {
	// Suspended, which may be nil, hides a driver whose home has yet to mark the record.
	Suspended func(driverID string) bool
	Transport Transport
	Router    Router
	Host      Host
	// Drivers reads a durable record from this node's replica of the driver's
	// home. It is called for every heartbeat, and must not block.
	Drivers func(partition int, id string) *dispatch.Driver
	// Vehicles, unless nil, likewise reads the vehicle of a driver for whom Drivers gives nil.
	Vehicles func(partition int, driverID string) *dispatch.Vehicle
	Settings func() settings.Values
	// Version is the cluster's. If it is nil, that is the newest.
	Version func() dispatch.Version
	Log     *slog.Logger
}

// Tracker is one node's part in keeping positions. It is safe for concurrent use.
type Tracker struct {
	config     Config
	self       string
	partitions int
	layout     atomic.Pointer[layout] // replaced under mu
	hooks      atomic.Pointer[hooks]  // likewise
	counter    atomic.Uint64          // the last that this node gave out as a leader; raised under mu
	suspects   suspects
	changes    changes
	listening  listening
	gathering  gathering
	wentCold   chan struct{}

	callDeadlines async.SharedDeadline
	workers       async.Workers

	// sending bounds the goroutines that send copies; it ends, under mu, with Run.
	sending     context.Context
	stopSending context.CancelFunc
	senders     sync.WaitGroup

	mu        sync.RWMutex
	index     *geo.Index[state]
	capacity  int // MaxDrivers, except in tests
	tagSets   tagSets
	updates   uint64 // see Stats
	homes     []home // by partition
	peers     map[string]*peer
	broadcast uint64          // counts records queued; see peer.lastBroadcast
	warm      []bool          // by partition: held, and known to lack nothing
	hints     map[string]hint // for drivers whose homes this node leads
	coldEpoch uint64          // rises whenever a partition turns cold
}

// New makes a Tracker and registers its handlers. The router must have a ring.
func New(config Config) *Tracker {
	if config.Log == nil {
		config.Log = slog.Default()
	}
	partitions := config.Router.Ring().Partitions()
	t := &Tracker{
		config:     config,
		self:       config.Router.Self(),
		partitions: partitions,
		changes:    changes{arrived: make(chan struct{}, 1)},
		listening:  listening{homes: make([]leaderSpan, partitions)},
		wentCold:   make(chan struct{}, 1),
		workers:    async.NewWorkers(),
		index:      geo.NewIndex[state](maphash.MakeSeed()),
		capacity:   MaxDrivers,
		homes:      make([]home, partitions),
		peers:      map[string]*peer{},
		warm:       make([]bool, partitions),
	}
	t.sending, t.stopSending = context.WithCancel(context.Background())
	t.layout.Store(&layout{holds: make([]bool, partitions)})
	t.hooks.Store(&hooks{onChange: func(int, string) {}})
	t.currentLayout()
	config.Transport.Handle(heartbeatsMethod, t.handleHeartbeats)
	config.Transport.Handle(copiesMethod, t.handleCopies)
	config.Transport.Handle(nearbyMethod, t.handleNearby)
	config.Transport.Handle(fillMethod, t.handleFill)
	config.Transport.Handle(hintsMethod, t.handleHints)
	return t
}

// Run fills this node's replicas, sends changes of status and expires records,
// until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	var filling sync.WaitGroup
	filling.Go(func() { t.keepWarm(ctx) })
	defer filling.Wait()
	defer t.endSenders()

	watch := time.NewTicker(watchInterval)
	defer watch.Stop()
	ledTerms, expiredAt := make([]uint64, t.partitions), time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.changes.arrived:
			ids, pausedAt, overflowed := t.changes.take()
			t.publishStatus(ids, pausedAt)
			if overflowed {
				clear(ledTerms)
			}
		case <-watch.C:
			t.currentLayout()
			t.publishNewlyLed(ledTerms)
			t.checkListening()
			if time.Since(expiredAt) >= expiryInterval {
				t.expire()
				expiredAt = time.Now()
			}
		}
	}
}

// expire frees memory, and drops what a wrong clock has dated. Reads check a record's age themselves.
func (t *Tracker) expire() {
	t.expireHints()
	liveSinceMs := t.liveSinceMs(time.Now().UnixMilli())
	for cursor := geo.ScanStart; cursor > 0; {
		t.mu.Lock()
		cursor = t.index.Expire(cursor, scanRecords, liveSinceMs, time.Now().UnixMilli()+maxAheadMs)
		t.mu.Unlock()
	}
	t.sweepTagSets()
}

// CheckClock fails while this node's clock is far from most nodes'. It would then
// misdate fixes, and take live ones for expired.
func (t *Tracker) CheckClock() error {
	if t.config.Host.ClockWrong() {
		return fault.New(fault.Unavailable, "clock_wrong", "this node's clock is far from most nodes': set it, and meanwhile use another node")
	}
	return nil
}

// liveSinceMs is the time of the oldest record that has not expired.
func (t *Tracker) liveSinceMs(nowMs int64) int64 {
	return nowMs - settings.Seconds(t.config.Settings().PositionTTLS).Milliseconds()
}

func (t *Tracker) homeOf(id string) int { return ring.Partition(id, t.partitions) }

func (t *Tracker) partitionOf(s geo.Shard) int { return ring.Partition(s.String(), t.partitions) }
