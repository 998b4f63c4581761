// Package notify tells any node when a driver or a trip that it shows has changed.
//
// A node has one session with the leader of each partition in which it has
// subscribers (subscriber.go). The leader sends a notice for each change to a
// session's topics (publisher.go). A notice carries no state: the subscriber
// reads that afresh. So whenever notices may have been lost, as with a new
// leader, it is enough to start a new session and wake every subscriber.
package notify

import (
	"context"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/rpc"
)

const (
	// renewInterval is how soon a subscriber finds that its session is lost.
	renewInterval = time.Second
	renewTimeout  = 2 * time.Second
	// sessionLife is how long a leader keeps a session that is not renewed.
	sessionLife = 10 * time.Second
)

var noticeMethod = rpc.Method{Name: "notify.notice", Lane: rpc.Control, Inline: true}

// Kind is a kind of change.
type Kind uint8

// The kinds. Their numbers travel between nodes.
const (
	Driver Kind = 1 // anything but a move, at the driver's home
	Car    Kind = 2 // a move of a driver who has a trip, at the driver's home
	Trip   Kind = 3 // in the trip's partition
)

// Topic is one kind of change to one driver or trip.
type Topic struct {
	Kind Kind   `cbor:"1,keyasint"`
	ID   string `cbor:"2,keyasint"`
}

// renewal starts a session, or keeps it and changes its topics.
type renewal struct {
	Node    string `cbor:"1,keyasint"`
	Session uint64 `cbor:"2,keyasint"`
	// Step counts a session's renewals from 1, so that a late copy of one changes nothing.
	Step   uint64  `cbor:"3,keyasint"`
	Add    []Topic `cbor:"4,keyasint,omitempty"`
	Remove []Topic `cbor:"5,keyasint,omitempty"`
}

type receipt struct {
	Known bool `cbor:"1,keyasint,omitempty"`
	// Sent counts the session's notices, which travel ahead of this on the same lane.
	Sent uint64 `cbor:"2,keyasint,omitempty"`
}

type notice struct {
	Partition int    `cbor:"1,keyasint"`
	Session   uint64 `cbor:"2,keyasint"`
	Number    uint64 `cbor:"3,keyasint"` // from 1
	Topic     Topic  `cbor:"4,keyasint"`
}

// Config connects a Service to its node.
type Config struct {
	Network replica.Network
	Router  *forward.Router
	Host    *replica.Host
}

// Service is one node's part, as a subscriber and as a leader. It is safe for concurrent use.
type Service struct {
	config      Config
	renew       *forward.Route[renewal, receipt]
	subscribers []subscriber // by partition
	publishers  []publisher  // by partition
}

// New makes the service and registers its handlers.
func New(config Config) *Service {
	partitions := config.Router.Partitions()
	s := &Service{config: config, subscribers: make([]subscriber, partitions), publishers: make([]publisher, partitions)}
	for p := range partitions {
		s.subscribers[p] = subscriber{due: make(chan struct{}, 1), topics: map[Topic][]*Subscription{}}
		s.publishers[p].sessions = map[string]*session{}
	}
	s.renew = forward.Register(config.Router, "notify.renew", s.serveRenewal)
	config.Network.Handle(noticeMethod, s.handleNotice)
	return s
}

// Run renews this node's sessions and expires those of others, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	for p := range s.subscribers {
		renewing.Go(func() { s.keepSession(ctx, p) })
	}
	for tick := time.Tick(renewInterval); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick:
			for p := range s.subscribers {
				s.subscribers[p].renewIfUsed()
				s.publishers[p].expire(now)
			}
		}
	}
}
