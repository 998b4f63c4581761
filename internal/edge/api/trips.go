package api

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/trips"
)

const maxWait = 60 * time.Second

type requestTripInput struct {
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"The rider's same key gives the same trip. Without one, a request identical to an open trip is refused."`
	Body client.TripRequest
}

type requestTripOutput struct {
	Status   int
	Location string `header:"Location" doc:"The trip's path."`
	Body     any    // a client.Trip or a pendingTrip, by Status
}

type pendingTrip struct {
	ID string `json:"id"`
}

type getTripInput struct {
	ID           string  `path:"id" doc:"The trip's id."`
	AfterVersion int64   `query:"after_version" minimum:"0" doc:"Wait until the trip's version is above this."`
	WaitS        float64 `query:"wait_s" default:"20" minimum:"0" maximum:"60" doc:"How long to wait before answering with the unchanged trip."`
}

type actionInput[Body any] struct {
	ID   string `path:"id" doc:"The trip's id."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a retry succeeds even if the trip has moved on."`
	Body Body
}

type listTripsInput struct {
	Status   string `query:"status" enum:"scheduled,searching,offered,accepted,arrived,in_progress,completed,cancelled,unmatched"`
	City     string `query:"city"`
	RiderID  string `query:"rider_id"`
	DriverID string `query:"driver_id"`
	Review   string `query:"review" enum:"pending,charged,waived" doc:"Only trips whose fare was held for review, and has this status."`
	Cursor   string `query:"cursor" doc:"From the previous page."`
	Limit    int    `query:"limit" default:"100" minimum:"1" maximum:"500"`
}

func (s *server) addTripRoutes() {
	const tag = "Trips"
	addMember(s, route{pattern: "POST /v1/trips", id: "requestTrip", allow: riders, tag: tag, status: http.StatusCreated,
		summary: "Request a trip"}, member.requestTrip)
	responses := s.huma.OpenAPI().Paths["/v1/trips"].Post.Responses
	responses[strconv.Itoa(http.StatusCreated)].Content = jsonContent[client.Trip](s)
	responses[strconv.Itoa(http.StatusAccepted)] = &huma.Response{
		Description: "The trip is safe, but not yet readable.", Content: jsonContent[pendingTrip](s),
	}

	addMember(s, route{pattern: "GET /v1/trips", id: "listTrips", allow: parties, tag: tag,
		summary: "List trips, newest first"}, member.listTrips)
	addMember(s, route{pattern: "GET /v1/trips/{id}", id: "getTrip", allow: parties, tag: tag, timeout: maxWait + requestTimeout,
		summary: "Read a trip, or wait for it to change"}, member.getTrip)
	addMember(s, route{pattern: "POST /v1/trips/{id}/cancel", id: "cancelTrip", allow: parties, tag: tag,
		summary: "Cancel a trip; a driver's cancel sends it back to searching, unless for a no_show"}, member.cancelTrip)
	addMember(s, route{pattern: "POST /v1/trips/{id}/fail", id: "failTrip", allow: drivers, tag: tag,
		summary: "End a delivery that could not be handed over"}, member.failTrip)
	addMember(s, route{pattern: "POST /v1/trips/{id}/force-complete", id: "forceCompleteTrip", allow: staff, tag: tag,
		summary: "End a started trip that its driver cannot, and bill the quoted route"}, member.forceComplete)
	addMember(s, route{pattern: "POST /v1/trips/{id}/review", id: "reviewFare", allow: staff, tag: tag,
		summary: "Charge or waive a fare that is held for review"}, member.reviewFare)
	addMember(s, route{pattern: "GET /v1/trips/{id}/explain", id: "explainTrip", allow: staff, tag: tag,
		summary: "List the drivers considered, and why each was chosen or passed over"}, member.explainTrip)
	for action, summary := range map[dispatch.Action]string{
		dispatch.Accept:   "Accept an offer",
		dispatch.Decline:  "Decline an offer",
		dispatch.Arrive:   "Say that the driver is at the pickup",
		dispatch.Start:    "Say that the rider is on board",
		dispatch.Complete: "End a trip that was started",
	} {
		addMember(s, route{pattern: "POST /v1/trips/{id}/" + string(action), id: string(action) + "Trip", allow: drivers, tag: tag, summary: summary},
			func(m member, ctx context.Context, in *actionInput[client.DriverAction]) (*reply[client.Trip], error) {
				return m.act(ctx, trips.Action{
					TripID: in.ID, Action: action, DriverID: in.Body.DriverID, OfferID: in.Body.OfferID, PhoneAt: in.Body.Time, Key: in.Key,
				})
			})
	}
}

func (m member) requestTrip(ctx context.Context, in *requestTripInput) (*requestTripOutput, error) {
	if err := m.actAs(auth.Rider, in.Body.RiderID); err != nil {
		return nil, err
	}
	r := in.Body
	if err := firstOf(checkPlace("pickup", r.Pickup), checkPlace("dropoff", r.Dropoff), checkTags("requires", r.Requires)); err != nil {
		return nil, err
	}
	request := dispatch.Request{
		RiderID: r.RiderID, Kind: dispatch.Kind(r.Kind), Pickup: geo.Point(r.Pickup), Dropoff: geo.Point(r.Dropoff),
		Seats: r.Seats, Requires: r.Requires, PickupAt: unixMs(r.PickupAt), ReadyAt: unixMs(r.ReadyAt), DeliverBy: unixMs(r.DeliverBy),
	}
	if err := m.choosePayment(&request, r); err != nil {
		return nil, err
	}
	if err := m.Layers.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	booking, err := m.Trips.Request(ctx, in.Key, request)
	if err != nil {
		return nil, err
	}
	location := "/v1/trips/" + booking.ID
	if booking.Trip == nil {
		return &requestTripOutput{Status: http.StatusAccepted, Location: location, Body: pendingTrip{ID: booking.ID}}, nil
	}
	return &requestTripOutput{Status: http.StatusCreated, Location: location, Body: m.showOwnTrip(booking.View)}, nil
}

func (m member) getTrip(ctx context.Context, in *getTripInput) (*reply[client.Trip], error) {
	if err := m.ownTrip(ctx, in.ID); err != nil {
		return nil, err
	}
	if p := checkNumber("wait_s", in.WaitS); p != nil {
		return nil, p
	}
	var wait time.Duration
	if in.AfterVersion > 0 {
		wait = settings.Seconds(in.WaitS)
	}
	ctx, cancel := context.WithTimeout(ctx, wait+requestTimeout)
	defer cancel()
	return m.tripReply(m.Trips.Wait(ctx, in.ID, in.AfterVersion, wait))
}

func (m member) cancelTrip(ctx context.Context, in *actionInput[client.Cancellation]) (*reply[client.Trip], error) {
	c := in.Body
	if c.By == client.ByDriver && c.DriverID == "" {
		return nil, invalid("driver_id", isRequired+" when by is driver")
	}
	return m.act(ctx, trips.Action{
		TripID: in.ID, Action: dispatch.Cancel, By: dispatch.Party(c.By), DriverID: c.DriverID, Reason: c.Reason, PhoneAt: c.Time, Key: in.Key,
	})
}

func (m member) forceComplete(ctx context.Context, in *actionInput[client.ForcedCompletion]) (*reply[client.Trip], error) {
	return m.act(ctx, trips.Action{TripID: in.ID, Action: dispatch.Complete, By: dispatch.ByOperator, Reason: in.Body.Reason, Key: in.Key})
}

// act performs an action that is the caller's to take. It records who stood in for an operator,
// and a named operator who stood in for anyone.
func (m member) act(ctx context.Context, a trips.Action) (*reply[client.Trip], error) {
	if err := m.ownAction(ctx, a); err != nil {
		return nil, err
	}
	if a.By == dispatch.ByOperator || m.caller.Role == auth.Operator && m.caller.Subject != "" {
		a.Actor = m.caller.String()
	}
	return m.tripReply(m.Trips.Act(ctx, a))
}

func (m member) listTrips(ctx context.Context, in *listTripsInput) (*reply[client.TripPage], error) {
	if err := m.narrowTrips(in); err != nil {
		return nil, err
	}
	page, err := m.Trips.List(ctx, trips.Query{
		Status: dispatch.Status(in.Status), City: in.City, RiderID: in.RiderID, DriverID: in.DriverID,
		Review: dispatch.ReviewStatus(in.Review), Cursor: in.Cursor, Limit: in.Limit,
	})
	if err != nil {
		return nil, err
	}
	shown := client.TripPage{Trips: make([]client.Trip, len(page.Trips)), Cursor: client.Optional(page.Cursor)}
	for i, view := range page.Trips {
		shown.Trips[i] = m.showOwnTrip(view)
	}
	return &reply[client.TripPage]{shown}, nil
}

func (m member) tripReply(view trips.View, err error) (*reply[client.Trip], error) {
	if err != nil {
		return nil, err
	}
	return &reply[client.Trip]{m.showOwnTrip(view)}, nil
}
