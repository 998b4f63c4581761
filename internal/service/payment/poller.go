package payment

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// DefaultPoll is how often Stripe's events are read. Stripe rations an account's reads by the month.
	DefaultPoll = time.Minute
	// overlapS is how far each poll reaches back before the last, since an event may be listed after later ones.
	overlapS = 10 * 60
	// pollerHome is the partition whose leader polls.
	pollerHome  = 0
	callTimeout = 5 * time.Second
)

// eventTypes all have an object with a payment_intent. charge.refunded is for
// accounts on old API versions, which may have no refund.created.
var eventTypes = stripe.StringSlice([]string{
	"refund.created", "refund.updated", "refund.failed", "charge.refunded", "charge.refund.updated",
	"charge.dispute.created", "charge.dispute.updated", "charge.dispute.closed",
	"charge.dispute.funds_withdrawn", "charge.dispute.funds_reinstated",
})

// Poller brings to the ledger what happens at Stripe unasked: disputes, refunds made in
// the dashboard, and refunds that fail late. An event only names a charge to look at, and
// a dispatch.Report changes nothing twice, so any leader may read any event again.
type Poller struct {
	config   Config
	every    time.Duration
	report   *forward.Route[finding, bool]
	restored *forward.Route[struct{}, int64]

	polls, errors, unposted atomic.Uint64
	// caughtUp is when this node last finished a poll, or began to lead. It is nil while another leads.
	caughtUp atomic.Pointer[time.Time]
}

// PollStats describe this node's polling since it started.
type PollStats struct {
	Polls, Errors uint64
	// Unposted counts the reports about Hailring's charges that the ledger could not take.
	Unposted uint64
	// Age is the time since the last whole poll, or 0 on a node that does not poll.
	Age time.Duration
}

// NewPoller makes a poller, and registers its routes. An interval of 0 is DefaultPoll.
func NewPoller(config Config, every time.Duration) *Poller {
	p := &Poller{config: config, every: cmp.Or(every, DefaultPoll)}
	p.report = forward.Register(config.Router, "payment.report", p.serveReport)
	p.restored = forward.Register(config.Router, "payment.restored", p.serveRestored)
	return p
}

// Stats reads the counters.
func (p *Poller) Stats() PollStats {
	stats := PollStats{Polls: p.polls.Load(), Errors: p.errors.Load(), Unposted: p.unposted.Load()}
	if at := p.caughtUp.Load(); at != nil {
		stats.Age = time.Since(*at)
	}
	return stats
}

// Run polls whenever this node leads pollerHome, until ctx ends.
func (p *Poller) Run(ctx context.Context) {
	if p.config.Stripe != nil {
		p.config.Machines.Lead(ctx, p.config.Host, p.lead)
	}
}

// progress is one leader's memory between polls.
type progress struct {
	restores int64
	done     map[string]bool // the events of the last listing that are done with
}

func (p *Poller) lead(ctx context.Context, id int, machine *partition.Machine) {
	if id != pollerHome {
		return
	}
	for p.config.Machines.Version() < dispatch.Version2 {
		if !async.Sleep(ctx, indexPause) {
			return
		}
	}
	p.caughtUp.Store(new(time.Now()))
	defer p.caughtUp.Store(nil)
	var memory progress
	var warned time.Time
	for failedBefore := false; ; {
		err := p.poll(ctx, machine, &memory)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			p.polls.Add(1)
			p.caughtUp.Store(new(time.Now()))
		default:
			// One failure is usual while a cluster is founded or its leaders change.
			if p.errors.Add(1); failedBefore && time.Since(warned) >= warnEvery {
				warned = time.Now()
				p.config.Log.Warn("Stripe's events could not be read, so disputes and dashboard refunds wait", "cause", describe(err))
			}
		}
		if failedBefore = err != nil; !async.Sleep(ctx, p.every) {
			return
		}
	}
}

// poll looks at every charge that has a new event, and moves the cursor up to the first that must wait.
func (p *Poller) poll(ctx context.Context, machine *partition.Machine, memory *progress) error {
	restores, err := p.restores(ctx) // also a barrier for the cursor
	if err != nil {
		return err
	}
	stored, err := machine.StripeCursor()
	if err != nil {
		return err
	}
	cursor := stored
	if cursor.Restores != restores {
		cursor.Restores, cursor.Read = restores, 0
	}
	if memory.restores != restores {
		*memory = progress{restores: restores}
	}
	notices, now, err := p.config.Stripe.notices(ctx, cursor.Read)
	if err != nil {
		return err
	}
	if cursor.Start = cmp.Or(cursor.Start, now); len(notices) > 0 { // an idle cluster writes nothing
		cursor.Read = max(cursor.Read, now-overlapS)
	}
	done, failed := map[string]bool{}, error(nil)
	for _, intentID := range slices.Sorted(maps.Keys(notices)) {
		finished := !slices.ContainsFunc(notices[intentID], func(n notice) bool { return !memory.done[n.id] })
		if !finished && ctx.Err() == nil {
			finished, err = p.lookAt(ctx, intentID, cursor.Start)
			failed = cmp.Or(failed, err)
		}
		for _, n := range notices[intentID] {
			if done[n.id] = finished; !finished {
				cursor.Read = min(cursor.Read, n.created)
			}
		}
	}
	if memory.done = done; cursor != stored {
		ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
		defer cancel()
		_, err = p.config.Host.Propose(ctx, pollerHome, cursor.Command())
	}
	return cmp.Or(failed, err)
}

func (p *Poller) restores(ctx context.Context) (sum int64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	times, err := partition.AskAll(ctx, p.config.Machines, p.restored.Call, struct{}{})
	for _, at := range times {
		sum += at
	}
	return sum, err
}

// lookAt reports a charge to its trip, and says whether that is all there is to do.
func (p *Poller) lookAt(ctx context.Context, intentID string, start int64) (finished bool, _ error) {
	found, err := p.config.Stripe.inspect(ctx, intentID, start)
	if found == nil || len(found.Report.Reversals) == 0 {
		return err == nil, err
	}
	id, ok := partition.ParseTripID(found.Report.Charge.TripID, p.config.Machines.Partitions())
	if !ok || p.config.Region != nil && !id.MayBeOf(p.config.Region()) { // another cluster's
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return p.report.Call(ctx, id.Partition, *found)
}

// serveReport gives false if some of the finding must wait for a later poll.
func (p *Poller) serveReport(ctx context.Context, id int, f finding) (finished bool, _ error) {
	charge := f.Report.Charge
	t, err := readAt(ctx, p.config, id, func(m *partition.Machine) (*dispatch.Trip, error) { return m.Trip(charge.TripID) })
	if err != nil {
		return false, err
	}
	result := dispatch.Result{Refusal: &dispatch.Refusal{Code: dispatch.UnknownCharge}}
	held := false
	if t != nil && charge.Transfer < len(t.Payment.Transfers) {
		held = f.holdBack(t)
		reply, err := p.config.Host.Propose(ctx, id, partition.Command(dispatch.Command{
			At: p.config.Host.Now().UnixMilli(), Version: dispatch.Version2, Report: new(f.reportFor(attemptAt(t, charge.Transfer, 0))),
		}))
		if err != nil {
			return false, err
		}
		if result, err = wire.Unmarshal[dispatch.Result](reply); err != nil {
			return false, err
		}
	}
	if result.Refusal != nil {
		p.unposted.Add(1)
		p.config.Log.Warn("Stripe has a refund or dispute that the ledger cannot take", "trip", charge.TripID, "charge", charge.Reference, "code", result.Refusal.Code)
	}
	return !held, nil
}

func (p *Poller) serveRestored(ctx context.Context, id int, _ struct{}) (int64, error) {
	return readAt(ctx, p.config, id, (*partition.Machine).RestoredAt)
}

// readAt reads a partition that this node leads, after a barrier.
func readAt[T any](ctx context.Context, config Config, id int, read func(*partition.Machine) (T, error)) (result T, _ error) {
	machine, err := config.Machines.AfterBarrier(ctx, config.Host, id)
	if err == nil {
		result, err = read(machine)
	}
	return result, err
}

// notice is an event about a charge.
type notice struct {
	id      string
	created int64
}

// notices lists the events from a time on, by PaymentIntent, and gives Stripe's own time
// when it began. Stripe keeps events for 30 days.
func (s *Stripe) notices(ctx context.Context, from int64) (byIntent map[string][]notice, now int64, _ error) {
	list := s.api.V1Events.List(ctx, &stripe.EventListParams{
		ListParams: stripe.ListParams{Limit: new(int64(pageSize))}, Types: eventTypes,
		CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: max(from, 1)},
	})
	if err := list.Err(); err != nil {
		return nil, 0, err
	}
	date, err := http.ParseTime(list.LastResponse().Header.Get("Date"))
	if err != nil {
		return nil, 0, errors.New("the reply with Stripe's events has no date")
	}
	byIntent = map[string][]notice{}
	for event, err := range list.All(ctx) {
		if err != nil {
			return nil, 0, err
		}
		if intentID, ok := cmp.Or(event.Data, &stripe.EventData{}).Object["payment_intent"].(string); ok && intentID != "" {
			byIntent[intentID] = append(byIntent[intentID], notice{id: event.ID, created: event.Created})
		}
	}
	return byIntent, date.Unix(), nil
}
