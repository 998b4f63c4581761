// Package api serves Hailring's HTTP API. It checks requests, calls the
// services and shapes their answers; the JSON types are those of package client,
// and the OpenAPI document is generated from the handlers.
package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"runtime/debug"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/requestid"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/ops/backup"
	"github.com/hailring/hailring/internal/ops/metrics"
	"github.com/hailring/hailring/internal/ops/overview"
	"github.com/hailring/hailring/internal/service/airport"
	"github.com/hailring/hailring/internal/service/events"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/payment"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/pricing"
	"github.com/hailring/hailring/internal/service/trips"
)

// Config is what the API stands on.
type Config struct {
	Cluster Cluster
	// Services gives nil until the node belongs to a cluster.
	Services func() *Services
	// TokenKeys verify tokens, and the first signs. With none, no token is asked for.
	TokenKeys [][]byte
	// Host is the name or address that the node listens on.
	Host    string
	Version string
	Log     *slog.Logger
	// Gate admits requests. Nil means one with the default limits.
	Gate *admission.Gate
	// Monitor is behind /metrics. Nil means one that counts only the API's failures.
	Monitor *metrics.Monitor
}

// Services are the parts of a node that exist once it belongs to a cluster.
type Services struct {
	Airports *airport.Service
	Backups  *backup.Service
	Trips    *trips.Service
	Tracker  *positions.Tracker
	Router   *forward.Router
	Feed     *events.Service
	Layers   *fences.Set
	Overview *overview.Service
	Payer    *payment.Payer
	Pricing  *pricing.Service
}

// Cluster is the node as an operator sees it. Errors meant for the client are *fault.Error.
type Cluster interface {
	// Init founds a cluster; 0 partitions means the default.
	Init(ctx context.Context, partitions int) error
	// Status works before Init too.
	Status(ctx context.Context) (client.Cluster, error)
	Decommission(ctx context.Context, nodeID string) error
	// Ready says why the node cannot serve, or nil.
	Ready() error
	Settings() settings.Values
	PatchSettings(ctx context.Context, patch settings.Patch) (settings.Values, error)
}

type server struct {
	Config
	table table
	guard guard
	huma  huma.API

	coarse coarseMap

	deadlines async.SharedDeadline // of express requests
}

// unrouted is the pattern that catches what no route does.
const unrouted = "/"

// New returns the handler of every route.
func New(config Config) Handler {
	if config.Log == nil {
		config.Log = slog.Default()
	}
	if config.Gate == nil {
		config.Gate = admission.New(admission.DefaultLimits())
	}
	if config.Monitor == nil {
		config.Monitor = metrics.New(func(context.Context, *metrics.Snapshot) {})
	}
	s := &server{Config: config, table: newTable(), guard: newGuard(config.TokenKeys, config.Host), coarse: newCoarseMap()}
	s.huma = newHuma(s.table, config.Version)
	s.addDriverRoutes()
	s.addVehicleRoutes()
	s.addHeartbeatRoutes()
	s.addTripRoutes()
	s.addTrailRoutes()
	s.addLedgerRoutes()
	s.addPlaceRoutes()
	s.addFenceRoutes()
	s.addAirportRoutes()
	s.addFareRoutes()
	s.addEventRoutes()
	s.addClusterRoutes()
	s.addBackupRoutes()
	s.addTokenRoutes()
	s.addConsoleRoutes()
	s.addProfileRoutes()
	s.addPlain(route{pattern: "GET /metrics", id: "metrics", allow: monitors}, s.Monitor.Handler(s.Version).ServeHTTP)
	s.addPages()
	s.addPlain(route{pattern: unrouted, allow: public}, s.refuseUnrouted)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := requestid.Choose(r.Header.Get("X-Request-Id"))
	w.Header().Set("X-Request-Id", id)
	ctx := requestid.With(r.Context(), id)
	defer func() {
		if cause := recover(); cause != nil {
			s.Log.Error("request panicked", requestid.Attr(ctx), "route", r.Pattern, "panic", cause, "stack", string(debug.Stack()))
			s.Monitor.Failed(errInternal.Status)
			errInternal.write(w)
		}
	}()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if refusal := checkURL(r.URL); refusal != nil {
		refusal.write(w)
		return
	}
	matched := s.table.find(r)
	caller, refusal := s.guard.admit(matched.allow, credentials{
		authorization: r.Header.Get("Authorization"), host: r.Host, origin: r.Header.Get("Origin"), secFetchSite: r.Header.Get("Sec-Fetch-Site"),
	}, time.Now())
	if refusal != nil {
		refusal.write(w)
		return
	}
	r = r.WithContext(context.WithValue(ctx, callerKey{}, caller))
	// Every body is JSON, whatever it is labelled: `curl -d` calls it a form.
	if r.Header.Get("Content-Type") != jsonType {
		r.Header.Del("Content-Type")
	}
	if s.Log.Enabled(ctx, slog.LevelDebug) {
		s.Log.Debug("request", requestid.Attr(ctx), "route", matched.pattern, "role", caller.Role)
	}
	s.serveWithinLimits(w, r, matched, caller)
}

// checkURL refuses what would otherwise be misread: the mux redirects an unclean
// path to another route, and huma takes a badly escaped parameter for an absent one.
func checkURL(u *url.URL) *problem {
	if escaped := u.EscapedPath(); escaped != path.Clean(escaped) && escaped != pprofPath {
		return newProblem(http.StatusNotFound, "unknown_route",
			fmt.Sprintf("the path %.200q has an empty part, or a part of dots; in an id, write a dot as %%2E", escaped))
	}
	if _, err := url.QueryUnescape(u.RawQuery); err != nil {
		return newProblem(http.StatusBadRequest, "malformed_request", "the query has an "+err.Error())
	}
	return nil
}

func (s *server) refuseUnrouted(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if pattern := s.table.find(&http.Request{Method: method, URL: r.URL}).pattern; pattern != unrouted && pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		newProblem(http.StatusNotFound, "unknown_route",
			fmt.Sprintf("there is no route %.200q; /openapi.json lists them", r.URL.EscapedPath())).write(w)
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	newProblem(http.StatusMethodNotAllowed, "method_not_allowed",
		fmt.Sprintf("this route takes %s, not %.20s", strings.Join(allowed, " or "), r.Method)).write(w)
}
