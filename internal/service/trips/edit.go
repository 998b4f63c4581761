package trips

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/service/pricing"
	"github.com/hailring/hailring/internal/service/travel"
	"github.com/hailring/hailring/internal/state/partition"
)

// editRetry is the pause before an edit that met another change is worked out again.
const editRetry = 20 * time.Millisecond

// A trip cannot leave its region, whose tariff and ledger are wrong for another's pickup.
var errOtherRegion = fault.New(fault.Conflict, "pickup_in_other_region", "another region serves the new pickup: cancel this trip, and book there")

// Edit is a person's change of a trip.
type Edit struct {
	TripID string
	Patch  dispatch.Patch
	Deal   pricing.Deal
	By     dispatch.Party
	Actor  string // optional: the operator's name
	// IfVersions, unless nil, are those of the trip for which the edit is meant.
	IfVersions []int64
	// Key is the client's optional Idempotency-Key. With it, a retry cannot undo a later edit.
	Key string
}

// Edit changes a trip, and returns it. It waits, briefly, until the driver's home has heard.
//
// It works the whole change out from what it reads, and the rules take that only if
// nothing has changed since. So an edit never overwrites one that it has not seen.
func (s *Service) Edit(ctx context.Context, e Edit) (View, error) {
	id, err := s.parse(e.TripID)
	if err = cmp.Or(err, checkKey(e.Key), s.checkDeal(e.Deal), s.config.Machines.Require(dispatch.Version2, "editing a trip")); err != nil {
		return View{}, err
	}
	token := partition.TokenFor(e.Key, "edit", string(wire.Marshal(e.Patch)), string(wire.Marshal(e.IfVersions)), string(wire.Marshal(e.Deal)))
	for again := true; again; again = async.Sleep(ctx, editRetry) {
		t, err := s.find(ctx, readRequest{TripID: e.TripID, Explained: true}) // with all its Terms
		switch {
		case err != nil:
			return View{}, err
		case slices.Contains(t.Done, token):
			return s.view(ctx, t), nil
		case t.AwaitsHome(): // perhaps for this very edit, so it is too soon to refuse
			continue
		}
		command, refusal, err := s.workOut(ctx, t, e)
		switch {
		case err != nil:
			return View{}, err
		case refusal != nil && refusal.Code == dispatch.StaleEdit:
			continue
		case refusal != nil && refusal.Code == dispatch.StopNotFound: // the body names it, and not the path
			return View{}, fault.InvalidField("%s", refusal.Detail)
		case refusal != nil:
			return View{}, refused(refusal)
		}
		command.Token, command.Call = token, randomToken()
		result, err := s.edit.Call(ctx, id.Partition, command)
		if err != nil {
			return View{}, err
		}
		if result.Trip != nil && slices.Contains(result.Trip.Done, token) {
			return s.view(ctx, result.Trip), nil
		}
	}
	return View{}, ctx.Err()
}

// workOut applies an edit's patch, quotes the result, and judges it against the driver's plan.
func (s *Service) workOut(ctx context.Context, t *dispatch.Trip, e Edit) (c dispatch.Edit, refusal *dispatch.Refusal, err error) {
	if e.IfVersions != nil && !slices.Contains(e.IfVersions, t.Version) {
		return c, nil, fault.New(fault.Stale, "version_mismatch", "the trip is at version %d, which If-Match does not name: read it again", t.Version)
	}
	c = dispatch.Edit{TripID: t.ID, Basis: t.Basis(), By: e.By, Actor: e.Actor, Terms: t.Terms, City: t.City}
	if c.Request, c.Fields, refusal = t.Patched(e.Patch); refusal != nil {
		return c, refusal, nil
	}
	if s.config.Host.ClockWrong() { // it would pick the tariff, and judge the promises
		return c, nil, errClockWrong
	}
	now := s.config.Host.Now()
	if err := checkRequest(c.Request, now); err != nil {
		return c, nil, err
	}
	if c.Request.Pickup != t.Pickup && s.config.CheckPoint != nil && s.config.CheckPoint(c.Request.Pickup) != nil {
		return c, nil, errOtherRegion
	}
	if e.By == dispatch.ByRider && t.Status.Taken() && t.Terms.ByBooking() && asksLess(c.Request, t.Request) {
		return c, &dispatch.Refusal{Code: dispatch.WrongState, Detail: "a car has been sent for these seats and tags, and only an operator can lower them"}, nil
	}
	if !t.SameJourney(c.Request) || t.Terms.ByBooking() && (c.Request.Seats != t.Seats || !slices.Equal(c.Request.Requires, t.Requires)) {
		if refusal, err = s.requote(t, &c, now); refusal != nil || err != nil {
			return c, refusal, err
		}
		if err := s.quoteAtLeastDriven(ctx, t, &c, now); err != nil {
			return c, nil, err
		}
	}
	if refusal = s.resettle(t, &c, e.Deal, now); refusal != nil || !t.Status.Assigned() || t.SameWork(c.Request) {
		return c, refusal, nil
	}
	if c.Release = t.Postpones(c.Request, now.UnixMilli()); !c.Release {
		refusal, err = s.judge(ctx, t, &c, now)
	}
	if refusal != nil && refusal.Code != dispatch.StaleEdit && t.Status == dispatch.Offered {
		c.Release, refusal = true, nil // nobody has been promised this car yet
	}
	if c.Release && t.Status != dispatch.Offered && e.By == dispatch.ByRider { // it would be a way round the cancel fee
		refusal = &dispatch.Refusal{Code: dispatch.WrongState, Detail: "a driver is on the way, and only an operator can move the pickup that far or that late"}
	}
	return c, refusal, err
}

// asksLess reports whether an edit could keep a larger car at a smaller one's price.
func asksLess(r, was dispatch.Request) bool {
	return r.Seats < was.Seats || slices.ContainsFunc(was.Requires, func(tag string) bool { return !slices.Contains(r.Requires, tag) })
}

// requote keeps the prices that a trip was booked at, unless its pickup has moved to another city.
func (s *Service) requote(t *dispatch.Trip, c *dispatch.Edit, now time.Time) (refusal *dispatch.Refusal, err error) {
	if c.Request.Pickup != t.Pickup {
		c.City, _ = s.config.CityAndShard(c.Request.Pickup)
	}
	if c.City != t.City {
		var needed bool
		if c.Terms, needed, err = s.terms(c.Request, now); err == nil && needed && c.Terms == nil {
			return &dispatch.Refusal{Code: dispatch.NoTariff, Detail: "no tariff covers the new pickup, so the trip could not be billed"}, nil
		}
	} else if t.Terms != nil {
		start := time.UnixMilli(max(now.UnixMilli(), c.Request.NotBefore()))
		if c.Terms = s.config.Pricing.Rerouted(t.Terms, c.Request, start); t.Status != dispatch.InProgress {
			c.Terms, err = pricing.Retimed(c.Terms, start)
		}
	}
	return nil, err
}

// quoteAtLeastDriven keeps a ride's new quote from being shorter than the way to where its
// car is. A shared trip pays by its quote, so a late edit could otherwise make it nearly free.
func (s *Service) quoteAtLeastDriven(ctx context.Context, t *dispatch.Trip, c *dispatch.Edit, now time.Time) error {
	if t.Status != dispatch.InProgress || c.Terms == nil {
		return nil
	}
	live, err := s.config.Locate(ctx, t.DriverID)
	if err != nil || live.Location == nil {
		return err
	}
	soFar := c.Request
	soFar.Dropoff, soFar.Stops = live.Location.Point, slices.DeleteFunc(slices.Clone(soFar.Stops), func(v dispatch.Via) bool { return v.Mark == nil })
	driven := s.config.Pricing.Rerouted(c.Terms, soFar, now)
	if t.Kind != dispatch.Ride && len(t.Stops) == 0 && driven.DistanceM > t.Terms.DistanceM { // the rest may have been for others
		driven = t.Terms
	}
	if driven.DistanceM > c.Terms.DistanceM {
		c.Terms.DistanceM, c.Terms.DurationS = driven.DistanceM, driven.DurationS
	}
	return nil
}

// judge sees whether the trip's driver can serve the edit, and keep every promise to others.
func (s *Service) judge(ctx context.Context, t *dispatch.Trip, c *dispatch.Edit, now time.Time) (*dispatch.Refusal, error) {
	d, err := s.driver.Call(ctx, s.home(t.DriverID), t.DriverID)
	if err != nil {
		return nil, err
	}
	live, err := s.config.Locate(ctx, t.DriverID)
	if err != nil {
		return nil, err
	}
	r, values := c.Request, s.config.Settings()
	car := match.Car{Point: t.Pickup, Stops: travel.Promised(d, d.Plan())}
	if live.Location != nil {
		car.Point = live.Location.Point
	} else if len(car.Stops) > 0 {
		car.Point = car.Stops[0].Point
	}
	if awayM := geo.DistanceM(car.Point, r.Pickup); awayM > max(values.MaxPickupM, geo.DistanceM(car.Point, t.Pickup)) {
		c.Release = true
		return nil, nil
	}
	revised, refusal := d.Revised(t.HoldFor(r))
	if refusal != nil {
		return refusal, nil
	}
	options := match.Options{Travel: travel.ForRound(nil, s.config.Roads.Maps(), values, now), PoolMaxDetour: values.PoolMaxDetour}
	revision := match.Revise(options, now.UnixMilli(), car, travel.Promised(revised, revised.Plan()),
		match.Request{TripID: t.ID, Kind: r.Kind, Pickup: r.Pickup, Dropoff: r.Dropoff, DeliverBy: r.DeliverBy})
	if stop := revision.Broken; stop != nil {
		detail := fmt.Sprintf("the %s of another trip in this car would be %d s later than promised", stop.Type, (revision.LateMs+999)/1000)
		return &dispatch.Refusal{Code: dispatch.BreaksPromise, Detail: detail}, nil
	}
	c.PlanVersion, c.Promise, c.Estimate = d.PlanVersion, revision.Promise, revision.Estimate
	return nil, nil
}

// serveEdit proposes, waits for the answer to a proposal, and then for the homes.
func (s *Service) serveEdit(ctx context.Context, l leader, e dispatch.Edit) (dispatch.Result, error) {
	result, err := l.propose(ctx, dispatch.Command{Edit: &e})
	if err != nil || result.Refusal != nil {
		return result, err
	}
	if result.Trip.Proposal != nil {
		if result.Trip, err = l.AwaitTrip(l.waitCtx, e.TripID, func(t *dispatch.Trip) bool { return t.Proposal == nil }); err != nil {
			return result, err
		}
	}
	homes := []int{s.home(e.Request.RiderID)}
	if driverID := result.Trip.Attempt.DriverID; driverID != "" {
		homes = append(homes, s.home(driverID))
	}
	l.AwaitDelivery(l.waitCtx, homes...)
	return result, nil
}
