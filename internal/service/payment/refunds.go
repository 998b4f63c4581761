package payment

import (
	"cmp"
	"context"

	"github.com/stripe/stripe-go/v85"

	"github.com/hailring/hailring/dispatch"
)

// refunds return all or part of one charge.
type refunds struct{ api *stripe.Client }

func (r refunds) create(ctx context.Context, a attempt) (dispatch.Outcome, error) {
	params := &stripe.RefundCreateParams{PaymentIntent: &a.Charge, Amount: new(a.amount()), Metadata: a.metadata()}
	params.SetIdempotencyKey(a.key())
	return refundOutcome(r.api.V1Refunds.Create(ctx, params))
}

func (r refunds) read(ctx context.Context, reference string) (dispatch.Outcome, error) {
	return refundOutcome(r.api.V1Refunds.Retrieve(ctx, reference, nil))
}

// withdraw only reads, since nobody can revive a failed refund.
func (r refunds) withdraw(ctx context.Context, reference string) (dispatch.Outcome, error) {
	return r.read(ctx, reference)
}

func (r refunds) list(ctx context.Context, a attempt) (records []record, _ error) {
	for refund, err := range r.api.V1Refunds.List(ctx, &stripe.RefundListParams{PaymentIntent: &a.Charge}).All(ctx) {
		if missing(err) {
			break
		} else if err != nil {
			return nil, err
		}
		outcome, _ := refundOutcome(refund, nil)
		records = append(records, record{outcome, refund.Metadata[keyField], refund.Amount})
	}
	return records, nil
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
