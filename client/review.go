package client

import (
	"context"
	"net/http"
	"time"
)

// ReviewStatus says what has become of a fare that was held back.
type ReviewStatus string

// The statuses of a review.
const (
	ReviewPending ReviewStatus = "pending"
	ReviewCharged ReviewStatus = "charged"
	ReviewWaived  ReviewStatus = "waived"
)

// Review belongs to a completed trip whose car was never at the pickup. While it
// is pending, the trip has no fare, and nothing is posted or charged.
type Review struct {
	Status    ReviewStatus `json:"status" enum:"pending,charged,waived"`
	DecidedAt *time.Time   `json:"decided_at"`
	Actor     string       `json:"actor,omitempty" doc:"Whose token decided, as role:subject. For operators and backends only."`
	Reason    string       `json:"reason,omitempty" doc:"For operators and backends only."`
}

// Decision is what to do with a fare that is held for review.
type Decision string

// The decisions.
const (
	ChargeFare Decision = "charge"
	WaiveFare  Decision = "waive"
)

// FareDecision ends a review.
type FareDecision struct {
	Decision Decision `json:"decision" enum:"charge,waive"`
	Amount   int64    `json:"amount,omitempty" minimum:"1" doc:"What to charge, in minor units. The default is the quote."`
	Reason   string   `json:"reason" minLength:"1" maxLength:"1024"`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// ReviewFare charges or waives a fare that is held for review. [TripFilter] lists such trips.
func (c *Client) ReviewFare(ctx context.Context, tripID string, decision FareDecision) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, tripPath(tripID)+"/review", decision.IdempotencyKey, decision)
}
