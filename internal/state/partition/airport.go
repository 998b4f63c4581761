package partition

import (
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// queueChanges holds one airport's changed entries by driver; nil is a removal.
type queueChanges map[string]*dispatch.QueueEntry

// AirportQueue is the airport's queue as this replica knows it, first in first.
// Do not change the slice.
func (m *Machine) AirportQueue(airportID string) ([]dispatch.QueueEntry, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.airports[airportID], m.readError(nil)
}

// DriversInQueues lists the drivers of this home who have a place at any airport.
func (m *Machine) DriversInQueues() (drivers []*dispatch.Driver) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, d := range m.drivers.live {
		if d.QueuePlace.AirportID != "" {
			drivers = append(drivers, d)
		}
	}
	return drivers
}

func (d *draft) Enqueue(airportID string, e dispatch.QueueEntry) {
	d.queueChanges(airportID)[e.DriverID] = &e
}

func (d *draft) Dequeue(airportID, driverID string) { d.queueChanges(airportID)[driverID] = nil }

func (d *draft) queueChanges(airportID string) queueChanges {
	if d.airports == nil {
		d.airports = map[string]queueChanges{}
	}
	if d.airports[airportID] == nil {
		d.airports[airportID] = queueChanges{}
	}
	return d.airports[airportID]
}

func (d *draft) flushAirports(w replica.Writer) {
	for airportID, changes := range d.airports {
		prefix := appendSized([]byte{keyQueued}, airportID)
		for driverID, entry := range changes {
			if entry == nil {
				w.Delete(joined(prefix, driverID))
			} else {
				w.Set(joined(prefix, driverID), wire.Marshal(dispatch.Queued{AirportID: airportID, Entry: *entry}))
			}
		}
	}
}

// publishAirports replaces each changed queue, which readers may still hold.
func (m *Machine) publishAirports() {
	for airportID, changes := range m.draft.airports {
		queue := slices.DeleteFunc(slices.Clone(m.airports[airportID]), func(e dispatch.QueueEntry) bool {
			_, changed := changes[e.DriverID]
			return changed
		})
		for _, entry := range changes {
			if entry != nil {
				queue = append(queue, *entry)
			}
		}
		slices.SortFunc(queue, dispatch.QueueEntry.Compare)
		if m.airports[airportID] = queue; len(queue) == 0 {
			delete(m.airports, airportID)
		}
	}
}

func (m *Machine) loadAirports() error {
	err := readAll(m.disk, keyQueued, func(q *dispatch.Queued) { m.airports[q.AirportID] = append(m.airports[q.AirportID], q.Entry) })
	for _, queue := range m.airports {
		slices.SortFunc(queue, dispatch.QueueEntry.Compare)
	}
	return err
}
