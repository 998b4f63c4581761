package node

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/cluster/blob"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/placement"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/edge/api"
	"github.com/hailring/hailring/internal/ops/backup"
	"github.com/hailring/hailring/internal/ops/overview"
	"github.com/hailring/hailring/internal/ops/recovery"
	"github.com/hailring/hailring/internal/service/airport"
	"github.com/hailring/hailring/internal/service/erasure"
	"github.com/hailring/hailring/internal/service/events/sink"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/matching"
	"github.com/hailring/hailring/internal/service/payment"
	"github.com/hailring/hailring/internal/service/people"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/pricing"
	"github.com/hailring/hailring/internal/service/regions"
	"github.com/hailring/hailring/internal/service/reports"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/trail"
	"github.com/hailring/hailring/internal/service/travel"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/internal/state/outbox"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/ring"
	"golang.org/x/sync/errgroup"
)

const warmPoll = 20 * time.Millisecond

// services are the parts that need to know the cluster's partitions.
type services struct {
	api.Services
	host     *replica.Host
	machines *partition.Set
	editor   *catalog.Editor
	blobs    *blob.Store
	placer   *placement.Placer
	trails   *trail.Service
	learner  *roads.Learner
	relay    *outbox.Relay
	matcher  *matching.Matcher
	poller   *payment.Poller
	pruner   *partition.Pruner
	sink     *sink.Sink    // nil without --nats
	warm     chan struct{} // closed once the node first has its fences, maps and positions
}

// runServices waits until the node belongs to a cluster, and then serves it.
func (n *Node) runServices(ctx context.Context) error {
	cache := n.peers.Cache
	select {
	case <-ctx.Done():
		return nil
	case <-cache.Joined():
	}
	if err := n.peers.Witness.Confirm(ctx, n.peers.Transport, n.self.HTTP, cache.View().Members); err != nil || ctx.Err() != nil {
		return err
	}
	s, err := n.newServices()
	if err != nil {
		return err
	}
	n.services.Store(s)
	n.config.Log.Info("serving", "cluster", cache.View().Cluster, "partitions", cache.View().Partitions)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.host.Run(ctx) })
	group.Go(func() error { return cache.Persist(ctx) })
	group.Go(func() error { return s.Fences.Run(ctx) })
	group.Go(func() error { return s.Erasures.Purge(ctx) })
	if s.sink != nil {
		group.Go(func() error { return s.sink.Run(ctx) })
	}
	for _, run := range []func(context.Context){
		s.editor.Follow, s.editor.Sweep, s.placer.Move, s.placer.KeepRoster, s.placer.Scrub, s.Tracker.Run, s.Notify.Run, s.relay.Run, s.matcher.Run,
		s.Airports.Run, s.trails.Run, s.pruner.Run, s.Trips.WatchDrivers, s.Payer.Run, s.Backups.Run, s.Recovery.Run, s.Roads.Run, s.blobs.Sweep,
		s.learner.Run, s.Webhooks.Run, s.Reports.Run, s.poller.Run, s.Pricing.Gauge.Run, func(ctx context.Context) { n.warmUp(ctx, s) },
		s.People.Follow, s.People.Enforce, s.People.FreeVehicles, s.Regions.Run, s.Erasures.Run, s.Erasures.ForgetMissed,
	} {
		group.Go(func() error { run(ctx); return nil })
	}
	return group.Wait()
}

func (n *Node) newServices() (*services, error) {
	cache, transport, log := n.peers.Cache, n.peers.Transport, n.config.Log
	view := cache.View()
	members := func() []string { return cache.View().Members }
	minVoters := ring.Copies
	if view.Dev {
		minVoters = 1
	}

	s := &services{warm: make(chan struct{}), machines: partition.NewSet(view.Partitions)}
	s.machines.FollowVersion(cache.Version)
	restorable := backup.NewMachines(s.machines)
	var err error
	s.host, err = replica.New(replica.Config{
		Node: n.self.ID, Partitions: view.Partitions, Store: n.store, Network: transport, Witness: n.peers.Witness, Check: s.machines.Check, Hidden: partition.Hidden,
		Open: cache.WithCatalog(restorable.Open), Nodes: members, MinVoters: minVoters, Log: log,
		WallClock: n.config.Env.WallClock, LogEntries: n.config.Env.LogEntries,
	})
	if err != nil {
		return nil, err
	}
	s.host.DeclineLeadership(true)
	n.countTrips(s)
	transport.OnGone(s.host.NodeGone)

	s.Router = forward.New(forward.Config{
		Self: n.self.ID, Network: transport, Host: s.host, Nodes: members, Log: log,
		Ring: func() *ring.Ring { return cache.View().Ring },
	})
	s.editor = catalog.NewEditor(cache, s.host, s.Router)
	s.Fences, err = fences.Open(fences.Config{Store: n.store, Transport: transport, Router: s.Router, Cache: cache, Editor: s.editor, Log: log})
	if err != nil {
		return nil, err
	}
	s.blobs = blob.New(blob.Config{
		Store: n.store, Network: transport, Router: s.Router, Cache: cache, Editor: s.editor, Require: s.machines.Require, Log: log,
	})
	s.Roads = roads.New(roads.Config{Router: s.Router, Cache: cache, Editor: s.editor, Blobs: s.blobs, Log: log})
	s.learner = roads.NewLearner(s.Roads)
	s.Travel = travel.New(s.Roads.Maps, cache.Settings)
	s.placer = placement.NewPlacer(n.peers, s.host, s.editor)
	n.addPositions(s)
	s.Overview = overview.New(overview.Config{
		Transport: transport, Router: s.Router, Machines: s.machines, Tracker: s.Tracker, Monitor: n.monitor, Settings: cache.Settings,
		Travel: s.Travel, Fit: func(t *dispatch.Trip, d positions.Driver) (dispatch.Pairing, *dispatch.Refusal) {
			return s.matcher.Fit(t, d)
		},
	})
	s.Regions = regions.New(regions.Config{
		Host: s.host, Router: s.Router, Machines: s.machines, Cache: cache, Editor: s.editor, Tracker: s.Tracker, People: s.People, Log: log,
		HasTrip: func(ctx context.Context, id string) (bool, error) { return s.Trips.Has(ctx, id) },
		Ready:   operator{n}.Ready, Keys: n.config.Secret.RegionKeys(),
	})
	n.addTrips(s)
	s.Erasures = erasure.New(erasure.Config{
		Host: s.host, Router: s.Router, Machines: s.machines, Store: n.store, People: s.People, Forget: s.Tracker.Forget, Log: log,
	})
	s.Backups = backup.New(backup.Config{
		Host: s.host, Router: s.Router, Network: transport, Machines: restorable,
		Relay: s.relay, Editor: s.editor, Layers: s.Fences, Scratch: n.store.Scratch, Log: log,
		Blobs: s.blobs, AwaitBlobs: s.Roads.AwaitEverywhere,
	})
	s.Recovery = recovery.New(recovery.Config{Peers: n.peers, Host: s.host, Router: s.Router, Machines: s.machines, Editor: s.editor, Stripe: n.stripe})
	return s, nil
}

// addPositions adds the tracker, and the services that watch its heartbeats.
func (n *Node) addPositions(s *services) {
	cache, transport, log := n.peers.Cache, n.peers.Transport, n.config.Log
	s.Tracker = positions.New(positions.Config{
		Transport: transport, Router: s.Router, Host: s.host, Drivers: s.machines.Driver, Settings: cache.Settings, Log: log,
		Vehicles: s.machines.Vehicle, Version: s.machines.Version,
		Suspended: func(id string) bool { return s.People.Suspended(dispatch.ByDriver, id) },
	})
	s.People = people.New(people.Config{
		Cluster: cache.View().Cluster, Host: s.host, Router: s.Router, Network: transport, Machines: s.machines, Settings: cache.Settings, Tracker: s.Tracker,
	})
	// The drivers that the host has loaded need no notice: a new leader publishes every status.
	s.machines.OnDriver(s.Tracker.DriverChanged)
	s.Airports = airport.New(airport.Config{
		Host: s.host, Router: s.Router, Machines: s.machines, Settings: cache.Settings, Log: log,
		Airports: func() *fence.Layer { return s.Fences.Layer(fences.Airports) }, AwaitAirports: s.Fences.AwaitLoaded,
		Tracker: s.Tracker,
	})
	n.addEvents(s)
	n.addNotify(s)
	s.trails = trail.New(trail.Config{Host: s.host, Router: s.Router, Machines: s.machines, Tracker: s.Tracker})
}

// addTrips adds the services that take a trip from its booking to its payment.
func (n *Node) addTrips(s *services) {
	cache, log := n.peers.Cache, n.config.Log
	s.Pricing = &pricing.Service{
		Cache: cache, Editor: s.editor, Fences: s.Fences, Roads: s.Roads, Require: s.machines.Require,
		Host: s.host, Gauge: pricing.NewGauge(cache, s.Router, s.Overview), Keys: n.config.Secret.QuoteKeys(),
	}
	s.matcher = matching.New(matching.Config{
		Host: s.host, Router: s.Router, Machines: s.machines, Settings: cache.Settings, Log: log,
		Tracker: s.Tracker, CityAndShard: s.Fences.CityAndShard, Airports: s.Airports, Roads: s.Roads, Suspended: s.People.Suspended, Border: s.Regions,
	})
	s.Trips = trips.New(trips.Config{
		Host: s.host, Router: s.Router, Machines: s.machines, Settings: cache.Settings,
		Trails: s.trails, Locate: s.Tracker.Driver, Considered: s.matcher.Considered, Pricing: s.Pricing, CityAndShard: s.Fences.CityAndShard,
		Travel: s.Travel, Roads: s.Roads, Learner: s.learner, Fit: s.matcher.Fit, EachDriver: s.Tracker.EachAtHome, People: s.People,
		Region: s.Regions.Name, CheckPoint: s.Regions.CheckPoint,
	})
	s.Reports = reports.New(reports.Config{Host: s.host, Router: s.Router, Machines: s.machines})
	payments := payment.Config{Host: s.host, Router: s.Router, Machines: s.machines, Stripe: n.stripe, Region: s.Regions.Name, Log: log}
	s.Payer, s.poller = payment.New(payments), payment.NewPoller(payments, n.config.StripePoll)
	s.relay = outbox.New(outbox.Config{Host: s.host, Router: s.Router, Machines: s.machines, Log: log})
}

// warmUp lets the node be handed leaderships once it has the fences, the maps, the standings and its drivers' positions.
func (n *Node) warmUp(ctx context.Context, s *services) {
	if s.Pricing.AwaitLoaded(ctx) != nil || s.People.AwaitLoaded(ctx) != nil {
		return
	}
	for !s.Tracker.Warm() {
		if !async.Sleep(ctx, warmPoll) {
			return
		}
	}
	s.host.DeclineLeadership(n.stopping.Load())
	close(s.warm)
}

func (n *Node) apiServices() *api.Services {
	if s := n.services.Load(); s != nil {
		return &s.Services
	}
	return nil
}
