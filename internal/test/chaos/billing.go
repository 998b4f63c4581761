package chaos

import (
	"context"
	"math/rand/v2"
	"net"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/audit"
	"github.com/hailring/hailring/internal/test/chaos/fleet"
)

// stripeFaults are those after which a good card must still be charged, once.
var stripeFaults = []stripetest.Fault{
	stripetest.RateLimit, stripetest.LockTimeout, stripetest.FailBefore, stripetest.FailAfter, stripetest.DropAfter,
}

// startStripe starts a fake Stripe that fails one request in four.
func startStripe(port net.Listener, seed uint64) *stripetest.Server {
	stripe, rng := stripetest.StartOn(port), rand.New(rand.NewPCG(0, seed))
	stripe.FailBy(func() stripetest.Fault {
		if rng.IntN(4) > 0 {
			return stripetest.None
		}
		return stripeFaults[rng.IntN(len(stripeFaults))]
	})
	return stripe
}

// readBilling adds the feed, a report, the ledger and Stripe's record, once the fleet has stopped.
func (r *run) readBilling(ctx context.Context) error {
	err := r.operate(func(api *client.Client) (err error) {
		if r.history.Events, err = r.fleet.Events(ctx, api); err != nil {
			return err
		}
		if r.history.Report, err = fleet.Report(ctx, api); err != nil {
			return err
		}
		if r.history.Ledger, r.history.Balances, err = fleet.Books(ctx, api); err != nil {
			return err
		}
		r.history.Statements, err = fleet.Statements(ctx, api, r.history.Ledger)
		return err
	})
	for _, moved := range r.stripe.Movements() {
		if moved.Kind == "fare" || moved.Kind == "tip" {
			r.history.Charges = append(r.history.Charges, audit.Charge(moved))
		}
	}
	r.history.Holdings, r.history.FailedRefunds = r.stripe.Holdings(), r.stripe.FailedRefunds()
	return err
}

// reconciled reports whether the cluster has caught up with Stripe's refunds and disputes. Some
// undo each other, so the sums alone cannot show that it has posted all that it is going to.
func (r *run) reconciled(ctx context.Context) bool {
	if r.quietFrom == 0 {
		r.quietFrom = 1 + r.stripe.Polls()
	}
	if r.stripe.Polls() <= r.quietFrom {
		return false
	}
	var ledger []client.LedgerEntry
	err := r.operate(func(api *client.Client) error {
		ledger = nil
		for e, err := range api.Ledger(ctx, client.LedgerFilter{Account: client.AccountStripe}) {
			if err != nil {
				return err
			}
			ledger = append(ledger, e)
		}
		return nil
	})
	return err == nil && audit.Reconciled(ledger, r.stripe.Holdings())
}
