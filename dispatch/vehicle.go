package dispatch

import "slices"

// Vehicle is a car, as drivers and trips carry it.
type Vehicle struct {
	ID    string   `cbor:"1,keyasint"`
	Seats int      `cbor:"2,keyasint"`
	Tags  []string `cbor:"3,keyasint,omitempty"` // sorted, each once
	// The rest is how a rider knows the car. It counts from Version2.
	Plate  string `cbor:"150,keyasint,omitempty"`
	Make   string `cbor:"151,keyasint,omitempty"`
	Model  string `cbor:"152,keyasint,omitempty"`
	Colour string `cbor:"153,keyasint,omitempty"`
}

// Description is the plate, make, model and colour.
func (v *Vehicle) Description() [4]string { return [...]string{v.Plate, v.Make, v.Model, v.Colour} }

// Equal reports whether two vehicles, which may be nil, are alike in every field.
func (v *Vehicle) Equal(other *Vehicle) bool {
	if v == nil || other == nil {
		return v == other
	}
	return v.ID == other.ID && v.Seats == other.Seats && slices.Equal(v.Tags, other.Tags) && v.Description() == other.Description()
}

// Registration is the durable record at a vehicle's home.
type Registration struct {
	Vehicle `cbor:"1,keyasint"`
	// DriverID is who has the vehicle, by the claim numbered Claim. Only that
	// driver's msgUnclaim empties it.
	DriverID string `cbor:"2,keyasint,omitempty"`
	Claim    uint64 `cbor:"3,keyasint,omitempty"`
	// Done holds the latest requests that set or deleted the Vehicle, and Denied the deletions that were refused.
	Done   []Token `cbor:"4,keyasint,omitempty"`
	Denied []Token `cbor:"150,keyasint,omitempty"`
	// Deleted says that only the id and the requests are left, so that a late copy of one changes nothing.
	Deleted bool `cbor:"151,keyasint,omitempty"`
}

// Register makes or edits a vehicle, at the vehicle's home.
type Register struct {
	Vehicle Vehicle `cbor:"1,keyasint"`
	Token   Token   `cbor:"2,keyasint"`
}

// noVehicle stands in for the car of a driver who has none on record.
var noVehicle = Vehicle{Seats: DefaultSeats}

func (d *Driver) vehicle() *Vehicle {
	if d == nil || d.Vehicle == nil {
		return &noVehicle
	}
	return d.Vehicle
}

// Seats is how many riders fit in the driver's car.
func (d *Driver) Seats() int { return d.vehicle().Seats }

// Tags lists the tags of the driver's car, sorted. Do not change the slice.
func (d *Driver) Tags() []string { return d.vehicle().Tags }

// VehicleID is empty for a driver with no vehicle.
func (d *Driver) VehicleID() string { return d.vehicle().ID }

// Fits reports whether the driver's car has the seats and the tags for one more
// trip. Nothing fits while a Refit waits, or it could wait for ever.
func (d *Driver) Fits(seats int, requires []string) bool {
	return (d == nil || d.Refit == nil) && seats <= d.Seats() && hasAll(d.Tags(), requires)
}

func hasAll(tags, required []string) bool {
	return !slices.ContainsFunc(required, func(tag string) bool { return !slices.Contains(tags, tag) })
}

func (s *step) register(c *Register) Result {
	r := *copyOr(s.Registration(c.Vehicle.ID), Registration{})
	if slices.Contains(r.Done, c.Token) {
		return Result{Registration: &r}
	}
	if r.DriverID != "" && !r.Equal(&c.Vehicle) {
		s.send(Message{Type: msgRefit, DriverID: r.DriverID, Claim: r.Claim, Vehicle: new(c.Vehicle)})
	}
	r.Vehicle, r.Done, r.Deleted = c.Vehicle, remember(r.Done, c.Token), false
	s.PutRegistration(&r)
	return Result{Registration: &r}
}

// grant answers a claim at the vehicle's home.
func (s *step) grant(m *Message) {
	answer := Message{Type: msgVerdict, DriverID: m.DriverID, Claim: m.Claim}
	switch stored := s.Registration(m.VehicleID); {
	case !stored.Exists():
		answer.Code = VehicleNotFound
	case stored.DriverID != "":
		answer.Code = VehicleTaken
	default:
		r := *stored
		r.DriverID, r.Claim = m.DriverID, m.Claim
		s.PutRegistration(&r)
		answer.Vehicle = new(r.Vehicle)
	}
	s.send(answer)
}

func (s *step) unclaim(m *Message) {
	if stored := s.Registration(m.VehicleID); stored != nil && stored.DriverID == m.DriverID && stored.Claim == m.Claim {
		r := *stored
		r.DriverID, r.Claim = "", 0
		s.PutRegistration(&r)
	}
}

func (s *step) refit(m *Message) {
	if d := s.editDriver(m.DriverID); d.Vehicle != nil && d.Claims.Held == m.Claim {
		// Not putPlan: a fresh ChangedAt would show a silent driver as available.
		d.Refit = m.Vehicle
		d.PlanVersion++
		s.settleVehicle(d)
		s.keepResidence(d)
		s.PutDriver(d)
	}
}

// settleVehicle does what had to wait for the driver's trips.
func (s *step) settleVehicle(d *Driver) {
	if d.Refit != nil && !d.reserved() && d.canTake(d.Refit) {
		d.Vehicle, d.Refit = d.Refit, nil
	}
	if d.Offline && len(d.Holds) == 0 {
		s.returnVehicle(d)
	}
}

// canTake reports whether the driver's trips fit an edited vehicle, in whatever
// order their stops come.
func (d *Driver) canTake(edited *Vehicle) bool {
	seats := 0
	for _, h := range d.Holds {
		if !hasAll(edited.Tags, h.Requires) {
			return false
		}
		seats += h.Seats
	}
	return edited.Seats >= min(seats, d.Seats())
}
