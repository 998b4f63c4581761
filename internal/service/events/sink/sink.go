// Package sink publishes events and positions to NATS JetStream.
//
// Events are read from the partitions that this node leads, which also remember
// how far the sink has come, so none is lost while NATS is down. Positions pass
// through a bounded queue in memory, and are dropped and counted instead.
// Nothing in dispatch ever waits for NATS.
package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	ackTimeout = 3 * time.Second
	retryPause = 500 * time.Millisecond
)

// Config is what a Sink needs.
type Config struct {
	// URL has passed CheckURL.
	URL      string
	Node     string
	Host     *replica.Host
	Machines *partition.Set
	// Encode gives an event as the API shows it.
	Encode func(context.Context, partition.Event) ([]byte, error)
	Log    *slog.Logger
}

// Stats counts from the node's start.
type Stats struct {
	Connected  bool
	EventsSent uint64
	// EventsPending is how many wait now, in the partitions that this node leads.
	EventsPending    uint64
	PositionsSent    uint64
	PositionsDropped uint64
}

// Sink is one node's publisher.
type Sink struct {
	config Config
	conn   atomic.Pointer[nats.Conn]
	queue  queue

	eventsSent, positionsSent, positionsDropped atomic.Uint64
}

// CheckURL refuses what cannot be a list of NATS servers. Its error does not
// repeat the text, which may hold a password.
func CheckURL(list string) error {
	for server := range strings.SplitSeq(list, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return errors.New("--nats takes URLs such as nats://127.0.0.1:4222, separated by commas; the scheme is nats, tls, ws or wss")
		}
	}
	return nil
}

// New makes a Sink, which connects in Run.
func New(config Config) *Sink {
	return &Sink{config: config, queue: queue{arrived: make(chan struct{}, 1)}}
}

// Stats may be called at any time.
func (s *Sink) Stats() Stats {
	stats := Stats{EventsSent: s.eventsSent.Load(), PositionsSent: s.positionsSent.Load(), PositionsDropped: s.positionsDropped.Load()}
	if conn := s.conn.Load(); conn != nil {
		stats.Connected = conn.IsConnected()
	}
	for p := range s.config.Machines.Partitions() {
		machine, err := s.config.Machines.Machine(p)
		if err == nil && s.config.Host.Leads(p) {
			feed := machine.Feed()
			stats.EventsPending += feed.Head - feed.Sent
		}
	}
	return stats
}

// Run publishes until ctx ends. A server that is down or refuses is no error:
// it is logged, and tried again for as long as it takes.
func (s *Sink) Run(ctx context.Context) error {
	link := &condition{log: s.config.Log, broken: "cannot reach NATS; events wait and positions are dropped", mended: "reached NATS"}
	conn, err := nats.Connect(s.config.URL,
		nats.Name("hailring "+s.config.Node),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(retryPause), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(10*time.Second), nats.FlusherTimeout(ackTimeout),
		nats.ReconnectBufSize(-1), // the partitions are the buffer
		nats.ConnectHandler(func(*nats.Conn) { link.report(nil) }),
		nats.ReconnectHandler(func(*nats.Conn) { link.report(nil) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { link.report(err) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { link.report(err) }),
	)
	if err != nil {
		return fmt.Errorf("--nats: %w", err)
	}
	defer conn.Close()
	s.conn.Store(conn)
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(ackTimeout),
		jetstream.WithPublishAsyncMaxPending(s.config.Machines.Partitions()*eventBatch+maxQueued/positionBatch+1))
	if err != nil {
		return fmt.Errorf("--nats: %w", err)
	}

	var positions sync.WaitGroup
	defer positions.Wait()
	positions.Go(func() { s.sendPositions(ctx, newStream(js, positionStream, s.config.Log)) })
	events := newStream(js, eventStream, s.config.Log)
	s.config.Machines.Lead(ctx, s.config.Host, func(ctx context.Context, p int, m *partition.Machine) { s.sendEvents(ctx, events, p, m) })
	return nil
}

// condition logs a lasting failure once, and its end once.
type condition struct {
	log            *slog.Logger
	broken, mended string
	failing        atomic.Bool
}

func (c *condition) report(err error) {
	switch was := c.failing.Swap(err != nil); {
	case err != nil && !was:
		c.log.Warn(c.broken, "error", err)
	case err == nil && was:
		c.log.Info(c.mended)
	}
}
