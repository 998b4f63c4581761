package partition

import (
	"cmp"
	"reflect"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// residents is whom a partition of a region may promise. It repeats what the drivers'
// records say, so that a heartbeat needs no disk and a start need not read them all.
type residents struct {
	region string // empty until the cluster federates
	ids    map[string]struct{}
}

// visiting reports whether the driver, whose record in memory may be nil, has no business in this region.
func (r *residents) visiting(id string, d *dispatch.Driver) bool {
	if r.region == "" || d != nil && len(d.Holds) > 0 {
		return false
	}
	_, resident := r.ids[id]
	return !resident
}

// Region is the name under which the partition promises drivers, or "" if it promises any.
func (m *Machine) Region() string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.residents.region
}

// Federated reports whether any of this node's replicas has a Region.
func (s *Set) Federated() bool {
	for i := range s.machines {
		if m := s.machines[i].Load(); m != nil && m.Region() != "" {
			return true
		}
	}
	return false
}

func (d *draft) Region() string        { return d.region }
func (d *draft) SetRegion(name string) { d.region = name }

// listResidence puts a driver whose residence changes in the change feed.
func (d *draft) listResidence(driver *dispatch.Driver) {
	if d.region == "" {
		return
	}
	switch before := cmp.Or(d.drivers.get(driver.ID), &dispatch.Driver{}); {
	case reflect.DeepEqual(before.Residence, driver.Residence):
	case driver.Residence == nil:
		d.unlistChange(key(keyFreeDriver, driver.ID))
	default:
		d.listChange(key(keyFreeDriver, driver.ID))
	}
}

func (d *draft) flushResidents(w replica.Writer) {
	published := &d.machine.residents
	if d.region != published.region {
		w.Set([]byte{keyRegion}, wire.Marshal(d.region))
	}
	for id, driver := range d.drivers.changed {
		_, was := published.ids[id]
		if is := driver != nil && driver.Residence.Admits(d.region); is && !was {
			w.Set(key(keyResident, id), nil)
		} else if was && !is {
			w.Delete(key(keyResident, id))
		}
	}
}

func (m *Machine) publishResidents() {
	m.residents.region = m.draft.region
	for id, driver := range m.drivers.changed {
		if driver != nil && driver.Residence.Admits(m.draft.region) {
			m.residents.ids[id] = struct{}{}
		} else {
			delete(m.residents.ids, id)
		}
	}
}

func (m *Machine) loadResidents() error {
	region, err := read[string](m.disk, []byte{keyRegion})
	if m.residents.ids = map[string]struct{}{}; region == nil {
		return err
	}
	m.residents.region, m.draft.region = *region, *region
	return m.disk.Scan([]byte{keyResident}, []byte{keyResident + 1}, func(key, _ []byte) bool {
		m.residents.ids[string(key[1:])] = struct{}{}
		return true
	})
}

// RegionCursor is how far this cluster has read another region's changes. Partition 0
// keeps it. It is of dispatch.Version3.
type RegionCursor struct {
	Region string `cbor:"1,keyasint"`
	// Incarnation is this cluster's. The cursor is good only while that stays.
	Incarnation string `cbor:"2,keyasint"`
	Cursor      []byte `cbor:"3,keyasint,omitempty"`
	// CaughtUpAt is when nothing was left to read.
	CaughtUpAt int64 `cbor:"4,keyasint,omitempty"`
}

// Command encodes a command that stores the cursor. A late copy can only cause changes to be read again.
func (c RegionCursor) Command() []byte { return wire.Marshal(command{RegionCursor: &c}) }

// RegionCursor reads the stored cursor, which has only its Region at first.
func (m *Machine) RegionCursor(region string) (RegionCursor, error) {
	cursor, err := read[RegionCursor](m.disk, key(keyRegionCursor, region))
	if cursor == nil {
		cursor = &RegionCursor{Region: region}
	}
	return *cursor, m.readError(err)
}

func (d *draft) flushRegionCursors(w replica.Writer) {
	for _, c := range d.regionCursors {
		w.Set(key(keyRegionCursor, c.Region), wire.Marshal(c))
	}
}
