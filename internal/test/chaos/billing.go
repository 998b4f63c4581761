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

// readBilling adds the region's feed, a report and the ledger, once the fleet has stopped.
func (r *region) readBilling(ctx context.Context) error {
	h := &r.history
	return r.operate(func(api *client.Client) error {
		events, err := r.fleet.Events(ctx, r.name, api)
		if h.Events = append(h.Events, events...); err != nil {
			return err
		}
		for _, e := range events {
			h.RegionOf[e.ID] = r.name
		}
		if err := fleet.AddReport(ctx, api, &h.Report); err != nil {
			return err
		}
		ledger, balances, err := fleet.Books(ctx, api)
		if err != nil {
			return err
		}
		h.Ledger, h.Balances = append(h.Ledger, ledger...), append(h.Balances, balances...)
		for _, e := range ledger {
			h.RegionOf[e.TripID+e.SettlementID] = r.name
		}
		statements, err := fleet.Statements(ctx, api, ledger)
		for _, s := range statements {
			h.Statements = append(h.Statements, audit.Statement{Statement: s, Region: r.name})
		}
		return err
	})
}

func (r *run) readStripe() {
	for _, moved := range r.stripe.Movements() {
		if moved.Kind == "fare" || moved.Kind == "tip" {
			r.history.Charges = append(r.history.Charges, audit.Charge(moved))
		}
	}
	r.history.Holdings, r.history.FailedRefunds = r.stripe.Holdings(), r.stripe.FailedRefunds()
}

// reconciled reports whether the cluster has caught up with Stripe's refunds and disputes. Some
// undo each other, so the sums alone cannot show that it has posted all that it is going to.
func (r *run) reconciled(ctx context.Context) bool {
	if r.quietFrom == 0 {
		r.quietFrom = r.stripe.Polls()
	}
	if r.stripe.Polls() < r.quietFrom+2*len(r.regions) { // a region's second poll shows that its first is done
		return false
	}
	var ledger []client.LedgerEntry
	err := r.each(ctx, func(r *region, ctx context.Context) error {
		return r.operate(func(api *client.Client) error {
			for e, err := range api.Ledger(ctx, client.LedgerFilter{Account: client.AccountStripe}) {
				if err != nil {
					return err
				}
				ledger = append(ledger, e)
			}
			return nil
		})
	})
	return err == nil && audit.Reconciled(ledger, r.stripe.Holdings())
}
