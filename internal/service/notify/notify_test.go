package notify_test

import (
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/hailring/hailring/internal/cluster/forward/forwardtest"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/service/notify"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/rpc"
)

// lossy drops one-way messages on demand.
type lossy struct {
	replica.Network
	drop *atomic.Bool
}

func (l lossy) Send(node string, m rpc.Method, message []byte) bool {
	return l.drop.Load() || l.Network.Send(node, m, message)
}

// reader is a subscriber that reads the value whenever it is woken.
type reader struct {
	*notify.Subscription
	seen atomic.Int64
}

func TestEverySubscriberEndsWithTheLastValue(t *testing.T) {
	var services [3]*notify.Service
	var drop atomic.Bool
	cluster := forwardtest.Start(t, forwardtest.Config{Nodes: 3, Partitions: 1, Setup: func(n *forwardtest.Node) {
		n.Wire = func() {
			services[n.Index] = notify.New(notify.Config{Network: lossy{n.Transport, &drop}, Router: n.Router, Host: n.Host})
			n.Go(services[n.Index].Run)
		}
	}})
	var value atomic.Int64
	topic := notify.Topic{Kind: notify.Trip, ID: "t1"}
	subscribe := func(node int) *reader {
		r := new(reader)
		r.Subscription = services[node].Subscribe(0, topic, func() { r.seen.Store(value.Load()) })
		return r
	}
	change := func() {
		value.Add(1)
		services[cluster.Leader(0).Index].Publish(0, topic)
	}
	await := func(readers ...*reader) {
		t.Helper()
		for i, r := range readers {
			testkit.Await(t, "reader "+strconv.Itoa(i)+" sees the change", func() bool { return r.seen.Load() == value.Load() })
		}
	}

	change() // before anyone subscribes
	readers := []*reader{subscribe(0), subscribe(1), subscribe(2)}
	await(readers...)
	late := subscribe(0) // to a topic that is in force
	await(late)
	late.Cancel()
	change()
	await(readers...)
	if late.seen.Load() == value.Load() {
		t.Error("a cancelled subscription was woken")
	}

	drop.Store(true)
	change()
	drop.Store(false)
	await(readers...)

	leader := cluster.Leader(0).Index
	cluster.Stop(leader)
	value.Add(1) // committed, and never published
	survivors := []*reader{readers[(leader+1)%3], readers[(leader+2)%3]}
	await(survivors...)
	cluster.AwaitLeaders()
	change()
	await(survivors...)
}
