package payment

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stripe/stripe-go/v85"

	"github.com/hailring/hailring/dispatch"
)

// refunds return all or part of one charge.
type refunds struct{ api *stripe.Client }

func (r refunds) create(ctx context.Context, a attempt) (dispatch.Outcome, error) {
	if a.Previous != "" {
		outcome, err := r.read(ctx, a.Previous)
		if err != nil {
			// Not wrapped: Stripe's refusal of this is no verdict on the attempt.
			return outcome, fmt.Errorf("read %s: %s", a.Previous, describe(err))
		}
		if outcome.Status != dispatch.TransferFailed {
			return outcome, nil
		}
	}
	params := &stripe.RefundCreateParams{PaymentIntent: &a.Charge, Amount: new(a.amount()), Metadata: a.metadata()}
	params.SetIdempotencyKey(a.key())
	return refundOutcome(r.api.V1Refunds.Create(ctx, params))
}

func (r refunds) read(ctx context.Context, reference string) (dispatch.Outcome, error) {
	return refundOutcome(r.api.V1Refunds.Retrieve(ctx, reference, nil))
}

func (r refunds) find(ctx context.Context, a attempt) (dispatch.Outcome, error) {
	for refund, err := range r.api.V1Refunds.List(ctx, &stripe.RefundListParams{PaymentIntent: &a.Charge}).All(ctx) {
		if err != nil {
			return dispatch.Outcome{}, err
		}
		if a.made(refund.Metadata) {
			found, err := refundOutcome(refund, nil)
			return a.judge(found, refund.Amount), err
		}
	}
	return dispatch.Outcome{}, nil
}

func refundOutcome(refund *stripe.Refund, err error) (dispatch.Outcome, error) {
	if err != nil {
		return dispatch.Outcome{}, err
	}
	switch refund.Status {
	case stripe.RefundStatusSucceeded:
		return dispatch.Outcome{Status: dispatch.TransferSucceeded, Reference: refund.ID}, nil
	case stripe.RefundStatusFailed, stripe.RefundStatusCanceled:
		return dispatch.Outcome{Status: dispatch.TransferFailed, Reference: refund.ID, Code: cmp.Or(string(refund.FailureReason), string(refund.Status))}, nil
	}
	return dispatch.Outcome{Status: dispatch.TransferPending, Reference: refund.ID}, nil
}
