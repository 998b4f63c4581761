package partition

import (
	"context"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// driven is a driver's vehicle, stored apart from the driver. Heartbeats need no
// more than this of a free driver, so no more is loaded and kept in memory.
type driven struct {
	DriverID string            `cbor:"1,keyasint"`
	Vehicle  *dispatch.Vehicle `cbor:"2,keyasint"`
}

// Vehicle is a driver's vehicle as this replica knows it, or nil. It reads only memory.
func (s *Set) Vehicle(partition int, driverID string) *dispatch.Vehicle {
	m := s.machines[partition].Load()
	if m == nil {
		return nil
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.driven[driverID]
}

// Registration is the vehicle's record as this replica knows it, or nil.
func (m *Machine) Registration(vehicleID string) (*dispatch.Registration, error) {
	r, err := read[dispatch.Registration](m.disk, key(keyVehicle, vehicleID))
	return r, m.readError(err)
}

// AwaitDriver returns the driver's record, which may be nil, once ready says so,
// or as it is when ctx ends.
func (m *Machine) AwaitDriver(ctx context.Context, id string, ready func(*dispatch.Driver) bool) (*dispatch.Driver, error) {
	for {
		changed := m.driversChanged.next()
		d, err := m.Driver(id)
		if err != nil || ready(d) {
			return d, err
		}
		select {
		case <-changed:
		case <-m.closed:
			return nil, ErrClosed
		case <-ctx.Done():
			return d, nil
		}
	}
}

func (d *draft) Registration(vehicleID string) *dispatch.Registration {
	if r := d.vehicles[vehicleID]; r != nil {
		return r
	}
	return fetch[dispatch.Registration](d, key(keyVehicle, vehicleID))
}

func (d *draft) PutRegistration(r *dispatch.Registration) { d.vehicles[r.ID] = r }

func (d *draft) flushVehicles(w replica.Writer) {
	for id, r := range d.vehicles {
		w.Set(key(keyVehicle, id), wire.Marshal(r))
	}
	for id, driver := range d.drivers {
		switch {
		case driver.Vehicle.Equal(d.machine.driven[id]):
		case driver.Vehicle == nil:
			w.Delete(key(keyDriven, id))
		default:
			w.Set(key(keyDriven, id), wire.Marshal(driven{id, driver.Vehicle}))
		}
	}
}

// publishVehicles needs mu.
func (m *Machine) publishVehicles() {
	for id, driver := range m.draft.drivers {
		if driver.Vehicle == nil {
			delete(m.driven, id)
		} else {
			m.driven[id] = driver.Vehicle
		}
	}
}

func (m *Machine) loadVehicles() error {
	return readAll(m.disk, keyDriven, func(d *driven) { m.driven[d.DriverID] = d.Vehicle })
}
