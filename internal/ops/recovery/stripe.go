package recovery

import (
	"context"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
)

// stripeMargin allows for the difference between Stripe's clock and a partition's.
const stripeMargin = 5 * time.Minute

// movements asks Stripe what it has done for the rebuilt partitions in the time that they may have forgotten.
func (a *attempt) movements(ctx context.Context) ([]dispatch.Movement, error) {
	since := int64(never)
	for _, seal := range a.seals {
		if seal.Rebuilt != nil {
			since = min(since, seal.Rebuilt.Since)
		}
	}
	if since == never {
		return nil, nil
	}
	return a.Stripe.Movements(ctx, time.UnixMilli(since).Add(-stripeMargin), func(tripID string) bool {
		p := a.place("", tripID)
		id, _ := partition.ParseTripID(tripID, len(a.seals))
		return p >= 0 && a.seals[p].Rebuilt != nil && id.MayBeOf(a.Peers.Cache.View().OwnRegion) // regions may share an account
	})
}

// adopt posts the movements that the ledger lacks where it can, and reports them all.
func (a *attempt) adopt(ctx context.Context, movements []dispatch.Movement) error {
	before, err := a.lookUp(ctx, tripsOf(movements))
	if err != nil {
		return err
	}
	movements = slices.DeleteFunc(movements, func(m dispatch.Movement) bool { return before[m.TripID].Knows(m) })
	repairs := make([]dispatch.Repair, len(movements))
	for i, m := range movements {
		repairs[i] = dispatch.Repair{TripID: m.TripID, Movement: &m}
	}
	if err := a.repair(ctx, repairs); err != nil {
		return err
	}
	after, err := a.lookUp(ctx, tripsOf(movements))
	if err != nil {
		return err
	}

	for _, id := range tripsOf(movements) {
		if t := before[id]; t != nil && t.Status != after[id].Status {
			a.note(dispatch.Finding{TripID: id, RiderID: t.RiderID, DriverID: t.DriverID, Was: t.Status, Now: after[id].Status})
		}
	}
	for _, m := range movements {
		posted := after[m.TripID].Knows(m)
		a.Peers.Log.Warn("Stripe has a transfer that the ledger lacked", "trip", m.TripID, "kind", m.Cause, "amount", m.Amount, "currency", m.Currency, "reference", m.Reference, "posted", posted)
		a.result.Transfers = append(a.result.Transfers, client.FoundTransfer{
			TripID: m.TripID, Kind: client.EntryKind(m.Cause), Amount: m.Amount, Currency: m.Currency, Reference: m.Reference, Posted: posted,
		})
	}
	return nil
}

func tripsOf(movements []dispatch.Movement) []string {
	ids := make([]string, len(movements))
	for i, m := range movements {
		ids[i] = m.TripID
	}
	return distinct(ids)
}
