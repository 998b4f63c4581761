// Package matching runs matching rounds, enforces deadlines and sends hints for the
// partitions that this node leads. It only proposes: the dispatch rules check
// everything again, so a stale view or a deposed leader can do no harm.
package matching

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/travel"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// maxSilence is how long ago a driver may have been heard from and still be asked.
	maxSilence = 10 * time.Second
	// searchBudget bounds the time that one round spends looking for drivers.
	searchBudget = 500 * time.Millisecond
	// minSearches is enough to settle one trip, however slow searching is.
	minSearches    = 9
	searchTimeout  = time.Second
	proposeTimeout = 3 * time.Second
	// plansTimeout keeps a silent home from holding up the free drivers.
	plansTimeout = 250 * time.Millisecond
	// longestPause is the most that a long match interval may delay a deadline.
	longestPause = 250 * time.Millisecond
)

// Config is what a Matcher needs.
type Config struct {
	Host     *replica.Host
	Machines *partition.Set
	Settings func() settings.Values
	Tracker  Tracker
	Router   *forward.Router
	// CityAndShard names the shard that stores the trips from a point.
	CityAndShard func(p geo.Point) (city, shard string)
	// Suspended may be nil.
	Suspended func(role dispatch.Party, id string) bool
	Airports  Airports     // nil means no queues
	Roads     *roads.Set   // nil means no maps
	Border    Border       // nil means no regions
	Log       *slog.Logger // nil means slog.Default
}

// Tracker is what the matcher needs of a tracker.Tracker.
type Tracker interface {
	Nearby(ctx context.Context, q positions.Query) (positions.Answer, error)
	Drivers(ctx context.Context, ids []string) []positions.Driver
	Hint(ctx context.Context, hints []positions.Hint, ttl time.Duration)
}

// Matcher is one node's matcher.
type Matcher struct {
	config  Config
	hinting *forward.Route[string, bool]
	leading []atomic.Pointer[leadership] // by partition
}

// leadership is what a partition's rounds show to other goroutines.
type leadership struct {
	repositioner *repositioner
	backlog      *backlog
}

// New makes a matcher and registers its route.
func New(config Config) *Matcher {
	if config.Log == nil {
		config.Log = slog.Default()
	}
	m := &Matcher{config: config, leading: make([]atomic.Pointer[leadership], config.Machines.Partitions())}
	m.hinting = forward.Register(config.Router, "matcher.hinting", func(_ context.Context, id int, shard string) (hasDemand bool, _ error) {
		l := m.leading[id].Load()
		return l != nil && l.repositioner.hasDemand(shard), nil
	})
	return m
}

// Considered lists a waiting trip's candidates in the latest round that it was
// in, if this node ran that round.
func (m *Matcher) Considered(partition int, tripID string) (candidates []dispatch.Candidate, ok bool) {
	l := m.leading[partition].Load()
	if l == nil {
		return nil, false
	}
	considered, ok := l.backlog.candidates(tripID)
	return recorded(considered), ok
}

// Run matches until ctx ends.
func (m *Matcher) Run(ctx context.Context) { m.config.Host.Lead(ctx, m.lead) }

// lead makes a pass, pauses, and then sleeps until a trip changes or something
// is due. So a trip in a quiet partition is matched at once, a busy partition
// makes one pass per pause, and an idle one makes none.
func (m *Matcher) lead(ctx context.Context, id int) {
	machine, err := m.config.Machines.Machine(id)
	if err != nil {
		return // the replica is gone, and the leadership with it
	}
	p, queues := newPlanner(m.config.Machines.Partitions()), m.queueStep(ctx)
	l := &leadership{backlog: &p.backlog, repositioner: &repositioner{
		Matcher: m, partition: id, openTrips: machine.OpenTrips, requests: make(chan geo.Point, maxUncounted),
		spots: map[square]spot{}, shards: map[string]int64{},
	}}
	m.leading[id].Store(l)
	defer m.leading[id].CompareAndSwap(l, nil)
	var hints sync.WaitGroup
	defer hints.Wait()
	hints.Go(func() { l.repositioner.run(ctx) })
	neighbours := m.newBorrower(ctx)
	defer neighbours.asking.Wait()

	for ctx.Err() == nil {
		began, values := time.Now(), m.config.Settings()
		changed := machine.TripsChanged()
		trips, clock := machine.OpenTrips()
		now := max(m.config.Host.Now().UnixMilli(), clock)

		round, nextAt := p.plan(situation{
			now: now, confirmed: m.config.Host.Confirmed().UnixMilli(), trips: trips, settings: values, maps: m.config.Roads.Maps(), congested: machine.Congested(),
			freeze: *machine.Freeze(),
			search: m.search(ctx, began), drivers: m.drivers(ctx), queues: queues, requested: l.repositioner.requested, suspended: m.config.Suspended,
			neighbours: neighbours.forRound(),
		})
		if len(round.Due)+len(round.Pairings) > 0 {
			m.propose(ctx, id, &round)
		}

		if len(trips) > 0 {
			interval := time.Duration(values.MatchIntervalMs) * time.Millisecond
			sleep(ctx, time.After(time.Until(began.Add(min(interval, longestPause)))), nil)
		}
		var alarm <-chan time.Time
		if nextAt != never {
			alarm = time.After(time.Until(began.Add(time.Duration(nextAt-now) * time.Millisecond)))
		}
		sleep(ctx, alarm, changed)
	}
}

func sleep(ctx context.Context, alarm <-chan time.Time, changed <-chan struct{}) {
	select {
	case <-alarm:
	case <-changed:
	case <-ctx.Done():
	}
}

func (m *Matcher) propose(ctx context.Context, id int, round *dispatch.Round) {
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	command := partition.Command(dispatch.Command{At: m.config.Host.Now().UnixMilli(), Version: m.config.Machines.Version(), Round: round})
	if _, err := m.config.Host.Propose(ctx, id, command); err != nil {
		m.config.Log.Debug("a matching round was not committed; the next one makes up for it", "partition", id, "error", err)
	}
}

// options are for work that is done once, and so shares no travel times with a round.
func (m *Matcher) options() match.Options {
	values := m.config.Settings()
	return optionsOf(values, travel.ForRound(nil, m.config.Roads.Maps(), values, time.Now()))
}

func silenceLimit(values settings.Values) time.Duration {
	return min(maxSilence, settings.Seconds(values.PositionTTLS))
}

// search adapts the tracker to one round. A search that is partial, or fails,
// counts for what it found: trips in other areas must not wait for it.
func (m *Matcher) search(ctx context.Context, began time.Time) searchFunc {
	searches := 0
	return func(q positions.Query) ([]positions.Neighbor, bool) {
		if searches++; searches > minSearches && time.Since(began) > searchBudget {
			return nil, false
		}
		ctx, cancel := context.WithTimeout(ctx, searchTimeout)
		defer cancel()
		q.MaxAge, q.Courses = silenceLimit(m.config.Settings()), len(m.config.Roads.Maps()) > 0
		answer, err := m.config.Tracker.Nearby(ctx, q)
		if err != nil {
			m.config.Log.Debug("a search for drivers failed", "error", err)
		}
		return answer.Drivers, true
	}
}

func (m *Matcher) drivers(ctx context.Context) func(ids []string) []positions.Driver {
	return func(ids []string) []positions.Driver {
		ctx, cancel := context.WithTimeout(ctx, plansTimeout)
		defer cancel()
		return m.config.Tracker.Drivers(ctx, ids)
	}
}
