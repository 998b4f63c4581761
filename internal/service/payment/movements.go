package payment

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

// pageSize is the largest that Stripe allows.
const pageSize = 100

// transferKey matches attempt.key: the trip, the transfer's index and the attempt.
var transferKey = regexp.MustCompile(`^hailring-(\w+)-(\d{1,4})-(\d{1,4})$`)

// Movements lists the charges and refunds that were begun since a time for the
// wanted trips, and have not failed. Each trip's are in the order of its transfers.
func (s *Stripe) Movements(ctx context.Context, since time.Time, wanted func(tripID string) bool) ([]dispatch.Movement, error) {
	var found []dispatch.Movement
	add := func(m dispatch.Movement, metadata map[string]string) {
		key := transferKey.FindStringSubmatch(metadata[keyField])
		if key == nil || !wanted(key[1]) || m.Status == dispatch.TransferFailed {
			return
		}
		m.TripID, m.Cause, m.Currency = key[1], fare.Cause(metadata["kind"]), strings.ToUpper(m.Currency)
		m.Transfer, _ = strconv.Atoi(key[2]) // a few digits
		m.Attempt, _ = strconv.Atoi(key[3])
		m.Amount = fromStripeUnits(m.Amount, m.Currency)
		found = append(found, m)
	}

	created := &stripe.RangeQueryParams{GreaterThanOrEqual: max(since.Unix(), 1)}
	page := stripe.ListParams{Limit: new(int64(pageSize))}
	for intent, err := range s.api.V1PaymentIntents.List(ctx, &stripe.PaymentIntentListParams{ListParams: page, CreatedRange: created}).All(ctx) {
		outcome, err := intentOutcome(intent, err)
		if err != nil {
			return nil, errors.New(describe(err))
		}
		add(dispatch.Movement{Outcome: outcome, Amount: intent.Amount, Currency: string(intent.Currency)}, intent.Metadata)
	}
	for refund, err := range s.api.V1Refunds.List(ctx, &stripe.RefundListParams{ListParams: page, CreatedRange: created}).All(ctx) {
		outcome, err := refundOutcome(refund, err)
		if err != nil {
			return nil, errors.New(describe(err))
		}
		charge := cmp.Or(refund.PaymentIntent, &stripe.PaymentIntent{}).ID
		add(dispatch.Movement{Outcome: outcome, Amount: refund.Amount, Currency: string(refund.Currency), Charge: charge}, refund.Metadata)
	}
	slices.SortFunc(found, func(a, b dispatch.Movement) int {
		return cmp.Or(cmp.Compare(a.TripID, b.TripID), cmp.Compare(a.Transfer, b.Transfer))
	})
	return found, nil
}

// fromStripeUnits undoes attempt.amount.
func fromStripeUnits(amount int64, currency string) int64 {
	const probe = 100
	return amount * probe / attempt{Transfer: dispatch.Transfer{Amount: probe}, currency: currency}.amount()
}
