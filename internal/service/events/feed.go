// Package events serves the events of all partitions as one feed, at any node.
//
// Each partition numbers its own events, and a cursor is the vector of the last
// numbers read. All of a trip's events are in one partition, so they keep their
// order. The server remembers nothing about a reader.
package events

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
)

// Config is what a Service needs.
type Config struct {
	Host     *replica.Host
	Router   *forward.Router
	Machines *partition.Set
	Settings func() settings.Values
}

// Service is one node's entry to the feed.
type Service struct {
	config Config
	start  *forward.Route[bool, mark]
	read   *forward.Route[readRequest, run]
	watch  *forward.Route[map[int]uint64, bool]
}

// Query asks for a page.
type Query struct {
	// After is a page's Cursor, "now", or empty for the oldest event kept.
	After string
	Limit int
	// Wait is how long to wait if there is no event.
	Wait time.Duration
}

// Page is a run of the feed. If it is empty, the reader has had every event that
// was committed before it asked.
type Page struct {
	Events []partition.Event
	Cursor string
}

// New makes the service and registers its routes.
func New(config Config) *Service {
	s := &Service{config: config}
	s.start = route(s, "feed.start", s.serveStart)
	s.read = route(s, "feed.read", serveRead)
	s.watch = forward.Register(config.Router, "feed.watch", s.serveWatch)
	return s
}

// route registers a call that sees every event committed before it.
func route[Req, Reply any](s *Service, name string, serve func(*partition.Machine, Req) (Reply, error)) *forward.Route[Req, Reply] {
	return forward.Register(s.config.Router, name, func(ctx context.Context, p int, request Req) (reply Reply, err error) {
		machine, err := s.config.Machines.AfterBarrier(ctx, s.config.Host, p)
		if err == nil {
			reply, err = serve(machine, request)
		}
		// Pruning overtook the read, and a second try will see how far it went.
		if errors.Is(err, partition.ErrPruned) {
			err = &replica.NotLeaderError{}
		}
		return reply, err
	})
}

// Read gives the page that follows a cursor. The context's deadline should be
// some seconds later than the end of the wait.
func (s *Service) Read(ctx context.Context, q Query) (Page, error) {
	until := time.Now().Add(q.Wait)
	at, err := s.resolve(ctx, q.After)
	if err != nil {
		return Page{}, err
	}
	for {
		events, err := s.readPage(ctx, at, q.Limit)
		if err != nil {
			return Page{}, err
		}
		if len(events) > 0 || !time.Now().Before(until) {
			return Page{Events: events, Cursor: at.String()}, nil
		}
		s.awaitEvents(ctx, at, until)
	}
}

func (s *Service) resolve(ctx context.Context, after string) (cursor, error) {
	after = strings.TrimSpace(after)
	newest := strings.EqualFold(after, "now")
	if after != "" && !newest {
		return parseCursor(after, s.config.Machines.Partitions())
	}
	at := make(cursor, s.config.Machines.Partitions())
	return at, s.eachPartition(ctx, func(ctx context.Context, p int) (err error) {
		at[p], err = s.start.Call(ctx, p, newest)
		return err
	})
}

// serveStart passes over events that have expired and are not yet deleted, or
// the pruner could overtake a new reader between its first two pages.
func (s *Service) serveStart(m *partition.Machine, newest bool) (mark, error) {
	feed := m.Feed()
	if newest {
		return mark{Seq: feed.Head, Fingerprint: feed.HeadFingerprint}, nil
	}
	host := s.config.Host
	expired, err := m.LastEventBy(host.Ago(settings.Seconds(s.config.Settings().EventRetentionS)).UnixMilli(), host.Now().UnixMilli())
	if err != nil {
		return mark{}, err
	}
	oldest := mark{Seq: max(expired, feed.Floor)}
	oldest.Fingerprint, err = m.EventFingerprint(oldest.Seq)
	return oldest, err
}
