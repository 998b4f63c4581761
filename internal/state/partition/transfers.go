package partition

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// Trips with a pending transfer have always been indexed, and those with a failed
// one only since Version2. A partition with older trips starts that index by a
// command, and its leader then names the trips that belong there.

// indexState is how far the index of failed transfers has come. The numbers are stored.
type indexState uint8

const (
	indexAbsent   indexState = 0
	indexStarted  indexState = 1 // every change is indexed
	indexComplete indexState = 2
)

// indexing is a command of Version2.
type indexing struct {
	State indexState `cbor:"1,keyasint"`
	Trips []string   `cbor:"2,keyasint,omitempty"`
}

// transfers are the indexes in memory, by trip.
type transfers struct {
	pending map[string]Pending
	failed  map[string]struct{}
	indexed bool // failed lacks no trip
}

// Pending describes a trip that has a pending transfer.
type Pending struct {
	Revision int   // changes when the trip gets more to do
	Since    int64 // when the oldest attempt began
}

func pendingOf(t *dispatch.Trip) Pending {
	p := Pending{Revision: len(t.Payment.Amendments), Since: math.MaxInt64}
	for _, x := range t.Payment.Transfers {
		if x.Status == dispatch.TransferPending {
			p.Since = min(p.Since, x.Since)
		}
	}
	return p
}

// indexFailed has the trips written again, which indexes them as they now are.
func (d *draft) indexFailed(c *indexing) {
	d.books.index = max(d.books.index, c.State)
	for _, id := range c.Trips {
		if t := d.Trip(id); t != nil {
			d.trips.changed[id] = t
		}
	}
}

func (d *draft) flushTransfers(w replica.Writer) {
	if d.books.index != d.books.storedIndex {
		w.Set([]byte{keyFailedIndex}, wire.Marshal(d.books.index))
	}
	index := func(prefix byte, t *dispatch.Trip, status dispatch.TransferStatus) {
		if t.Payment.Has(status) {
			w.Set(key(prefix, t.ID), wire.Marshal(t.ID))
		} else if len(t.Payment.Transfers) > 0 {
			w.Delete(key(prefix, t.ID))
		}
	}
	for _, t := range d.trips.changed {
		if index(keyUnsettled, t, dispatch.TransferPending); d.books.index != indexAbsent {
			index(keyFailed, t, dispatch.TransferFailed)
		}
	}
}

func (m *Machine) loadTransfers() error {
	m.transfers = transfers{pending: map[string]Pending{}, failed: map[string]struct{}{}}
	var pending []string
	err := cmp.Or(
		readAll(m.disk, keyUnsettled, func(id *string) { pending = append(pending, *id) }),
		readAll(m.disk, keyFailed, func(id *string) { m.transfers.failed[*id] = struct{}{} }),
		readAll(m.disk, keyFailedIndex, func(state *indexState) { m.draft.books.index = *state }),
	)
	for _, id := range pending {
		t, readErr := read[dispatch.Trip](m.disk, key(keyFinishedTrip, id))
		if err = cmp.Or(err, readErr); t != nil {
			m.transfers.pending[id] = pendingOf(t)
		}
	}
	m.publishTransfers()
	return err
}

func (m *Machine) publishTransfers() {
	b := &m.draft.books
	b.storedIndex = b.index
	if indexed := b.index == indexComplete || len(b.totals) == 0; indexed != m.transfers.indexed {
		m.transfers.indexed = indexed
		m.indexChanged.notify()
	}
	for id, t := range m.trips.changed {
		if len(t.Payment.Transfers) == 0 {
			continue
		}
		delete(m.transfers.pending, id)
		delete(m.transfers.failed, id)
		if t.Payment.Has(dispatch.TransferPending) {
			m.transfers.pending[id] = pendingOf(t)
		}
		if t.Payment.Has(dispatch.TransferFailed) && b.index != indexAbsent {
			m.transfers.failed[id] = struct{}{}
		}
		m.transfersDue.notify()
	}
}

// Unsettled lists the trips with a pending transfer. The channel is closed when the map may differ.
func (m *Machine) Unsettled() (map[string]Pending, <-chan struct{}) {
	changed := m.transfersDue.next()
	m.mu.RLock()
	defer m.mu.RUnlock()
	return maps.Clone(m.transfers.pending), changed
}

// FailuresIndexed reports whether the partition knows every trip with a failed
// transfer. The channel is closed when that changes.
func (m *Machine) FailuresIndexed() (bool, <-chan struct{}) {
	changed := m.indexChanged.next()
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.transfers.indexed, changed
}

// IndexFailures reads every finished trip, and completes the index by commands of
// Version2. propose must return once this replica has applied the command.
func (m *Machine) IndexFailures(propose func(command []byte) error) error {
	c := indexing{State: indexStarted}
	for from := []byte{keyFinishedTrip}; ; {
		if err := propose(wire.Marshal(command{Index: &c})); err != nil || c.State == indexComplete {
			return err
		}
		c = indexing{State: indexComplete}
		scanned := 0
		err := scan(m.disk, from, []byte{keyFinishedTrip + 1}, func(_ []byte, t *dispatch.Trip) bool {
			if t.Payment.Has(dispatch.TransferFailed) {
				c.Trips = append(c.Trips, t.ID)
			}
			if scanned++; scanned == maxScanned {
				c.State, from = indexStarted, key(keyFinishedTrip, t.ID+afterEveryID)
			}
			return scanned < maxScanned
		})
		if err = m.readError(err); err != nil {
			return err
		}
	}
}

// ErrNotIndexed means that IndexFailures has yet to finish.
var ErrNotIndexed = errors.New("the failed transfers are not all indexed")

// ListTransfers is List for the trips with a pending or a failed transfer that has the code, if one is given.
func (m *Machine) ListTransfers(status dispatch.TransferStatus, code, before string, limit int) (page Page, _ error) {
	m.mu.RLock()
	all, indexed := maps.Keys(m.transfers.failed), m.transfers.indexed
	if status == dispatch.TransferPending {
		all, indexed = maps.Keys(m.transfers.pending), true
	}
	ids := slices.Collect(all)
	m.mu.RUnlock()
	if !indexed {
		return page, ErrNotIndexed
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return id >= cmp.Or(before, afterEveryID) })
	slices.Sort(ids)
	slices.Reverse(ids)
	for i, id := range ids {
		if i == limit {
			page.Floor = ids[i-1]
			break
		}
		t, err := m.Trip(id)
		if err != nil {
			return Page{}, err
		}
		if t != nil && slices.ContainsFunc(t.Payment.Transfers, func(x dispatch.Transfer) bool { return x.Status == status && cmp.Or(code, x.Code) == x.Code }) {
			page.Trips = append(page.Trips, Unexplained(t))
		}
	}
	return page, nil
}

// Backlog counts the trips whose transfers need time or attention.
type Backlog struct {
	Pending, Failed int
	Longest         time.Duration // that any pending attempt has waited
}

// AddBacklog counts this partition's trips in.
func (m *Machine) AddBacklog(b *Backlog, now time.Time) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	b.Pending += len(m.transfers.pending)
	b.Failed += len(m.transfers.failed)
	for _, p := range m.transfers.pending {
		b.Longest = max(b.Longest, now.Sub(time.UnixMilli(p.Since)))
	}
}
