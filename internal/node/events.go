package node

import (
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/service/events"
	"github.com/hailring/hailring/internal/service/events/sink"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
)

// addEvents wires the feed, the pruner and, with --nats, the sink.
func (n *Node) addEvents(s *services) {
	settings, log := n.peers.Cache.Settings, n.config.Log
	s.Feed = events.New(events.Config{Host: s.host, Router: s.Router, Machines: s.machines, Settings: settings})
	s.pruner = partition.NewPruner(partition.PrunerConfig{Host: s.host, Machines: s.machines, Settings: settings, HasSink: n.config.NATS != "", Log: log})
	if n.config.NATS != "" {
		s.sink = sink.New(sink.Config{URL: n.config.NATS, Node: n.card.ID, Host: s.host, Machines: s.machines, Encode: s.EncodeEvent, Log: log})
	}
}

// watcher joins those who hear of every position.
func (s *services) watcher() positions.Watcher {
	if s.sink == nil {
		return s.Airports.Watch
	}
	return func(partition int, fix positions.Fix, record *dispatch.Driver) {
		s.Airports.Watch(partition, fix, record)
		s.sink.Watch(partition, fix, record)
	}
}
