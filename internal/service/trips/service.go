// Package trips serves trip and shift requests at any node: it finds the
// partition's leader, proposes there, and waits for the consequences.
//
// Every method needs a context with a deadline. Errors meant for clients are
// *fault.Error. Reads are linearizable.
package trips

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/pricing"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/trail"
	"github.com/hailring/hailring/internal/service/travel"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/ring"
)

const (
	// locateTimeout keeps a driver's unreachable home from holding up a trip's reply.
	locateTimeout = 200 * time.Millisecond
	// replyMargin is kept back from a wait, for the reply to reach its caller.
	replyMargin = 100 * time.Millisecond
)

// Config is what a Service needs.
type Config struct {
	Host     *replica.Host
	Router   *forward.Router
	Machines *partition.Set
	Trails   *trail.Service
	Settings func() settings.Values
	// Locate asks a driver's home for the last position and the plan.
	Locate func(ctx context.Context, driverID string) (positions.Driver, error)
	// EachDriver visits the positions that this node has, of the marked homes.
	EachDriver func(homes []bool, visit func(home int, id string, at geo.Point))
	// Considered is the matcher's memory of a waiting trip's latest round.
	Considered func(partition int, tripID string) (candidates []dispatch.Candidate, ok bool)
	// Fit is the matcher's: it places a trip in a driver's plan.
	Fit func(*dispatch.Trip, positions.Driver) (dispatch.Pairing, *dispatch.Refusal)
	// CityAndShard names a pickup's city, or "", and the shard that stores its trips.
	CityAndShard func(pickup geo.Point) (city, shard string)
	// People may be nil: nobody is then suspended, and no request may ask for a default card.
	People People
	// Region, unless nil, gives this cluster's name for the ids of its trips.
	Region func() string
	// CheckPoint, unless nil, fails for a point that another region serves.
	CheckPoint func(geo.Point) error
	// Pricing may be nil: trips then have no fare.
	Pricing *pricing.Service
	// Travel, if nil, knows no maps.
	Travel *travel.Service
	// Roads and Learner may be nil: trails are then metered in straight lines, and teach nothing.
	Roads   *roads.Set
	Learner *roads.Learner
}

// Service is one node's entry to the trips of the whole cluster.
type Service struct {
	config Config
	silent atomic.Int64 // see SilentTrips

	book    *forward.Route[dispatch.Book, booking]
	booked  *forward.Route[string, *dispatch.Trip]
	read    *forward.Route[readRequest, *dispatch.Trip]
	act     *forward.Route[dispatch.Act, dispatch.Result]
	edit    *forward.Route[dispatch.Edit, dispatch.Result]
	extra   *forward.Route[dispatch.SetExtra, dispatch.Result]
	visit   *forward.Route[dispatch.Visit, dispatch.Result]
	board   *forward.Route[dispatch.Board, dispatch.Result]
	decide  *forward.Route[dispatch.Decide, dispatch.Result]
	explain *forward.Route[string, []dispatch.Candidate]
	trail   *forward.Route[string, Trail]
	list    *forward.Route[listRequest, partition.Page]
	shift   *forward.Route[dispatch.Shift, dispatch.Result]
	driver  *forward.Route[string, *dispatch.Driver]

	assign *forward.Route[dispatch.Assign, dispatch.Result]
	hail   *forward.Route[dispatch.Hail, booking]

	register *forward.Route[dispatch.Register, *dispatch.Registration]
	vehicle  *forward.Route[string, *dispatch.Registration]
	handover *forward.Route[handover, bool]
	fleetRoutes

	books
	amend    *forward.Route[dispatch.Amend, Amended]
	entries  *forward.Route[partition.LedgerQuery, []partition.Entry]
	balances *forward.Route[fare.Account, []partition.Balance]
}

// View is a trip as a client sees it.
type View struct {
	*dispatch.Trip
	// DriverLocation is nil unless the trip is open and has a driver whose position is known.
	DriverLocation *positions.Fix
	// Estimate is zero unless the trip is open and has a driver.
	Estimate dispatch.Estimate
	// Unsure says that the leader of the driver's home did not answer, so those two may be missing or old.
	Unsure bool
}

// New makes the service and registers its routes.
func New(config Config) *Service {
	if config.Travel == nil {
		config.Travel = travel.New(func() roads.Maps { return nil }, config.Settings)
	}
	s := &Service{config: config}
	s.book = route(s, "trips.book", s.serveBook)
	s.booked = route(s, "trips.booked", afterBarrier(s.serveBooked))
	s.read = route(s, "trips.read", afterBarrier(s.serveRead))
	s.act = route(s, "trips.act", s.serveAct)
	s.assign = route(s, "trips.assign", s.serveAssign)
	s.hail = route(s, "trips.hail", s.serveHail)
	s.edit = route(s, "trips.edit", s.serveEdit)
	s.extra = route(s, "trips.extra", serveExtra)
	s.visit = route(s, "trips.visit", s.serveVisit)
	s.board = route(s, "trips.board", s.serveBoard)
	s.decide = route(s, "trips.decide", afterBarrier(serveDecide))
	s.explain = route(s, "trips.explain", afterBarrier(s.serveExplain))
	s.trail = route(s, "trips.trail", afterBarrier(s.serveTrail))
	s.list = route(s, "trips.list", lookup(func(l leader, r listRequest) (partition.Page, error) { return l.List(r.Filter, r.Before, r.Limit) }))
	s.shift = route(s, "trips.shift", s.serveShift)
	s.driver = route(s, "trips.driver", lookup(leader.Driver))
	s.register = route(s, "trips.register", s.serveRegister)
	s.vehicle = route(s, "trips.vehicle", lookup(leader.Registration))
	s.handover = route(s, "trips.handover", afterBarrier(s.serveHandover))
	s.addFleetRoutes()
	s.addBookRoutes()
	s.amend = route(s, "trips.amend", s.serveAmend)
	s.entries = route(s, "trips.entries", lookup(leader.Entries))
	s.balances = route(s, "trips.balances", lookup(leader.Balances))
	return s
}

// leader is a partition that this node leads, during one call.
type leader struct {
	*partition.Machine
	host *replica.Host
	id   int
	// version is the cluster's, read once so that a call is served by one set of rules.
	version dispatch.Version
	// waitCtx ends when the call should stop waiting and answer with what it has.
	waitCtx context.Context
}

// handler serves a route at a partition's leader.
type handler[Req, Reply any] func(context.Context, leader, Req) (Reply, error)

// afterBarrier makes a handler see every write that was acknowledged before the call.
func afterBarrier[Req, Reply any](serve handler[Req, Reply]) handler[Req, Reply] {
	return func(ctx context.Context, l leader, request Req) (reply Reply, err error) {
		if err := l.host.Barrier(ctx, l.id); err != nil {
			return reply, err
		}
		return serve(ctx, l, request)
	}
}

// lookup serves one of the machine's reads, after a barrier.
func lookup[Req, Reply any](read func(leader, Req) (Reply, error)) handler[Req, Reply] {
	return afterBarrier(func(_ context.Context, l leader, request Req) (Reply, error) { return read(l, request) })
}

func route[Req, Reply any](s *Service, name string, serve handler[Req, Reply]) *forward.Route[Req, Reply] {
	return forward.Register(s.config.Router, name, func(ctx context.Context, id int, request Req) (reply Reply, err error) {
		wait := forward.MaxWait
		if deadline, ok := ctx.Deadline(); ok {
			wait = min(wait, time.Until(deadline)-replyMargin)
		}
		waitCtx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()

		machine, err := s.config.Machines.Machine(id)
		if err == nil {
			reply, err = serve(ctx, leader{Machine: machine, host: s.config.Host, id: id, version: s.config.Machines.Version(), waitCtx: waitCtx}, request)
		}
		return reply, err
	})
}

// propose commits a command, which is dated now unless it has a time.
func (l leader) propose(ctx context.Context, c dispatch.Command, tail ...partition.Stretch) (dispatch.Result, error) {
	c.At, c.Version = cmp.Or(c.At, l.host.Now().UnixMilli()), l.version
	reply, err := l.host.Propose(ctx, l.id, partition.Command(c, tail...))
	if err != nil {
		return dispatch.Result{}, err
	}
	return wire.Unmarshal[dispatch.Result](reply)
}

func (s *Service) home(id string) int { return ring.Partition(id, s.config.Machines.Partitions()) }

func (s *Service) parse(tripID string) (partition.TripID, error) {
	id, ok := partition.ParseTripID(tripID, s.config.Machines.Partitions())
	if !ok {
		return id, notFound(tripID)
	}
	return id, nil
}

func (s *Service) view(ctx context.Context, t *dispatch.Trip) View {
	v := View{Trip: t}
	if !t.Status.Assigned() {
		return v
	}
	ctx, cancel := context.WithTimeout(ctx, locateTimeout)
	defer cancel()
	v.Estimate = t.Attempt.Estimate
	d, err := s.config.Locate(ctx, t.DriverID)
	if v.Unsure = err != nil || d.Unsure; err == nil && d.Location != nil {
		v.DriverLocation = d.Location
		if d.Record.Hold(t.ID) != nil {
			v.Estimate = s.config.Travel.Driver(d, s.config.Host.Now()).Trip(t.ID)
		}
	}
	if t.Status == dispatch.InProgress {
		v.Estimate.PickupAt = 0
	}
	return v
}

func randomToken() dispatch.Token { return dispatch.Token(rand.Uint64() | 1) }

func notFound(tripID string) error {
	return fault.New(fault.NotFound, string(dispatch.TripNotFound), "there is no trip %.64q", tripID)
}

func refused(r *dispatch.Refusal) error {
	kind := fault.Conflict
	switch r.Code {
	case dispatch.KeyReused, dispatch.VehicleNotFound, dispatch.NoTariff, dispatch.NoQuote, dispatch.ExtraNotAllowed, dispatch.QuoteInvalid, dispatch.QuoteMismatch, dispatch.NoDefaultCard:
		kind = fault.Invalid
	case dispatch.Suspended, dispatch.VehicleNotAllowed:
		kind = fault.Forbidden
	case dispatch.DriverElsewhere:
		kind = fault.Misdirected
	case dispatch.StopNotFound:
		kind = fault.NotFound
	}
	return fault.New(kind, string(r.Code), "%s", r.Detail)
}
