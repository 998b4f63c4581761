package node

import (
	"net"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/internal/base/dialer"
	"github.com/hailring/hailring/internal/service/events/webhook"
	"github.com/hashicorp/memberlist"
)

// Environment is what a node takes from the machine that it runs on. The zero value
// of each field is the real thing; package simtest replaces them.
type Environment struct {
	// FS holds the data directory.
	FS vfs.FS
	// Fatal ends the node when its disk fails, and must not return.
	Fatal func(error)
	// Listen opens the HTTP and RPC ports. Its connections must have CloseWrite.
	Listen func(network, address string) (net.Listener, error)
	// Dial connects to other nodes' RPC ports, to Stripe and to webhooks.
	Dial dialer.Func
	// Resolve looks up the names of webhooks.
	Resolve webhook.Resolver
	// Gossip carries the packets and streams of the gossip port.
	Gossip memberlist.Transport
	// WallClock is the time of day, which may jump. Timers and elapsed time come from package time.
	WallClock func() time.Time
	// LogEntries is how many applied entries a Raft log keeps.
	LogEntries uint64
	// DevPartitions is how many a cluster of one node is founded with.
	DevPartitions int
}

func (e Environment) withDefaults() Environment {
	if e.Listen == nil {
		e.Listen = net.Listen
	}
	if e.WallClock == nil {
		e.WallClock = time.Now
	}
	return e
}
