package trips

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

// PutVehicle makes or replaces a vehicle, and waits, briefly, until its driver's
// home has heard. The key is the client's optional Idempotency-Key.
func (s *Service) PutVehicle(ctx context.Context, v dispatch.Vehicle, key string) (*dispatch.Registration, error) {
	if err := cmp.Or(CheckVehicle(v), checkKey(key)); err != nil {
		return nil, err
	}
	v = withSortedTags(v)
	request := []string{strconv.Itoa(v.Seats), strings.Join(v.Tags, ",")}
	if description := v.Description(); description != [len(description)]string{} {
		if err := s.config.Machines.Require(dispatch.Version2, "a vehicle's plate, make, model or colour"); err != nil {
			return nil, err
		}
		request = append(request, description[:]...)
	}
	r, err := s.register.Call(ctx, s.home(v.ID), dispatch.Register{Vehicle: v, Token: partition.TokenFor(key, request...)})
	if err == nil && r.Deleted { // this is a retry, and the deletion came after the first try
		r = &dispatch.Registration{Vehicle: v}
	}
	return r, err
}

func withSortedTags(v dispatch.Vehicle) dispatch.Vehicle {
	v.Tags = slices.Compact(slices.Sorted(slices.Values(v.Tags)))
	return v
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
	if err == nil && !r.Exists() {
		err = fault.New(fault.NotFound, string(dispatch.VehicleNotFound), "there is no vehicle %q", id)
	}
	return r, err
}

// maxDescriptionRunes bounds each of a vehicle's plate, make, model and colour.
const maxDescriptionRunes = 64

// CheckVehicle says why a vehicle cannot be registered, or gives nil.
func CheckVehicle(v dispatch.Vehicle) error {
	switch {
	case v.Seats < 1 || v.Seats > maxSeats:
		return fault.InvalidField("seats must be from 1 to %d, not %d", maxSeats, v.Seats)
	case len(v.Tags) > MaxTags:
		return fault.InvalidField("tags may list at most %d tags, not %d", MaxTags, len(v.Tags))
	}
	for _, tag := range v.Tags {
		if strings.Contains(tag, ",") {
			return fault.InvalidField("a tag must not contain a comma, as %.64q does", tag)
		}
		if err := checkID("each tag", tag); err != nil {
			return err
		}
	}
	for i, text := range v.Description() {
		if !utf8.ValidString(text) || utf8.RuneCountInString(text) > maxDescriptionRunes || strings.ContainsFunc(text, unicode.IsControl) {
			return fault.InvalidField("%s must be one line of at most %d characters", [...]string{"plate", "make", "model", "colour"}[i], maxDescriptionRunes)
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
