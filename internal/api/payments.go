package api

import (
	"context"
	"regexp"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/fault"
)

// stripeID needs a prefix, and so keeps a card's number out of the cluster.
var stripeID = regexp.MustCompile(`^[a-z]+_[\w-]+$`)

// card checks a request's payment field. Nil is cash.
func (m member) card(given *client.Card) (*dispatch.Card, error) {
	if given == nil {
		return nil, nil
	}
	card := &dispatch.Card{Customer: strings.TrimSpace(given.Customer), PaymentMethod: strings.TrimSpace(given.PaymentMethod)}
	switch {
	case !m.caller.Role.Staff():
		return nil, forbidden("only a backend can name a card, since only it knows whose the card is")
	case !m.Payer.Enabled():
		return nil, fault.New(fault.Invalid, "payments_disabled", "this node cannot charge a card: start every node with --stripe-key, or leave payment out for cash")
	case !stripeID.MatchString(card.Customer):
		return nil, invalid("payment.customer", "must be a Stripe id, such as cus_NffrFeUfNV2Hib")
	case !stripeID.MatchString(card.PaymentMethod):
		return nil, invalid("payment.payment_method", "must be a Stripe id, such as pm_1MqLiJLkdIwHu7ix")
	}
	return card, nil
}

// choosePayment says how a booking is to be paid for.
func (m member) choosePayment(request *dispatch.Request, given client.TripRequest) (err error) {
	request.Card, err = m.card(given.Payment)
	return err
}

func (m member) retryPayment(ctx context.Context, in *amendInput[*client.PaymentRetry]) (*reply[client.Payment], error) {
	if err := m.ownTrip(ctx, in.ID); err != nil {
		return nil, err
	}
	retry := dispatch.Amend{TripID: in.ID, Key: in.Key, Cause: fare.ForPayment}
	var err error
	if in.Body != nil {
		if retry.Card, err = m.card(in.Body.Payment); err != nil {
			return nil, err
		}
	}
	amended, err := m.Trips.Amend(ctx, retry)
	if err != nil {
		return nil, err
	}
	return &reply[client.Payment]{showPayment(amended.Trip)}, nil
}
