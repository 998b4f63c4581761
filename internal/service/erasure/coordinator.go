package erasure

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	lookEvery = 200 * time.Millisecond
	// holdFor is how long somebody stays frozen for a call of Erase that never wrote its tombstone.
	holdFor = Timeout + 5*time.Second
	// Deferred erasures are checked again after recheckAfter, or after recheckRest times as long as the check took.
	recheckAfter = time.Second
	recheckRest  = 20
	// warnAfter outlasts a change of leader, or a node's restart.
	warnAfter = time.Minute
)

// coordinator drives the erasures for one term of partition 0's leader. It keeps nothing that the next one needs.
type coordinator struct {
	*Service
	leader
	published uint64 // the Version that every partition is known to have
	recheckAt time.Time
}

// Run drives the erasures while this node leads partition 0, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	s.config.Machines.Lead(ctx, s.config.Host, func(ctx context.Context, id int, m *partition.Machine) {
		c := &coordinator{Service: s, leader: leader{m, s.config.Host, id}}
		for worked := time.Now(); id == 0 && async.Sleep(ctx, lookEvery); {
			err := c.advance(ctx)
			if err != nil {
				c.published = 0
			}
			if err == nil || ctx.Err() != nil {
				worked = time.Now()
			} else if time.Since(worked) > warnAfter {
				worked = time.Now()
				s.config.Log.Warn("erasures are held up; they are kept and retried", "error", err)
			}
		}
	})
}

// advance takes the erasures as far as they can go. With none, it reads only memory.
func (c *coordinator) advance(ctx context.Context) error {
	for _, step := range []func(context.Context) error{c.admit, c.tend, c.beginSweep, c.tend, c.sweep, c.tend} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// tend lets go those who were frozen for nothing, brings every partition up to date, and then reports what is done.
func (c *coordinator) tend(ctx context.Context) error {
	now := c.now()
	f, err := c.thaw(ctx, func(p dispatch.Frozen) bool { return max(now-p.Since, p.Since-now) > holdFor.Milliseconds() })
	if err != nil {
		return err
	}
	if f.Version != c.published {
		highest, err := c.publish(ctx, f)
		if err != nil {
			return err
		}
		if highest > c.Freeze().Version { // a restore or a recovery has left another partition ahead
			_, err := c.changeFreeze(ctx, func(f *dispatch.Freeze) bool {
				f.Version = max(f.Version, highest)
				return true
			})
			return err
		}
		c.published = f.Version
	}
	var done []partition.ErasureUpdate
	for _, e := range c.Erasures() {
		if _, frozen := f.Index(e.Hash); e.Stage == partition.ErasureSwept && !frozen {
			u := partition.ErasureUpdate{Erasure: *e}
			u.Erasure.Stage, u.Erasure.DoneAt = partition.ErasureDone, now
			done = append(done, u)
		}
	}
	return c.update(ctx, done)
}

func (c *coordinator) update(ctx context.Context, updates []partition.ErasureUpdate) (err error) {
	if len(updates) > 0 {
		_, err = c.propose(ctx, partition.UpdateErasuresCommand(c.now(), updates))
	}
	return err
}

// admit freezes the people whom another region has erased, and those who were deferred, once nothing seems to stand in the way.
func (c *coordinator) admit(ctx context.Context) error {
	began, f := time.Now(), c.Freeze()
	recheck := began.After(c.recheckAt)
	due := slices.DeleteFunc(c.Erasures(), func(e *partition.Erasure) bool {
		_, frozen := f.Index(e.Hash)
		return frozen || e.Stage != partition.ErasurePending && (e.Stage != partition.ErasureDeferred || !recheck)
	})
	for batch := range slices.Chunk(due, maxFrozen) {
		if len(c.Freeze().People) == maxFrozen {
			break
		}
		free, err := c.judge(ctx, batch)
		if err != nil {
			return err
		}
		if _, err := c.changeFreeze(ctx, func(f *dispatch.Freeze) (changed bool) {
			for _, e := range free {
				changed = add(f, e.Hash, c.now()) || changed
			}
			return changed
		}); err != nil {
			return err
		}
		if recheck {
			c.recheckAt = time.Now().Add(max(recheckAfter, recheckRest*time.Since(began)))
		}
	}
	return nil
}

// judge defers the erasures that something holds up, and gives the others.
func (c *coordinator) judge(ctx context.Context, erasures []*partition.Erasure) (free []*partition.Erasure, err error) {
	var q partition.Inquiry
	if q.Of.Keys, err = c.HashKeys(); err != nil {
		return nil, err
	}
	for _, e := range erasures {
		q.Of.People = append(q.Of.People, dispatch.Frozen{Hash: e.Hash})
	}
	slices.SortFunc(q.Of.People, func(a, b dispatch.Frozen) int { return bytes.Compare(a.Hash[:], b.Hash[:]) })
	found, err := c.ask(ctx, q)
	if err != nil {
		return nil, err
	}
	var updates []partition.ErasureUpdate
	for _, e := range erasures {
		next := *e
		if obstacle := found.Obstacle(e.Hash); obstacle != nil {
			next.Stage, next.Obstacle = partition.ErasureDeferred, *obstacle
		} else {
			next.Stage, next.Obstacle, free = partition.ErasurePending, dispatch.Refusal{}, append(free, e)
		}
		if next != *e {
			updates = append(updates, partition.ErasureUpdate{Erasure: next})
		}
	}
	return free, c.update(ctx, updates)
}

// beginSweep checks those who are frozen everywhere, whose trips and money so stand still. From its commit on, nothing stops their erasure.
func (c *coordinator) beginSweep(ctx context.Context) error {
	checked := c.Freeze()
	due := slices.DeleteFunc(c.Erasures(), func(e *partition.Erasure) bool {
		_, frozen := checked.Index(e.Hash)
		return !frozen || e.Stage != partition.ErasurePending
	})
	if checked.Sweep != 0 || len(due) == 0 {
		return nil
	}
	if checked.Version != c.published { // a call of Erase has just changed it
		if _, err := c.publish(ctx, *checked); err != nil {
			return err
		}
	}
	free, err := c.judge(ctx, due)
	if err != nil {
		return err
	}
	_, err = c.changeFreeze(ctx, func(f *dispatch.Freeze) bool {
		for _, e := range due {
			was, _ := checked.Index(e.Hash)
			switch i, frozen := f.Index(e.Hash); {
			case !frozen || f.People[i].Alias != checked.People[was].Alias: // they have been let go meanwhile
			case slices.Contains(free, e):
				f.People[i].Generation, f.Sweep = e.Generation, rand.Uint64()|1
			default:
				f.People = slices.Delete(f.People, i, i+1)
			}
		}
		return true
	})
	return err
}
