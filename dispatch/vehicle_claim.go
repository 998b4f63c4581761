package dispatch

import "slices"

// A driver gets a vehicle as a trip gets a driver:
//
//	driver's home                vehicle's home
//	Shift ------- Claim ------>  taken, if free
//	has it <----- Verdict -----
//	       <----- Refit -------  Register
//	offline ----- Unclaim ---->  free
//
// A driver has a vehicle only after the Verdict, and whatever ends a claim sends
// its Unclaim in the same commit. So no vehicle has two drivers, and none stays
// taken by a driver who does not have it.

// The codes with which a Shift is refused, besides WrongState.
const (
	VehicleNotFound Code = "vehicle_not_found"
	VehicleTaken    Code = "vehicle_taken"
	// Superseded means that a later Shift came before the vehicle's home answered.
	Superseded Code = "superseded"
	// ClaimPending is not final: ask Shift.Verdict as the driver's record changes.
	ClaimPending Code = "claim_pending"
)

// claims is a driver's dealings with the homes of vehicles.
type claims struct {
	// Latest numbers the driver's claims, from 1. Held is the one that won the Vehicle.
	Latest uint64 `cbor:"1,keyasint,omitempty"`
	Held   uint64 `cbor:"2,keyasint,omitempty"`
	// Waiting holds the requests, all for one vehicle, that await the latest claim's answer.
	Waiting []Shift `cbor:"3,keyasint,omitempty"`
	// Denied holds the latest requests that were refused.
	Denied []denial `cbor:"4,keyasint,omitempty"`
}

// denial is how one call was refused.
type denial struct {
	Call Token `cbor:"1,keyasint"`
	Code Code  `cbor:"2,keyasint"`
}

// Claiming is the vehicle whose home has yet to answer the driver, or "".
func (d *Driver) Claiming() string {
	if d == nil || d.Claims == nil || len(d.Claims.Waiting) == 0 {
		return ""
	}
	return d.Claims.Waiting[0].VehicleID
}

// Verdict says what became of a Shift that has been applied: nil if it took
// effect, and ClaimPending if the record does not tell yet.
func (c *Shift) Verdict(d *Driver) *Refusal {
	if d != nil && slices.Contains(d.Done, c.Token) {
		return nil
	}
	switch code := c.denial(d); code {
	case "":
		return refuse(ClaimPending, "vehicle %q has not answered yet", c.VehicleID)
	case VehicleNotFound:
		return refuse(code, "vehicle_id names no vehicle: %q is not registered", c.VehicleID)
	case VehicleTaken:
		return refuse(code, "another driver is on shift in vehicle %q", c.VehicleID)
	case VehicleNotAllowed:
		return refuse(code, "vehicle %q is not among the vehicles in the driver's profile", c.VehicleID)
	case Superseded:
		return refuse(code, "a later request for this driver came before vehicle %q was claimed", c.VehicleID)
	default:
		return refuse(code, "a driver cannot change vehicle during a trip or an open offer")
	}
}

func (c *Shift) denial(d *Driver) Code {
	if d != nil && d.Claims != nil {
		for _, denied := range d.Claims.Denied {
			if denied.Call == c.Call {
				return denied.Code
			}
		}
	}
	return ""
}

// shiftVehicle is the vehicle's part of a Shift that is not Done. It returns nil
// if the driver needs no other vehicle, so that the Shift can go ahead.
func (s *step) shiftVehicle(d *Driver, c *Shift) *Refusal {
	switch {
	case c.VehicleID == "" && !c.Offline:
		return nil
	case !c.Offline && c.denial(d) != "":
		return c.Verdict(d)
	case !c.Offline && !s.mayDrive(d.ID, c.VehicleID):
		d.editClaims().deny(c, VehicleNotAllowed)
	case c.Offline || c.VehicleID == d.VehicleID():
		s.abandonClaim(d, Superseded)
		return nil
	case len(d.Holds) > 0:
		d.editClaims().deny(c, WrongState)
	default:
		s.claim(d, c)
	}
	s.PutDriver(d)
	return c.Verdict(d)
}

func (s *step) claim(d *Driver, c *Shift) {
	if d.Claiming() != c.VehicleID {
		s.abandonClaim(d, Superseded)
		d.editClaims().Latest++
		s.send(Message{Type: msgClaim, VehicleID: c.VehicleID, DriverID: d.ID, Claim: d.Claims.Latest})
	}
	if !slices.Contains(d.Claims.Waiting, *c) {
		d.editClaims().Waiting = keepNewest(d.Claims.Waiting, *c, maxTokens)
	}
}

// claimAnswered takes a Verdict. One for an abandoned claim needs no reply: the
// Unclaim was sent then, and follows the Claim.
func (s *step) claimAnswered(m *Message) {
	d := s.editDriver(m.DriverID)
	switch {
	case d.Claiming() == "" || d.Claims.Latest != m.Claim:
	case m.Vehicle == nil:
		d.editClaims().denyWaiting(m.Code)
		s.PutDriver(d)
	case len(d.Holds) > 0: // an offer, made for the present car, came first
		s.abandonClaim(d, WrongState)
		s.PutDriver(d)
	default:
		s.returnVehicle(d)
		own := d.editClaims()
		for _, c := range own.Waiting {
			d.Done = remember(d.Done, c.Token)
		}
		d.Vehicle, d.Offline, own.Held, own.Waiting = m.Vehicle, false, m.Claim, nil
		s.putPlan(d)
	}
}

func (s *step) abandonClaim(d *Driver, why Code) {
	if vehicleID := d.Claiming(); vehicleID != "" {
		s.send(Message{Type: msgUnclaim, VehicleID: vehicleID, DriverID: d.ID, Claim: d.Claims.Latest})
		d.editClaims().denyWaiting(why)
	}
}

func (s *step) returnVehicle(d *Driver) {
	if d.Vehicle != nil {
		s.send(Message{Type: msgUnclaim, VehicleID: d.Vehicle.ID, DriverID: d.ID, Claim: d.Claims.Held})
		d.Vehicle, d.Refit = nil, nil
	}
}

// editClaims gives the driver a copy whose fields may be set.
func (d *Driver) editClaims() *claims {
	d.Claims = copyOr(d.Claims, claims{})
	return d.Claims
}

func (c *claims) deny(request *Shift, why Code) {
	c.Denied = keepNewest(c.Denied, denial{request.Call, why}, maxTokens)
}

func (c *claims) denyWaiting(why Code) {
	for i := range c.Waiting {
		c.deny(&c.Waiting[i], why)
	}
	c.Waiting = nil
}
