package dispatch

import "slices"

// The refusals that come from a profile.
const (
	NoDefaultCard     Code = "no_default_card"
	VehicleNotAllowed Code = "vehicle_not_allowed"
)

// IsDefault reports whether a request's card, which may be nil, is the zero one that asks for
// the rider's default. The request is hashed with it, so a retry outlives a change of the profile.
func (c *Card) IsDefault() bool { return c != nil && *c == Card{} }

// chargeable gives the card that a request means. The default is nil if the rider has none.
func chargeable(asked, byDefault *Card) (*Card, *Refusal) {
	switch {
	case !asked.IsDefault():
		return asked, nil
	case byDefault == nil:
		return nil, refuse(NoDefaultCard, "the rider's profile has no card: a backend can set one, or name one in the request")
	}
	return byDefault, nil
}

func (s *step) mayDrive(driverID, vehicleID string) bool {
	p := s.Profile(Person{ByDriver, driverID})
	return p == nil || p.Vehicles.Value == nil || slices.Contains(p.Vehicles.Value, vehicleID)
}
