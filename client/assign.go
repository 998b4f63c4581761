package client

import (
	"context"
	"net/http"
)

// ReasonReassigned is in a trip's history where [Client.Assign] took it from its driver.
const ReasonReassigned = "reassigned"

// Assignment names the driver whom a trip is to go to.
type Assignment struct {
	DriverID string `json:"driver_id" minLength:"1" maxLength:"128"`
	Reason   string `json:"reason,omitempty" maxLength:"1024" doc:"For the history. Only operators and backends see it."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Hail describes a rider who has stopped a car in the street. Every field is optional.
type Hail struct {
	Seats   int    `json:"seats,omitempty" minimum:"1" maximum:"100" doc:"The default is 1."`
	RiderID string `json:"rider_id,omitempty" maxLength:"128" doc:"For a backend that knows the rider. The default is the trip's own id."`
	Payment *Card  `json:"payment,omitempty" doc:"As in a booking. It needs rider_id. The default is cash."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Assign offers a trip to a driver, or moves it from its present one, and returns it as
// offered. If the driver cannot take it, the [Problem] says why and the trip is unchanged.
// A scheduled trip stays so, and is offered to that driver first when it is due.
func (c *Client) Assign(ctx context.Context, tripID string, assignment Assignment) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, tripPath(tripID)+"/assign", assignment.IdempotencyKey, assignment)
}

// Hail starts a metered trip at the driver's last position. [Client.Complete] ends it.
func (c *Client) Hail(ctx context.Context, driverID string, hail Hail) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, "/v1/drivers/"+segment(driverID)+"/hail", hail.IdempotencyKey, hail)
}
