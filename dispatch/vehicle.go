package dispatch

import "slices"

// Vehicle is a car, as drivers and trips carry it.
type Vehicle struct {
	ID    string   `cbor:"1,keyasint"`
	Seats int      `cbor:"2,keyasint"`
	Tags  []string `cbor:"3,keyasint,omitempty"` // sorted, each once
}

// Seats is how many riders fit in the driver's car.
func (d *Driver) Seats() int {
	if d == nil || d.Vehicle == nil {
		return DefaultSeats
	}
	return d.Vehicle.Seats
}

// Tags lists the tags of the driver's car, sorted. Do not change the slice.
func (d *Driver) Tags() []string {
	if d == nil || d.Vehicle == nil {
		return nil
	}
	return d.Vehicle.Tags
}

// Fits reports whether the driver's car has the seats and the tags.
func (d *Driver) Fits(seats int, requires []string) bool {
	tags := d.Tags()
	return seats <= d.Seats() && !slices.ContainsFunc(requires, func(tag string) bool { return !slices.Contains(tags, tag) })
}
