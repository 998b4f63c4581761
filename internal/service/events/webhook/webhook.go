// Package webhook posts events to operators' endpoints, by the Standard Webhooks spec.
//
// The catalog lists the webhooks. As with the NATS sink, the partitions are the only
// queue: each leader reads its own events, and stores how far each webhook has come.
// A trip's next event is sent only once the one before has been taken, so no failure
// can reorder their first arrivals. Nothing in dispatch ever waits for an endpoint.
package webhook

import (
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
)

// Config is what a Service needs.
type Config struct {
	Host     *replica.Host
	Router   *forward.Router
	Machines *partition.Set
	Cache    *catalog.Cache
	Editor   *catalog.Editor
	Guard    Guard
	// Encode gives a request's body.
	Encode func(context.Context, partition.Event) ([]byte, error)
	Log    *slog.Logger
}

// Service is one node's sender, and its entry to the list of webhooks.
type Service struct {
	config Config
	// transport has no proxy, and unlike an http.Client it follows no redirect.
	transport *http.Transport
	locate    *forward.Route[locateRequest, location]
	report    *forward.Route[struct{}, []Progress]

	mu        sync.Mutex
	view      *catalog.View // that endpoints is of
	endpoints []*endpoint
}

// New makes the service and registers its routes.
func New(config Config) *Service {
	s := &Service{config: config, transport: &http.Transport{
		DialContext: config.Guard.dial, ForceAttemptHTTP2: true, DisableCompression: true, TLSHandshakeTimeout: requestTimeout,
		MaxIdleConnsPerHost: maxInFlight, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxReplyBytes,
		// A timeout ends only its own HTTP/2 stream, so only a ping finds a dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: requestTimeout, PingTimeout: requestTimeout},
	}}
	s.locate = route(s, "webhook.locate", s.serveLocate)
	s.report = route(s, "webhook.report", s.serveReport)
	return s
}

// Run sends until ctx ends.
func (s *Service) Run(ctx context.Context) {
	defer s.transport.CloseIdleConnections()
	s.config.Machines.Lead(ctx, s.config.Host, s.lead)
}

// lead keeps one stream running for each webhook that is not paused.
func (s *Service) lead(ctx context.Context, p int, machine *partition.Machine) {
	var streams sync.WaitGroup
	defer streams.Wait()
	running := map[*endpoint]func(){}
	for ctx.Err() == nil {
		endpoints, superseded := s.current()
		for e, stop := range running {
			if !slices.Contains(endpoints, e) {
				stop()
				delete(running, e)
			}
		}
		for _, e := range endpoints {
			if e.Paused != "" || running[e] != nil {
				continue
			}
			sending, cancel := context.WithCancel(ctx)
			done := make(chan struct{})
			running[e] = func() { cancel(); <-done }
			streams.Go(func() {
				defer close(done)
				st := &stream{service: s, to: e, partition: p, machine: machine, freed: make(chan struct{}, 1)}
				st.run(sending)
				st.record(ctx) // so that an edit of the webhook repeats next to nothing
			})
		}
		select {
		case <-superseded:
		case <-ctx.Done():
		}
	}
}

// current gives an endpoint for each webhook, until the channel closes. A webhook that
// has changed gets a new one, which tries again at once.
func (s *Service) current() ([]*endpoint, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if view := s.config.Cache.View(); view != s.view {
		endpoints := make([]*endpoint, len(view.Webhooks))
		for i, w := range view.Webhooks {
			switch old := slices.IndexFunc(s.endpoints, func(e *endpoint) bool { return e.ID == w.ID }); {
			case old < 0:
				endpoints[i] = newEndpoint(w, Attempts{}, s.config.Log)
			case reflect.DeepEqual(s.endpoints[old].Webhook, w):
				endpoints[i] = s.endpoints[old]
			default:
				endpoints[i] = newEndpoint(w, s.endpoints[old].counted(), s.config.Log)
			}
		}
		s.view, s.endpoints = view, endpoints
	}
	return s.endpoints, s.view.Superseded
}
