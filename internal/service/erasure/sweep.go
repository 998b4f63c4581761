package erasure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	minRest = 20 * time.Millisecond
	// settleFor is how long people stay frozen after their sweep. By then every node refuses their
	// tokens, and no backup that has the erasure as done can have a partition from before the sweep's end.
	settleFor = 2 * time.Second
	// An event lists so many trips, which is about 270 KB of JSON, and a command has so many events.
	eventTrips    = 10_000
	commandEvents = 16
)

// sweep carries out the freeze's sweep, if it has one, from wherever each partition has got to.
func (c *coordinator) sweep(ctx context.Context) error {
	f := *c.Freeze()
	if f.Sweep == 0 {
		return nil
	}
	// A trip's last message may have caused another, to a vehicle or an airport, which must arrive too.
	if _, err := c.publish(ctx, f); err != nil {
		return err
	}
	c.forgetEverywhere(ctx, f)
	if err := c.sweepPartitions(ctx, f.Sweep); err != nil {
		return err
	}
	if !async.Sleep(ctx, settleFor) {
		return ctx.Err()
	}
	c.forgetEverywhere(ctx, f)
	if err := c.announce(ctx, f); err != nil {
		return err
	}
	_, err := c.changeFreeze(ctx, func(f *dispatch.Freeze) bool {
		f.People = slices.DeleteFunc(f.People, func(p dispatch.Frozen) bool { return p.Generation != 0 })
		f.Sweep, f.Swept = 0, f.Sweep
		return true
	})
	return err
}

// sweepPartitions takes about one step at a time on each node, and rests as long as it works, so that trips keep their pace.
func (c *coordinator) sweepPartitions(ctx context.Context, sweep uint64) error {
	for ended := make([]bool, c.config.Machines.Partitions()); ; {
		began := time.Now()
		steps, stepCtx := errgroup.WithContext(ctx)
		steps.SetLimit(max(1, len(c.config.Router.Nodes())))
		for id := range ended {
			if !ended[id] {
				steps.Go(func() (err error) {
					ended[id], err = call(stepCtx, c.step, id, sweep)
					return err
				})
			}
		}
		if err := steps.Wait(); err != nil || !slices.Contains(ended, false) {
			return err
		}
		async.Sleep(ctx, max(minRest, time.Since(began)))
		if err := c.tend(ctx); err != nil {
			return err
		}
	}
}

// serveStep reports whether the partition's sweep has ended.
func serveStep(ctx context.Context, l leader, sweep uint64) (ended bool, _ error) {
	if l.Freeze().Sweep != sweep {
		return false, fmt.Errorf("partition %d is not in this sweep", l.id)
	}
	command, err := l.SweepCommand()
	if errors.Is(err, partition.ErrSweepWaits) {
		return false, nil
	}
	if command != nil {
		_, err = l.propose(ctx, command)
	}
	return err == nil && l.SweepEnded(sweep), err
}

// announce emits the events that have yet to list each person's trips. The last makes the erasure swept.
func (c *coordinator) announce(ctx context.Context, f dispatch.Freeze) error {
	trips, err := c.scrubbedTrips(ctx)
	if err != nil {
		return err
	}
	var updates []partition.ErasureUpdate
	for _, stored := range c.Erasures() {
		i, frozen := f.Index(stored.Hash)
		if !frozen || f.People[i].Generation == 0 {
			continue
		}
		e, ids := *stored, slices.Sorted(slices.Values(trips[stored.Hash]))
		if e.Sweep != f.Sweep {
			e.Sweep, e.Events = f.Sweep, 0
		}
		for ; e.Events == 0 || e.Events*eventTrips < len(ids); e.Revision++ {
			rest := ids[e.Events*eventTrips:]
			listed := dispatch.ErasedTrips{TripIDs: rest[:min(eventTrips, len(rest))], More: len(rest) > eventTrips}
			if e.Events++; !listed.More && e.Generation == f.People[i].Generation { // a later erasure gets its own sweep
				e.Stage = partition.ErasureSwept
			}
			updates = append(updates, partition.ErasureUpdate{Erasure: e, Announce: &listed})
		}
	}
	for batch := range slices.Chunk(updates, commandEvents) {
		if err := c.update(ctx, batch); err != nil {
			return err
		}
	}
	if updates == nil {
		return nil
	}
	return c.announce(ctx, f) // which finds nothing, unless a record has changed meanwhile
}

func (c *coordinator) scrubbedTrips(ctx context.Context) (map[dispatch.PersonHash][]string, error) {
	trips := map[dispatch.PersonHash][]string{}
	for id := range c.config.Machines.Partitions() {
		for page := (partition.Scrubbed{Next: []byte{0}}); page.Next != nil; {
			var err error
			if page, err = call(ctx, c.scrubbed, id, page.Next); err != nil {
				return nil, err
			}
			for hash, ids := range page.Trips {
				trips[hash] = append(trips[hash], ids...)
			}
		}
	}
	return trips, nil
}
