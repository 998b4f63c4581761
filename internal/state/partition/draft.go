package partition

import (
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// draft is the dispatch.Store: what commands have changed since the last
// Published, laid over memory and disk. However often a record changes, it is
// encoded once per Flush.
type draft struct {
	machine *Machine
	// err is the first failure. The rules cannot handle one, so Apply reports it
	// afterwards, which stops the node before anything is written.
	err   error
	clock int64
	links map[int]*link // all of them, by the other partition
	books books
	// lastFinished is nil until lastFinishedID has looked.
	lastFinished *string

	trips    map[string]*dispatch.Trip
	drivers  map[string]*dispatch.Driver
	riders   map[string]*dispatch.Rider
	receipts map[string]*dispatch.Receipt // by disk key
	airports map[string]queueChanges
	vehicles map[string]*dispatch.Registration
	outgoing []outgoing
	relinked map[int]uint64 // changed links, with what had been trimmed before
	feed     Feed
	events   []Event // the last of them is feed.Head
	expiry   expiryDraft

	stretches []storedStretch
}

func (d *draft) reset() {
	renew(&d.trips)
	renew(&d.drivers)
	renew(&d.riders)
	renew(&d.receipts)
	renew(&d.airports)
	renew(&d.vehicles)
	renew(&d.relinked)
	d.outgoing, d.stretches = nil, nil
	d.events, d.expiry = nil, expiryDraft{}
}

// renew empties a map. A large one is replaced, since it would stay as large, and
// as slow to range over, as the biggest batch ever made it.
func renew[K comparable, V any](m *map[K]V) {
	const small = 8
	if *m == nil || len(*m) > small {
		*m = map[K]V{}
	}
	clear(*m)
}

func (d *draft) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func fetch[T any](d *draft, key []byte) *T {
	if d.expiry.pruned[string(key)] {
		return nil
	}
	record, err := read[T](d.machine.disk, key)
	d.fail(err)
	return record
}

func (d *draft) Trip(id string) *dispatch.Trip {
	if t := d.trips[id]; t != nil {
		return t
	}
	if t := d.machine.trips[id]; t != nil {
		return t
	}
	if id > d.lastFinishedID() { // as nearly every new trip is
		return nil
	}
	return fetch[dispatch.Trip](d, key(keyFinishedTrip, id))
}

// lastFinishedID is the highest id among the finished trips on disk.
func (d *draft) lastFinishedID() string {
	if d.lastFinished == nil {
		d.lastFinished = new("")
		d.fail(d.machine.disk.ScanBack([]byte{keyFinishedTrip}, []byte{keyFinishedTrip + 1}, func(key, _ []byte) bool {
			*d.lastFinished = string(key[1:])
			return false
		}))
	}
	return *d.lastFinished
}

func (d *draft) Driver(id string) *dispatch.Driver {
	if driver := d.drivers[id]; driver != nil {
		return driver
	}
	if driver := d.machine.drivers[id]; driver != nil {
		return driver
	}
	return fetch[dispatch.Driver](d, key(keyFreeDriver, id))
}

func (d *draft) Rider(id string) *dispatch.Rider {
	if r := d.riders[id]; r != nil {
		return r
	}
	return fetch[dispatch.Rider](d, key(keyRider, id))
}

func (d *draft) Receipt(riderID, idempotencyKey string) *dispatch.Receipt {
	k := receiptKey(riderID, idempotencyKey)
	if r := d.receipts[string(k)]; r != nil {
		return r
	}
	return fetch[dispatch.Receipt](d, k)
}

func (d *draft) PutTrip(t *dispatch.Trip) {
	d.recordChanges(t)
	d.expireTrail(t)
	d.trips[t.ID] = t
}

func (d *draft) PutDriver(driver *dispatch.Driver) { d.drivers[driver.ID] = driver }
func (d *draft) PutRider(r *dispatch.Rider)        { d.riders[r.ID] = r }
func (d *draft) Clock() int64                      { return d.clock }
func (d *draft) SetClock(now int64)                { d.clock = now }

func (d *draft) PutReceipt(riderID, idempotencyKey string, r *dispatch.Receipt) {
	k := receiptKey(riderID, idempotencyKey)
	d.receipts[string(k)] = r
	if !r.Open {
		d.expireKey(retainReceipts, k)
	}
}

func (d *draft) flush(w replica.Writer) {
	if d.clock != d.machine.clock {
		setLater(w, []byte{keyClock}, false, d.clock)
	}
	for _, t := range d.trips {
		d.writeTrip(w, t)
	}
	for id, driver := range d.drivers {
		// A busy record hides the free one, which so need not be deleted.
		if atRest(driver) {
			w.Set(key(keyFreeDriver, id), wire.Marshal(driver))
			w.Delete(key(keyBusyDriver, id))
		} else {
			setLater(w, key(keyBusyDriver, id), d.machine.drivers[id] == nil, driver)
		}
	}
	for id, r := range d.riders {
		if r.Empty() {
			w.Delete(key(keyRider, id))
		} else {
			setLater(w, key(keyRider, id), false, r)
		}
	}
	for k, r := range d.receipts {
		w.Set([]byte(k), wire.Marshal(r))
	}
	d.flushAirports(w)
	d.flushVehicles(w)
	d.flushTrails(w)
	d.flushLedger(w)
}

// atRest reports whether heartbeats can do without the record, which is then on disk only.
func atRest(d *dispatch.Driver) bool { return d.Available() && d.Place.AirportID == "" }

// writeTrip indexes a trip only once it is finished, and so only once: open
// trips are listed from memory.
func (d *draft) writeTrip(w replica.Writer, t *dispatch.Trip) {
	if !t.Status.Finished() {
		setLater(w, key(keyOpenTrip, t.ID), d.machine.trips[t.ID] == nil, t)
		return
	}
	if d.lastFinished != nil {
		*d.lastFinished = max(*d.lastFinished, t.ID)
	}
	w.Delete(key(keyOpenTrip, t.ID))
	w.Set(key(keyFinishedTrip, t.ID), wire.Marshal(t))
	for _, prefix := range filterOf(t).indexes() {
		w.Set(joined(prefix, t.ID), nil)
	}
	if t.Review != nil && t.Review.Status != dispatch.ReviewPending {
		w.Delete(joined(pendingReviews, t.ID))
	}
}
