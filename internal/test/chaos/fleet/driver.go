package fleet

import (
	"context"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/audit"
)

const heartbeatEvery = 150 * time.Millisecond

// drive acts on what it is shown at each heartbeat, as a driver's app does.
func (a *actor) drive(ctx context.Context) {
	var ignored string // an offer left to expire
	for a.pause(ctx, heartbeatEvery) {
		d := a.look(ctx)
		if a.stop = nil; d != nil && len(d.Stops) > 0 && a.chance(0.8) {
			a.stop = &d.Stops[0].Point
		}
		offline := d != nil && d.Status == client.DriverOffline
		if d != nil && !offline && !a.inland {
			a.region = ""
		}
		switch {
		case d == nil:
		case offline && a.fleet.shiftsMayBeLost.Load():
			a.retryUntilVerdict(ctx, audit.Call{Op: audit.GoOnline, DriverID: a.id})
		case a.injectFault(0.02):
			a.takeBreak(ctx)
		case a.fleet.mayEdit() && a.injectFault(0.08):
			a.hail(ctx)
		case len(d.Stops) > 0 && (d.Offer == nil || d.Offer.ID == ignored || a.chance(0.3)):
			a.followPlan(ctx, d.Stops)
		case d.Offer == nil || d.Offer.ID == ignored:
		case a.injectFault(0.1):
			ignored = d.Offer.ID
		default:
			a.answerOffer(ctx, *d.Offer)
		}
	}
}

// injectFault is true with probability p, until the fleet is told to Quiesce.
func (a *actor) injectFault(p float64) bool {
	return a.chance(p) && !a.steady && !a.fleet.quiescing.Load()
}

func (a *actor) action(op audit.Op, tripID string) audit.Call {
	return audit.Call{Op: op, TripID: tripID, By: client.ByDriver, DriverID: a.id, Key: a.newKey()}
}

func (a *actor) cancellation(by client.Party, tripID string) audit.Call {
	return audit.Call{Op: audit.Cancel, TripID: tripID, By: by, Key: a.newKey()}
}

func (a *actor) answerOffer(ctx context.Context, offer client.Offer) {
	accept := a.action(audit.Accept, offer.TripID)
	if a.chance(0.5) {
		accept.OfferID = offer.ID
	}
	switch {
	case a.injectFault(0.1):
		a.retryUntilVerdict(ctx, a.action(audit.Decline, offer.TripID))
	case a.injectFault(0.1):
		a.do(ctx, accept, a.cancellation(client.ByRider, offer.TripID))
	case a.injectFault(0.1):
		rival := a.action(audit.Accept, offer.TripID)
		rival.DriverID = actorID("driver", a.rand.IntN(a.fleet.drivers))
		a.do(ctx, accept, rival)
	case a.injectFault(0.1):
		offline := audit.Call{Op: audit.GoOffline, DriverID: a.id, Key: a.newKey()}
		a.do(ctx, accept, offline)
		a.stayOffline(ctx, offline)
	case a.fleet.mayEdit() && a.injectFault(0.15):
		a.do(ctx, accept, a.edit(offer.TripID, 0))
	case a.fleet.mayEdit() && a.injectFault(0.1):
		a.do(ctx, accept, a.assignment(offer.TripID))
	default:
		a.retryUntilVerdict(ctx, accept)
	}
}

// followPlan often delays, so that more trips join the plan, and at times skips a stop.
func (a *actor) followPlan(ctx context.Context, stops []client.Stop) {
	later := stops[a.rand.IntN(len(stops))]
	skips := later.Type == client.StopPickup && later.TripID != stops[0].TripID
	switch {
	case a.injectFault(0.4):
	case skips && stops[0].Type == client.StopPickup && a.injectFault(0.5):
		a.do(ctx, a.action(audit.Start, stops[0].TripID), a.action(audit.Start, later.TripID))
	case skips && a.injectFault(0.7):
		a.retryUntilVerdict(ctx, a.action(audit.Start, later.TripID))
	default:
		a.serve(ctx, stops[0])
	}
}

// giveUp ends a trip as a no-show or a failed hand-over, if it is at a point where it can be.
func (a *actor) giveUp(ctx context.Context, tripID string) {
	call := a.action(audit.Cancel, tripID)
	switch trip := a.do(ctx, audit.Call{Op: audit.Read, TripID: tripID}).Trip; {
	case trip == nil:
		return
	case trip.Status == client.TripArrived:
		call.Reason = client.ReasonNoShow
	case trip.Status == client.TripInProgress && trip.Kind == client.KindDelivery:
		call.Op, call.Reason = audit.Fail, "nobody_home"
	default:
		return
	}
	a.retryUntilVerdict(ctx, call)
}

func (a *actor) serve(ctx context.Context, next client.Stop) {
	switch id := next.TripID; {
	case next.Type == client.StopVia:
		a.visit(ctx, next)
	case a.injectFault(0.15):
		a.giveUp(ctx, id)
	case next.Type == client.StopDropoff && a.injectFault(0.05):
		a.do(ctx, a.action(audit.Complete, id), a.cancellation(client.ByOperator, id))
	case next.Type == client.StopDropoff && a.fleet.mayEdit() && a.injectFault(0.25):
		a.addTolls(ctx, id)
	case next.Type == client.StopDropoff:
		a.retryUntilVerdict(ctx, a.action(audit.Complete, id))
	case a.injectFault(0.07):
		a.retryUntilVerdict(ctx, a.action(audit.Cancel, id))
	case a.injectFault(0.07):
		a.do(ctx, a.action(audit.Start, id), a.cancellation(client.ByRider, id))
	case a.fleet.mayEdit() && a.injectFault(0.07):
		a.do(ctx, a.action(audit.Start, id), a.edit(id, 0))
	case a.fleet.mayEdit() && a.injectFault(0.1):
		a.do(ctx, a.action(audit.Start, id), a.assignment(id))
	case a.injectFault(0.3):
		a.retryUntilVerdict(ctx, a.action(audit.Arrive, id))
	default:
		a.retryUntilVerdict(ctx, a.action(audit.Start, id))
	}
}

func (a *actor) takeBreak(ctx context.Context) {
	a.stayOffline(ctx, audit.Call{Op: audit.GoOffline, DriverID: a.id})
}

func (a *actor) stayOffline(ctx context.Context, offline audit.Call) {
	a.retryUntilVerdict(ctx, offline)
	a.pause(ctx, 2*heartbeatEvery)
	a.switchNode()
	a.do(ctx, audit.Call{Op: audit.ReadDriver, DriverID: a.id})
	a.retryUntilVerdict(ctx, audit.Call{Op: audit.GoOnline, DriverID: a.id})
}
