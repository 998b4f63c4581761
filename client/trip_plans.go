package client

import (
	"context"
	"net/http"
	"time"
)

// ReasonNoShow makes a driver's [Cancellation] after [Client.Arrive] end the
// trip instead of sending it back to searching.
const ReasonNoShow = "no_show"

// Promise is what no trip that joins the same car later may break.
type Promise struct {
	PickupBy    *time.Time `json:"pickup_by" doc:"For a pooled trip."`
	MaxOnBoardS *float64   `json:"max_on_board_s" doc:"For a pooled trip."`
	DropoffBy   *time.Time `json:"dropoff_by" doc:"For a delivery."`
}

// Failure says why a delivery could not be handed over.
type Failure struct {
	DriverID string    `json:"driver_id" minLength:"1" maxLength:"128"`
	Reason   string    `json:"reason" minLength:"1" maxLength:"1024"`
	Time     time.Time `json:"time,omitzero" doc:"When the driver acted, by the clock that dates the fixes. The default is now."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Explanation says how a matching round dealt with a trip.
type Explanation struct {
	Candidates []Candidate `json:"candidates" doc:"Soonest first, or in the order of an airport's queue."`
}

// Candidate is a driver who was considered for a trip.
type Candidate struct {
	DriverID string  `json:"driver_id"`
	EtaS     float64 `json:"eta_s" doc:"Seconds to the pickup."`
	Outcome  string  `json:"outcome" example:"chosen" doc:"Why the driver was chosen or passed over."`
}

// Fail ends a delivery in progress as cancelled, with the reason in its history.
func (c *Client) Fail(ctx context.Context, tripID string, failure Failure) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, tripPath(tripID)+"/fail", failure.IdempotencyKey, failure)
}

// Explain lists the drivers considered by the round that made a trip's offer or,
// while it searches, by the latest round.
func (c *Client) Explain(ctx context.Context, tripID string) (Explanation, error) {
	return call[Explanation](ctx, c, request{method: http.MethodGet, path: tripPath(tripID) + "/explain"})
}
