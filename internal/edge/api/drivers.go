package api

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/trips"
)

type driverInput struct {
	ID string `path:"id" doc:"The driver's id."`
}

type updateDriverInput struct {
	ID   string `path:"id" doc:"The driver's id."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a late copy of this request cannot undo a later one."`
	Body client.DriverUpdate
}

type nearbyInput struct {
	PointQuery
	RadiusM  float64 `query:"radius_m" default:"3000" minimum:"0" maximum:"50000"`
	Limit    int     `query:"limit" default:"10" minimum:"1" maximum:"1000"`
	Requires string  `query:"requires" doc:"Tags that the vehicle must have, separated by commas. Not for a rider."`
}

func (s *server) addDriverRoutes() {
	const tag = "Drivers"
	addMember(s, route{pattern: "GET /v1/drivers/{id}", id: "getDriver", allow: drivers, tag: tag,
		summary: "Read a driver"}, member.getDriver)
	addMember(s, route{pattern: "PUT /v1/drivers/{id}", id: "updateDriver", allow: drivers, tag: tag,
		summary: "Start or end a driver's shift, or change vehicle"}, member.updateDriver)
	// Any status that a GET shows can be sent back.
	schemas := s.huma.OpenAPI().Components.Schemas.Map()
	status := schemas["DriverUpdate"].Properties["status"]
	status.Enum, status.Description = schemas["Driver"].Properties["status"].Enum, "Available or offline. Any other must be the present one, and changes nothing."
	status.PrecomputeMessages()
	addMember(s, route{pattern: nearbyPattern, id: "nearby", allow: riders, tag: tag,
		summary: "Find the nearest available drivers; a rider gets up to five, at coarse positions"}, member.nearby)
}

func (m member) getDriver(ctx context.Context, in *driverInput) (*reply[client.Driver], error) {
	if err := m.actAs(auth.Driver, in.ID); err != nil {
		return nil, err
	}
	if p := checkID("id", in.ID); p != nil {
		return nil, p
	}
	record, err := m.Trips.Driver(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	return m.withLocation(ctx, in.ID, record)
}

func (m member) updateDriver(ctx context.Context, in *updateDriverInput) (*reply[client.Driver], error) {
	if err := m.actAs(auth.Driver, in.ID); err != nil {
		return nil, err
	}
	if p := checkID("id", in.ID); p != nil {
		return nil, p
	}
	if in.Body.VehicleID != "" {
		if p := checkID("vehicle_id", in.Body.VehicleID); p != nil {
			return nil, p
		}
	}
	if status := in.Body.Status; status != client.DriverAvailable && status != client.DriverOffline {
		return m.keepDriver(ctx, in)
	}
	record, err := m.Trips.SetShift(ctx, in.ID, dispatch.DriverStatus(in.Body.Status), in.Body.VehicleID, in.Key)
	if err != nil {
		return nil, err
	}
	return m.withLocation(ctx, in.ID, record)
}

// keepDriver answers a PUT that repeats a status which only dispatch can give.
func (m member) keepDriver(ctx context.Context, in *updateDriverInput) (*reply[client.Driver], error) {
	record, err := m.Trips.Driver(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	refusal := invalid("status", "must be one of available, offline, unless the status and vehicle_id are the driver's present ones")
	if record == nil {
		return nil, refusal
	}
	now, err := m.withLocation(ctx, in.ID, record)
	if err == nil && (now.Body.Status != in.Body.Status || in.Body.VehicleID != "" && in.Body.VehicleID != string(now.Body.VehicleID)) {
		return nil, refusal
	}
	return now, err
}

// withLocation shows a durable record, which may be nil, with the driver's live position.
func (m member) withLocation(ctx context.Context, id string, record *dispatch.Driver) (*reply[client.Driver], error) {
	live, err := m.Tracker.Driver(ctx, id)
	if err != nil {
		return nil, err
	}
	if record == nil && live.Location == nil {
		return nil, fault.New(fault.NotFound, "driver_not_found", "there is no driver %q", id)
	}
	live.Record = record
	return &reply[client.Driver]{m.showQueuedDriver(ctx, live)}, nil
}

func (m member) nearby(ctx context.Context, in *nearbyInput) (*reply[client.Nearby], error) {
	center, err := in.point()
	if err != nil {
		return nil, err
	}
	var requires []string
	if in.Requires != "" {
		requires = strings.SplitN(in.Requires, ",", trips.MaxTags+1)
	}
	if err := firstOf(checkNumber("radius_m", in.RadiusM), checkTags("requires", requires)); err != nil {
		return nil, err
	}
	query := positions.Query{Center: center, RadiusM: in.RadiusM, Limit: in.Limit, Requires: requires}
	if !m.caller.Role.Staff() {
		shown, err := m.coarse.nearby(ctx, m.Tracker.Nearby, query, time.Now())
		return &reply[client.Nearby]{shown}, cmp.Or(err, m.Tracker.CheckClock())
	}
	answer, err := m.Tracker.Nearby(ctx, query)
	if err != nil {
		return nil, err
	}
	shown := client.Nearby{Drivers: make([]client.Neighbor, len(answer.Drivers)), Partial: answer.Partial}
	for i, d := range answer.Drivers {
		shown.Drivers[i] = client.Neighbor{ID: d.ID, Point: client.Point(d.Point), DistanceM: d.DistanceM, Time: showTime(d.TimeMs)}
	}
	return &reply[client.Nearby]{shown}, nil
}
