package fleet

import (
	"context"
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/audit"
)

// randomDriver works in the actor's town.
func (a *actor) randomDriver() string {
	town := slices.Index(towns, a.town)
	return actorID("driver", town+len(towns)*a.rand.IntN(max(1, a.fleet.drivers/len(towns))))
}

// namedDriver is for a booking, and mostly nobody.
func (a *actor) namedDriver() string {
	if a.fleet.mayEdit() && a.chance(0.15) {
		return a.randomDriver()
	}
	return ""
}

func (a *actor) assignment(tripID string) audit.Call {
	return audit.Call{Op: audit.Assign, TripID: tripID, By: client.ByOperator, DriverID: a.randomDriver(), Key: a.newKey()}
}

// mayAssign now and then chooses a trip's driver: alone, or beside another choice, an edit or its cancel.
func (a *actor) mayAssign(ctx context.Context, trip client.Trip) {
	switch {
	case !a.fleet.mayEdit() || !a.injectFault(0.15):
	case a.chance(0.1):
		a.do(ctx, a.assignment(trip.ID), a.cancellation(client.ByRider, trip.ID))
	case a.chance(0.2):
		a.do(ctx, a.assignment(trip.ID), a.assignment(trip.ID))
	case a.chance(0.2) && len(trip.Edits) < maxEdits:
		a.do(ctx, a.assignment(trip.ID), a.edit(trip.ID, 0))
	default:
		a.retryUntilVerdict(ctx, a.assignment(trip.ID))
	}
}

// hail races the offers that come to a driver, who is often not free.
func (a *actor) hail(ctx context.Context) {
	a.retryUntilVerdict(ctx, audit.Call{Op: audit.Hail, DriverID: a.id})
}

func callAssign(ctx context.Context, api *client.Client, c audit.Call) (client.Trip, error) {
	if c.Op == audit.Hail {
		return api.Hail(ctx, c.DriverID, client.Hail{RiderID: c.Key, IdempotencyKey: c.Key})
	}
	return api.Assign(ctx, c.TripID, client.Assignment{DriverID: c.DriverID, Reason: c.Key, IdempotencyKey: c.Key})
}
