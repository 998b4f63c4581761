package api

import (
	"context"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
)

type vehicleInput struct {
	ID string `path:"id" doc:"The vehicle's id."`
}

type putVehicleInput struct {
	ID   string `path:"id" doc:"The vehicle's id."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a late copy of this request cannot undo a later one."`
	Body client.VehicleUpdate
}

func (s *server) addVehicleRoutes() {
	const tag = "Drivers"
	add(s, rest.Route{Pattern: "GET /v1/vehicles/{id}", ID: "getVehicle", Allow: rest.Staff, Tag: tag,
		Summary: "Read a vehicle"}, handler.getVehicle)
	add(s, rest.Route{Pattern: "PUT /v1/vehicles/{id}", ID: "putVehicle", Allow: rest.Staff, Tag: tag,
		Summary: "Register a vehicle, or replace its seats and tags"}, handler.putVehicle)
}

func (h handler) getVehicle(ctx context.Context, in *vehicleInput) (*client.FleetVehicle, error) {
	if p := input.CheckID("id", in.ID); p != nil {
		return nil, p
	}
	return showRegistration(h.Trips.Vehicle(ctx, in.ID))
}

func (h handler) putVehicle(ctx context.Context, in *putVehicleInput) (*client.FleetVehicle, error) {
	if err := problem.First(input.CheckID("id", in.ID), input.CheckTags("tags", in.Body.Tags)); err != nil {
		return nil, err
	}
	return showRegistration(h.Trips.PutVehicle(ctx, dispatch.Vehicle{ID: in.ID, Seats: in.Body.Seats, Tags: in.Body.Tags}, in.Key))
}

func showRegistration(r *dispatch.Registration, err error) (*client.FleetVehicle, error) {
	if err != nil {
		return nil, err
	}
	return &client.FleetVehicle{Vehicle: client.Vehicle(r.Vehicle), DriverID: client.Optional(r.DriverID)}, nil
}
