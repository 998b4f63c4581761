// Package replica runs a node's Raft groups, one for each partition that it
// holds, on one Pebble database. It knows nothing of what the commands mean.
//
// One goroutine, the loop, owns every group. In each cycle it takes all work
// that has arrived, gathers every group's Ready into one batch, syncs it once,
// and sends each peer one message. Other goroutines reach a group only by
// handing the loop a function. While it syncs, workers apply the commands that are
// committed, each group's on one of them.
package replica

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/cluster/lineage"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/rpc"
)

const (
	defaultTick       = 100 * time.Millisecond
	defaultLogEntries = 8192
	heartbeatTicks    = 2
	// A follower campaigns after 8 to 15 ticks of silence. An overloaded loop drops
	// ticks, so its timeouts stretch with the load.
	electionTicks = 8
	inboxSize     = 4096
	bundlesSize   = 1024
)

// Network reaches other nodes; rpc.Transport is the real one.
type Network interface {
	Handle(m rpc.Method, serve rpc.Handler)
	Call(ctx context.Context, node string, m rpc.Method, request []byte) ([]byte, error)
	Send(node string, m rpc.Method, message []byte) bool
	Reachable(node string) bool
	// Version is the cluster's.
	Version() uint8
}

// Config describes a node's replicas.
type Config struct {
	Node       string
	Partitions int
	Store      *store.Store
	Network    Network
	// Witness counts this node's writes, and checks each peer's.
	Witness *lineage.Witness
	// Open loads a partition's machine from its keys.
	Open func(partition int, state Reader) (Machine, error)
	// Check, unless nil, refuses a command that could not be applied, before it is
	// proposed. Any goroutine may call it.
	Check func(command []byte) error
	// Hidden, unless nil, picks the keys that a comparison of replicas leaves out.
	Hidden func(state Reader, key []byte) bool
	// Nodes lists the cluster: to compare clocks with, and to ask whether a replica
	// without a leader was removed. Any goroutine may call it.
	Nodes func() []string
	// MinVoters is how many voters a group needs before Propose takes commands.
	MinVoters int
	// Tick is Raft's unit of time, 100 ms if zero.
	Tick time.Duration
	// LogEntries is how many applied entries a log keeps, so that a follower
	// this far behind needs no snapshot; 8,192 if zero.
	LogEntries uint64
	// WallClock is the clock that commands take their time from; time.Now if nil.
	WallClock func() time.Time
	Log       *slog.Logger
}

// Host holds the groups. Its methods are safe for concurrent use.
type Host struct {
	config             Config
	inbox              chan func()
	bundles            chan func()     // apart from the inbox, so that clients' work cannot crowd them out
	ctx                context.Context // ends when the loop does
	stop               context.CancelFunc
	statuses           []atomic.Pointer[Status]
	lastID             atomic.Uint64 // of proposals
	declinesLeadership atomic.Bool   // see DeclineLeadership
	clocks             peerClocks
	uptime             uptime
	clockWrong         atomic.Bool // see ClockWrong
	receiving          receiver
	sendSlots          chan struct{}
	appliers           async.Workers
	offLoop            sync.WaitGroup // goroutines and readers that use the database

	// Owned by the loop.
	groups       []*group // by partition; nil where no replica runs
	halted       []*group // by partition
	forked       []string // as the witness last listed them
	tombstones   []uint64 // by partition: the highest replica id removed from here
	touched      []*group
	outgoing     map[string][]byte // by node
	peerFlags    map[string]byte   // by node: those of its last bundle
	ticks        int
	pacer        syncPacer
	fastElecting bool
	failure      error
}

// New loads the replicas in the store. Nothing moves until Run.
func New(config Config) (*Host, error) {
	config.Tick = cmp.Or(config.Tick, defaultTick)
	config.LogEntries = cmp.Or(config.LogEntries, defaultLogEntries)
	if config.WallClock == nil {
		config.WallClock = time.Now
	}
	h := &Host{
		config:     config,
		inbox:      make(chan func(), inboxSize),
		bundles:    make(chan func(), bundlesSize),
		halted:     make([]*group, config.Partitions),
		forked:     config.Witness.Forked(),
		statuses:   make([]atomic.Pointer[Status], config.Partitions),
		sendSlots:  make(chan struct{}, maxSnapshotSends),
		appliers:   async.NewWorkers(),
		pacer:      syncPacer{cores: runtime.GOMAXPROCS(0)},
		groups:     make([]*group, config.Partitions),
		tombstones: make([]uint64, config.Partitions),
		outgoing:   map[string][]byte{},
		peerFlags:  map[string]byte{},
		clocks:     peerClocks{readings: map[string]clockReading{}},
	}
	if err := h.uptime.load(config.Store); err != nil {
		return nil, err
	}
	h.ctx, h.stop = context.WithCancel(context.Background())
	h.lastID.Store(rand.Uint64()) // entries proposed before a restart must match no waiter
	h.receiving = receiver{host: h, transfers: map[int]*transfer{}}
	for partition := range config.Partitions {
		h.publish(partition, Status{})
		if err := h.load(partition); err != nil {
			h.stop()
			return nil, fmt.Errorf("load partition %d: %w", partition, err)
		}
	}
	config.Network.Handle(messagesMethod, h.serveMessages)
	config.Network.Handle(snapshotMethod, h.receiving.serveChunk)
	config.Network.Handle(hashMethod, h.serveHash)
	config.Network.Handle(fenceMethod, h.serveFence)
	config.Network.Handle(dropMethod, h.serveDrop)
	return h, nil
}

func (h *Host) load(partition int) error {
	hard, err := store.Load[hardRecord](h.config.Store.DB, hardKey(partition))
	if hard == nil || err != nil {
		return err
	}
	if hard.Removed {
		h.tombstones[partition] = hard.Replica
		return nil
	}
	g, err := h.openGroup(partition, *hard)
	if g != nil {
		g.beginFastElection("")
	}
	return err
}

// Run is the loop. It returns nil when ctx ends, or the error that makes it
// unsafe to go on. After it, nothing here touches the store.
func (h *Host) Run(ctx context.Context) error {
	defer h.shutDown()
	ticker := time.NewTicker(h.config.Tick)
	defer ticker.Stop()
	var slotTimer <-chan time.Time
	again := make(chan struct{})
	close(again)

	for h.failure == nil {
		if h.fastElecting && slotTimer == nil {
			slotTimer = time.After(h.config.Tick / electionSlotsPerTick)
		}
		var unfinished <-chan struct{}
		if len(h.touched) > 0 {
			unfinished = again
		}
		select {
		case <-ctx.Done():
			return h.saveAll()
		case <-ticker.C:
			h.tick()
		case <-slotTimer:
			slotTimer = nil
			h.stepFastElections()
		case work := <-h.inbox:
			work()
		case read := <-h.bundles:
			read()
		case <-unfinished:
		}
		time.Sleep(h.pacer.delay(time.Now()))
		h.drain()
		if h.failure == nil {
			h.fail(h.processReady())
		}
	}
	return h.failure
}

// drain runs the work that has arrived, but none that arrives meanwhile.
func (h *Host) drain() {
	for _, queue := range []chan func(){h.bundles, h.inbox} {
		for range len(queue) {
			(<-queue)()
		}
	}
}

func (h *Host) fail(err error) {
	h.failure = cmp.Or(h.failure, err)
}

func (h *Host) tick() {
	h.ticks++
	h.checkClock()
	h.haltConflicts()
	if h.ticks%heartbeatTicks == 0 {
		h.fail(h.saveWitness())
	}
	for partition, g := range h.groups {
		if g != nil {
			g.tick()
		} else if g := h.halted[partition]; g != nil {
			g.maybeAskIfRemoved()
		}
	}
}

func (h *Host) shutDown() {
	h.stop()
	for _, g := range h.groups {
		if g != nil {
			g.close()
		}
	}
	h.receiving.close()
	h.offLoop.Wait()
}

// do hands work to the loop. The work may never run if the host is stopping.
func (h *Host) do(ctx context.Context, work func()) error {
	select {
	case h.inbox <- work:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-h.ctx.Done():
		return errStopping
	}
}

var errStopping = fmt.Errorf("the node is stopping: %w", context.Canceled)

type result[T any] struct {
	value T
	err   error
}

// ask hands work to the loop, and waits for the one result that it sends, then or later.
func ask[T any](ctx context.Context, h *Host, work func(done chan<- result[T])) (T, error) {
	var none T
	done := make(chan result[T], 1)
	if err := h.do(ctx, func() { work(done) }); err != nil {
		return none, err
	}
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	case <-h.ctx.Done():
		return none, errStopping
	}
}
