// Package people keeps profiles, and who is suspended, revoked or erased. These are the
// records that regions share: Changes lists them, and Merge takes in another region's.
//
// A profile is at its person's home. Standings are in partition 0, and every node follows
// them into memory, so that checking a token makes no call and reads no disk.
//
// Every method that takes a context needs a deadline. Errors meant for clients are *fault.Error.
package people

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/ring"
)

// Config is what a Service needs.
type Config struct {
	// Cluster is the cluster's id. It is new after a restore, and names the cluster's key and ratings.
	Cluster  string
	Host     *replica.Host
	Router   *forward.Router
	Network  replica.Network
	Machines *partition.Set
	Settings func() settings.Values
	Tracker  *positions.Tracker
}

// Service is one node's entry to the people of the whole cluster.
type Service struct {
	config Config
	table  table
	counts counts

	sweeping chan struct{}   // has a value during a sweep
	swept    <-chan struct{} // the Changed of the standings that were last enforced

	commit  *forward.Route[dispatch.PeopleCommand, dispatch.Result]
	profile *forward.Route[dispatch.Person, *dispatch.Profile]
	latest  *forward.Route[partition.ChangeMark, partition.ChangeRun]
	spread  *forward.Await[struct{}]
}

// New makes the service and registers its routes.
func New(config Config) *Service {
	s := &Service{config: config, sweeping: make(chan struct{}, 1), table: table{loaded: make(chan struct{}), changed: make(chan struct{})}}
	s.commit = route(s, "people.commit", s.serveCommit)
	s.profile = route(s, "people.profile", afterBarrier(s, (*partition.Machine).Profile))
	s.latest = route(s, "people.latest", afterBarrier(s, readStandings))
	s.spread = forward.RegisterAwait(config.Router, "people.spread", s.serveSpread)
	config.Network.Handle(feedMethod, s.handleFeed)
	config.Network.Handle(clockMethod, s.handleClock)
	s.counts.followed.Store(new(time.Now()))
	return s
}

// handler serves a route at a partition's leader.
type handler[Req, Reply any] func(ctx context.Context, p int, m *partition.Machine, request Req) (Reply, error)

func route[Req, Reply any](s *Service, name string, serve handler[Req, Reply]) *forward.Route[Req, Reply] {
	return forward.Register(s.config.Router, name, func(ctx context.Context, p int, request Req) (reply Reply, err error) {
		m, err := s.config.Machines.Machine(p)
		if err == nil {
			reply, err = serve(ctx, p, m, request)
		}
		return reply, err
	})
}

// afterBarrier makes a read see every write that was acknowledged before the call.
func afterBarrier[Req, Reply any](s *Service, read func(*partition.Machine, Req) (Reply, error)) handler[Req, Reply] {
	return func(ctx context.Context, p int, m *partition.Machine, request Req) (reply Reply, err error) {
		if err := s.config.Host.Barrier(ctx, p); err != nil {
			return reply, err
		}
		return read(m, request)
	}
}

// Commit runs a command at a partition's leader. A refusal is an error.
func (s *Service) Commit(ctx context.Context, p int, c dispatch.PeopleCommand) (dispatch.Result, error) {
	if err := s.require(); err != nil {
		return dispatch.Result{}, err
	}
	result, err := s.commit.Call(ctx, p, c)
	if err == nil && result.Refusal != nil {
		err = refused(result.Refusal)
	}
	return result, err
}

func (s *Service) require() error {
	return s.config.Machines.Require(dispatch.Version3, "a profile, rating, suspension or revocation")
}

// serveCommit looks again at the profiles that it has written. The erasure of one may
// have come, with only its hash, and found nothing to drop while the write was on its way.
func (s *Service) serveCommit(ctx context.Context, p int, m *partition.Machine, c dispatch.PeopleCommand) (dispatch.Result, error) {
	result, err := s.propose(ctx, p, c)
	if c.Rate != nil && result.Trip != nil { // so that the profile shows it at once
		waitCtx, cancel := context.WithTimeout(ctx, forward.MaxWait/2)
		defer cancel()
		m.AwaitDelivery(waitCtx, s.home(result.Trip.Rated(c.Rate.By).ID))
	}
	if c.Edit != nil && err == nil {
		err = s.dropIfErased(ctx, m, c.Edit.Person)
	}
	for _, e := range c.Merge {
		if e.Profile != nil && err == nil {
			err = s.dropIfErased(ctx, m, e.Profile.Person)
		}
	}
	return result, err
}

func (s *Service) propose(ctx context.Context, p int, c dispatch.PeopleCommand) (dispatch.Result, error) {
	// The caller has seen Version3, of which this node may not have heard yet.
	version := max(s.config.Machines.Version(), dispatch.Version3)
	reply, err := s.config.Host.Propose(ctx, p, partition.Command(dispatch.Command{At: s.now(), Version: version, People: &c}))
	if err != nil {
		return dispatch.Result{}, err
	}
	return wire.Unmarshal[dispatch.Result](reply)
}

func (s *Service) now() int64 { return s.config.Host.Now().UnixMilli() }

func (s *Service) home(id string) int { return ring.Partition(id, s.config.Machines.Partitions()) }

func refused(r *dispatch.Refusal) error {
	kind := fault.Conflict
	if r.Code == dispatch.TooManyKeys {
		kind = fault.Invalid
	}
	return fault.New(kind, string(r.Code), "%s", r.Detail)
}
