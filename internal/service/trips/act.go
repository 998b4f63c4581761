package trips

import (
	"cmp"
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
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
	// Proof and PIN are optional, and for the drop-off.
	Proof *dispatch.Proof
	PIN   string
	// PhoneAt is optional: when a driver acted, by the phone's clock.
	PhoneAt time.Time
	// Key is the client's optional Idempotency-Key. With it, a retry succeeds
	// even after the trip has moved on.
	Key string
}

// actStep is what a call of Act must do next. The trip's leader names the step by a
// refusal's code, which nodes of every version understand.
type actStep int

const (
	giveUp       actStep = iota // the refusal is final
	resend                      // the Hold was unanswered, for two seconds at most, or the bill was stale
	board                       // the driver's home must agree to the start
	fetchBooking                // the trip's Create may still be in the outbox of the rider's home
)

var stepAfter = map[dispatch.Code]actStep{
	dispatch.OfferPending: resend, dispatch.StaleBill: resend, dispatch.NotBoarded: board, dispatch.TripNotFound: fetchBooking,
}

// Act performs an action and returns the trip as the action left it. It waits,
// briefly, until the driver's and the rider's homes have heard.
func (s *Service) Act(ctx context.Context, a Action) (View, error) {
	id, err := s.parse(a.TripID)
	if err != nil {
		return View{}, err
	}
	act, err := s.command(a)
	for fetched := false; err == nil; {
		var result dispatch.Result
		if result, err = s.act.Call(ctx, id.Partition, act); err != nil {
			break
		}
		if result.Refusal == nil {
			return s.view(ctx, result.Trip), nil
		}
		switch stepAfter[result.Refusal.Code] {
		case giveUp:
			err = refused(result.Refusal)
		case resend:
		case board:
			act.Boarded, err = result.Trip.Attempt.Number, s.boardTrip(ctx, result.Trip)
		case fetchBooking:
			if fetched {
				return View{}, notFound(a.TripID)
			}
			fetched = true
			act.Booked, err = s.booked.Call(ctx, id.Home, a.TripID)
		}
	}
	return View{}, err
}

// command checks an action, and gives it the tokens that make it take effect once.
func (s *Service) command(a Action) (act dispatch.Act, err error) {
	if a.Action.Rule(a.By) == nil && a.Action.Rule(dispatch.ByRider) == nil {
		a.By = dispatch.ByDriver
	}
	if a.By != dispatch.ByDriver {
		a.DriverID, a.OfferID = "", ""
	}
	a.Reason = normalizedReason(a.Reason)
	act = dispatch.Act{
		TripID: a.TripID, Action: a.Action, By: a.By, DriverID: a.DriverID, OfferID: a.OfferID, Reason: a.Reason, Actor: a.Actor,
		Token: partition.TokenFor(a.Key, string(a.Action), string(a.By), a.DriverID, a.OfferID), Call: randomToken(), Proof: a.Proof, PIN: a.PIN,
	}
	if a.Proof != nil {
		if err = s.config.Machines.Require(dispatch.Version2, "a proof"); err != nil {
			return act, err
		}
	}
	if err = checkAction(a); err != nil || a.PhoneAt.IsZero() {
		return act, err
	}
	act.PhoneAt = cmp.Or(a.PhoneAt.UnixMilli(), 1)
	return act, s.config.Machines.Require(dispatch.Version2, "an action's time")
}

// serveAct waits for a pending Hold, asks for a Board if one is due, proposes, and waits for the homes.
func (s *Service) serveAct(ctx context.Context, l leader, a dispatch.Act) (dispatch.Result, error) {
	if t := l.OpenTrip(a.TripID); t != nil && a.MustWait(t) {
		// Proposing now would spend a commit on being told to wait.
		if _, err := l.AwaitTrip(l.waitCtx, a.TripID, func(t *dispatch.Trip) bool { return !a.MustWait(t) }); err != nil {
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
	l.AwaitDelivery(l.waitCtx, homes...)
	return result, nil
}
