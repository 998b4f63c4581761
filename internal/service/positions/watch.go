package positions

import (
	"context"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

// Watcher hears, at the leader of a driver's home, of each new fix, and of the
// last one again whenever the durable record changes. The record is as
// Config.Drivers gives it. A heartbeat waits for it, so it must not block.
// Calls may overlap. It must clone the fix's DriverID to keep it.
type Watcher func(partition int, fix Fix, record *dispatch.Driver)

// Recorder hears of the fixes of a driver who has an offer or a trip, with the
// phone's own date or none. It runs as a Watcher does, and
// must not keep the fix's DriverID.
type Recorder interface {
	// Record gets every fix, late ones too, at whichever replica of the home takes it.
	Record(driver *dispatch.Driver, fix Fix)
	// Recall gets the last fix again whenever the durable record or the leader changes.
	Recall(driver *dispatch.Driver, fix Fix)
}

// hooks are the other packages that follow heartbeats. A new value replaces them, so they need no lock.
type hooks struct {
	watchers []Watcher
	recorder Recorder // may be nil
	onChange func(home int, id string)
}

func (t *Tracker) changeHooks(change func(*hooks)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := *t.hooks.Load()
	change(&next)
	t.hooks.Store(&next)
}

// Watch adds a Watcher.
func (t *Tracker) Watch(w Watcher) {
	t.changeHooks(func(h *hooks) { h.watchers = append(slices.Clip(h.watchers), w) })
}

// OnChange sets the function that hears, at a driver's home, of a change to what
// Driver gives, other than a move or an expiry. It runs as a Watcher does.
func (t *Tracker) OnChange(hear func(home int, id string)) {
	t.changeHooks(func(h *hooks) { h.onChange = hear })
}

// RecordTo sets the Recorder.
func (t *Tracker) RecordTo(r Recorder) { t.changeHooks(func(h *hooks) { h.recorder = r }) }

func (h *hooks) watch(home int, id string, r *record, driver *dispatch.Driver) {
	fix := fixOf(id, r)
	for _, watch := range h.watchers {
		watch(home, fix, driver)
	}
}

func (h *hooks) record(id string, fix *record, driver *dispatch.Driver) {
	if driver != nil && len(driver.Holds) > 0 && fix.Value.flags&noFix == 0 && h.recorder != nil {
		h.recorder.Record(driver, asSent(id, fix))
	}
}

func (h *hooks) recall(id string, r *record, driver *dispatch.Driver) {
	if driver != nil && len(driver.Holds) > 0 && h.recorder != nil {
		h.recorder.Recall(driver, asSent(id, r))
	}
}

// freeDriver is all that a batch needs of a free driver. A whole Driver
// would cost several times the heartbeat itself.
type freeDriver struct {
	ID        string     `cbor:"1,keyasint"`
	AirportID string     `cbor:"2,keyasint,omitempty"`
	EnteredUs int64      `cbor:"3,keyasint,omitempty"`
	MoveTo    *geo.Point `cbor:"4,keyasint,omitempty"`
}

func (r heartbeatsReply) allDrivers() ([]Driver, error) {
	drivers, records := r.Drivers, make([]dispatch.Driver, len(r.Free))
	for i, q := range r.Free {
		records[i] = dispatch.Driver{ID: q.ID, QueuePlace: dispatch.QueuePlace{AirportID: q.AirportID, EnteredUs: q.EnteredUs}}
		drivers = append(drivers, Driver{ID: q.ID, Record: &records[i], MoveTo: q.MoveTo})
	}
	for _, id := range r.Refused {
		drivers = append(drivers, Driver{ID: id, Refused: true})
	}
	if r.Located == nil {
		return drivers, nil
	}
	err := eachRun(r.Located, func(ids, _ []string, positions []record) {
		for i, id := range ids {
			drivers = append(drivers, Driver{ID: id, Location: new(fixOf(id, &positions[i]))})
		}
	})
	return drivers, err
}

// Drivers is Driver for many, with one call to each node involved. The answer is
// in no order, and lacks those whose homes could not be reached.
func (t *Tracker) Drivers(ctx context.Context, ids []string) []Driver {
	fixes, all := make([]Fix, len(ids)), make([]int, len(ids))
	for i, id := range ids {
		fixes[i].DriverID, all[i] = id, i
	}
	d := delivery{tracker: t, fixes: fixes, flags: noFix, options: replyForAll, nowMs: time.Now().UnixMilli()}
	d.send(ctx, all, redirects{})
	return d.drivers
}
