package node

import (
	"github.com/hailring/hailring/internal/service/events"
	"github.com/hailring/hailring/internal/service/events/sink"
	"github.com/hailring/hailring/internal/service/events/webhook"
	"github.com/hailring/hailring/internal/state/partition"
)

// addEvents wires the feed, the pruner, webhooks and, with --nats, the sink.
func (n *Node) addEvents(s *services) {
	settings, log := n.peers.Cache.Settings, n.config.Log
	s.Events = events.New(events.Config{Host: s.host, Router: s.Router, Machines: s.machines, Settings: settings})
	s.pruner = partition.NewPruner(partition.PrunerConfig{Host: s.host, Machines: s.machines, Settings: settings, HasSink: n.config.NATS != "", Log: log})
	s.Webhooks = webhook.New(webhook.Config{
		Host: s.host, Router: s.Router, Machines: s.machines, Cache: n.peers.Cache, Editor: s.editor, Guard: n.guard, Encode: s.EncodeWebhook, Log: log,
	})
	if n.config.NATS != "" {
		s.sink = sink.New(sink.Config{URL: n.config.NATS, Node: n.self.ID, Host: s.host, Machines: s.machines, Encode: s.EncodeEvent, Log: log})
		s.Tracker.Watch(s.sink.Watch)
	}
}

func webhookGuard(config Config) (webhook.Guard, error) {
	allowed, err := webhook.ParseRanges(config.WebhookAllow)
	if config.Dev {
		allowed = append(allowed, webhook.Loopback...)
	}
	return webhook.Guard{Allowed: allowed, Resolve: config.Env.Resolve, Dial: config.Env.Dial}, err
}
