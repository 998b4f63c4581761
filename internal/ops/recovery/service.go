// Package recovery brings back the partitions that cannot mend themselves, on an
// operator's word.
//
// It asks every node for its replicas, and makes a plan. A partition with no working
// majority is rebuilt from one survivor, and the nodes that it had lost are removed
// from the roster. The survivor may have lagged, so the partition starts sealed.
// It is brought up to what Stripe has done. Then all partitions are sealed, repaired
// as dispatch.Reconcile says, and opened again.
//
// The seals are replicated, and each attempt works from the records as it finds
// them. So a recovery that is interrupted is finished by running it again.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/placement"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/service/payment"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/rpc"
)

const (
	// callTimeout is for one call to one node, which may apply a whole log.
	callTimeout = 50 * time.Second
	// leaderTimeout is how long a partition may take to get a leader and three replicas.
	leaderTimeout = 30 * time.Minute
	retryPause    = 100 * time.Millisecond
	parallel      = 16
)

// Config is what a Service needs.
type Config struct {
	Peers    *placement.Peers
	Host     *replica.Host
	Router   *forward.Router
	Machines *partition.Set
	Editor   *catalog.Editor
	Stripe   *payment.Stripe // nil if the node takes no cards
}

// Service is one node's part in recoveries.
type Service struct {
	Config
	running atomic.Bool // this node is carrying out a plan
	jobs    chan func(context.Context)

	inventory nodeCall[struct{}, inventory]
	clock     nodeCall[int, int64]
	digests   nodeCall[digestsRequest, []partition.Digest]
	versions  nodeCall[versionsRequest, []Version]
	rebuild   nodeCall[rebuildRequest, []uint64]

	seal    leaderCall[struct{}, partition.Seal]
	creates leaderCall[[]byte, partition.TiesPage]
	ties    leaderCall[[]byte, partition.TiesPage]
	trips   leaderCall[[]string, []*dispatch.Trip]
	step    leaderCall[partition.RecoveryStep, struct{}]
	discard leaderCall[string, struct{}]
}

// New makes the service and registers its routes.
func New(config Config) *Service {
	s := &Service{Config: config, jobs: make(chan func(context.Context))}
	s.inventory = onNode(s, "recovery.inventory", s.serveInventory)
	s.clock = onNode(s, "recovery.clock", s.serveClock)
	s.digests = onNode(s, "recovery.digests", s.serveDigests)
	s.versions = onNode(s, "recovery.versions", s.serveVersions)
	s.rebuild = onNode(s, "recovery.rebuild", s.serveRebuild)

	s.seal = reading(s, "recovery.seal", func(m *partition.Machine, _ struct{}) (partition.Seal, error) { return m.Seal() })
	s.creates = reading(s, "recovery.creates", (*partition.Machine).Creates)
	s.ties = reading(s, "recovery.ties", (*partition.Machine).Ties)
	s.trips = reading(s, "recovery.trips", readTrips)
	s.step = atLeader(s, "recovery.step", func(ctx context.Context, p int, step partition.RecoveryStep) (struct{}, error) {
		step.At = s.Host.Now().UnixMilli()
		_, err := s.Host.Propose(ctx, p, step.Command())
		return struct{}{}, err
	})
	s.discard = atLeader(s, "recovery.discard", func(ctx context.Context, p int, node string) (struct{}, error) {
		return struct{}{}, s.Host.Discard(ctx, p, node)
	})
	return s
}

// Run carries out plans until ctx ends. They run here so that a caller who goes away
// does not leave the cluster sealed.
func (s *Service) Run(ctx context.Context) {
	for {
		select {
		case job := <-s.jobs:
			job(ctx)
		case <-ctx.Done():
			return
		}
	}
}

type nodeCall[Req, Reply any] func(ctx context.Context, node string, request Req) (Reply, error)

// onNode registers a call to a given node, which may be this one, and need not be in the roster.
func onNode[Req, Reply any](s *Service, name string, serve func(context.Context, Req) (Reply, error)) nodeCall[Req, Reply] {
	method := rpc.Method{Name: name, Lane: rpc.Control}
	s.Peers.Transport.Handle(method, func(ctx context.Context, _ string, data []byte) ([]byte, error) {
		request, err := wire.Unmarshal[Req](data)
		if err != nil {
			return nil, err
		}
		reply, err := serve(ctx, request)
		return wire.Marshal(reply), err
	})
	return func(ctx context.Context, node string, request Req) (reply Reply, err error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		var data []byte
		if node == s.Peers.Self {
			reply, err = serve(ctx, request)
		} else if data, err = s.Peers.Transport.Call(ctx, node, method, wire.Marshal(request)); err == nil {
			reply, err = wire.Unmarshal[Reply](data)
		}
		if err != nil {
			err = fault.New(fault.Conflict, "recovery_stopped", "node %s: %v", node, err)
		}
		return reply, err
	}
}

type leaderCall[Req, Reply any] func(ctx context.Context, p int, request Req) (Reply, error)

// atLeader registers a call to a partition's leader, which waits until the partition can serve it.
func atLeader[Req, Reply any](s *Service, name string, serve func(context.Context, int, Req) (Reply, error)) leaderCall[Req, Reply] {
	route := forward.Register(s.Router, name, serve)
	return func(ctx context.Context, p int, request Req) (Reply, error) {
		ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
		defer cancel()
		for {
			reply, err := route.Call(ctx, p, request)
			refusal, refused := errors.AsType[*fault.Error](err)
			if !refused || refusal.Code != "too_few_nodes" || !async.Sleep(ctx, retryPause) {
				return reply, err
			}
		}
	}
}

// reading is atLeader for a read that sees every step before it.
func reading[Req, Reply any](s *Service, name string, read func(*partition.Machine, Req) (Reply, error)) leaderCall[Req, Reply] {
	return atLeader(s, name, func(ctx context.Context, p int, request Req) (reply Reply, err error) {
		if err := s.Host.Barrier(ctx, p); err != nil {
			return reply, err
		}
		machine, err := s.Machines.EvenIfSealed(p)
		if err == nil {
			reply, err = read(machine, request)
		}
		return reply, err
	})
}

// each runs a few calls at a time, and returns the first error.
func each(ctx context.Context, count int, call func(ctx context.Context, i int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallel)
	for i := range count {
		calls.Go(func() error { return call(ctx, i) })
	}
	return calls.Wait()
}

func (s *Service) checkPartition(p int) error {
	if p < 0 || p >= s.Machines.Partitions() {
		return fmt.Errorf("there is no partition %d", p)
	}
	return nil
}
