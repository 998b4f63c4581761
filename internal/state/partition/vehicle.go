package partition

import (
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

func (d *draft) flushDriven(w replica.Writer) {
	for id, driver := range d.drivers.changed {
		switch {
		case driver.Vehicle.Equal(d.machine.driven[id]):
		case driver.Vehicle == nil:
			w.Delete(key(keyDriven, id))
		default:
			w.Set(key(keyDriven, id), wire.Marshal(driven{id, driver.Vehicle}))
		}
	}
}

func (m *Machine) publishDriven() {
	for id, driver := range m.drivers.changed {
		if driver.Vehicle == nil {
			delete(m.driven, id)
		} else {
			m.driven[id] = driver.Vehicle
		}
	}
}

func (m *Machine) loadDriven() error {
	return readAll(m.disk, keyDriven, func(d *driven) { m.driven[d.DriverID] = d.Vehicle })
}
