package api

import (
	"context"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/service/positions"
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
	addMember(s, route{pattern: "GET /v1/vehicles/{id}", id: "getVehicle", allow: staff, tag: tag,
		summary: "Read a vehicle"}, member.getVehicle)
	addMember(s, route{pattern: "PUT /v1/vehicles/{id}", id: "putVehicle", allow: staff, tag: tag,
		summary: "Register a vehicle, or replace its seats and tags"}, member.putVehicle)
}

func (m member) getVehicle(ctx context.Context, in *vehicleInput) (*reply[client.FleetVehicle], error) {
	if p := checkID("id", in.ID); p != nil {
		return nil, p
	}
	return showRegistration(m.Trips.Vehicle(ctx, in.ID))
}

func (m member) putVehicle(ctx context.Context, in *putVehicleInput) (*reply[client.FleetVehicle], error) {
	if err := firstOf(checkID("id", in.ID), checkTags("tags", in.Body.Tags)); err != nil {
		return nil, err
	}
	return showRegistration(m.Trips.PutVehicle(ctx, dispatch.Vehicle{ID: in.ID, Seats: in.Body.Seats, Tags: in.Body.Tags}, in.Key))
}

func showRegistration(r *dispatch.Registration, err error) (*reply[client.FleetVehicle], error) {
	if err != nil {
		return nil, err
	}
	return &reply[client.FleetVehicle]{client.FleetVehicle{Vehicle: client.Vehicle(r.Vehicle), DriverID: client.Optional(r.DriverID)}}, nil
}

func showMoves(drivers []positions.Driver) (moves []client.Move) {
	for _, d := range drivers {
		if d.MoveTo != nil {
			moves = append(moves, client.Move{DriverID: d.ID, Point: client.Point(*d.MoveTo)})
		}
	}
	return moves
}
