package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/trips"
)

type hailInput struct {
	ID   string `path:"id" doc:"The driver's id."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"The driver's same key gives the same trip."`
	Body *client.Hail
}

func (s *server) addAssignRoutes() {
	add(s, rest.Route{Pattern: "POST /v1/trips/{id}/assign", ID: "assignTrip", Allow: rest.Desk, Tag: "Trips",
		Summary: "Offer a trip to a named driver, or move it from its present one"}, handler.assignTrip)
	add(s, rest.Route{Pattern: "POST /v1/drivers/{id}/hail", ID: "startHail", Allow: rest.Drivers, Tag: "Drivers", Status: http.StatusCreated,
		Summary: "Start a metered trip with no booking and no destination"}, handler.startHail)
}

func (h handler) assignTrip(ctx context.Context, in *actionInput[client.Assignment]) (*client.Trip, error) {
	if err := h.Regions.CheckCurrent(); err != nil {
		return nil, err
	}
	a := trips.Assignment{TripID: in.ID, DriverID: in.Body.DriverID, Reason: in.Body.Reason, Actor: h.caller.String(), Key: in.Key}
	view, err := h.Trips.Assign(ctx, a)
	if refusal, ok := errors.AsType[*fault.Error](err); !ok || refusal.Code != string(dispatch.DriverUnavailable) || !h.Regions.Federated() {
		return h.tripReply(view, err)
	}
	// A handover costs a driver their place in a queue, so it comes only once nothing else is in the way.
	t, err := h.Trips.Record(ctx, a.TripID)
	if err == nil {
		_, err = h.Regions.Fetch(ctx, t, a.DriverID)
	}
	if err != nil {
		return nil, err
	}
	return h.tripReply(h.Trips.Assign(ctx, a))
}

// nameDriver lets only staff name a driver, since that goes ahead of airports' queues and of nearer cars.
func (h handler) nameDriver(request *dispatch.Request, driverID string) error {
	if driverID != "" && !h.caller.Role.Staff() {
		return problem.Forbidden("only a backend or an operator can name a booking's driver")
	}
	request.NamedDriverID = driverID
	return nil
}

func (h handler) startHail(ctx context.Context, in *hailInput) (*client.Trip, error) {
	if err := cmp.Or(h.residentDriver(ctx, in.ID, true), h.Regions.CheckCurrent()); err != nil {
		return nil, err
	}
	var request dispatch.Request
	if given := in.Body; given != nil {
		switch {
		case given.RiderID != "" && !h.caller.Role.Staff():
			return nil, problem.Forbidden("only a backend can name a hail's rider, since only it knows who is in the car")
		case given.RiderID == "" && given.Payment != nil:
			return nil, problem.Invalid("rider_id", problem.IsRequired+" with payment")
		}
		request.RiderID, request.Seats = given.RiderID, given.Seats
		if err := h.choosePayment(&request, client.TripRequest{Payment: given.Payment}); err != nil {
			return nil, err
		}
	}
	if err := h.Pricing.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	var actor string
	if h.caller.Named() {
		actor = h.caller.String()
	}
	return h.tripReply(h.Trips.Hail(ctx, in.ID, in.Key, actor, request))
}
