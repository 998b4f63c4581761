package api

import (
	"context"
	"net/http"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/state/partition"
)

type vehicleInput struct {
	ID string `path:"id" doc:"The vehicle's id."`
}

type putVehicleInput struct {
	ID   string `path:"id" doc:"The vehicle's id."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a late copy of this request cannot undo a later one."`
	Body client.VehicleUpdate
}

type deleteVehicleInput struct {
	ID  string `path:"id" doc:"The vehicle's id."`
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a retry answers as the first did, and changes nothing."`
}

type importVehiclesInput struct {
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a late copy of this request cannot undo a later one."`
	Body client.VehicleImport
}

type listVehiclesInput struct {
	Search   string `query:"search" doc:"A part of the id, plate, make, model or colour. Case, spaces and punctuation do not count."`
	Seats    int    `query:"seats" minimum:"1" maximum:"100" doc:"The fewest seats."`
	Requires string `query:"requires" doc:"Tags that the vehicle must have, separated by commas."`
	InUse    string `query:"in_use" enum:"true,false" doc:"Whether a driver is on shift in it."`
	Cursor   string `query:"cursor" doc:"From the previous page."`
	Limit    int    `query:"limit" default:"100" minimum:"1" maximum:"500"`
}

const maxImportBody = 4 << 20

func (s *server) addVehicleRoutes() {
	const tag = "Drivers"
	add(s, rest.Route{Pattern: "GET /v1/vehicles/{id}", ID: "getVehicle", Allow: rest.Desk, Tag: tag,
		Summary: "Read a vehicle"}, handler.getVehicle)
	add(s, rest.Route{Pattern: "PUT /v1/vehicles/{id}", ID: "putVehicle", Allow: rest.Backends, Tag: tag,
		Summary: "Register a vehicle, or replace it"}, handler.putVehicle)
	addRaw(s, rest.Route{Pattern: "DELETE /v1/vehicles/{id}", ID: "deleteVehicle", Allow: rest.Backends, Tag: tag, Status: http.StatusNoContent,
		Summary: "Delete a vehicle that no driver is on shift in"}, handler.deleteVehicle)
	add(s, rest.Route{Pattern: "GET /v1/vehicles", ID: "listVehicles", Allow: rest.Desk, Tag: tag,
		Class: rest.Always(admission.Query), Summary: "List vehicles, in order of id"}, handler.listVehicles)
	add(s, rest.Route{Pattern: "POST /v1/vehicles", ID: "importVehicles", Allow: rest.Backends, Tag: tag, MaxBody: maxImportBody,
		Summary: "Register or replace many vehicles, all or none"}, handler.importVehicles)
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
	return showRegistration(h.Trips.PutVehicle(ctx, readVehicle(in.ID, in.Body), in.Key))
}

func (h handler) deleteVehicle(ctx context.Context, in *deleteVehicleInput) (*struct{}, error) {
	if p := input.CheckID("id", in.ID); p != nil {
		return nil, p
	}
	return nil, h.Trips.DeleteVehicle(ctx, in.ID, in.Key)
}

func (h handler) importVehicles(ctx context.Context, in *importVehiclesInput) (*client.ImportResult, error) {
	vehicles := make([]dispatch.Vehicle, len(in.Body.Vehicles))
	for i, v := range in.Body.Vehicles {
		vehicles[i] = readVehicle(v.ID, v.VehicleUpdate)
	}
	pending, err := h.Trips.ImportVehicles(ctx, vehicles, in.Key)
	return &client.ImportResult{Imported: len(vehicles), Pending: pending}, err
}

func (h handler) listVehicles(ctx context.Context, in *listVehiclesInput) (*client.VehiclePage, error) {
	requires, badTags := input.QueryTags("requires", in.Requires)
	after, badCursor := input.CursorID(in.Cursor)
	if err := problem.First(badTags, badCursor); err != nil {
		return nil, err
	}
	filter := partition.VehicleFilter{Seats: in.Seats, Requires: requires, Search: in.Search}
	if in.InUse != "" {
		filter.InUse = new(in.InUse == "true")
	}
	run, err := h.Trips.Vehicles(ctx, filter, after, in.Limit)
	page := client.VehiclePage{Cursor: input.Cursor(run.Last)}
	for _, r := range run.Items {
		page.Vehicles = append(page.Vehicles, showVehicle(r))
	}
	return &page, err
}

func readVehicle(id string, v client.VehicleUpdate) dispatch.Vehicle {
	return dispatch.Vehicle{ID: id, Seats: v.Seats, Tags: v.Tags, Plate: v.Plate, Make: v.Make, Model: v.Model, Colour: v.Colour}
}

func showVehicle(r *dispatch.Registration) client.FleetVehicle {
	return client.FleetVehicle{Vehicle: client.Vehicle(r.Vehicle), DriverID: client.Optional(r.DriverID)}
}

func showRegistration(r *dispatch.Registration, err error) (*client.FleetVehicle, error) {
	if err != nil {
		return nil, err
	}
	return new(showVehicle(r)), nil
}
