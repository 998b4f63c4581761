package client

import (
	"context"
	"net/http"
)

// VehicleUpdate is all of a vehicle but its id.
type VehicleUpdate struct {
	Seats  int      `json:"seats" minimum:"1" maximum:"100" example:"4" doc:"For riders."`
	Tags   []string `json:"tags,omitempty" maxItems:"16" doc:"What a trip may require. Compared exactly."`
	Plate  string   `json:"plate,omitempty" maxLength:"64" example:"AB12 CDE"`
	Make   string   `json:"make,omitempty" maxLength:"64" example:"Toyota"`
	Model  string   `json:"model,omitempty" maxLength:"64" example:"Prius"`
	Colour string   `json:"colour,omitempty" maxLength:"64" example:"silver"`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// FleetVehicle is a registered vehicle.
type FleetVehicle struct {
	Vehicle
	DriverID Optional `json:"driver_id" nullable:"true" doc:"Who is on shift in it."`
}

// PutVehicle registers a vehicle, or replaces all of it. A driver takes
// it with [Client.UpdateDriver].
func (c *Client) PutVehicle(ctx context.Context, id string, update VehicleUpdate) (FleetVehicle, error) {
	return sendOnce[FleetVehicle](ctx, c, http.MethodPut, vehiclePath(id), update.IdempotencyKey, update)
}

// Vehicle reads a vehicle.
func (c *Client) Vehicle(ctx context.Context, id string) (FleetVehicle, error) {
	return call[FleetVehicle](ctx, c, request{method: http.MethodGet, path: vehiclePath(id)})
}

func vehiclePath(id string) string { return "/v1/vehicles/" + segment(id) }
