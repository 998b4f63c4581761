package api

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/payment"
	"github.com/hailring/hailring/internal/service/trips"
)

// A bulk retry takes retryPage trips, retryParallel at a time.
const retryPage, retryParallel = 100, 16

type listPaymentsInput struct {
	Status string `query:"status" default:"failed" enum:"failed,pending" doc:"The trips with such a transfer."`
	Code   string `query:"code" maxLength:"255" doc:"Only those where it has this code."`
	Cursor string `query:"cursor" doc:"From the previous page."`
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"500"`
}

type bulkRetryInput struct {
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"The same key retries a trip once."`
	Body *client.BulkRetry
}

func (s *server) addPaymentRoutes() {
	const tag = "Money"
	add(s, rest.Route{Pattern: "POST /v1/trips/{id}/payment/retry", ID: "retryPayment", Allow: rest.Riders, Tag: tag,
		Summary: "Try a trip's failed charges and refunds again"}, handler.retryPayment)
	add(s, rest.Route{Pattern: "POST /v1/trips/{id}/payment/waive", ID: "waivePayment", Allow: rest.Desk, Tag: tag,
		Summary: "Give up on a trip's failed transfers, or on what is owed with no card"}, handler.waivePayment)
	add(s, rest.Route{Pattern: "GET /v1/payments", ID: "listPayments", Allow: rest.Desk, Tag: tag,
		Summary: "List the trips with a failed or a pending transfer"}, handler.listPayments)
	add(s, rest.Route{Pattern: "POST /v1/payments/retry", ID: "retryPayments", Allow: rest.Desk, Tag: tag,
		Summary: "Try the failed transfers of many trips again"}, handler.retryPayments)
}

// stripeID needs a prefix, and so keeps a card's number out of the cluster.
var stripeID = regexp.MustCompile(`^[a-z]+_[\w-]+$`)

// card checks a request's payment field. Nil is cash.
func (h handler) card(given *client.Card) (*dispatch.Card, error) {
	if given == nil {
		return nil, nil
	}
	byDefault := *given == *client.DefaultCard()
	switch {
	case !h.caller.Role.Staff() && !byDefault:
		return nil, problem.Forbidden("only staff can name a card, since only they know whose the card is; the method card alone takes the one in the rider's profile")
	case given.Method == client.PayAccount:
		return nil, problem.Invalid("payment.method", "can be account only in a booking, with no customer or payment_method")
	case given.AccountID != "":
		return nil, problem.Invalid("payment.account_id", "goes only with the method account")
	case !h.Payer.Enabled():
		return nil, fault.New(fault.Invalid, "payments_disabled", "this node cannot charge a card: start every node with --stripe-key, or leave payment out for cash")
	case byDefault:
		return &dispatch.Card{}, nil
	}
	return stripeCard("payment", given.Customer, given.PaymentMethod)
}

func stripeCard(field, customer, paymentMethod string) (*dispatch.Card, error) {
	card := &dispatch.Card{Customer: strings.TrimSpace(customer), PaymentMethod: strings.TrimSpace(paymentMethod)}
	switch {
	case !stripeID.MatchString(card.Customer):
		return nil, problem.Invalid(field+".customer", "must be a Stripe id, such as cus_NffrFeUfNV2Hib")
	case !stripeID.MatchString(card.PaymentMethod):
		return nil, problem.Invalid(field+".payment_method", "must be a Stripe id, such as pm_1MqLiJLkdIwHu7ix")
	}
	return card, nil
}

// choosePayment says how a booking is to be paid for.
func (h handler) choosePayment(request *dispatch.Request, given client.TripRequest) (err error) {
	if given.Payment == nil || *given.Payment != *client.OnCorporateAccount(given.Payment.AccountID) {
		request.Card, err = h.card(given.Payment)
		return err
	}
	if !h.caller.Role.Staff() {
		return problem.Forbidden("only staff can book on account, since only they know who has one")
	}
	request.OnAccount, request.AccountID = true, given.Payment.AccountID
	return h.Trips.RequireAccounts()
}

func (h handler) retryPayment(ctx context.Context, in *amendInput[*client.PaymentRetry]) (*client.Payment, error) {
	if err := h.ownTrip(ctx, in.ID); err != nil {
		return nil, err
	}
	retry := dispatch.Amend{TripID: in.ID, Key: in.Key, Cause: fare.ForPayment}
	var err error
	if in.Body != nil {
		if retry.Card, err = h.card(in.Body.Payment); err != nil {
			return nil, err
		}
	}
	return showAmended(h.amend(ctx, retry))
}

func (h handler) waivePayment(ctx context.Context, in *amendInput[client.Waiver]) (*client.Payment, error) {
	return showAmended(h.amend(ctx, dispatch.Amend{TripID: in.ID, Key: in.Key, Cause: fare.ForWaiver, Reason: in.Body.Reason, Transfer: in.Body.Transfer}))
}

func showAmended(amended trips.Amended, err error) (*client.Payment, error) {
	if err != nil {
		return nil, err
	}
	return new(showPayment(amended.Trip)), nil
}

func (h handler) listPayments(ctx context.Context, in *listPaymentsInput) (*client.PaymentPage, error) {
	page, err := h.Payer.List(ctx, payment.Query{Status: dispatch.TransferStatus(in.Status), Code: in.Code, Before: in.Cursor, Limit: in.Limit})
	if err != nil {
		return nil, err
	}
	return showPayments(page.Trips, page.Floor), nil
}

// retryPayments leaves out of its reply the trips that refuse, such as one that was retried meanwhile.
func (h handler) retryPayments(ctx context.Context, in *bulkRetryInput) (*client.PaymentPage, error) {
	given := cmp.Or(in.Body, &client.BulkRetry{})
	page, err := h.Payer.List(ctx, payment.Query{Status: dispatch.TransferFailed, Code: given.Code, Before: given.Cursor, Limit: retryPage})
	if err != nil {
		return nil, err
	}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(retryParallel)
	for i, t := range page.Trips {
		calls.Go(func() error {
			amended, err := h.amend(ctx, dispatch.Amend{TripID: t.ID, Key: in.Key, Cause: fare.ForPayment})
			page.Trips[i] = amended.Trip
			if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Kind == fault.Conflict {
				return nil
			}
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	return showPayments(slices.DeleteFunc(page.Trips, func(t *dispatch.Trip) bool { return t == nil }), page.Floor), nil
}

func showPayments(trips []*dispatch.Trip, cursor string) *client.PaymentPage {
	page := client.PaymentPage{Payments: make([]client.TripPayment, len(trips)), Cursor: client.Optional(cursor)}
	for i, t := range trips {
		page.Payments[i] = client.TripPayment{TripID: t.ID, RiderID: t.RiderID, Currency: t.Fare.Currency, Payment: showPayment(t)}
	}
	return &page
}
