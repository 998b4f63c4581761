package positions

import (
	"slices"
	"strings"

	"github.com/hailring/hailring/dispatch"
)

// The status is the part of a record that comes from the driver's durable
// record: all that a search needs in order to choose among drivers.

// driverState is what a home's memory holds of a driver. Either may be nil, and a
// free driver can have a vehicle and no record.
type driverState struct {
	driver  *dispatch.Driver
	vehicle *dispatch.Vehicle
	// sameVehicle says that vehicle was not read: the position record is right about it.
	sameVehicle bool
}

func (t *Tracker) driverStateOf(partition int, id string) driverState {
	if driver := t.config.Drivers(partition, id); driver != nil {
		return driverState{driver: driver, vehicle: driver.Vehicle}
	}
	if t.config.Vehicles == nil {
		return driverState{}
	}
	return driverState{vehicle: t.config.Vehicles(partition, id)}
}

// driverStateInBatch spares a batch the cache misses of reading each free
// driver's vehicle. Once this leader has stamped a record, publishStatus keeps it right.
func (t *Tracker) driverStateInBatch(partition int, id string) driverState {
	if driver := t.config.Drivers(partition, id); driver != nil {
		return driverState{driver: driver, vehicle: driver.Vehicle}
	}
	return driverState{sameVehicle: true}
}

// record is the state as a reply carries it.
func (s driverState) record(id string) *dispatch.Driver {
	if s.driver == nil && s.vehicle != nil {
		return &dispatch.Driver{ID: id, Vehicle: s.vehicle}
	}
	return s.driver
}

func (s *state) takeStatus(from *state) {
	s.stamp, s.planVersion, s.seats, s.tags = from.stamp, from.planVersion, from.seats, from.tags
	s.flags = s.flags&^statusFlags | from.flags&statusFlags
}

// setStatus needs mu.
func (t *Tracker) setStatus(s *state, of driverState) {
	s.planVersion, s.flags = 0, s.flags&^classFlags|classOf(of.driver)
	if of.driver != nil {
		s.planVersion = uint32(of.driver.PlanVersion)
	}
	if of.sameVehicle {
		return
	}
	if of.vehicle == nil {
		s.seats, s.tags = 0, 0
		return
	}
	s.seats = uint8(of.vehicle.Seats)
	if !slices.Equal(t.tagSets.tags(s.tags), of.vehicle.Tags) {
		s.tags = t.tagSets.intern(strings.Join(of.vehicle.Tags, ","))
	}
}

func (t *Tracker) hasStatus(s *state, of driverState) bool {
	current := *s
	t.setStatus(&current, of)
	return current.flags == s.flags && current.planVersion == s.planVersion && current.seats == s.seats && current.tags == s.tags
}

func classOf(d *dispatch.Driver) flags {
	if d.Available() {
		return available
	}
	if d.OffDuty() || d.Refit != nil || d.Hailed() {
		return 0
	}
	class := pooling | delivering
	for i := range d.Holds {
		h := &d.Holds[i]
		if h.Stage == dispatch.Offered {
			return 0
		}
		if h.Kind != dispatch.Pool {
			class &^= pooling
		}
		if h.Kind != dispatch.Delivery {
			class &^= delivering
		}
	}
	if len(d.Holds) == 1 && d.Holds[0].Stage == dispatch.InProgress {
		class |= finishing
	}
	return class
}

func (s *state) seatCount() int {
	if s.seats == 0 {
		return dispatch.DefaultSeats
	}
	return int(s.seats)
}

// filter is the part of a Query that chooses by status.
type filter struct {
	Sharing  Sharing  `cbor:"1,keyasint,omitempty"`
	OnlyBusy bool     `cbor:"2,keyasint,omitempty"`
	Seats    int      `cbor:"3,keyasint,omitempty"`
	Requires []string `cbor:"4,keyasint,omitempty"`
	Paused   bool     `cbor:"5,keyasint,omitempty"`
}

// accept makes the index's test for a filter. Calling it needs mu.
func (t *Tracker) accept(f filter) func(*state) bool {
	classes := flags(f.Sharing<<sharingShift) & classFlags
	if !f.OnlyBusy {
		classes |= available
	}
	return func(s *state) bool {
		return s.flags&classes != 0 && (f.Paused || s.flags&paused == 0) && s.seatCount() >= f.Seats && t.tagSets.hasAll(s.tags, f.Requires)
	}
}
