package payment

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/stripe/stripe-go/v85"

	"github.com/hailring/hailring/dispatch"
)

// charges are PaymentIntents, confirmed at once with the rider away.
type charges struct {
	api *stripe.Client
	// paid has withdraw leave a mark at Stripe, which outlives a restore, that the rider has paid another way.
	paid bool
}

func (c charges) create(ctx context.Context, a attempt) (dispatch.Outcome, error) {
	params := &stripe.PaymentIntentCreateParams{
		Amount: new(a.amount()), Currency: new(strings.ToLower(a.currency)),
		Customer: &a.Card.Customer, PaymentMethod: &a.Card.PaymentMethod, Confirm: new(true), OffSession: new(true),
		Description: new(fmt.Sprintf("Trip %s: %s", a.tripID, a.Cause)), Metadata: a.metadata(),
	}
	params.SetIdempotencyKey(a.key())
	return intentOutcome(c.api.V1PaymentIntents.Create(ctx, params))
}

// withdraw cancels a declined intent, which the rider could otherwise still pay
// in the app, unless the rider already has.
func (c charges) withdraw(ctx context.Context, reference string) (dispatch.Outcome, error) {
	intent, err := c.api.V1PaymentIntents.Retrieve(ctx, reference, nil)
	outcome, err := intentOutcome(intent, err)
	if outcome.Status != dispatch.TransferFailed || intent.Status == stripe.PaymentIntentStatusCanceled {
		return outcome, err
	}
	var params stripe.PaymentIntentCancelParams
	if c.paid {
		params.CancellationReason = stripe.String(stripe.PaymentIntentCancellationReasonDuplicate)
	}
	return intentOutcome(c.api.V1PaymentIntents.Cancel(ctx, reference, &params))
}

func (c charges) read(ctx context.Context, reference string) (dispatch.Outcome, error) {
	return intentOutcome(c.api.V1PaymentIntents.Retrieve(ctx, reference, nil))
}

// list does not search, because Stripe's search lags behind its writes. Nor does it
// filter by date, because the clock that dated the trip may have been wrong.
func (c charges) list(ctx context.Context, a attempt) (records []record, _ error) {
	for _, customer := range append([]string{a.Card.Customer}, a.Customers...) {
		params := &stripe.PaymentIntentListParams{Customer: &customer, ListParams: stripe.ListParams{Limit: new(int64(pageSize))}}
		for intent, err := range c.api.V1PaymentIntents.List(ctx, params).All(ctx) {
			if missing(err) {
				break
			} else if err != nil {
				return nil, err
			}
			outcome, _ := intentOutcome(intent, nil)
			records = append(records, record{outcome, intent.Metadata[keyField], intent.Amount})
		}
	}
	return records, nil
}

func intentOutcome(intent *stripe.PaymentIntent, err error) (dispatch.Outcome, error) {
	if err != nil {
		return dispatch.Outcome{}, err
	}
	if intent.CancellationReason == stripe.PaymentIntentCancellationReasonDuplicate {
		return dispatch.Outcome{
			Status: dispatch.TransferFailed, Reference: intent.ID, Code: codePaidBefore,
			Detail: "the charge was cancelled because it had been paid another way; mark it paid again",
		}, nil
	}
	switch intent.Status {
	case stripe.PaymentIntentStatusSucceeded:
		return dispatch.Outcome{Status: dispatch.TransferSucceeded, Reference: intent.ID}, nil
	case stripe.PaymentIntentStatusRequiresPaymentMethod, stripe.PaymentIntentStatusRequiresAction, stripe.PaymentIntentStatusCanceled:
		return failure(intent.ID, cmp.Or(intent.LastPaymentError, &stripe.Error{Code: stripe.ErrorCode(intent.Status)})), nil
	}
	return dispatch.Outcome{Status: dispatch.TransferPending, Reference: intent.ID}, nil
}
