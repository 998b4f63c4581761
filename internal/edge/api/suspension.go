package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/service/people"
	"github.com/hailring/hailring/internal/state/partition"
)

// A node that has just started holds a request for up to loadWait, until it knows whose access is cut.
const loadWait, loadPoll = 2500 * time.Millisecond, 10 * time.Millisecond

var (
	errRevoked   = problem.New(http.StatusUnauthorized, "token_revoked", "the token has been revoked; one that is issued now works")
	errSuspended = problem.New(http.StatusForbidden, string(dispatch.Suspended), "the token's holder is suspended, and can only finish a ride that is under way")
	errErased    = problem.New(http.StatusUnauthorized, "token_revoked", "the token has been revoked by its holder's erasure, and can only finish a ride that is under way")
	errNotLoaded = problem.New(http.StatusServiceUnavailable, people.ErrNotLoaded.Code, people.ErrNotLoaded.Detail)
)

// rideRoutes are the ids of those that a suspended or erased person needs to finish a ride.
// Each handler must check that one is under way, with checkRide or checkRiding.
var rideRoutes = []string{
	"heartbeat", "getDriver", "streamDriver", "getTrip", "streamTrip", "getTripRoute", "editTrip",
	"acceptTrip", "arriveTrip", "startTrip", "completeTrip", "failTrip", "cancelTrip", "completeStop", "failStop", "setExtra",
}

// diagnosticRoutes show why a node cannot learn the standings, and so must work without them.
var diagnosticRoutes = []string{"getCluster", "metrics"}

// checkStanding is the guard's test of a well-signed token. It allocates nothing.
func (s *server) checkStanding(token auth.Claims, routeID string) *problem.Problem {
	for waited := time.Duration(0); ; waited += loadPoll {
		var err error = people.ErrNotLoaded
		if services := s.Services(); services != nil {
			err = services.People.Check(token)
		} else if f, ok := errors.AsType[*fault.Error](s.Cluster.Ready()); ok && f.Code == "not_founded" {
			return nil
		}
		switch {
		case err == nil:
			return nil
		case errors.Is(err, people.ErrRevoked):
			return errRevoked
		case errors.Is(err, people.ErrSuspended):
			return unlessAmong(rideRoutes, routeID, errSuspended)
		case errors.Is(err, people.ErrErased):
			return unlessAmong(rideRoutes, routeID, errErased)
		case waited >= loadWait:
			return unlessAmong(diagnosticRoutes, routeID, errNotLoaded)
		}
		time.Sleep(loadPoll)
	}
}

func unlessAmong(routes []string, routeID string, refusal *problem.Problem) *problem.Problem {
	if slices.Contains(routes, routeID) {
		return nil
	}
	return refusal
}

// limits is that of people.Service, for the caller.
func (h handler) limits() (suspended, erased bool) {
	if h.caller.Role.Staff() {
		return false, false
	}
	return h.People.Limits(auth.Claims{Caller: h.caller, IssuedAt: h.issuedAt})
}

// rideOnly is the refusal for a caller who may only finish a ride, and nil for any other.
func (h handler) rideOnly() error {
	switch suspended, erased := h.limits(); {
	case suspended:
		return errSuspended
	case erased:
		return errErased
	}
	return nil
}

// notOwnTrip refuses another's trip. To an erased person's token, their old trips are that too.
func (h handler) notOwnTrip() error { return cmp.Or(h.rideOnly(), error(errNotOwnTrip)) }

// checkRide refuses a rideOnly caller any trip but one that is under way. With orEnded, it admits
// one that has ended too, which no action changes, since the last action may be sent again.
func (h handler) checkRide(ctx context.Context, t *dispatch.Trip, orEnded bool) error {
	if t.Status.Taken() || orEnded && t.Status.Finished() {
		return h.checkSamePerson(ctx)
	}
	return h.rideOnly()
}

// checkRiding is checkRide for the caller's record as a driver, which may be nil.
func (h handler) checkRiding(ctx context.Context, d *dispatch.Driver) error {
	if d.UnderWay() {
		return h.checkSamePerson(ctx)
	}
	if _, erased := h.limits(); erased {
		if err := h.Regions.CheckRideAbroad(ctx, h.caller.Subject); err != nil {
			return err
		}
	}
	return h.rideOnly()
}

// checkSamePerson refuses a token from before an erasure that this region has carried out. A ride under the id is then a new person's.
func (h handler) checkSamePerson(ctx context.Context) error {
	if _, erased := h.limits(); !erased {
		return nil
	}
	e, err := h.Erasures.Status(ctx, dispatch.Person{Role: dispatch.Party(h.caller.Role), ID: h.caller.Subject})
	if e != nil && e.Stage >= partition.ErasureSwept {
		return h.rideOnly()
	}
	return err
}
