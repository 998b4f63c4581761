package partition

import (
	"reflect"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// records has a table for each kind of record that the rules get and put by id.
type records struct {
	trips    table[dispatch.Trip]
	drivers  table[dispatch.Driver]
	riders   table[dispatch.Rider]
	receipts table[dispatch.Receipt] // by receiptID
	vehicles table[dispatch.Registration]
	settled  table[dispatch.Settlement] // by receiptID of the account
	erasures table[Erasure]             // by hash
	peopleRecords
}

// part is one kind of a partition's state. Any step but flush may be nil.
type part struct {
	load    func() error
	flush   func(replica.Writer)
	publish func() // runs under mu
	reset   func() // runs once every part has published
}

// declareParts lists all of a partition's state, in the order in which it is flushed.
func (m *Machine) declareParts() []part {
	d := &m.draft
	return []part{
		m.trips.declare(d, layout[dispatch.Trip]{prefix: keyFinishedTrip, write: d.writeFinishedTrip, livePrefix: keyOpenTrip, isLive: isOpen}),
		m.drivers.declare(d, layout[dispatch.Driver]{prefix: keyFreeDriver, write: writeDriver, livePrefix: keyBusyDriver, isLive: isBusy}),
		m.riders.declare(d, layout[dispatch.Rider]{prefix: keyRider, write: writeRider}),
		m.receipts.declare(d, layout[dispatch.Receipt]{prefix: keyReceipt}),
		m.vehicles.declare(d, layout[dispatch.Registration]{prefix: keyVehicle}),
		m.settled.declare(d, layout[dispatch.Settlement]{prefix: keySettlement}),
		{flush: d.flushStripeCursor},
		{load: m.loadClock, flush: d.flushClock, publish: func() { m.clock = d.clock }},
		{load: m.loadAirports, flush: d.flushAirports, publish: m.publishAirports},
		{load: m.loadDriven, flush: d.flushDriven, publish: m.publishDriven},
		{load: m.loadResidents, flush: d.flushResidents, publish: m.publishResidents},
		{flush: d.flushRegionCursors},
		{flush: d.flushIndex},
		{load: m.loadCoverage, flush: d.flushSummaries},
		{flush: d.flushTrails},
		{flush: d.flushCursors},
		{load: m.loadLedger, flush: d.flushLedger},
		{load: m.loadTransfers, flush: d.flushTransfers, publish: m.publishTransfers},
		{load: m.loadOutbox, flush: m.flushOutbox, publish: m.publishOutbox, reset: func() { renew(&d.relinked) }},
		{load: m.loadFeed, flush: d.flushEvents, publish: m.publishEvents},
		{load: m.loadSeal, flush: m.flushSeal}, // after the outbox, which it may replace
	}
}

func (d *draft) Driver(id string) *dispatch.Driver             { return d.drivers.get(id) }
func (d *draft) Rider(id string) *dispatch.Rider               { return d.riders.get(id) }
func (d *draft) PutRider(r *dispatch.Rider)                    { d.riders.changed[r.ID] = r }
func (d *draft) Registration(id string) *dispatch.Registration { return d.vehicles.get(id) }
func (d *draft) PutRegistration(r *dispatch.Registration)      { d.vehicles.changed[r.ID] = r }

func (d *draft) PutDriver(driver *dispatch.Driver) {
	d.listResidence(driver)
	d.drivers.changed[driver.ID] = driver
}

func (d *draft) Trip(id string) *dispatch.Trip {
	if d.expiry.pruned != nil && d.expiry.pruned[string(key(keyFinishedTrip, id))] {
		return nil
	}
	if t := d.trips.cached(id); t != nil || id > d.lastFinishedID() { // nearly every new trip's id is above it
		return t
	}
	return d.trips.get(id)
}

func (d *draft) PutTrip(t *dispatch.Trip) {
	before := d.trips.cached(t.ID)
	d.emitStatusChanges(before, t)
	d.expireTrail(before, t)
	if t.Status.Finished() {
		d.index(t)
		d.summarizeLater(t)
	}
	d.trips.changed[t.ID] = t
}

func (d *draft) Receipt(riderID, idempotencyKey string) *dispatch.Receipt {
	return d.receipts.get(receiptID(riderID, idempotencyKey))
}

func (d *draft) PutReceipt(riderID, idempotencyKey string, r *dispatch.Receipt) {
	id := receiptID(riderID, idempotencyKey)
	d.receipts.changed[id] = r
	if r.Open {
		delete(d.expiry.pruned, string(key(keyReceipt, id))) // it is in use again
	} else {
		d.expireKey(retainReceipts, key(keyReceipt, id))
	}
}

// DeleteReceipt is for the receipt of an open trip, which has no entry in the index of expiry.
func (d *draft) DeleteReceipt(riderID, idempotencyKey string) {
	id := receiptID(riderID, idempotencyKey)
	delete(d.receipts.changed, id)
	include(&d.expiry.pruned, string(key(keyReceipt, id)))
}

func isOpen(t *dispatch.Trip) bool { return !t.Status.Finished() }

// isBusy reports whether heartbeats need the driver's record.
func isBusy(d *dispatch.Driver) bool { return !d.Available() || d.QueuePlace.AirportID != "" }

// writeDriver stores no record that has only its id, which is what an erasure leaves.
func writeDriver(w replica.Writer, key []byte, d *dispatch.Driver) {
	if d.PlanVersion == 0 && reflect.DeepEqual(d, &dispatch.Driver{ID: d.ID}) {
		w.Delete(key)
	} else {
		w.Set(key, wire.Marshal(d))
	}
}

func writeRider(w replica.Writer, key []byte, r *dispatch.Rider) {
	if r.Empty() {
		w.Delete(key)
	} else {
		setLater(w, key, false, r)
	}
}

// writeFinishedTrip also indexes the trip. Open trips need no index: they are listed from memory.
func (d *draft) writeFinishedTrip(w replica.Writer, key []byte, t *dispatch.Trip) {
	if d.lastFinished != nil {
		*d.lastFinished = max(*d.lastFinished, t.ID)
	}
	w.Set(key, wire.Marshal(t))
	indexStatuses(w, t)
}
