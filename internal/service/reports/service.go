// Package reports counts trips, waits and revenue by interval, and by city or driver.
//
// Nothing is totalled in advance, so any zone and grouping gets an exact answer. Each
// partition's leader tallies its trips' summaries, page by page, and the node that was
// asked adds the tallies up.
package reports

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// maxRunning is how many reports a node compiles at once. Others wait.
	maxRunning = 2
	// backfillPause is before another try, and backfillTimeout is for one command.
	backfillPause   = time.Second
	backfillTimeout = 5 * time.Second
)

// Config is what a Service needs.
type Config struct {
	Host     *replica.Host
	Router   *forward.Router
	Machines *partition.Set
}

// Service is one node's part in reports.
type Service struct {
	config  Config
	page    *forward.Route[pageRequest, page]
	running chan struct{}
	// backfillTurn lets one partition at a time use the Raft loop, which all of them share.
	backfillTurn chan struct{}

	reports     atomic.Uint64
	backfilling atomic.Int64
}

// Stats are for the metrics.
type Stats struct {
	// Reports counts those that this node has compiled.
	Reports uint64
	// Backfilling counts the partitions that it leads whose older trips lack summaries.
	Backfilling int64
}

// New makes the service and registers its route.
func New(config Config) *Service {
	s := &Service{config: config, running: make(chan struct{}, maxRunning), backfillTurn: make(chan struct{}, 1)}
	s.page = forward.Register(config.Router, "reports.page", s.servePage)
	return s
}

// Stats may be called at any time.
func (s *Service) Stats() Stats {
	return Stats{Reports: s.reports.Load(), Backfilling: s.backfilling.Load()}
}

// Trips compiles a report. It counts each trip once, with every change that was acknowledged before the call.
func (s *Service) Trips(ctx context.Context, q Query) (*Report, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	if err := s.config.Machines.Require(dispatch.Version2, "a report"); err != nil {
		return nil, err
	}
	select {
	case s.running <- struct{}{}:
		defer func() { <-s.running }()
	case <-ctx.Done():
		return nil, fault.New(fault.Unavailable, "unavailable", "this node is busy with other reports")
	}
	report, err := compile(ctx, q, s.config.Machines.Partitions(), s.page.Call)
	if err == nil {
		s.reports.Add(1)
	}
	return report, err
}

func (s *Service) servePage(ctx context.Context, id int, request pageRequest) (p page, err error) {
	machine, err := s.config.Machines.AfterBarrier(ctx, s.config.Host, id)
	if err == nil {
		p, err = readPage(machine, request)
	}
	return p, err
}

// Run gives summaries to the trips from before Version2, in the partitions that this node leads, until ctx ends.
func (s *Service) Run(ctx context.Context) { s.config.Machines.Lead(ctx, s.config.Host, s.backfill) }

func (s *Service) backfill(ctx context.Context, id int, machine *partition.Machine) {
	for s.config.Machines.Version() < dispatch.Version2 {
		if !async.Sleep(ctx, backfillPause) {
			return
		}
	}
	if lacking, err := machine.Unsummarized(); lacking == "" && err == nil {
		return
	}
	s.backfilling.Add(1)
	defer s.backfilling.Add(-1)
	for {
		done, err := s.backfillStep(ctx, id, machine)
		if done || err != nil && !async.Sleep(ctx, backfillPause) {
			return
		}
	}
}

func (s *Service) backfillStep(ctx context.Context, id int, machine *partition.Machine) (done bool, _ error) {
	select {
	case s.backfillTurn <- struct{}{}:
		defer func() { <-s.backfillTurn }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	command, err := machine.NextBackfill()
	if command == nil || err != nil {
		return err == nil, err
	}
	began := time.Now()
	proposing, cancel := context.WithTimeout(ctx, backfillTimeout)
	defer cancel()
	if _, err = s.config.Host.Propose(proposing, id, command); err == nil {
		async.Sleep(ctx, time.Since(began)) // leaves half of the loop's time to trips
	}
	return false, err
}
