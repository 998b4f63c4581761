package trips

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// maxClaims bounds the tries at a vehicle that is changing hands.
	maxClaims = 3
	// handoverTimeout keeps the unreachable home of a vehicle's driver from
	// turning another driver's refusal into a timeout.
	handoverTimeout = 2 * time.Second
)

// SetShift takes a driver offline, or makes it available in a vehicle: the
// present one, if vehicleID is empty. Going offline withdraws an open offer and
// frees the vehicle; on a trip, it shows when the trip ends. The key is the
// client's optional Idempotency-Key.
func (s *Service) SetShift(ctx context.Context, driverID string, status dispatch.DriverStatus, vehicleID, key string) (*dispatch.Driver, error) {
	err := cmp.Or(checkID("driver id", driverID), checkKey(key))
	if err == nil && vehicleID != "" {
		err = checkID("vehicle_id", vehicleID)
	}
	if err != nil {
		return nil, err
	}
	if status != dispatch.DriverAvailable && status != dispatch.DriverOffline {
		return nil, fault.InvalidField("status must be available or offline, not %.64q", status)
	}
	if status == dispatch.DriverAvailable {
		var suspension *dispatch.Refusal
		if err := s.bar(ctx, &suspension, "", driverID); err != nil {
			return nil, err
		}
		if suspension != nil {
			return nil, refused(suspension)
		}
	}
	shift := dispatch.Shift{
		DriverID: driverID, Offline: status == dispatch.DriverOffline, VehicleID: vehicleID,
		Token: partition.TokenFor(key, string(status), vehicleID),
	}
	for claims := 1; ; claims++ {
		shift.Call = randomToken()
		result, err := s.shift.Call(ctx, s.home(driverID), shift)
		switch {
		case err != nil || result.Refusal == nil:
			return result.Driver, err
		case result.Refusal.Code == dispatch.ClaimPending:
			return nil, fault.New(fault.Unavailable, "unavailable", "the nodes that keep vehicle %q did not answer in time; the request is safe to send again", vehicleID)
		case result.Refusal.Code != dispatch.VehicleTaken || claims == maxClaims || !s.handedOver(ctx, vehicleID):
			return nil, refused(result.Refusal)
		}
	}
}

func (s *Service) serveShift(ctx context.Context, home leader, shift dispatch.Shift) (dispatch.Result, error) {
	before := s.config.Machines.Vehicle(home.id, shift.DriverID)
	result, err := home.propose(ctx, dispatch.Command{Shift: &shift})
	if err != nil || result.Refusal != nil && result.Refusal.Code != dispatch.ClaimPending {
		return result, err
	}
	d := result.Driver
	if result.Refusal != nil || withdrawing(d) {
		d, err = home.AwaitDriver(home.waitCtx, shift.DriverID, func(d *dispatch.Driver) bool {
			refusal := shift.Verdict(d)
			return (refusal == nil || refusal.Code != dispatch.ClaimPending) && !withdrawing(d)
		})
		if err != nil {
			return dispatch.Result{}, err
		}
	}
	if before != nil && before.ID != d.VehicleID() {
		home.AwaitDelivery(home.waitCtx, s.home(before.ID))
	}
	return dispatch.Result{Driver: d, Refusal: shift.Verdict(d)}, nil
}

// withdrawing reports whether a trip has yet to hear that its offer is withdrawn, and to answer.
func withdrawing(d *dispatch.Driver) bool {
	return d != nil && slices.ContainsFunc(d.Holds, func(h dispatch.Hold) bool { return h.Withdrawn })
}

// Driver reads a driver's durable record. It is nil for a driver who has never
// had an offer or set a status.
func (s *Service) Driver(ctx context.Context, driverID string) (*dispatch.Driver, error) {
	if err := checkID("driver id", driverID); err != nil {
		return nil, err
	}
	return s.driver.Call(ctx, s.home(driverID), driverID)
}
