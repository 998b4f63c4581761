package client

import (
	"context"
	"net/http"
	"time"
)

// TripExtra is something that a trip's driver may add to its fare.
type TripExtra struct {
	Name   string `json:"name"`
	Amount int64  `json:"amount" doc:"What it comes to so far."`
	Max    int64  `json:"max"`
	Step   int64  `json:"step,omitzero" doc:"The amount must be a multiple of this."`
}

// ExtraChange records that a driver set an extra.
type ExtraChange struct {
	Name    string    `json:"name"`
	Amount  int64     `json:"amount"`
	Version int64     `json:"version" doc:"The trip's version that it made."`
	Time    time.Time `json:"time"`
}

// ExtraAmount says what an extra comes to.
type ExtraAmount struct {
	DriverID string `json:"driver_id" minLength:"1" maxLength:"128"`
	Amount   int64  `json:"amount" minimum:"0" doc:"For the whole trip: it replaces the last. 0 takes the extra off."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// SetExtra says what one of the extras of a trip in progress comes to, such as all its tolls.
func (c *Client) SetExtra(ctx context.Context, tripID, name string, extra ExtraAmount) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPut, tripPath(tripID)+"/extras/"+segment(name), extra.IdempotencyKey, extra)
}
