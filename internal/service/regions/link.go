package regions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
)

const (
	probeInterval = 500 * time.Millisecond
	// probeTimeout is how long a silent link takes to count as down.
	probeTimeout = 1500 * time.Millisecond
	// slowFor is how long matching, searches and batches leave alone a region that let a call time out.
	slowFor = 5 * time.Second
)

const tooSlow = "it did not answer in time"

// UnreachableCode is that of the refusal of a request that needs a region whose link is down.
const UnreachableCode = "region_unreachable"

// Unreachable is that refusal.
func Unreachable(region, why string) error {
	return fault.New(fault.Unavailable, UnreachableCode, "region %q cannot be reached: %s", region, why)
}

// greeting is a node's answer to another region's probe.
type greeting struct {
	Region  string `cbor:"1,keyasint"`
	Cluster string `cbor:"2,keyasint"`
	Atlas   uint64 `cbor:"4,keyasint"`
	// Reclaimed is catalog.Region's, for the region that asks.
	Reclaimed int64 `cbor:"5,keyasint,omitempty"`
	// Unready says why the node cannot serve that region.
	Unready string `cbor:"6,keyasint,omitempty"`
}

var helloCall = peerCall[struct{}, greeting]{"hello"}

func (s *Service) serveHello(_ context.Context, from string, _ struct{}) (greeting, error) {
	f := s.federation()
	r, unknown := f.view.Region(from)
	g := greeting{Region: f.name, Cluster: f.view.Cluster, Atlas: f.atlas.digest, Reclaimed: r.Reclaimed}
	if unknown != nil {
		g.Unready = fmt.Sprintf("it has not been told of region %q: PUT /v1/regions/%[1]s there", from)
	} else if err := s.config.Ready(); err != nil {
		g.Unready = err.Error()
	}
	return g, nil
}

// link is this node's view of another region.
type link struct {
	region    string
	urls      []string
	endpoints []*endpoint
	// atStart makes offers wait for the first probe, which tells of a reclaim while this node was down.
	atStart bool
	// caughtUpAt is when this cluster last had all of the region's changes. It is 0 unless this node pulls them.
	caughtUpAt atomic.Int64

	mu        sync.Mutex // also for the endpoints' probes
	greeting  greeting   // the latest, from any endpoint
	rtt       time.Duration
	slowUntil time.Time
	probed    chan struct{} // closed and replaced after each probe
}

// endpoint is one of a region's URLs.
type endpoint struct {
	url   *url.URL
	again chan struct{}
	probe probe
}

// probe is the last that is known of an endpoint.
type probe struct {
	began time.Time // zero before the first
	// answering is nil for an endpoint that did not answer, and ends when it stops.
	answering context.Context
	problem   string // empty if it can serve
}

func (p probe) up() bool { return p.answering != nil && p.problem == "" }

func newLink(region string, urls []string, atStart bool) *link {
	l := &link{region: region, urls: urls, atStart: atStart, probed: make(chan struct{})}
	for _, text := range urls {
		if u, err := url.Parse(text); err == nil { // Put has checked it
			l.endpoints = append(l.endpoints, &endpoint{url: u, again: make(chan struct{}, 1)})
		}
	}
	return l
}

// at gives the link for the region's present URLs. A new one holds back offers only if this one does.
func (l *link) at(urls []string) *link {
	if slices.Equal(l.urls, urls) {
		return l
	}
	seen := l.survey()
	next := newLink(l.region, urls, seen.awaited)
	next.greeting.Reclaimed = seen.greeting.Reclaimed
	return next
}

// probe keeps the link's state until ctx ends.
func (s *Service) probe(ctx context.Context, l *link) {
	var probes sync.WaitGroup
	for _, e := range l.endpoints {
		probes.Go(func() { s.probeEndpoint(ctx, l, e) })
	}
	probes.Wait()
}

func (s *Service) probeEndpoint(ctx context.Context, l *link, e *endpoint) {
	// Calls outlive the probing, so that a change of a region's URLs does not break them.
	answering, silent := context.WithCancel(context.Background())
	for ctx.Err() == nil {
		p := probe{began: time.Now(), answering: answering}
		g, err := s.greet(ctx, l.region, e)
		if ctx.Err() != nil {
			break
		}
		if _, refused := errors.AsType[*fault.Error](err); err != nil && !refused {
			silent()
			answering, silent = context.WithCancel(context.Background())
			p.answering = nil
		}
		if p.problem = g.Unready; err != nil {
			p.problem = err.Error()
		}
		s.note(l, e, p, g)
		select {
		case <-time.After(probeInterval):
		case <-e.again:
		case <-ctx.Done():
		}
	}
	time.AfterFunc(probeTimeout, silent)
}

func (s *Service) greet(ctx context.Context, region string, e *endpoint) (greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	g, err := helloCall.over(ctx, s, s.transport, e.url, struct{}{})
	switch {
	case ctx.Err() != nil:
		return greeting{}, fmt.Errorf("%s did not answer within %s", e.url, probeTimeout)
	case err == nil && g.Region != region:
		return greeting{}, fault.New(fault.Conflict, UnreachableCode, "%s is of region %.100q", e.url, g.Region)
	}
	return g, err
}

func (s *Service) note(l *link, e *endpoint, p probe, g greeting) {
	before := l.survey()
	l.mu.Lock()
	if p.up() && !before.up { // the cut explains the calls that timed out
		l.slowUntil = time.Time{}
	}
	if e.probe = p; g.Region != "" {
		l.greeting, l.rtt = g, time.Since(p.began)
	}
	close(l.probed)
	l.probed = make(chan struct{})
	l.mu.Unlock()
	switch now := l.survey(); {
	case now.up && !before.up:
		s.config.Log.Info("the link to a region is up", "region", l.region)
	case now.probed && !now.up && (before.up || !before.probed):
		s.config.Log.Warn("the link to a region is down", "region", l.region, "cause", now.problem)
	}
}

// survey sums up a link's endpoints.
type survey struct {
	greeting greeting
	rtt      time.Duration
	// probed says that an endpoint can serve, or that every one has been tried.
	probed bool
	// awaited says that the link is atStart, and not yet probed.
	awaited bool
	// answering is true even of a region that refuses this one, or is not ready.
	answering, up, slow bool
	problem             string
}

// prompt reports whether a local trip or request may wait for the region.
func (s survey) prompt() bool { return s.up && !s.slow }

func (l *link) survey() survey {
	l.mu.Lock()
	defer l.mu.Unlock()
	seen := survey{greeting: l.greeting, rtt: l.rtt, probed: true, slow: time.Now().Before(l.slowUntil)}
	for _, e := range l.endpoints {
		if seen.answering = seen.answering || e.probe.answering != nil; e.probe.up() {
			seen.probed, seen.up, seen.problem = true, true, ""
			break
		}
		if seen.probed = seen.probed && !e.probe.began.IsZero(); seen.problem == "" || e.probe.answering != nil {
			seen.problem = cmp.Or(e.probe.problem, "it has not been probed yet")
		}
	}
	seen.awaited = l.atStart && !seen.probed
	return seen
}

// pick chooses an endpoint that can serve, other than those tried. It fails at once if the
// region is silent. One that answers but was not ready is probed again, since it may be by now.
func (l *link) pick(ctx context.Context, tried []*endpoint) (*endpoint, context.Context, error) {
	for asked, late := time.Now(), (<-chan time.Time)(nil); ; {
		l.mu.Lock()
		probed, hope := l.probed, false
		for _, i := range rand.Perm(len(l.endpoints)) {
			switch e := l.endpoints[i]; {
			case slices.Contains(tried, e):
			case e.probe.up():
				defer l.mu.Unlock()
				return e, e.probe.answering, nil
			case e.probe.began.IsZero() || e.probe.answering != nil && e.probe.began.Before(asked):
				hope = true
				async.Signal(e.again)
			}
		}
		l.mu.Unlock()
		if hope {
			if late == nil { // a link that the catalog has replaced is probed no more
				late = time.After(2 * probeTimeout)
			}
			select {
			case <-probed:
				continue
			case <-late:
			case <-ctx.Done():
			}
		}
		return nil, nil, Unreachable(l.region, cmp.Or(l.survey().problem, "none of its nodes answered"))
	}
}

func (l *link) markSlow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slowUntil = time.Now().Add(slowFor)
}
