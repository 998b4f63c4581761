package trips

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
)

// PutVehicle makes or replaces a vehicle, and waits, briefly, until its driver's
// home has heard. The key is the client's optional Idempotency-Key.
func (s *Service) PutVehicle(ctx context.Context, v dispatch.Vehicle, key string) (*dispatch.Registration, error) {
	if err := cmp.Or(checkVehicle(v), checkKey(key)); err != nil {
		return nil, err
	}
	v.Tags = slices.Compact(slices.Sorted(slices.Values(v.Tags)))
	token := tokenFor(key, strconv.Itoa(v.Seats), strings.Join(v.Tags, ","))
	return s.register.Call(ctx, s.home(v.ID), dispatch.Register{Vehicle: v, Token: token})
}

func (s *Service) serveRegister(ctx context.Context, home leader, r dispatch.Register) (*dispatch.Registration, error) {
	result, err := home.propose(ctx, dispatch.Command{Register: &r})
	if err != nil {
		return nil, err
	}
	if driverID := result.Registration.DriverID; driverID != "" {
		home.AwaitDelivery(home.waitCtx, s.home(driverID))
	}
	return result.Registration, nil
}

// Vehicle reads a vehicle's record.
func (s *Service) Vehicle(ctx context.Context, id string) (*dispatch.Registration, error) {
	if err := checkID("vehicle id", id); err != nil {
		return nil, err
	}
	r, err := s.vehicle.Call(ctx, s.home(id), id)
	if err == nil && r == nil {
		err = fault.New(fault.NotFound, string(dispatch.VehicleNotFound), "there is no vehicle %q", id)
	}
	return r, err
}

func checkVehicle(v dispatch.Vehicle) error {
	switch {
	case v.Seats < 1 || v.Seats > maxSeats:
		return invalid("seats must be from 1 to %d, not %d", maxSeats, v.Seats)
	case len(v.Tags) > MaxTags:
		return invalid("tags may list at most %d tags, not %d", MaxTags, len(v.Tags))
	}
	for _, tag := range v.Tags {
		if strings.Contains(tag, ",") {
			return invalid("a tag must not contain a comma, as %.64q does", tag)
		}
		if err := checkID("each tag", tag); err != nil {
			return err
		}
	}
	return checkID("vehicle id", v.ID)
}

// handover asks a driver's home whether the driver has given up a vehicle.
type handover struct {
	DriverID  string `cbor:"1,keyasint"`
	VehicleID string `cbor:"2,keyasint"`
}

// handedOver reports whether a vehicle that was just found taken is worth
// claiming again. Its driver may have given it up, and been told so, while the
// message that frees it was still on its way.
func (s *Service) handedOver(ctx context.Context, vehicleID string) bool {
	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	r, err := s.Vehicle(ctx, vehicleID)
	if err != nil || r.DriverID == "" {
		return err == nil
	}
	givenUp, err := s.handover.Call(ctx, s.home(r.DriverID), handover{r.DriverID, vehicleID})
	return err == nil && givenUp
}

func (s *Service) serveHandover(_ context.Context, home leader, h handover) (givenUp bool, err error) {
	d, err := home.AwaitDriver(home.waitCtx, h.DriverID, func(d *dispatch.Driver) bool {
		return d.Claiming() != h.VehicleID && !withdrawing(d)
	})
	if err != nil || d.VehicleID() == h.VehicleID {
		return false, err
	}
	return home.AwaitDelivery(home.waitCtx, s.home(h.VehicleID)), nil
}
