package fleet

import (
	"context"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/audit"
)

const heartbeatEvery = 150 * time.Millisecond

// drive acts on what each heartbeat shows, as a driver's app does.
func (a *actor) drive(ctx context.Context) {
	var ignored string // an offer left to expire
	for a.pause(ctx, heartbeatEvery) {
		switch d := a.do(ctx, audit.Call{Op: audit.Heartbeat, DriverID: a.id}).Driver; {
		case d == nil:
		case a.tempted(0.02):
			a.takeBreak(ctx)
		case len(d.Stops) > 0:
			a.serve(ctx, d.Stops[0])
		case d.Offer == nil || d.Offer.ID == ignored:
		case a.tempted(0.1):
			ignored = d.Offer.ID
		default:
			a.answerOffer(ctx, *d.Offer)
		}
	}
}

// tempted is a chance to make trouble, which ends when the fleet calms down.
func (a *actor) tempted(p float64) bool { return a.chance(p) && !a.fleet.calm.Load() }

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
	case a.tempted(0.1):
		a.insist(ctx, a.action(audit.Decline, offer.TripID))
	case a.tempted(0.1):
		a.do(ctx, accept, a.cancellation(client.ByRider, offer.TripID))
	case a.tempted(0.1):
		rival := a.action(audit.Accept, offer.TripID)
		rival.DriverID = actorID("driver", a.rand.IntN(drivers))
		a.do(ctx, accept, rival)
	case a.tempted(0.1):
		offline := audit.Call{Op: audit.GoOffline, DriverID: a.id, Key: a.newKey()}
		a.do(ctx, accept, offline)
		a.stayOffline(ctx, offline)
	default:
		a.insist(ctx, accept)
	}
}

func (a *actor) serve(ctx context.Context, next client.Stop) {
	switch id := next.TripID; {
	case next.Type == client.StopDropoff && a.tempted(0.05):
		a.do(ctx, a.action(audit.Complete, id), a.cancellation(client.ByOperator, id))
	case next.Type == client.StopDropoff:
		a.insist(ctx, a.action(audit.Complete, id))
	case a.tempted(0.07):
		a.insist(ctx, a.action(audit.Cancel, id))
	case a.tempted(0.07):
		a.do(ctx, a.action(audit.Start, id), a.cancellation(client.ByRider, id))
	case a.tempted(0.3):
		a.insist(ctx, a.action(audit.Arrive, id))
	default:
		a.insist(ctx, a.action(audit.Start, id))
	}
}

func (a *actor) takeBreak(ctx context.Context) {
	a.stayOffline(ctx, audit.Call{Op: audit.GoOffline, DriverID: a.id})
}

func (a *actor) stayOffline(ctx context.Context, offline audit.Call) {
	a.insist(ctx, offline)
	a.pause(ctx, 2*heartbeatEvery)
	a.switchNode()
	a.do(ctx, audit.Call{Op: audit.ReadDriver, DriverID: a.id})
	a.insist(ctx, audit.Call{Op: audit.GoOnline, DriverID: a.id})
}
