package fleet

import (
	"context"
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/audit"
)

// maxEdits keeps a trip's metadata, which has a pair for each edit, well within its limit.
const maxEdits = 6

// mayEdit is false until the cluster has taken a map, which needs the same version as edits and stops.
func (f *Fleet) mayEdit() bool {
	return slices.ContainsFunc(f.regions, func(r *region) bool { return r.mapVersion.Load() != 0 })
}

// randomStops are for a request of that kind, and mostly none.
func (a *actor) randomStops(kind client.TripKind) (stops []client.TripStop) {
	for kind != client.KindPool && a.fleet.mayEdit() && len(stops) < 2 && a.chance(0.35) {
		stops = append(stops, client.TripStop{Point: a.randomPoint(), PIN: audit.PIN})
	}
	return stops
}

// edit leaves its key in the note and in the metadata, and often changes the driver's work.
func (a *actor) edit(tripID string, ifVersion int64) audit.Call {
	key := a.newKey()
	edit := &client.TripEdit{Note: &key, Metadata: map[string]string{key: "x"}}
	if a.chance(0.4) {
		edit.Seats = new(1 + a.rand.IntN(4))
	}
	if a.chance(0.5) {
		edit.Dropoff = new(a.randomPoint())
	}
	return audit.Call{Op: audit.Edit, TripID: tripID, By: client.ByOperator, Key: key, Edit: edit, IfVersion: ifVersion}
}

// mayChange now and then edits a trip: alone, beside another edit, or beside its cancel.
func (a *actor) mayChange(ctx context.Context, trip client.Trip) {
	switch {
	case !a.fleet.mayEdit() || len(trip.Edits) >= maxEdits || !a.injectFault(0.1):
	case a.chance(0.1):
		a.do(ctx, a.edit(trip.ID, 0), a.cancellation(client.ByRider, trip.ID))
	case a.chance(0.4):
		a.do(ctx, a.edit(trip.ID, 0), a.edit(trip.ID, trip.Version))
	default:
		a.retryUntilVerdict(ctx, a.edit(trip.ID, trip.Version*a.rand.Int64N(2)))
	}
}

// visit marks a stop as done or failed, or gives a wrong PIN.
func (a *actor) visit(ctx context.Context, stop client.Stop) {
	call := a.action(audit.Visit, stop.TripID)
	switch call.StopID, call.PIN = stop.StopID, audit.PIN; {
	case a.injectFault(0.15):
		call.PIN = "0000"
	case a.injectFault(0.25):
		trip := a.do(ctx, audit.Call{Op: audit.Read, TripID: stop.TripID}).Trip
		call.PIN, call.Reason, call.Return = "", "refused", trip != nil && trip.Kind == client.KindDelivery
	}
	a.retryUntilVerdict(ctx, call)
}

func callEdit(ctx context.Context, api *client.Client, c audit.Call) (client.Trip, error) {
	switch {
	case c.Op == audit.Edit:
		edit := *c.Edit
		edit.IdempotencyKey, edit.IfVersion = c.Key, c.IfVersion
		return api.EditTrip(ctx, c.TripID, edit)
	case c.Reason != "":
		return api.FailStop(ctx, c.TripID, c.StopID, client.StopFailure{DriverID: c.DriverID, Reason: c.Reason, Return: c.Return, IdempotencyKey: c.Key})
	default:
		return api.CompleteStop(ctx, c.TripID, c.StopID, client.StopVisit{DriverID: c.DriverID, Proof: &client.Proof{PIN: c.PIN}, IdempotencyKey: c.Key})
	}
}
