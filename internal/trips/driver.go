package trips

import (
	"cmp"
	"context"

	"github.com/hailring/hailring/dispatch"
)

// SetDriverStatus takes a driver offline, or makes it available. Going offline
// withdraws an open offer; on a trip, it shows when the trip ends. The key is
// the client's optional Idempotency-Key.
func (s *Service) SetDriverStatus(ctx context.Context, driverID string, status dispatch.DriverStatus, key string) (*dispatch.Driver, error) {
	if err := cmp.Or(checkID("driver id", driverID), checkKey(key)); err != nil {
		return nil, err
	}
	if status != dispatch.DriverAvailable && status != dispatch.DriverOffline {
		return nil, invalid("status must be available or offline, not %.64q", status)
	}
	shift := dispatch.Shift{DriverID: driverID, Offline: status == dispatch.DriverOffline, Token: tokenFor(key, string(status))}
	return s.shift.Call(ctx, s.home(driverID), shift)
}

func (s *Service) serveShift(ctx context.Context, home leader, shift dispatch.Shift) (*dispatch.Driver, error) {
	result, err := home.propose(ctx, dispatch.Command{Shift: &shift})
	if err != nil {
		return nil, err
	}
	for _, hold := range result.Driver.Holds {
		if id, err := s.parse(hold.TripID); err == nil && hold.Withdrawn {
			home.AwaitDelivery(home.patience, id.Partition)
		}
	}
	return result.Driver, nil
}

// Driver reads a driver's durable record. It is nil for a driver who has never
// had an offer or set a status.
func (s *Service) Driver(ctx context.Context, driverID string) (*dispatch.Driver, error) {
	if err := checkID("driver id", driverID); err != nil {
		return nil, err
	}
	return s.driver.Call(ctx, s.home(driverID), driverID)
}

func (s *Service) serveDriver(ctx context.Context, home leader, driverID string) (*dispatch.Driver, error) {
	if err := home.barrier(ctx); err != nil {
		return nil, err
	}
	return home.Driver(driverID)
}
