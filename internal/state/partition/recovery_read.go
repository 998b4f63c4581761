package partition

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
)

// tiesPageBytes bounds the stored records behind one TiesPage.
const tiesPageBytes = 1 << 20

// TiesPage is some of what ties a partition to the others.
type TiesPage struct {
	dispatch.Ties `cbor:"1,keyasint"`
	// Creates are the bookings and imported vehicles in the outbox. No other message holds anything that the records do not.
	Creates []dispatch.Message `cbor:"2,keyasint,omitempty"`
	// Next is where the next page starts, or nil.
	Next []byte `cbor:"3,keyasint,omitempty"`
}

// Creates reads a page of a sealed partition's Creates. The first starts from nil.
func (m *Machine) Creates(from []byte) (TiesPage, error) { return m.tiesPage(from, keyMessage) }

// Ties reads a page of a sealed partition's Ties. The first starts from nil.
func (m *Machine) Ties(from []byte) (TiesPage, error) {
	return m.tiesPage(from, keyBusyDriver, keyFreeDriver, keyOpenTrip, keyQueued, keyRider, keyVehicle)
}

// tiesPage needs the prefixes in order.
func (m *Machine) tiesPage(from []byte, prefixes ...byte) (page TiesPage, err error) {
	size := 0
	for _, prefix := range prefixes {
		start, end := []byte(max(string(from), string(prefix))), []byte{prefix + 1}
		if err != nil || page.Next != nil || start[0] != prefix {
			continue
		}
		err = m.disk.Scan(start, end, func(key, value []byte) bool {
			if size >= tiesPageBytes {
				page.Next = bytes.Clone(key)
				return false
			}
			size += len(value)
			m.addTie(&page, prefix, value)
			return true
		})
	}
	return page, m.readError(err)
}

// addTie leaves out the larger fields that dispatch.Reconcile does not read.
func (m *Machine) addTie(page *TiesPage, prefix byte, value []byte) {
	switch prefix {
	case keyMessage:
		ifDecodes(value, func(message *dispatch.Message) {
			if message.Irreplaceable() {
				page.Creates = append(page.Creates, *message)
			}
		})
	case keyOpenTrip:
		ifDecodes(value, func(t *dispatch.Trip) {
			page.Trips = append(page.Trips, &dispatch.Trip{ID: t.ID, Assignment: t.Assignment, Request: t.Request, Status: t.Status, CreatedAt: t.CreatedAt, DriverID: t.DriverID, Attempt: t.Attempt})
		})
	case keyQueued:
		ifDecodes(value, func(q *dispatch.Queued) { page.Queued = append(page.Queued, *q) })
	case keyRider:
		ifDecodes(value, func(r *dispatch.Rider) { r.Denied, page.Riders = nil, append(page.Riders, r) })
	case keyVehicle:
		ifDecodes(value, func(v *dispatch.Registration) { v.Done, page.Vehicles = nil, append(page.Vehicles, v) })
	default:
		ifDecodes(value, func(d *dispatch.Driver) {
			if prefix == keyBusyDriver || d.Claims != nil && m.drivers.inMemory(d.ID) == nil {
				d.Done, page.Drivers = nil, append(page.Drivers, d)
			}
		})
	}
}

// ifDecodes passes over a bad record. It may be what halted the partition, and must not keep the cluster sealed.
func ifDecodes[T any](value []byte, use func(*T)) {
	if record, err := wire.Unmarshal[T](value); err == nil {
		use(&record)
	}
}

// Digest stands for one version of a trip, its payment included.
type Digest struct {
	_      struct{} `cbor:",toarray"`
	TripID string
	Hash   uint64
}

// Digests lists up to limit trips whose ids come after the given one, in order.
func (m *Machine) Digests(after string, limit int) (digests []Digest, err error) {
	for _, prefix := range []byte{keyOpenTrip, keyFinishedTrip} {
		full := len(digests) + limit
		err = cmp.Or(err, m.disk.Scan(key(prefix, after+"\x00"), []byte{prefix + 1}, func(key, value []byte) bool {
			digests = append(digests, Digest{TripID: string(key[1:]), Hash: xxhash.Sum64(value)})
			return len(digests) < full
		}))
	}
	slices.SortFunc(digests, func(a, b Digest) int { return cmp.Compare(a.TripID, b.TripID) })
	return digests[:min(limit, len(digests))], m.readError(err)
}
