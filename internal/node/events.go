package node

import (
	"github.com/hailring/hailring/internal/service/events"
	"github.com/hailring/hailring/internal/service/events/sink"
	"github.com/hailring/hailring/internal/state/partition"
)

// addEvents wires the feed, the pruner and, with --nats, the sink.
func (n *Node) addEvents(s *services) {
	settings, log := n.peers.Cache.Settings, n.config.Log
	s.Events = events.New(events.Config{Host: s.host, Router: s.Router, Machines: s.machines, Settings: settings})
	s.pruner = partition.NewPruner(partition.PrunerConfig{Host: s.host, Machines: s.machines, Settings: settings, HasSink: n.config.NATS != "", Log: log})
	if n.config.NATS != "" {
		s.sink = sink.New(sink.Config{URL: n.config.NATS, Node: n.self.ID, Host: s.host, Machines: s.machines, Encode: s.EncodeEvent, Log: log})
		s.Tracker.Watch(s.sink.Watch)
	}
}
