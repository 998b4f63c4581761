package trips

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/currency"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

// maxAmendment is the largest tip, refund or adjustment, in minor units.
const maxAmendment = 10_000_000_000

// Amended is a trip after a change to its money.
type Amended struct {
	Trip *dispatch.Trip `cbor:"1,keyasint"`
	// Entries are those that the request wrote, now or the first time.
	Entries []partition.Entry `cbor:"2,keyasint,omitempty"`
}

// Amend adds to the money of a trip that has ended.
func (s *Service) Amend(ctx context.Context, a dispatch.Amend) (Amended, error) {
	id, err := s.parse(a.TripID)
	if err != nil {
		return Amended{}, err
	}
	if err := checkAmend(a); err != nil {
		return Amended{}, err
	}
	if a.Since() > dispatch.Version1 {
		if err := s.config.Machines.Require(a.Since(), describeAmend(a)); err != nil {
			return Amended{}, err
		}
	}
	// Unlike a command, a read finds a trip that is still on its way from the rider's home.
	t, err := s.find(ctx, readRequest{TripID: a.TripID})
	if err != nil {
		return Amended{}, err
	}
	if t.Terms != nil {
		a.Step, a.Minimum = currency.Step(t.Terms.Currency), currency.Minimum(t.Terms.Currency)
	}
	if a.DefaultCard, err = s.defaultCard(ctx, a.Card, t.RiderID); err != nil {
		return Amended{}, err
	}
	// With a key of its own, the call takes effect once however often package forward repeats it.
	a.Keyless, a.Key, a.Call = a.Key == "", cmp.Or(a.Key, rand.Text()), randomToken()
	return s.amend.Call(ctx, id.Partition, a)
}

// RequireAccounts refuses a booking on account while some node would take it for cash.
func (s *Service) RequireAccounts() error {
	return s.config.Machines.Require(dispatch.Version2, "booking on account")
}

func describeAmend(a dispatch.Amend) string {
	if a.DriverShare {
		return "a refund's driver_share"
	}
	return "a " + string(cmp.Or(a.Instead, a.Cause)) + " posting"
}

func checkAmend(a dispatch.Amend) error {
	switch {
	case (a.Cause == fare.ForRefund || a.Cause == fare.ForAdjustment || a.Cause == fare.ForWaiver) && strings.TrimSpace(a.Reason) == "":
		return fault.InvalidField("reason must say why the %s is made", cmp.Or(a.Instead, a.Cause))
	case a.Cause == fare.ForPayment, a.Cause == fare.ForWaiver, a.Cause == fare.ForCash: // they have no amount
	case a.Cause == fare.ForAdjustment && (a.Amount == 0 || a.Amount < -maxAmendment || a.Amount > maxAmendment):
		return fault.InvalidField("amount must be from %d to %d, and not 0", -maxAmendment, maxAmendment)
	case a.Cause != fare.ForAdjustment && (a.Amount < 1 || a.Amount > maxAmendment):
		return fault.InvalidField("amount must be from 1 to %d, not %d", maxAmendment, a.Amount)
	}
	return cmp.Or(checkText("reason", a.Reason, maxReasonBytes), checkKey(a.Key))
}

func (s *Service) serveAmend(ctx context.Context, l leader, a dispatch.Amend) (Amended, error) {
	result, err := l.propose(ctx, dispatch.Command{Amend: &a})
	switch {
	case err != nil:
		return Amended{}, err
	case result.Refusal != nil && result.Refusal.Code == dispatch.TripNotFound:
		return Amended{}, refused(&dispatch.Refusal{Code: dispatch.WrongState, Detail: "the trip has only just been requested, and is billed when it ends"})
	case result.Refusal != nil && result.Refusal.Code == dispatch.NotChargeable:
		return Amended{}, fault.New(fault.Invalid, string(dispatch.NotChargeable), "%s", result.Refusal.Detail)
	case result.Refusal != nil:
		return Amended{}, refused(result.Refusal)
	case result.Posting == 0:
		return Amended{Trip: result.Trip}, nil
	}
	const lines = 3 // the most that an amendment has: a refund's, with the driver's share
	entries, err := l.Entries(partition.LedgerQuery{TripID: a.TripID, After: partition.Position{TripID: a.TripID, Posting: result.Posting}, Limit: lines})
	entries = slices.DeleteFunc(entries, func(e partition.Entry) bool { return e.Posting != result.Posting })
	return Amended{Trip: result.Trip, Entries: entries}, err
}
