package node

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/ops/metrics"
)

// countTrips has each change counted once, by its partition's leader.
func (n *Node) countTrips(s *services) {
	s.machines.OnKind(func(partition int, kind string) {
		if s.host.Leads(partition) {
			n.monitor.EventEmitted(kind)
		}
	})
	s.machines.OnEvent(func(partition int, t *dispatch.Trip) {
		s.Overview.TripChanged(partition, t) // a follower may be asked too
		if s.host.Leads(partition) {
			n.monitor.TripChanged(t)
		}
	})
}

// gather reads the counters of the node's parts.
func (n *Node) gather(ctx context.Context, into *metrics.Snapshot) {
	into.Ready, into.Requests = operator{n}.Ready() == nil, n.gate.Stats()
	if disk, err := n.store.Options.FS.GetDiskUsage(n.config.DataDir); err == nil {
		into.DiskFree, into.DiskSize = disk.AvailBytes, disk.TotalBytes
	}
	s := n.services.Load()
	if s == nil {
		return
	}
	into.Cluster = metrics.HealthOf(s.placer.Status(ctx))
	into.Positions, into.Trails, into.Payments, into.Pruner = s.Tracker.Stats(), s.trails.Stats(), s.Payer.Stats(), s.pruner.Stats()
	if s.sink != nil {
		into.Sink = new(s.sink.Stats())
	}
	into.Roads, into.Learner = s.Roads.Stats(), s.learner.Stats()
	into.Webhooks = s.Webhooks.Stats()
	into.People = s.People.Stats()
	into.Regions = s.Regions.Stats(ctx)
	into.Stripe, into.Books = s.poller.Stats(), s.Trips.BookStats()
	into.Reports, into.Pricing = s.Reports.Stats(), s.Pricing.Stats()
	into.Erasures = s.Erasures.Stats()
	into.Sealed = len(s.machines.Sealed())
	into.Led.Silent = s.Trips.SilentTrips()
	searchTimeout := settings.Seconds(n.peers.Cache.Settings().SearchTimeoutS)
	for partition := range s.machines.Partitions() {
		if machine, err := s.machines.Machine(partition); err == nil && s.host.Leads(partition) {
			machine.AddBacklog(&into.Backlog, time.Now())
			reviews, _ := machine.PendingReviews() // a replica that has just closed has none
			into.Led.Reviews += reviews
			open, _ := machine.OpenTrips()
			into.Led.Add(open, machine.OutboxLength(), time.Now().UnixMilli(), searchTimeout.Milliseconds())
		}
	}
}
