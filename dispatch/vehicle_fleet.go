package dispatch

import "slices"

// Import registers many vehicles, whose homes may be any partitions. Its one commit
// puts a message for each in the outbox, and no home can refuse one. So either no
// vehicle is registered or, whatever fails meanwhile, all of them will be.
type Import struct {
	Vehicles []Vehicle `cbor:"1,keyasint"`
	// Token is remembered by each vehicle, so that a copy undoes no later edit.
	Token Token `cbor:"2,keyasint"`
}

// Unregister deletes a vehicle that no driver has, at the vehicle's home.
type Unregister struct {
	VehicleID string `cbor:"1,keyasint"`
	// Token and Call are as an Act's.
	Token Token `cbor:"2,keyasint"`
	Call  Token `cbor:"3,keyasint"`
}

// Exists is false for nil, and for what a deletion leaves.
func (r *Registration) Exists() bool { return r != nil && !r.Deleted }

// Irreplaceable reports whether the message holds something that no record does,
// so that a recovery must deliver it before it empties the outbox.
func (m Message) Irreplaceable() bool { return m.Type == MsgCreate || m.Type == msgRegister }

func (s *step) importVehicles(c *Import) {
	for _, v := range c.Vehicles {
		s.send(Message{Type: msgRegister, VehicleID: v.ID, Register: &Register{Vehicle: v, Token: c.Token}})
	}
}

func (s *step) unregister(c *Unregister) Result {
	r := s.Registration(c.VehicleID)
	if r == nil {
		return Result{Refusal: refuse(VehicleNotFound, "there is no vehicle %q", c.VehicleID)}
	}
	var refusal *Refusal
	switch {
	case slices.Contains(r.Done, c.Token):
		return Result{}
	case r.Deleted:
		refusal = refuse(VehicleNotFound, "there is no vehicle %q", r.ID)
	case r.DriverID != "":
		refusal = refuse(VehicleTaken, "driver %q is on shift in vehicle %q; set the driver offline first", r.DriverID, r.ID)
	case slices.Contains(r.Denied, c.Call):
		refusal = refuse(VehicleTaken, "vehicle %q could not be deleted when this request arrived", r.ID)
	default:
		s.PutRegistration(&Registration{Vehicle: Vehicle{ID: r.ID}, Done: remember(r.Done, c.Token), Denied: r.Denied, Deleted: true})
		return Result{}
	}
	denied := *r
	denied.Denied = remember(r.Denied, c.Call)
	s.PutRegistration(&denied)
	return Result{Refusal: refusal}
}
