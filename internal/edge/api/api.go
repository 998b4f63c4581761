// Package api serves Hailring's HTTP API. Each resource has one file, or a few named alike,
// with its routes, who may call them, its checks of ownership, and the views that turn the
// services' records into the JSON types of package client. What all routes share is in
// package rest, which also generates the OpenAPI document from the handlers.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/edge/api/coarse"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/edge/express"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/ops/backup"
	"github.com/hailring/hailring/internal/ops/metrics"
	"github.com/hailring/hailring/internal/ops/overview"
	"github.com/hailring/hailring/internal/ops/recovery"
	"github.com/hailring/hailring/internal/service/airport"
	"github.com/hailring/hailring/internal/service/erasure"
	"github.com/hailring/hailring/internal/service/events"
	"github.com/hailring/hailring/internal/service/events/webhook"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/notify"
	"github.com/hailring/hailring/internal/service/payment"
	"github.com/hailring/hailring/internal/service/people"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/pricing"
	"github.com/hailring/hailring/internal/service/regions"
	"github.com/hailring/hailring/internal/service/reports"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/travel"
	"github.com/hailring/hailring/internal/service/trips"
)

// The limits that the http.Server must enforce on slow clients and large headers.
const (
	// ReadTimeout is for a whole request, uploads aside.
	ReadTimeout  = 10 * time.Second
	WriteTimeout = rest.WriteTimeout
	// MaxHeaderBytes is for the URL and the headers together.
	MaxHeaderBytes = 64 << 10
)

// Config connects the API to its node.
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
	// Origins are those of the web pages that may call the API.
	Origins rest.Origins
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
	Events   *events.Service
	Erasures *erasure.Service
	Fences   *fences.Set
	Notify   *notify.Service
	Overview *overview.Service
	Payer    *payment.Payer
	People   *people.Service
	Pricing  *pricing.Service
	Regions  *regions.Service
	Reports  *reports.Service
	Roads    *roads.Set
	Travel   *travel.Service
	Recovery *recovery.Service
	Webhooks *webhook.Service
}

// Cluster is the node as an operator sees it. Errors meant for the client are *fault.Error.
type Cluster interface {
	Init(ctx context.Context, r client.InitRequest) error
	// Status works before Init too.
	Status(ctx context.Context) (client.Cluster, error)
	Decommission(ctx context.Context, nodeID string) error
	CheckReplicas(ctx context.Context) (client.ReplicaCheck, error)
	// Ready says why the node cannot serve, or nil.
	Ready() error
	Settings() settings.Values
	PatchSettings(ctx context.Context, patch settings.Patch) (settings.Values, error)
}

// Handler serves every route, and some of them in two ways.
type Handler interface {
	http.Handler
	express.Routes
	// CloseStreams ends the WebSockets, which an http.Server does not track.
	CloseStreams(ctx context.Context)
}

type server struct {
	Config
	*rest.Server
	coarse    coarse.Map
	readiness readiness
	revoking  atomic.Int32 // see maxRevoking
}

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
	s := &server{Config: config, coarse: coarse.New()}
	s.Server = rest.New(rest.Config{
		TokenKeys: config.TokenKeys, Host: config.Host, Version: config.Version, Log: config.Log, Gate: config.Gate, Monitor: config.Monitor,
		Origins: config.Origins, Standing: s.checkStanding,
	})
	s.CheckFirst(s.checkTripRegion)
	s.addDriverRoutes()
	s.addDriverListRoute()
	s.addVehicleRoutes()
	s.addReportRoutes()
	s.addHeartbeatRoutes()
	s.addStreamRoutes()
	s.addNearbyRoute()
	s.addTripRoutes()
	s.addActionRoutes()
	s.addAssignRoutes()
	s.addEditRoute()
	s.addStopRoutes()
	s.addExtraRoute()
	s.addLedgerRoutes()
	s.addPaymentRoutes()
	s.addSettlementRoutes()
	s.addPlaceRoutes()
	s.addFenceRoutes()
	s.addRoadRoutes()
	s.addRoutingRoutes()
	s.addFareRoutes()
	s.addSurgeRoutes()
	s.addEventRoutes()
	s.addErasureRoutes()
	s.addWebhookRoutes()
	s.addClusterRoutes()
	s.addRegionRoutes()
	s.addBackupRoutes()
	s.addRecoveryRoutes()
	s.addTokenRoutes()
	s.addProfileRoutes()
	s.addConsoleRoutes()
	s.addDeskRoutes()
	s.Finish()
	return s
}

// handler serves one request, on a node that belongs to a cluster. Most routes are its methods.
type handler struct {
	*Services
	server *server
	caller auth.Caller
	// issuedAt is that of the caller's token.
	issuedAt int64
}

func (s *server) handlerFor(token auth.Claims) handler {
	return handler{s.Services(), s, token.Caller, token.IssuedAt}
}

type method[In, Out any] = func(handler, context.Context, *In) (*Out, error)

// add is rest.Add for a method of handler.
func add[In, Out any](s *server, r rest.Route, serve method[In, Out]) {
	rest.Add(s.Server, r, bind(s, serve))
}

// addRaw is rest.AddRaw for a method of handler.
func addRaw[In, Out any](s *server, r rest.Route, serve method[In, Out]) {
	rest.AddRaw(s.Server, r, bind(s, serve))
}

// bind gives each request its handler, or refuses it until the node belongs to a cluster.
func bind[In, Out any](s *server, serve method[In, Out]) func(context.Context, *In) (*Out, error) {
	return func(ctx context.Context, in *In) (*Out, error) {
		if s.Services() == nil {
			if err := s.Cluster.Ready(); err != nil { // nil means that the services have just started
				return nil, err
			}
		}
		return serve(s.handlerFor(rest.Token(ctx)), ctx, in)
	}
}

// actAs refuses a driver or rider who is not the one named. Staff pass every check of ownership.
func (h handler) actAs(role auth.Role, id string) error {
	if h.caller.Role.Staff() || h.caller == (auth.Caller{Role: role, Subject: id}) {
		return nil
	}
	return problem.Forbidden("the token is for %s %q only", h.caller.Role, h.caller.Subject)
}

func showPoint(p geo.Point) client.Point { return client.Coordinates(p).Point() }

func pointOf(p client.Point) geo.Point { return geo.Point(p.Coordinates()) }

func showTime(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

func showOptionalTime(ms int64) *time.Time {
	if ms == 0 {
		return nil
	}
	return new(showTime(ms))
}
