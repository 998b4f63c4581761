// Package regions joins whole clusters into a federation. It watches the link to each
// other region (link.go), knows which region serves a point or a trip (atlas.go,
// trips.go), decides which may promise a driver (residence.go, handover.go), and
// pulls the others' changes to people (sync.go). No commit waits for another region.
package regions

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/service/people"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
)

// Config is what a Service needs.
type Config struct {
	Host     *replica.Host
	Router   *forward.Router
	Machines *partition.Set
	Cache    *catalog.Cache
	Editor   *catalog.Editor
	Tracker  *positions.Tracker
	People   *people.Service
	// HasTrip reports whether this cluster holds a trip.
	HasTrip func(ctx context.Context, id string) (bool, error)
	// Ready says why this node cannot serve, or nil.
	Ready func() error
	// Keys sign and verify calls between regions. With none, no call is signed.
	Keys [][]byte
	Log  *slog.Logger
}

// Service is one node's part in a federation. Its methods do nothing on a cluster with no other region.
type Service struct {
	config    Config
	transport *http.Transport
	verifier  *auth.Verifier
	handlers  map[string]peerHandler

	building sync.Mutex
	current  atomic.Pointer[federation]

	claims    *pending[struct{}]
	crossings *pending[positions.Fix]
	counts    counts

	moving     *forward.Route[moveRequest, []whereabouts]
	reclaiming *forward.Route[reclaimRequest, reclaimReply]
	receipts   *forward.Route[bookingKey, bool]
	lags       *forward.Route[struct{}, map[string]int64]
}

// federation is what follows from one version of the catalog. It is immutable.
type federation struct {
	view   *catalog.View
	name   string
	atlas  *atlas
	former []formerAtlas // oldest first
	links  []*link       // to the other regions, in order of name
}

// New makes the service and registers its routes.
func New(config Config) *Service {
	s := &Service{config: config, transport: newTransport(), claims: newPending[struct{}](), crossings: newPending[positions.Fix]()}
	if len(config.Keys) > 0 {
		s.verifier = auth.NewVerifier(config.Keys)
	}
	s.current.Store(&federation{atlas: &atlas{}})
	s.handlers = map[string]peerHandler{}
	helloCall.serve(s, s.serveHello)
	changesCall.serve(s, s.serveChanges)
	residentsCall.serve(s, s.serveResidents)
	ridingCall.serve(s, s.serveRiding)
	lendCall.serve(s, s.serveLend)
	nearbyCall.serve(s, s.serveNearby)
	hasKeyCall.serve(s, s.serveHasKey)
	hasTripCall.serve(s, func(ctx context.Context, _ string, id string) (bool, error) { return config.HasTrip(ctx, id) })
	s.moving = forward.Register(config.Router, "regions.move", s.serveMoves)
	s.reclaiming = forward.Register(config.Router, "regions.reclaim", s.serveReclaim)
	s.receipts = forward.Register(config.Router, "regions.receipt", s.serveReceipt)
	s.lags = forward.Register(config.Router, "regions.lags", s.serveLags)
	config.Tracker.Watch(s.watch)
	return s
}

// Name is this cluster's as a region, or "".
func (s *Service) Name() string { return s.config.Cache.View().OwnRegion }

// Federated reports whether there is another region.
func (s *Service) Federated() bool { return len(s.federation().links) > 0 }

// Others names the other regions.
func (s *Service) Others() (names []string) {
	for _, l := range s.federation().links {
		names = append(names, l.region)
	}
	return names
}

// federation follows the catalog as it is read, so a request sees a change that has just been acknowledged.
func (s *Service) federation() *federation {
	if f := s.current.Load(); f.view == s.config.Cache.View() {
		return f
	}
	s.building.Lock()
	defer s.building.Unlock()
	old, view := s.current.Load(), s.config.Cache.View()
	if old.view == view {
		return old
	}
	f := &federation{view: view, name: view.OwnRegion, atlas: old.atlas.of(view.Regions, s.config.Log)}
	f.former = old.formerFor(f.atlas)
	for _, r := range view.Regions {
		if l := old.link(r.Name); l != nil {
			f.links = append(f.links, l.at(r.URLs))
		} else if r.Name != f.name {
			f.links = append(f.links, newLink(r.Name, r.URLs, old.starting()))
		}
	}
	s.current.Store(f)
	return f
}

// starting reports whether this node has yet to probe the regions that it started with.
func (f *federation) starting() bool {
	return f.view == nil || slices.ContainsFunc(f.links, func(l *link) bool { return l.survey().awaited })
}

func (f *federation) link(region string) *link {
	if i := slices.IndexFunc(f.links, func(l *link) bool { return l.region == region }); i >= 0 {
		return f.links[i]
	}
	return nil
}

// Run probes, claims, hands over and replicates until ctx ends.
func (s *Service) Run(ctx context.Context) {
	defer s.transport.CloseIdleConnections()
	var work sync.WaitGroup
	defer work.Wait()
	for range claimers {
		work.Go(func() { s.claims.serve(ctx, s.claim) })
	}
	work.Go(func() { s.crossings.serve(ctx, s.handOver) })
	work.Go(func() { s.config.Machines.Lead(ctx, s.config.Host, s.lead) })
	s.eachLink(ctx, s.probe)
}

// lead enrols a partition's drivers once there are regions, and on partition 0 then replicates.
func (s *Service) lead(ctx context.Context, id int, m *partition.Machine) {
	s.enrolOnJoining(ctx, id, m)
	if id == catalog.Partition {
		s.eachLink(ctx, func(ctx context.Context, l *link) { s.pull(ctx, m, l) })
	}
}

// eachLink runs a job for each link, for as long as the catalog lists it, until ctx ends.
func (s *Service) eachLink(ctx context.Context, job func(context.Context, *link)) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	running := map[*link]context.CancelFunc{}
	for ctx.Err() == nil {
		f := s.federation()
		for l, stop := range running {
			if !slices.Contains(f.links, l) {
				stop()
				delete(running, l)
			}
		}
		for _, l := range f.links {
			if running[l] == nil {
				ctx, stop := context.WithCancel(ctx)
				running[l] = stop
				jobs.Go(func() { job(ctx, l) })
			}
		}
		select {
		case <-f.view.Superseded:
		case <-ctx.Done():
		}
	}
}

// CheckCurrent fails while this region may be wrong about whom it can promise: from its start until it
// has probed the others, and after a reclaim, restore or recovery until it has caught up with them.
func (s *Service) CheckCurrent() error {
	f := s.federation()
	for _, l := range f.links {
		r, _ := f.view.Region(l.region) // it has a link, so it is listed
		seen := l.survey()
		if seen.awaited || seen.greeting.Reclaimed > r.Synced.Reclaimed || (seen.answering || !seen.probed) && r.Synced.Incarnation != f.view.Incarnation() {
			return fault.New(fault.Unavailable, "region_catching_up", "this region promises no driver until it has caught up with region %q", l.region)
		}
	}
	return nil
}

// Elsewhere says that another region must serve the request. With no Region, this one should try again.
type Elsewhere struct{ Region string }

func (e Elsewhere) Error() string { return "the request belongs to region " + e.Region }

// here gives nil for this region's name and for none.
func (f *federation) here(region string) error {
	if region == "" || region == f.name {
		return nil
	}
	return Elsewhere{region}
}
