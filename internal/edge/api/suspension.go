package api

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/service/people"
)

// A node that has just started holds a request for up to loadWait, until it knows whose access is cut.
const loadWait, loadPoll = 2500 * time.Millisecond, 10 * time.Millisecond

var (
	errRevoked   = problem.New(http.StatusUnauthorized, "token_revoked", "the token has been revoked; one that is issued now works")
	errSuspended = problem.New(http.StatusForbidden, string(dispatch.Suspended), "the token's holder is suspended, and can only finish a ride that is under way")
	errNotLoaded = problem.New(http.StatusServiceUnavailable, people.ErrNotLoaded.Code, people.ErrNotLoaded.Detail)
)

// rideRoutes are the ids of those that a suspended person needs to finish a ride.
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

func (h handler) callerSuspended() bool {
	return !h.caller.Role.Staff() && h.People.Suspended(dispatch.Party(h.caller.Role), h.caller.Subject)
}

// checkRide refuses a suspended caller any trip but one that is under way. With orEnded, it admits
// one that has ended too, which no action changes, since the last action may be sent again.
func (h handler) checkRide(t *dispatch.Trip, orEnded bool) error {
	if h.callerSuspended() && !t.Status.Taken() && (!orEnded || !t.Status.Finished()) {
		return errSuspended
	}
	return nil
}

// checkRiding is checkRide for a driver's record, which may be nil. A heartbeat's reply carries it, so this costs no call.
func (h handler) checkRiding(d *dispatch.Driver) error {
	if !d.UnderWay() && h.callerSuspended() {
		return errSuspended
	}
	return nil
}
