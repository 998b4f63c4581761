// Package erasure removes people from the cluster's records, and then from its files.
//
// An erasure begins with a tombstone, which Erase writes here or which comes from another
// region, and has only a hash of the id. From then on the leader of partition 0 drives it
// (coordinator.go, sweep.go), by steps that are stored and may all be repeated. Each node
// then drops its positions (positions.go) and rewrites its own files (purge.go).
//
// Every method that takes a context needs a deadline. Errors meant for clients are *fault.Error.
package erasure

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/service/people"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// Timeout is the most that a call of Erase may be given.
	Timeout     = 15 * time.Second
	callTimeout = 4 * time.Second
)

// Config is what a Service needs.
type Config struct {
	Host     *replica.Host
	Router   *forward.Router
	Machines *partition.Set
	Store    *store.Store
	People   *people.Service
	// Forget drops the positions that this node holds of the drivers whom it picks.
	Forget func(picks func(driverID string, heardMs int64) bool)
	Log    *slog.Logger
}

// Service is one node's part in erasures.
type Service struct {
	config  Config
	purges  atomic.Uint64
	purging atomic.Bool

	latest     *forward.Route[dispatch.Person, *partition.Erasure]
	unfinished *forward.Route[int, []*partition.Erasure]
	hold       *forward.Route[dispatch.PersonHash, dispatch.Freeze]
	release    *forward.Route[dispatch.PersonHash, dispatch.Freeze]
	follow     *forward.Route[dispatch.Freeze, uint64]
	inquire    *forward.Route[partition.Inquiry, partition.Findings]
	step       *forward.Route[uint64, bool]
	scrubbed   *forward.Route[[]byte, partition.Scrubbed]
	forget     *forward.Await[dispatch.Freeze]
	drop       *forward.Await[leftovers]
}

// New makes the service and registers its routes.
func New(config Config) *Service {
	s := &Service{config: config}
	s.latest = route(s, "erasure.latest", serveLatest)
	s.unfinished = route(s, "erasure.unfinished", func(_ context.Context, l leader, most int) ([]*partition.Erasure, error) {
		all := l.Erasures()
		return all[:min(most, len(all))], nil
	})
	s.hold = route(s, "erasure.hold", serveHold)
	s.release = route(s, "erasure.release", serveRelease)
	s.follow = route(s, "erasure.follow", serveFollow)
	s.inquire = route(s, "erasure.inquire", func(_ context.Context, l leader, q partition.Inquiry) (partition.Findings, error) {
		return l.Inquire(q)
	})
	s.step = route(s, "erasure.step", serveStep)
	s.scrubbed = route(s, "erasure.scrubbed", func(_ context.Context, l leader, from []byte) (partition.Scrubbed, error) { return l.Scrubbed(from) })
	s.forget = forward.RegisterAwait(config.Router, "erasure.forget", s.serveForget)
	s.drop = forward.RegisterAwait(config.Router, "erasure.drop", s.serveDrop)
	return s
}

// leader is a partition that this node leads.
type leader struct {
	*partition.Machine
	host *replica.Host
	id   int
}

// route registers a call that sees every write acknowledged before it.
func route[Req, Reply any](s *Service, name string, serve func(context.Context, leader, Req) (Reply, error)) *forward.Route[Req, Reply] {
	return forward.Register(s.config.Router, name, func(ctx context.Context, id int, request Req) (reply Reply, err error) {
		machine, err := s.config.Machines.AfterBarrier(ctx, s.config.Host, id)
		if err == nil {
			reply, err = serve(ctx, leader{machine, s.config.Host, id}, request)
		}
		return reply, err
	})
}

// call bounds one of the many calls of a long job.
func call[Req, Reply any](ctx context.Context, r *forward.Route[Req, Reply], id int, request Req) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return r.Call(ctx, id, request)
}

func (l leader) propose(ctx context.Context, command []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return l.host.Propose(ctx, l.id, command)
}

func (l leader) now() int64 { return l.host.Now().UnixMilli() }

// Erase begins a person's erasure, or gives the one that is under way. It refuses if
// they have an open trip or payment in this region, or are owed money here.
func (s *Service) Erase(ctx context.Context, p dispatch.Person) (*partition.Erasure, error) {
	if e, err := s.Status(ctx, p); err != nil || e != nil && e.Stage != partition.ErasureDone {
		return e, err
	}
	key, err := s.config.People.Key(ctx)
	if err != nil {
		return nil, err
	}
	hash := key.Hash(p)
	check := func() error {
		found, err := s.ask(ctx, partition.Inquiry{Of: dispatch.Freeze{Keys: dispatch.Keyring{key}, People: []dispatch.Frozen{{Hash: hash}}}, Account: p.Account()})
		if obstacle := found.Obstacle(hash); err == nil && obstacle != nil {
			return fault.New(fault.Conflict, string(obstacle.Code), "%s", obstacle.Detail)
		}
		return err
	}
	// The first check keeps a refused request from freezing anybody. Only the second is sure.
	if err := check(); err != nil {
		return nil, err
	}
	freeze, err := call(ctx, s.hold, 0, hash)
	if err == nil {
		_, err = s.publish(ctx, freeze)
	}
	if err == nil {
		err = check()
	}
	if err == nil {
		_, err = s.config.People.Erase(ctx, p)
	}
	if err == nil {
		return s.Status(ctx, p)
	}
	// If this fails too, the coordinator lets the person go after holdFor.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), forward.MaxWait)
	defer cancel()
	if freeze, err := s.release.Call(ctx, 0, hash); err == nil {
		_, _ = s.publish(ctx, freeze)
	}
	return nil, err
}

// Status is this region's part of a person's latest erasure, or nil if there has been none.
func (s *Service) Status(ctx context.Context, p dispatch.Person) (*partition.Erasure, error) {
	if err := s.require(); err != nil {
		return nil, err
	}
	return call(ctx, s.latest, 0, p)
}

// Unfinished lists the oldest of the erasures that are not done in this region.
func (s *Service) Unfinished(ctx context.Context, most int) ([]*partition.Erasure, error) {
	if err := s.require(); err != nil {
		return nil, err
	}
	return s.unfinished.Call(ctx, 0, most)
}

func (s *Service) require() error { return s.config.Machines.Require(dispatch.Version3, "an erasure") }

func serveLatest(_ context.Context, l leader, p dispatch.Person) (latest *partition.Erasure, _ error) {
	keys, err := l.HashKeys()
	for i := 0; i < len(keys) && err == nil; i++ {
		var e *partition.Erasure
		if e, err = l.Erasure(keys[i].Hash(p)); e != nil && (latest == nil || e.Generation > latest.Generation) {
			latest = e
		}
	}
	return latest, err
}

// ask adds up every partition's answer.
func (s *Service) ask(ctx context.Context, q partition.Inquiry) (all partition.Findings, _ error) {
	parts, err := partition.AskAll(ctx, s.config.Machines, func(ctx context.Context, id int, q partition.Inquiry) (pages []partition.Findings, _ error) {
		for {
			page, err := call(ctx, s.inquire, id, q)
			if pages, q.From = append(pages, page), page.Next; err != nil || page.Next == nil {
				return pages, err
			}
		}
	}, q)
	for _, pages := range parts {
		for _, page := range pages {
			for hash, finding := range page.People {
				all.Add(hash, *finding)
			}
		}
	}
	return all, err
}

// Stats are one node's. Only the leader of partition 0 counts the erasures.
type Stats struct {
	Pending, Deferred int
	// Oldest is the age of the oldest of those.
	Oldest time.Duration
	// Purging says that the node's files still hold something that has been erased.
	Purging bool
	Purges  uint64
}

// Stats may be called at any time.
func (s *Service) Stats() Stats {
	stats := Stats{Purging: s.purging.Load(), Purges: s.purges.Load()}
	m, err := s.config.Machines.Machine(0)
	if err != nil || !s.config.Host.Leads(0) {
		return stats
	}
	for _, e := range m.Erasures() {
		if stats.Oldest = max(stats.Oldest, s.config.Host.Now().Sub(time.UnixMilli(e.Generation))); e.Stage == partition.ErasureDeferred {
			stats.Deferred++
		} else {
			stats.Pending++
		}
	}
	return stats
}
