// Package payment carries out, at Stripe, the charges and refunds that are
// pending in the partitions that this node leads.
//
// A transfer is committed before Stripe hears of it, and its request is made of
// replicated state alone. So a new leader, or two at once, send the same request
// under the same idempotency key, and the money moves once. An idle payer has no
// timer running. A Poller follows what happens at Stripe afterwards.
package payment

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// maxInFlight is how many trips one node has at Stripe at a time.
	maxInFlight = 16
	// A trip's pause doubles with each try that leaves it pending.
	firstPause = 250 * time.Millisecond
	maxPause   = 5 * time.Minute
	// maxCooldown is how long a try that went wrong may keep its slot. It makes the
	// whole node slow down in an outage or at a rate limit, however long the backlog.
	maxCooldown = time.Second
	// scanPause lets changes gather, since each scan reads the whole backlog.
	scanPause      = 20 * time.Millisecond
	proposeTimeout = 3 * time.Second
	warnEvery      = time.Minute
	// longPending is when a transfer that Stripe is still working on is worth a warning.
	longPending = 30 * time.Minute
)

var (
	errNoKey = errors.New("this node has no --stripe-key")
	errSlow  = errors.New("no verdict from Stripe in half an hour")
)

// Config is what a Payer needs.
type Config struct {
	Host     *replica.Host
	Router   *forward.Router
	Machines *partition.Set
	Stripe   *Stripe // nil leaves transfers pending
	// Region, unless nil, gives this cluster's name, since regions may share an account.
	Region func() string
	Log    *slog.Logger
}

// Payer is one node's link to Stripe.
type Payer struct {
	config Config
	slots  chan struct{}
	list   *forward.Route[Query, partition.Page]

	succeeded, failed, errors atomic.Uint64
	warnedAt                  atomic.Int64
}

// Stats describe this node's work since it started.
type Stats struct {
	Succeeded, Failed uint64 // transfers
	Errors            uint64 // tries that got no verdict
}

// New makes a payer, and registers its route.
func New(config Config) *Payer {
	p := &Payer{config: config, slots: make(chan struct{}, maxInFlight)}
	p.list = forward.Register(config.Router, "payment.list", p.serveList)
	return p
}

// Enabled reports whether the node can charge cards.
func (p *Payer) Enabled() bool { return p.config.Stripe != nil }

// Stats reads the counters.
func (p *Payer) Stats() Stats {
	return Stats{Succeeded: p.succeeded.Load(), Failed: p.failed.Load(), Errors: p.errors.Load()}
}

// Run pays until ctx ends.
func (p *Payer) Run(ctx context.Context) { p.config.Machines.Lead(ctx, p.config.Host, p.lead) }

// backoff says when a trip is next tried.
type backoff struct {
	revision int // see partition.Pending
	due      time.Time
	pause    time.Duration
	busy     atomic.Bool // while set, due and pause belong to the goroutine that tries
}

func (p *Payer) lead(ctx context.Context, id int, machine *partition.Machine) {
	var tries sync.WaitGroup
	defer tries.Wait()
	tries.Go(func() { p.keepIndex(ctx, id, machine) })
	backoffs, tried := map[string]*backoff{}, make(chan struct{}, 1)

	for {
		unsettled, changed := machine.Unsettled()
		due, alarm := schedule(backoffs, unsettled, time.Now())
		for _, tripID := range due {
			select {
			case p.slots <- struct{}{}:
			case <-ctx.Done():
				return
			}
			t := backoffs[tripID]
			t.busy.Store(true)
			tries.Go(func() {
				p.tryAndBackOff(ctx, t, id, machine, tripID)
				<-p.slots
				t.busy.Store(false)
				async.Signal(tried)
			})
		}
		select {
		case <-changed:
		case <-tried:
		case <-alarm:
		case <-ctx.Done():
			return
		}
		async.Sleep(ctx, scanPause)
	}
}

// schedule brings backoffs up to date. It lists the trips to try now, and gives an
// alarm for the earliest of the others, if there are any.
func schedule(backoffs map[string]*backoff, unsettled map[string]partition.Pending, now time.Time) (due []string, alarm <-chan time.Time) {
	maps.DeleteFunc(backoffs, func(tripID string, t *backoff) bool {
		pending, ok := unsettled[tripID]
		return !t.busy.Load() && (!ok || pending.Revision != t.revision)
	})
	var next time.Time
	for tripID, pending := range unsettled {
		if backoffs[tripID] == nil {
			backoffs[tripID] = &backoff{revision: pending.Revision, pause: firstPause}
		}
		switch t := backoffs[tripID]; {
		case t.busy.Load():
		case !t.due.After(now):
			due = append(due, tripID)
		case next.IsZero() || t.due.Before(next):
			next = t.due
		}
	}
	if !next.IsZero() {
		alarm = time.After(next.Sub(now))
	}
	return due, alarm
}

// tryAndBackOff tries a trip, and sets the time of its next try in case it is still pending.
func (p *Payer) tryAndBackOff(ctx context.Context, t *backoff, id int, machine *partition.Machine, tripID string) {
	err := p.try(ctx, id, machine, tripID)
	pause := t.pause/2 + rand.N(t.pause/2)
	t.due, t.pause = time.Now().Add(pause), min(2*t.pause, maxPause)
	if err == nil || ctx.Err() != nil {
		return
	}
	if !errors.Is(err, errSlow) {
		p.errors.Add(1)
	}
	if now, last := time.Now().UnixNano(), p.warnedAt.Load(); now-last > int64(warnEvery) && p.warnedAt.CompareAndSwap(last, now) {
		p.config.Log.Warn("a payment is held up; it is kept and retried", "trip", tripID, "cause", describe(err))
	}
	async.Sleep(ctx, min(pause, maxCooldown))
}

// try advances each of a trip's pending transfers, and commits what it learns.
func (p *Payer) try(ctx context.Context, id int, machine *partition.Machine, tripID string) error {
	if !p.Enabled() {
		return errNoKey
	}
	// A deposed leader must not revive an attempt that has since failed and been replaced.
	if err := p.config.Host.Barrier(ctx, id); err != nil {
		return err
	}
	trip, err := machine.Trip(tripID)
	if err != nil || trip == nil {
		return err
	}
	restoredAt, err := machine.RestoredAt()
	if err != nil {
		return err
	}
	var failures []error
	for i, x := range trip.Payment.Transfers {
		if x.Status == dispatch.TransferPending {
			failures = append(failures, p.advance(ctx, id, attemptAt(trip, i, restoredAt)))
		}
	}
	return errors.Join(failures...)
}

func (p *Payer) advance(ctx context.Context, id int, a attempt) error {
	settle := dispatch.Settle{TripID: a.tripID, Transfer: a.index, Attempt: a.Attempt}
	if step := a.step(); a.Amount%step != 0 {
		settle.Step = step
		return p.settle(ctx, id, settle) // the next try sends what is left
	}
	var err error
	if settle.Outcome, err = p.config.Stripe.advance(ctx, a); err != nil {
		return err
	}
	if settle.Outcome == a.Outcome {
		if time.Since(time.UnixMilli(a.Since)) > longPending {
			return errSlow
		}
		return nil
	}
	// No retry could ever collect it.
	if settle.Outcome.Code == codeTooSmall && a.Version >= dispatch.Version2 {
		settle.Outcome.Status = dispatch.TransferWaived
	}
	if a.restored && a.Cause != fare.ForRefund && settle.Outcome.Status == dispatch.TransferSucceeded && p.config.Machines.Version() >= dispatch.Version2 {
		found, err := p.config.Stripe.inspect(ctx, settle.Outcome.Reference, 0)
		if err != nil {
			return err
		}
		if found != nil && len(found.Report.Reversals) > 0 {
			settle.Report = new(found.reportFor(a))
		}
	}
	if err := p.settle(ctx, id, settle); err != nil {
		return err
	}
	switch settle.Outcome.Status {
	case dispatch.TransferSucceeded:
		p.succeeded.Add(1)
	case dispatch.TransferFailed:
		p.failed.Add(1)
		p.config.Log.Warn("a card transfer failed; retry or waive it", "trip", a.tripID, "kind", a.Cause, "code", settle.Outcome.Code)
	}
	return nil
}

func (p *Payer) settle(ctx context.Context, id int, s dispatch.Settle) error {
	return p.propose(ctx, id, partition.Command(dispatch.Command{At: p.config.Host.Now().UnixMilli(), Version: p.config.Machines.Version(), Settle: &s}))
}

func (p *Payer) propose(ctx context.Context, id int, command []byte) error {
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	_, err := p.config.Host.Propose(ctx, id, command)
	return err
}
