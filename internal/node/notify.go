package node

import (
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/service/notify"
	"github.com/hailring/hailring/internal/service/positions"
)

// addNotify publishes the changes that streams show.
func (n *Node) addNotify(s *services) {
	s.Notify = notify.New(notify.Config{Network: n.peers.Transport, Router: s.Router, Host: s.host})
	s.machines.OnTrip(func(partition int, id string) { s.Notify.Publish(partition, notify.Topic{Kind: notify.Trip, ID: id}) })
	s.Tracker.OnChange(func(home int, id string) { s.Notify.Publish(home, notify.Topic{Kind: notify.Driver, ID: id}) })
	s.Tracker.Watch(func(home int, fix positions.Fix, record *dispatch.Driver) {
		if record != nil && len(record.Holds) > 0 {
			s.Notify.Publish(home, notify.Topic{Kind: notify.Car, ID: fix.DriverID})
		}
	})
}
