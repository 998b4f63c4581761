package payment

import (
	"context"
	"fmt"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

// codeMovedBefore is the failure of a transfer that the lost cluster made for another amount.
const codeMovedBefore = "moved_before_restore"

// advanceRestored is advance for a trip that came from a backup. The cluster that
// was backed up may have made the same transfer since, under a key that Stripe has
// forgotten, and for another amount if the trip ended differently there.
func (s *Stripe) advanceRestored(ctx context.Context, a attempt, tripCreatedAt int64) (dispatch.Outcome, error) {
	if a.Reference != "" {
		return s.advance(ctx, a)
	}
	found, amount, err := s.findAnyAmount(ctx, a, time.UnixMilli(tripCreatedAt).Add(-keyLife))
	switch {
	case err != nil && !missing(err):
		return dispatch.Outcome{}, err
	case found.Status == "":
		return s.advance(ctx, a)
	case amount == a.amount() || found.Status == dispatch.TransferFailed:
		return found, nil
	}
	// With the reference, a retry finds the charge paid and makes no other.
	return dispatch.Outcome{
		Status: dispatch.TransferFailed, Reference: found.Reference, Code: codeMovedBefore,
		Detail: fmt.Sprintf("%s was made for %d after the backup was taken; settle the difference at Stripe", found.Reference, amount),
	}, nil
}

func (s *Stripe) findAnyAmount(ctx context.Context, a attempt, since time.Time) (found dispatch.Outcome, amount int64, err error) {
	if a.Cause == fare.ForRefund {
		for refund, err := range s.api.V1Refunds.List(ctx, &stripe.RefundListParams{PaymentIntent: &a.Charge}).All(ctx) {
			if err != nil {
				return found, 0, err
			}
			if refund.Metadata[keyField] == a.key() {
				found, err = refundOutcome(refund, nil)
				return found, refund.Amount, err
			}
		}
		return found, 0, nil
	}
	params := &stripe.PaymentIntentListParams{Customer: &a.Card.Customer, CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: since.Unix()}}
	for intent, err := range s.api.V1PaymentIntents.List(ctx, params).All(ctx) {
		if err != nil {
			return found, 0, err
		}
		if intent.Metadata[keyField] == a.key() {
			found, err = intentOutcome(intent, nil)
			return found, intent.Amount, err
		}
	}
	return found, 0, nil
}
