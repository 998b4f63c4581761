package trips

import (
	"context"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/currency"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/service/pricing"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/trail"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// approachTimeout keeps a driver's unreachable home from holding up the end of a trip.
	approachTimeout = 2 * time.Second
	// No car averages more than topSpeedMps along a straight line, unless
	// speed_kmh says that cars are that fast: then speedMargin times that.
	topSpeedMps = 45
	speedMargin = 3
)

// proposeAct adds to an action what only the leader knows: when it happened, and what it costs.
func (s *Service) proposeAct(ctx context.Context, l leader, a dispatch.Act) (dispatch.Result, error) {
	leading := l.host.Status(l.id)
	t, err := l.tripFor(ctx, &a)
	if err != nil {
		return dispatch.Result{}, err
	}
	if l.version >= dispatch.Version2 {
		a.Bill = &dispatch.Bill{} // stale, should the trip turn out to be further on than it is here
	}
	if t == nil || a.By == dispatch.ByDriver && t.DriverID != a.DriverID {
		return l.propose(ctx, dispatch.Command{Act: &a})
	}
	e, err := s.evidence(ctx, l, t, &a)
	if err != nil {
		return dispatch.Result{}, err
	}
	var tail partition.Stretch
	driven := a.EndsDrive(t)
	if driven {
		if s.config.Roads != nil && t.Terms != nil { // a fare is final, so it waits for the map
			if err := s.config.Roads.AwaitLoaded(ctx); err != nil {
				return dispatch.Result{}, err
			}
		}
		if e.Trail, tail, err = s.config.Trails.Read(ctx, l.Machine, t); err != nil {
			return dispatch.Result{}, err
		}
		// If the term is the same and the command commits, no other leader has stored points meanwhile.
		if leading == nil || !leading.Leading || leading != l.host.Status(l.id) {
			return dispatch.Result{}, &replica.NotLeaderError{Partition: l.id}
		}
		e.Ruler = s.config.Roads.Maps().Ruler(e.Trail)
	}
	e.Now = s.config.Host.Now().UnixMilli()
	e.ClockJumped = s.clockJumped(t, e)
	switch ride, started := t.Ride(e.Trail, e.Now); {
	case a.Action == dispatch.Start && t.Terms != nil:
		a.Factor, a.WaitedMs = t.Terms.FactorAt(e.Local(e.Now)), a.Waited(t, e)
	case a.Bill != nil:
		a.Bill = a.Judge(t, e)
	case started && a.Action == dispatch.Complete && a.By == dispatch.ByDriver:
		a.Reading = new(ride.Meter(e.Trail))
	}
	command := dispatch.Command{At: e.Now, Act: &a}
	var stretches []partition.Stretch
	if len(tail.Points) > 0 {
		stretches = append(stretches, tail)
	}
	result, err := l.propose(ctx, command, stretches...)
	if driven && err == nil && result.Refusal == nil {
		ride, _ := result.Trip.Ride(e.Trail, e.Now)
		s.config.Learner.Note(roads.Completed{Ride: ride, Trail: e.Trail, Direct: (t.Kind == dispatch.Ride || e.Alone) && len(t.Stops) == 0})
	}
	return result, err
}

func (s *Service) clockJumped(t *dispatch.Trip, e dispatch.Evidence) bool {
	var seen []time.Time
	for _, fix := range slices.Concat(e.Approach, e.Trail) {
		seen = append(seen, time.UnixMilli(fix.At))
	}
	slices.SortFunc(seen, time.Time.Compare)
	return s.config.Host.JumpedSince(time.UnixMilli(t.History[len(t.History)-1].Received()), seen...)
}

// tripFor gives the open trip that an action is for, or nil.
func (l leader) tripFor(ctx context.Context, a *dispatch.Act) (*dispatch.Trip, error) {
	t := l.OpenTrip(a.TripID)
	if t != nil && a.Fits(t) {
		return t, nil
	}
	// This node may be a new leader that has not applied the last action yet, or a deposed one.
	err := l.host.Barrier(ctx, l.id)
	return l.OpenTrip(a.TripID), err
}

// evidence gathers all but the trail, and puts the action's time on the cluster's clock.
func (s *Service) evidence(ctx context.Context, l leader, t *dispatch.Trip, a *dispatch.Act) (e dispatch.Evidence, err error) {
	if t.Terms != nil {
		if e.Local, err = pricing.Clock(t.Terms.Schedule); err != nil {
			return e, err
		}
	}
	judged := l.version >= dispatch.Version2 && (a.MayCharge(t) || a.EndsPaidWait(t))
	if !judged && a.PhoneAt == 0 {
		return e, nil
	}
	approach, err := s.approach(ctx, t.DriverID)
	if err != nil && a.PhoneAt != 0 { // a retry loses nothing, since it says when it happened
		return e, fault.New(fault.Unavailable, "unavailable", "the nodes that know the driver's clock did not answer in time; the request is safe to send again")
	}
	if a.PhoneAt != 0 {
		a.At, a.PhoneAt = max(1, a.PhoneAt+approach.ClockOffsetMs), 0
	}
	if !judged {
		return e, nil
	}
	e.Approach, e.SilentMs, e.Step, e.Zones = approach.Fixes, approach.SilentMs, currency.Step(t.Terms.Currency), s.config.Pricing.Zones
	e.TopSpeedMps = max(topSpeedMps, speedMargin*s.config.Settings().SpeedKmh/3.6)
	if t.Kind == dispatch.Delivery && a.EndsDrive(t) && err == nil {
		e.Alone = s.rodeAlone(ctx, t)
	}
	if t.Terms.Rules != nil {
		return e, s.config.Pricing.Fences.AwaitLoaded(ctx)
	}
	return e, nil
}

func (s *Service) approach(ctx context.Context, driverID string) (trail.Approach, error) {
	ctx, cancel := context.WithTimeout(ctx, approachTimeout)
	defer cancel()
	return s.config.Trails.Approach(ctx, driverID)
}

// rodeAlone is false if the driver's home cannot say, so that nobody pays for another's detour.
func (s *Service) rodeAlone(ctx context.Context, t *dispatch.Trip) bool {
	ctx, cancel := context.WithTimeout(ctx, approachTimeout)
	defer cancel()
	d, _ := s.driver.Call(ctx, s.home(t.DriverID), t.DriverID)
	h := d.Hold(t.ID)
	return h != nil && h.Alone
}

// terms gives the prices for a booking, or nil if no tariff covers it. It then
// also says whether the booking needs one.
func (s *Service) terms(r dispatch.Request, now time.Time) (terms *fare.Terms, needed bool, err error) {
	if s.config.Pricing == nil {
		return nil, false, nil
	}
	terms, err = s.config.Pricing.Terms(r, time.UnixMilli(max(now.UnixMilli(), r.NotBefore())))
	return terms, r.Card != nil || r.OnAccount || len(s.config.Pricing.List()) > 0, err
}
