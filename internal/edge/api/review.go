package api

import (
	"context"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
)

func (m member) reviewFare(ctx context.Context, in *actionInput[client.FareDecision]) (*reply[client.Trip], error) {
	return m.tripReply(m.Trips.Decide(ctx, in.Key, dispatch.Decide{
		TripID: in.ID, Waive: in.Body.Decision == client.WaiveFare, Amount: in.Body.Amount, Reason: in.Body.Reason, Actor: m.caller.String(),
	}))
}

func showReview(r *dispatch.Review) *client.Review {
	if r == nil {
		return nil
	}
	return &client.Review{Status: client.ReviewStatus(r.Status), DecidedAt: showOptionalTime(r.At), Actor: r.Actor, Reason: r.Reason}
}
