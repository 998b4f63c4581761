package fleet

import (
	"context"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/audit"
)

const maxTolls = 2000

// meteredTariff takes the place of Tariff once the cluster's version allows it.
func meteredTariff() client.Tariff {
	t := Tariff()
	t.PerKm, t.PerMinute, t.Meter = 0, 0, &client.Meter{UnitAmount: 5, UnitM: 32, UnitS: 1}
	t.Waiting.Pickup = &client.WaitingRate{PerMinute: 120}
	t.Surcharges = []client.Surcharge{{Name: "levy", Amount: 30, Payee: client.PayeeGovernment}, {Name: "group", Amount: 40, When: client.When{MinSeats: 3}}}
	t.Taxes = []client.Tax{{Name: "vat", Percent: 9, Included: true}}
	t.Extras = []client.Extra{{Name: audit.Tolls, Max: maxTolls, TaxExempt: true}}
	return t
}

// addTolls sets a trip's tolls if its tariff has them: alone, or beside its end.
func (a *actor) addTolls(ctx context.Context, tripID string) {
	trip := a.do(ctx, audit.Call{Op: audit.Read, TripID: tripID}).Trip
	if trip == nil || len(trip.Extras) == 0 {
		return
	}
	tolls := a.action(audit.SetExtra, tripID)
	if tolls.Amount = 1 + a.rand.Int64N(maxTolls); a.chance(0.5) {
		a.do(ctx, tolls, a.action(audit.Complete, tripID))
	} else {
		a.retryUntilVerdict(ctx, tolls)
	}
}
