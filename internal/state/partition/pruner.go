package partition

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

const (
	// checkInterval is how soon a change of the settings is noticed.
	checkInterval = time.Second
	maxSlack      = time.Minute
	stepTimeout   = 5 * time.Second
	// maxSteps keeps one partition's backlog from holding up the others.
	maxSteps = 16
	// minTripRetentionS outlasts any copy of a request, which could otherwise make its trip again.
	minTripRetentionS = 10
)

// PrunerConfig is what a Pruner needs.
type PrunerConfig struct {
	Host     *replica.Host
	Machines *Set
	Settings func() settings.Values
	// HasSink says that events are meant to reach NATS before they expire.
	HasSink bool
	Log     *slog.Logger
}

// PrunerStats counts from the node's start.
type PrunerStats struct {
	// Steps counts the Raft commands that deleted something.
	Steps uint64
	// EventsMissed counts the events that expired before they reached NATS.
	EventsMissed uint64
	// Trips counts the finished trips that were found to have expired.
	Trips uint64
}

// Pruner deletes the events, trails, idempotency keys and trips that have passed their
// retention, in the partitions that this node leads. It also sets their time back
// if a wrong clock has left it ahead.
type Pruner struct {
	config               PrunerConfig
	steps, missed, trips atomic.Uint64
	tripsFrom            map[int]string // by partition: where ExpireTrips goes on
}

// NewPruner makes a Pruner, which does nothing until Run.
func NewPruner(config PrunerConfig) *Pruner {
	return &Pruner{config: config, tripsFrom: map[int]string{}}
}

// Stats may be called at any time.
func (p *Pruner) Stats() PrunerStats {
	return PrunerStats{Steps: p.steps.Load(), EventsMissed: p.missed.Load(), Trips: p.trips.Load()}
}

// Run sweeps until ctx ends. A sweep that finds nothing proposes nothing.
func (p *Pruner) Run(ctx context.Context) {
	check := time.NewTicker(checkInterval)
	defer check.Stop()
	var swept time.Time
	for behind := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-check.C:
		}
		v := p.config.Settings()
		sweeping := behind || time.Since(swept) >= slack(min(v.EventRetentionS, v.TrailRetentionS, v.IdempotencyRetentionS, cmp.Or(tripRetentionS(v), v.EventRetentionS)))
		for id := range p.config.Machines.Partitions() {
			p.setBack(ctx, id, sweeping)
		}
		if sweeping {
			swept, behind = time.Now(), p.sweep(ctx, v)
		}
	}
}

// setBack looks at the trips only if the partition's time is ahead, or at a sweep: a
// booking that is dated ahead may come from another partition later.
func (p *Pruner) setBack(ctx context.Context, id int, sweeping bool) {
	host := p.config.Host
	machine, err := p.config.Machines.Machine(id)
	if err != nil || !host.Leads(id) {
		return
	}
	clock, now := machine.Clock(), host.Now().UnixMilli()
	ahead := dispatch.Ahead(clock, now)
	if !ahead && !sweeping {
		return
	}
	command := machine.SetBackCommand(now, p.config.Machines.Version())
	if command == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if _, err := host.Propose(ctx, id, command); err == nil && ahead {
		p.config.Log.Warn("a partition's time was ahead of this node's clock, and has been set back", "partition", id, "from", time.UnixMilli(clock))
	}
}

// slack is how long after its retention a thing may wait for a sweep.
func slack(retentionS float64) time.Duration { return min(settings.Seconds(retentionS)/10, maxSlack) }

// sweep reports whether it left something that has expired.
func (p *Pruner) sweep(ctx context.Context, v settings.Values) (behind bool) {
	ago := func(seconds float64) int64 { return p.config.Host.Ago(settings.Seconds(seconds)).UnixMilli() }
	until := Cutoffs{
		Now: p.config.Host.Now().UnixMilli(),
		// The extra time is the head start of a reader who begins at the oldest event.
		Events: ago(v.EventRetentionS + slack(v.EventRetentionS).Seconds()),
		Trails: ago(v.TrailRetentionS), Receipts: ago(v.IdempotencyRetentionS),
	}
	for id := range p.config.Machines.Partitions() {
		status := p.config.Host.Status(id)
		if status == nil || !status.Leading {
			continue
		}
		behind = p.repeat(ctx, id, func() (bool, error) { return p.step(ctx, id, until) }) || behind
		if kept := tripRetentionS(v); kept > 0 && p.config.Machines.Version() >= dispatch.Version3 {
			behind = p.repeat(ctx, id, func() (bool, error) { return p.expireTrips(ctx, id, ago(kept), until.Now) }) || behind
		}
	}
	return behind
}

// repeat takes up to maxSteps, and reports whether there are more.
func (p *Pruner) repeat(ctx context.Context, id int, step func() (more bool, err error)) bool {
	for range maxSteps {
		more, err := step()
		if err != nil && ctx.Err() == nil && !transient(err) {
			p.config.Log.Warn("cannot delete what has expired", "partition", id, "error", err)
		}
		if !more {
			return false
		}
	}
	return true
}

// tripRetentionS is 0 if trips are kept for ever.
func tripRetentionS(v settings.Values) float64 {
	if v.TripRetentionS == 0 {
		return 0
	}
	return max(v.TripRetentionS, minTripRetentionS)
}

func (p *Pruner) expireTrips(ctx context.Context, id int, cutoff, now int64) (more bool, _ error) {
	machine, err := p.config.Machines.Machine(id)
	if err != nil {
		return false, err
	}
	step, err := machine.ExpireTrips(p.tripsFrom[id], cutoff, now)
	if err == nil && step.Command != nil {
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		_, err = p.config.Host.Propose(ctx, id, step.Command)
	}
	if err != nil {
		return false, err
	}
	p.trips.Add(uint64(step.Trips))
	p.tripsFrom[id] = step.Next
	return step.Next != "", nil
}

// transient reports whether the error is only that of a leader that is changing, a restore or a recovery.
func transient(err error) bool {
	_, moved := errors.AsType[*replica.NotLeaderError](err)
	return moved || errors.Is(err, ErrPruned) ||
		errors.Is(err, ErrRestoring) || errors.Is(err, ErrRecovering) || errors.Is(err, context.DeadlineExceeded)
}

func (p *Pruner) step(ctx context.Context, id int, until Cutoffs) (pruned bool, err error) {
	machine, err := p.config.Machines.Machine(id)
	if err != nil {
		return false, err
	}
	command, err := machine.PruneCommand(until, p.config.HasSink)
	if err != nil || command == nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	reply, err := p.config.Host.Propose(ctx, id, command)
	if err != nil {
		return false, err
	}
	p.steps.Add(1)
	missed, err := wire.Unmarshal[uint64](reply)
	if missed > 0 {
		p.missed.Add(missed)
		p.config.Log.Error("events passed event_retention_s before they reached NATS", "partition", id, "events", missed)
	}
	return err == nil, err
}
