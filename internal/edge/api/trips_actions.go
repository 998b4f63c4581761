package api

import (
	"context"
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/trips"
)

type actionInput[Body any] struct {
	ID   string `path:"id" doc:"The trip's id."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a retry succeeds even if the trip has moved on."`
	Body Body
}

// addActionRoutes gives each of a driver's actions in dispatch.ActionRules a route of its name.
// Cancel has one route for all parties, and an operator's Complete has a name of its own.
func (s *server) addActionRoutes() {
	const path, tag = "POST /v1/trips/{id}/", "Trips"
	for _, r := range dispatch.ActionRules {
		if r.By != dispatch.ByDriver || r.Action == dispatch.Cancel {
			continue
		}
		action := rest.Route{Pattern: path + string(r.Action), ID: string(r.Action) + "Trip", Allow: rest.Drivers, Tag: tag, Summary: r.Summary}
		if r.Reason == "" {
			add(s, action, driverAction(r.Action))
		} else {
			add(s, action, driverActionWithReason(r.Action))
		}
	}
	add(s, rest.Route{Pattern: path + "cancel", ID: "cancelTrip", Allow: rest.Parties, Tag: tag,
		Summary: dispatch.Cancel.Rule(dispatch.ByDriver).Summary}, handler.cancelTrip)
	add(s, rest.Route{Pattern: path + "force-complete", ID: "forceCompleteTrip", Allow: rest.Desk, Tag: tag,
		Summary: dispatch.Complete.Rule(dispatch.ByOperator).Summary}, handler.forceComplete)
	add(s, rest.Route{Pattern: path + "review", ID: "reviewFare", Allow: rest.Desk, Tag: tag,
		Summary: "Charge or waive a fare that is held for review"}, handler.reviewFare)
}

func driverAction(action dispatch.Action) method[actionInput[client.DriverAction], client.Trip] {
	return func(h handler, ctx context.Context, in *actionInput[client.DriverAction]) (*client.Trip, error) {
		b := in.Body
		proof, pin := proofOf(b.Proof)
		return h.act(ctx, trips.Action{TripID: in.ID, Action: action, DriverID: b.DriverID, OfferID: b.OfferID, Proof: proof, PIN: pin, PhoneAt: b.Time, Key: in.Key})
	}
}

func driverActionWithReason(action dispatch.Action) method[actionInput[client.Failure], client.Trip] {
	return func(h handler, ctx context.Context, in *actionInput[client.Failure]) (*client.Trip, error) {
		b := in.Body
		proof, _ := proofOf(b.Proof)
		if b.Return {
			return h.visit(ctx, in.Key, dispatch.Visit{TripID: in.ID, DriverID: b.DriverID, Mark: dispatch.Mark{Failed: true, Reason: b.Reason, Returned: true, Proof: proof}})
		}
		return h.act(ctx, trips.Action{TripID: in.ID, Action: action, DriverID: b.DriverID, Reason: b.Reason, Proof: proof, PhoneAt: b.Time, Key: in.Key})
	}
}

func (h handler) cancelTrip(ctx context.Context, in *actionInput[client.Cancellation]) (*client.Trip, error) {
	c := in.Body
	if c.By == client.ByDriver && c.DriverID == "" {
		return nil, problem.Invalid("driver_id", problem.IsRequired+" when by is driver")
	}
	return h.act(ctx, trips.Action{
		TripID: in.ID, Action: dispatch.Cancel, By: dispatch.Party(c.By), DriverID: c.DriverID, Reason: c.Reason, PhoneAt: c.Time, Key: in.Key,
	})
}

func (h handler) forceComplete(ctx context.Context, in *actionInput[client.ForcedCompletion]) (*client.Trip, error) {
	return h.act(ctx, trips.Action{TripID: in.ID, Action: dispatch.Complete, By: dispatch.ByOperator, Reason: in.Body.Reason, Key: in.Key})
}

func (h handler) reviewFare(ctx context.Context, in *actionInput[client.FareDecision]) (*client.Trip, error) {
	return h.tripReply(h.Trips.Decide(ctx, in.Key, dispatch.Decide{
		TripID: in.ID, Waive: in.Body.Decision == client.WaiveFare, Amount: in.Body.Amount, Reason: in.Body.Reason, Actor: h.caller.String(),
	}))
}

// act performs an action that is the caller's to take. It records the caller as the actor if
// the action is an operator's, or if a named operator takes it on someone's behalf.
func (h handler) act(ctx context.Context, a trips.Action) (*client.Trip, error) {
	if err := h.ownAction(ctx, a); err != nil {
		return nil, err
	}
	if a.By == dispatch.ByOperator || h.caller.Named() {
		a.Actor = h.caller.String()
	}
	if a.By != dispatch.ByOperator && a.By != dispatch.ByRider {
		return forDriver(h.tripReply(h.Trips.Act(ctx, a)))
	}
	return h.tripReply(h.Trips.Act(ctx, a))
}

// ownAction also admits a driver who once had the trip, whose retry must succeed and
// whose late accept must learn that it is late. The trip's own rules decide the rest.
func (h handler) ownAction(ctx context.Context, a trips.Action) error {
	var err error
	switch a.By {
	case dispatch.ByOperator:
		err = h.actAs(auth.Operator, "")
	case dispatch.ByRider:
		err = h.actAs(auth.Rider, h.caller.Subject)
	default:
		err = h.actAs(auth.Driver, a.DriverID)
	}
	if err != nil {
		return err
	}
	return h.checkTrip(ctx, a.TripID, true, func(t *dispatch.Trip) bool {
		return h.isParty(t) || h.caller.Role == auth.Driver &&
			slices.ContainsFunc(t.History, func(c dispatch.Change) bool { return c.DriverID == h.caller.Subject })
	})
}
