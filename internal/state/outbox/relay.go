// Package outbox carries messages from the outboxes of the partitions that this
// node leads to their destinations, in order and exactly once.
//
// Each destination has one worker, with one delivery in flight that holds the
// messages of all local sources. So a destination that is down delays no other,
// and the busier the cluster, the more messages share a commit. An idle relay
// has no timer running.
package outbox

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	callTimeout = 3 * time.Second
	retryPause  = 100 * time.Millisecond
	// trimAfter is how long delivered messages stay in the outbox, so that one
	// commit drops many. A new leader sends them again, and they are skipped.
	trimAfter = time.Second
)

// Config is what a Relay needs.
type Config struct {
	Host     *replica.Host
	Router   *forward.Router
	Machines *partition.Set
	Log      *slog.Logger // nil means slog.Default
}

// Relay is one node's relay.
type Relay struct {
	config  Config
	deliver func(ctx context.Context, to int, batches []partition.Batch) ([]partition.Mark, error)
	wake    []chan struct{} // by destination
	pauses  pauses

	mu      sync.Mutex
	sources map[int]*partition.Machine // the partitions that this node leads
}

// New makes the relay and registers its route.
func New(config Config) *Relay {
	if config.Log == nil {
		config.Log = slog.Default()
	}
	r := &Relay{config: config, sources: map[int]*partition.Machine{}}
	for range config.Machines.Partitions() {
		r.wake = append(r.wake, make(chan struct{}, 1))
	}
	r.deliver = forward.Register(config.Router, "relay.deliver", r.serveDeliver).Call
	return r
}

// Run relays until ctx ends.
func (r *Relay) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for to := range r.wake {
		workers.Go(func() { r.supply(ctx, to) })
	}
	r.config.Machines.Lead(ctx, r.config.Host, r.lead)
	workers.Wait()
}

func (r *Relay) serveDeliver(ctx context.Context, to int, batches []partition.Batch) ([]partition.Mark, error) {
	reply, err := r.config.Host.Propose(ctx, to, partition.DeliverCommand(r.config.Host.Now().UnixMilli(), r.config.Machines.Version(), batches))
	if err != nil {
		return nil, err
	}
	return wire.Unmarshal[[]partition.Mark](reply)
}

// lead wakes the destinations' workers whenever the partition's outbox grows.
func (r *Relay) lead(ctx context.Context, id int, machine *partition.Machine) {
	defer r.addSource(id, machine)()
	var trimmer sync.WaitGroup
	defer trimmer.Wait()
	trimmer.Go(func() { r.trim(ctx, id, machine) })

	for {
		emitted := machine.Emitted()
		for _, to := range machine.Destinations() {
			async.Signal(r.wake[to])
		}
		if !await(ctx, emitted) {
			return
		}
	}
}

func (r *Relay) addSource(id int, machine *partition.Machine) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sources[id] = machine
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.sources, id)
	}
}

// machines lists the sources in a map's changing order, so that none is always last.
func (r *Relay) machines() []*partition.Machine {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.AppendSeq(make([]*partition.Machine, 0, len(r.sources)), maps.Values(r.sources))
}

// supply is the worker for one destination. Any failure halves its next delivery,
// since one too large for the transport or the timeout just goes unanswered.
func (r *Relay) supply(ctx context.Context, to int) {
	failing, most := false, maxDeliveryMessages
	for ctx.Err() == nil {
		e := Gather(r.machines(), to)
		if e == nil {
			await(ctx, r.wake[to])
			continue
		}
		sent := e.keepFirst(most)
		r.pauses.wait(ctx)
		call, cancel := context.WithTimeout(ctx, callTimeout)
		received, err := r.deliver(call, to, e.Batches)
		cancel()
		if err == nil && e.Settle(received) {
			failing, most = false, min(2*most, maxDeliveryMessages)
			continue
		}
		most = max(sent/2, 1)
		if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Kind == fault.TooLarge && sent > 1 {
			continue // the destination is well
		}
		if !failing && ctx.Err() == nil {
			r.config.Log.Warn("a partition is not taking messages; they are kept and retried", "partition", to, "error", err)
		}
		failing = true
		await(ctx, time.After(retryPause))
	}
}

func (r *Relay) trim(ctx context.Context, id int, machine *partition.Machine) {
	for {
		delivered := machine.Delivered()
		if machine.TrimCommand() == nil && !await(ctx, delivered) {
			return
		}
		if !await(ctx, time.After(trimAfter)) {
			return
		}
		if command := machine.TrimCommand(); command != nil {
			r.pauses.wait(ctx)
			call, cancel := context.WithTimeout(ctx, callTimeout)
			_, _ = r.config.Host.Propose(call, id, command) // if it fails, the next pass tries again
			cancel()
		}
	}
}

// await reports whether the event came before ctx ended.
func await[T any](ctx context.Context, event <-chan T) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}
