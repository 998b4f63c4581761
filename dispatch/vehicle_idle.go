package dispatch

// Vacate ends the shift of a driver who has long been silent, which frees the vehicle.
// Left on shift without it, the driver would come back to offers for the wrong car.
type Vacate struct {
	DriverID string `cbor:"1,keyasint"`
	// ChangedAt is that of the record that was judged.
	ChangedAt int64 `cbor:"2,keyasint"`
}

func (s *step) vacate(v *Vacate) Result {
	if d := s.Driver(v.DriverID); d == nil || d.Vehicle == nil || len(d.Holds) > 0 || d.Claiming() != "" || d.ChangedAt != v.ChangedAt {
		return Result{Refusal: refuse(WrongState, "the driver is no longer idle")}
	}
	return s.shift(&Shift{DriverID: v.DriverID, Offline: true})
}
