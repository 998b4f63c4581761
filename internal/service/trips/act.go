package trips

import (
	"cmp"
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
)

// Action is a person's action on a trip.
type Action struct {
	TripID string
	Action dispatch.Action
	// By is needed for an action that a rider may take. Any other is the driver's,
	// unless By names another party that dispatch.ActionRules allows.
	By       dispatch.Party
	DriverID string // needed for a driver's action
	OfferID  string // optional
	Reason   string // optional
	Actor    string // optional: the operator's name
	// PhoneAt is optional: when a driver acted, by the phone's clock.
	PhoneAt time.Time
	// Key is the client's optional Idempotency-Key. With it, a retry succeeds
	// even after the trip has moved on.
	Key string
}

// Act performs an action and returns the trip as the action left it. It waits,
// briefly, until the driver's and the rider's homes have heard.
func (s *Service) Act(ctx context.Context, a Action) (View, error) {
	id, err := s.parse(a.TripID)
	if err != nil {
		return View{}, err
	}
	if a.Action.Rule(a.By) == nil && a.Action.Rule(dispatch.ByRider) == nil {
		a.By = dispatch.ByDriver
	}
	if a.By != dispatch.ByDriver {
		a.DriverID, a.OfferID = "", ""
	}
	a.Reason = normalizedReason(a.Reason)
	if err := checkAction(a); err != nil {
		return View{}, err
	}
	act := dispatch.Act{
		TripID: a.TripID, Action: a.Action, By: a.By, DriverID: a.DriverID, OfferID: a.OfferID, Reason: a.Reason, Actor: a.Actor,
		Token: tokenFor(a.Key, string(a.Action), string(a.By), a.DriverID, a.OfferID), Call: randomToken(),
	}
	if !a.PhoneAt.IsZero() {
		if err := s.config.Machines.Require(dispatch.Version2, "an action's time"); err != nil {
			return View{}, err
		}
		act.PhoneAt = cmp.Or(a.PhoneAt.UnixMilli(), 1)
	}

	for askedHome := false; ; {
		result, err := s.act.Call(ctx, id.Partition, act)
		switch {
		case err != nil:
			return View{}, err
		case result.Refusal == nil:
			return s.view(ctx, result.Trip), nil
		case result.Refusal.Code == dispatch.OfferPending:
			// Ask again. An attempt is pending for two seconds at most.
		case result.Refusal.Code == dispatch.StaleBill:
			// Ask again, so that the trip is billed as it now is.
		case result.Refusal.Code == dispatch.NotBoarded:
			if err := s.boardTrip(ctx, result.Trip); err != nil {
				return View{}, err
			}
			act.Boarded = result.Trip.Attempt.Number
		case result.Refusal.Code != dispatch.TripNotFound:
			return View{}, refused(result.Refusal)
		case askedHome:
			return View{}, notFound(a.TripID)
		default:
			askedHome = true
			if act.Booked, err = s.booked.Call(ctx, id.Home, a.TripID); err != nil {
				return View{}, err
			}
		}
	}
}

func (s *Service) serveAct(ctx context.Context, l leader, a dispatch.Act) (dispatch.Result, error) {
	if t := l.OpenTrip(a.TripID); t != nil && a.MustWait(t) {
		// Proposing now would spend a commit on being told to wait.
		if _, err := l.AwaitTrip(l.patience, a.TripID, func(t *dispatch.Trip) bool { return !a.MustWait(t) }); err != nil {
			return dispatch.Result{}, err
		}
	}
	if t := l.OpenTrip(a.TripID); t != nil && a.MustBoard(t) {
		// Likewise. If this view is stale, the Board changes nothing that matters.
		return dispatch.Result{Trip: t, Refusal: &dispatch.Refusal{Code: dispatch.NotBoarded}}, nil
	}
	result, err := s.proposeAct(ctx, l, a)
	if err != nil || result.Refusal != nil {
		return result, err
	}

	var homes []int
	t := result.Trip
	if t.Attempt.DriverID != "" {
		homes = append(homes, s.home(t.Attempt.DriverID))
	}
	if t.Status.Finished() {
		homes = append(homes, s.home(t.RiderID))
	}
	l.AwaitDelivery(l.patience, homes...)
	return result, nil
}
