package fleet

import (
	"cmp"
	"context"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/audit"
)

const followEvery = 300 * time.Millisecond

// ride asks for one trip after another.
func (a *actor) ride(ctx context.Context) {
	for a.pause(ctx, followEvery) && !a.fleet.quiescing.Load() {
		request := a.priced(ctx, audit.Call{Op: audit.Request, Key: a.newKey(), Request: a.randomRequest()})
		trip := a.retryUntilVerdict(ctx, request).Trip
		if trip == nil {
			continue
		}
		ended := a.follow(ctx, trip.ID)
		if ended.Review != nil {
			a.review(ctx, trip.ID)
		} else if ended.Status == client.TripCompleted && a.chance(0.3) {
			a.retryUntilVerdict(ctx, audit.Call{Op: audit.Tip, TripID: trip.ID, Amount: 100 + a.rand.Int64N(400)})
		}
		if ended.Status == client.TripCompleted && ended.Review == nil {
			a.keepBooks(ctx, ended)
		}
		// Once the trip has ended, only its key keeps a late copy from making another.
		if a.chance(0.3) {
			a.switchNode()
			a.retryUntilVerdict(ctx, request)
		}
	}
}

// review has two operators decide on a held fare at once, or nobody.
func (a *actor) review(ctx context.Context, tripID string) {
	charge := audit.Call{Op: audit.Decide, TripID: tripID, Key: a.newKey(), Amount: 500 + a.rand.Int64N(500)}
	if a.chance(0.8) && a.do(ctx, charge, audit.Call{Op: audit.Decide, TripID: tripID, Key: a.newKey()}).Unknown() {
		a.retryUntilVerdict(ctx, charge)
	}
}

// randomRequest is of any kind, and often large enough that two do not fit in one car.
func (a *actor) randomRequest() *client.TripRequest {
	kinds := []client.TripKind{client.KindRide, client.KindPool, client.KindPool, client.KindDelivery}
	kind := kinds[a.rand.IntN(len(kinds))]
	return &client.TripRequest{
		RiderID: a.id, Pickup: a.randomPoint(), Dropoff: a.randomPoint(),
		Kind: kind, Stops: a.randomStops(kind), Seats: 1 + a.rand.IntN(3), Payment: cmp.Or(a.corporate(), a.card()), DriverID: a.namedDriver(),
	}
}

// card is nil for cash.
func (a *actor) card() *client.Card {
	switch {
	case a.chance(0.25):
		return nil
	case a.chance(0.15):
		return &client.Card{Customer: "cus_" + a.id, PaymentMethod: stripetest.Declined}
	case a.chance(0.15):
		return &client.Card{Customer: "cus_" + a.id, PaymentMethod: stripetest.Slow}
	}
	return &client.Card{Customer: "cus_" + a.id, PaymentMethod: "pm_" + a.id}
}

// follow returns the trip as it ended, or the zero Trip if the fleet stopped first.
func (a *actor) follow(ctx context.Context, tripID string) client.Trip {
	for a.pause(ctx, followEvery) {
		call := audit.Call{Op: audit.Read, TripID: tripID}
		if a.injectFault(0.02) {
			call = a.cancellation(client.ByRider, tripID)
		}
		if trip := a.do(ctx, call).Trip; trip != nil && trip.Status.Ended() {
			return *trip
		} else if trip != nil {
			a.mayChange(ctx, *trip)
			a.mayAssign(ctx, *trip)
		}
	}
	return client.Trip{}
}
