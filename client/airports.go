package client

import (
	"context"
	"net/http"
	"time"
)

// QueuePlace is where a driver stands in an airport's queue.
type QueuePlace struct {
	AirportID string `json:"airport_id"`
	Position  int    `json:"position" doc:"From 1, which is next."`
	Length    int    `json:"length" doc:"How many drivers the queue holds."`
}

// DriverQueuePlace is the place of one of a batch's drivers.
type DriverQueuePlace struct {
	DriverID string `json:"driver_id"`
	QueuePlace
}

// AirportQueue is the drivers who wait at an airport.
type AirportQueue struct {
	AirportID string         `json:"airport_id"`
	Drivers   []QueuedDriver `json:"drivers" doc:"First in first."`
}

// QueuedDriver is one entry of an AirportQueue.
type QueuedDriver struct {
	ID        string    `json:"id"`
	Position  int       `json:"position" doc:"From 1, which is next."`
	EnteredAt time.Time `json:"entered_at" doc:"When the driver joined, or was last sent to the back."`
}

// AirportQueue lists the queue of a fence in the airports layer.
func (c *Client) AirportQueue(ctx context.Context, airportID string) (AirportQueue, error) {
	return call[AirportQueue](ctx, c, request{method: http.MethodGet, path: "/v1/airports/" + segment(airportID) + "/queue"})
}
