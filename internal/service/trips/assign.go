package trips

import (
	"cmp"
	"context"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/state/partition"
)

// Assignment is an operator's choice of a driver for a trip.
type Assignment struct {
	TripID, DriverID string
	// Reason, Actor and Key are optional, as an Action's.
	Reason, Actor, Key string
}

// Assign offers a trip to a driver, and returns once the driver's home has decided.
// A refusal leaves the trip as it was. A scheduled trip only comes to name the driver.
func (s *Service) Assign(ctx context.Context, a Assignment) (View, error) {
	id, err := s.parse(a.TripID)
	err = cmp.Or(err, checkID("driver_id", a.DriverID), checkText("reason", a.Reason, maxReasonBytes), checkKey(a.Key),
		s.config.Machines.Require(dispatch.Version2, "assigning a trip"))
	if err != nil {
		return View{}, err
	}
	assign := dispatch.Assign{
		TripID: a.TripID, Reason: a.Reason, Actor: a.Actor, Token: partition.TokenFor(a.Key, string(dispatch.AssignAction), a.DriverID), Call: randomToken(),
		OfferTimeoutMs: settings.Seconds(s.config.Settings().OfferTimeoutS).Milliseconds(),
	}
	for {
		t, err := s.Record(ctx, a.TripID)
		if err != nil {
			return View{}, err
		}
		d, err := s.config.Locate(ctx, a.DriverID)
		if err != nil {
			return View{}, err
		}
		assign.Pairing, assign.Unfit = s.config.Fit(t, d)
		assign.Pairing.Candidates, assign.Revisions = nil, t.Revisions
		riderID := t.RiderID
		if t.Status.Taken() { // a ride under way may change cars
			riderID = ""
		}
		if err := s.bar(ctx, &assign.Unfit, riderID, a.DriverID); err != nil {
			return View{}, err
		}
		result, err := s.assign.Call(ctx, id.Partition, assign)
		switch {
		case err != nil:
			return View{}, err
		case result.Refusal == nil:
			return s.view(ctx, result.Trip), nil
		case result.Refusal.Code == dispatch.TripNotFound: // it was read, so its Create is on the way
			if assign.Booked, err = s.booked.Call(ctx, id.Home, a.TripID); err != nil {
				return View{}, err
			}
		case result.Refusal.Code == dispatch.Unanswered:
			return View{}, fault.New(fault.Unavailable, string(dispatch.Unanswered), "%s", result.Refusal.Detail)
		case result.Refusal.Code != dispatch.OfferPending:
			return View{}, refused(result.Refusal)
		}
	}
}

// serveAssign proposes, waits for the pending hold, and then for the drivers who lost it to hear.
func (s *Service) serveAssign(ctx context.Context, l leader, a dispatch.Assign) (dispatch.Result, error) {
	result, err := l.propose(ctx, dispatch.Command{Assign: &a})
	if err != nil || result.Trip == nil {
		return result, err
	}
	if result.Refusal != nil && result.Refusal.Code == dispatch.OfferPending {
		t, err := l.AwaitTrip(l.waitCtx, a.TripID, func(t *dispatch.Trip) bool { return !a.MustWait(t) })
		if err != nil {
			return dispatch.Result{}, err
		}
		result = dispatch.Result{Trip: t, Refusal: a.Verdict(t)}
	}
	if history := result.Trip.History; result.Refusal == nil && len(history) > 1 {
		if left := history[len(history)-2].DriverID; left != "" {
			l.AwaitDelivery(l.waitCtx, s.home(left))
		}
	}
	return result, nil
}
