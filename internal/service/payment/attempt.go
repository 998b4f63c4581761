package payment

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/currency"
)

// attempt is one try at one of a trip's transfers.
type attempt struct {
	dispatch.Transfer
	tripID, currency string
	index            int
	// restored says that the trip came from a backup. The cluster that was backed up
	// may have made the same transfer since, under a key that Stripe has forgotten.
	restored bool
	// wholeAriary says that the amount is Stripe's own figure, as MGA's were before Version2.
	wholeAriary bool
}

func attemptAt(t *dispatch.Trip, index int, restoredAt int64) attempt {
	a := attempt{
		Transfer: t.Payment.Transfers[index], tripID: t.ID, currency: t.Fare.Currency, index: index,
		restored: t.CreatedAt <= restoredAt,
	}
	version := a.Version
	for _, x := range t.Payment.Transfers {
		if a.Cause == fare.ForRefund && x.Reference == a.Charge { // a refund is in its charge's units
			version = x.Version
		}
	}
	a.wholeAriary = a.currency == "MGA" && version < dispatch.Version2
	return a
}

// step is the multiple that the amount must be, before the attempt is sent.
func (a attempt) step() int64 {
	if a.wholeAriary || a.Version < dispatch.Version2 { // an older node may have sent it as it is
		return 1
	}
	return currency.Step(a.currency)
}

// key is made of replicated state alone, so every leader makes the same.
func (a attempt) key() string { return a.keyPrefix() + strconv.Itoa(a.Attempt) }

// keyPrefix is shared by all attempts at the transfer.
func (a attempt) keyPrefix() string { return fmt.Sprintf("hailring-%s-%d-", a.tripID, a.index) }

func (a attempt) metadata() map[string]string {
	return map[string]string{"trip_id": a.tripID, "kind": string(a.Cause), keyField: a.key()}
}

// amount is in Stripe's units, which differ from ISO's for three currencies.
func (a attempt) amount() int64 {
	switch {
	case a.currency == "ISK" || a.currency == "UGX":
		return a.Amount * 100
	case a.currency == "MGA" && !a.wholeAriary:
		return a.Amount / 100
	}
	return a.Amount
}

// judge fails what was found if it moved another amount, as when the trip ended
// differently after a backup. With the reference, a retry accepts it and makes no other.
func (a attempt) judge(found dispatch.Outcome, amount int64) dispatch.Outcome {
	if amount == a.amount() {
		return found
	}
	return dispatch.Outcome{
		Status: dispatch.TransferFailed, Reference: found.Reference, Code: codeMovedBefore,
		Detail: fmt.Sprintf("%s was already made, for %d; a retry accepts it, and you settle the difference at Stripe", found.Reference, amount),
	}
}

// paidBefore reports whether an earlier attempt's outcome forbids this one to charge.
func (a attempt) paidBefore(earlier dispatch.Outcome) bool {
	return earlier.Code == codePaidBefore && a.restored && a.Waiver == ""
}

// operation is what charges and refunds have in common.
type operation interface {
	create(ctx context.Context, a attempt) (dispatch.Outcome, error)
	read(ctx context.Context, reference string) (dispatch.Outcome, error)
	// withdraw makes sure that what has failed stays so, unless it has gone through since.
	withdraw(ctx context.Context, reference string) (dispatch.Outcome, error)
	// list gives whatever may be one of the transfer's attempts.
	list(ctx context.Context, a attempt) ([]record, error)
}

// record is a PaymentIntent or a Refund.
type record struct {
	dispatch.Outcome
	key    string
	amount int64
}

// advance takes an attempt as far as Stripe allows now. An error leaves it in
// doubt, and calling again is always safe.
func (s *Stripe) advance(ctx context.Context, a attempt) (dispatch.Outcome, error) {
	var op operation = charges{api: s.api, paid: a.Instead != ""}
	if a.Cause == fare.ForRefund {
		op = refunds{s.api}
	}
	if a.Reference != "" {
		return op.read(ctx, a.Reference)
	}
	if a.Previous != "" {
		// What failed under an earlier API key is out of this one's reach for good.
		if outcome, err := op.withdraw(ctx, a.Previous); outcome.Status != dispatch.TransferFailed && !missing(err) || a.paidBefore(outcome) {
			return outcome, err
		}
	}
	// An earlier attempt may have moved money and yet failed, if its reply was lost
	// and the API key then changed.
	age := time.Since(time.UnixMilli(a.Since)) // unknown if it is negative: the clock has been set back
	if a.Attempt > 1 || a.restored || age > keyLife || age < -dispatch.MaxAheadMs*time.Millisecond {
		if found, err := a.find(ctx, op); found.Status != "" || err != nil {
			return found, err
		}
	}
	switch {
	case a.Waiver != "":
		return dispatch.Outcome{Status: dispatch.TransferWaived}, nil
	case a.Amount == 0: // rounding has left nothing
		return dispatch.Outcome{Status: dispatch.TransferWaived, Code: codeTooSmall}, nil
	}

	outcome, err := op.create(ctx, a)
	refusal, answered := errors.AsType[*stripe.Error](err)
	switch {
	case !answered || retryable(refusal):
		return outcome, err
	case refusal.Type == stripe.ErrorTypeCard && refusal.PaymentIntent != nil:
		return failure(refusal.PaymentIntent.ID, refusal), nil
	}
	// A 500 may have moved money, and its key repeats the 500. A 400 may come
	// before the key is looked at, and so says nothing of an earlier request.
	found, findErr := a.find(ctx, op)
	switch {
	case found.Status != "" || findErr != nil:
		return found, findErr
	case refusal.HTTPStatusCode >= http.StatusInternalServerError:
		return dispatch.Outcome{}, err
	}
	return failure("", refusal), nil
}

// find gives any attempt at the transfer that has not failed, or else this one, or
// else the zero Outcome. It withdraws the other failed ones on the way.
func (a attempt) find(ctx context.Context, op operation) (own dispatch.Outcome, err error) {
	records, err := op.list(ctx, a)
	if err != nil {
		return own, err
	}
	for _, r := range records {
		if !strings.HasPrefix(r.key, a.keyPrefix()) {
			continue
		}
		if r.Status == dispatch.TransferFailed && r.key != a.key() && r.Reference != a.Previous {
			if r.Outcome, err = op.withdraw(ctx, r.Reference); err != nil {
				return dispatch.Outcome{}, err
			}
		}
		if r.Status != dispatch.TransferFailed {
			return a.judge(r.Outcome, r.amount), nil
		}
		if a.paidBefore(r.Outcome) {
			return r.Outcome, nil
		}
		if r.key == a.key() {
			own = r.Outcome
		}
	}
	return own, nil
}
