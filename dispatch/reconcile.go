package dispatch

import (
	"maps"
	"math"
	"slices"
)

// A partition that is rebuilt from a replica that lagged has forgotten its latest
// commands, while the others remember the messages that those sent. Reconcile looks
// at all partitions while they stand still, with no message in flight, and works
// out the repairs after which they agree again.
//
// A trip has the last word on who drives it, unless its partition was rolled back.
// Then its driver's and its rider's homes bear witness to what it has forgotten.

// Ties are the records that refer to those of other partitions.
type Ties struct {
	Trips    []*Trip         `cbor:"1,keyasint,omitempty"` // the open ones
	Drivers  []*Driver       `cbor:"2,keyasint,omitempty"` // those who are busy, queued or have ever claimed a vehicle
	Riders   []*Rider        `cbor:"3,keyasint,omitempty"`
	Vehicles []*Registration `cbor:"4,keyasint,omitempty"`
	Queued   []Queued        `cbor:"5,keyasint,omitempty"`
}

// Queued is one entry of one airport's queue.
type Queued struct {
	AirportID string     `cbor:"1,keyasint"`
	Entry     QueueEntry `cbor:"2,keyasint"`
}

// Add appends other records.
func (t *Ties) Add(more Ties) {
	t.Trips, t.Drivers, t.Riders = append(t.Trips, more.Trips...), append(t.Drivers, more.Drivers...), append(t.Riders, more.Riders...)
	t.Vehicles, t.Queued = append(t.Vehicles, more.Vehicles...), append(t.Queued, more.Queued...)
}

// Dangling lists the trips that a driver or rider has, and that are not open. Each has ended, or is lost.
func (t *Ties) Dangling() []string {
	named := map[string]bool{}
	for _, d := range t.Drivers {
		for _, h := range d.Holds {
			named[h.TripID] = true
		}
	}
	for _, r := range t.Riders {
		for _, open := range r.Open {
			named[open.ID] = true
		}
	}
	for _, trip := range t.Trips {
		delete(named, trip.ID)
	}
	return slices.Sorted(maps.Keys(named))
}

// Intact is the horizon of a partition that has forgotten nothing.
const Intact = math.MaxInt64

// Horizons give the time before which a partition knows all that happened in it.
type Horizons struct {
	OfHome func(id string) int64
	OfTrip func(tripID string) int64
}

// Finding is a trip that is lost, or whose status had to change.
type Finding struct {
	TripID, RiderID, DriverID string
	// Was is the last status known, if any. Now is empty if the trip is lost.
	Was, Now Status
}

type reconciler struct {
	Horizons
	drivers  map[string]*Driver
	wanted   map[string]*driverRepair // by driver; has every one who has or needs a hold or a vehicle
	repairs  []Repair
	findings map[string]*Finding
}

// Reconcile gives the repairs, which each partition must apply in order. Those that
// it has applied are not given again. lost says which Dangling trips do not exist.
func Reconcile(ties Ties, horizons Horizons, lost func(tripID string) bool) ([]Repair, []Finding) {
	r := &reconciler{Horizons: horizons, drivers: map[string]*Driver{}, wanted: map[string]*driverRepair{}, findings: map[string]*Finding{}}
	holders := map[string][]*Driver{}
	for _, d := range ties.Drivers {
		r.drivers[d.ID], r.wanted[d.ID] = d, &driverRepair{}
		for _, h := range d.Holds {
			if holders[h.TripID] = append(holders[h.TripID], d); lost(h.TripID) {
				r.findings[h.TripID] = &Finding{TripID: h.TripID, DriverID: d.ID, Was: h.Stage}
			}
		}
	}
	// The copies come first: a driver's repair sends messages that must not be overwritten.
	r.reconcileQueues(ties.Queued)
	r.reconcileVehicles(ties.Vehicles)

	booked := r.reconcileRiders(ties, lost)
	trips := make([]*judged, len(ties.Trips))
	for i, t := range ties.Trips {
		trips[i] = r.judge(t, booked[t.ID], holders[t.ID])
	}
	r.reconcileDrivers(trips)
	for _, t := range trips {
		r.settle(t, booked[t.ID])
	}

	var findings []Finding
	for _, id := range slices.Sorted(maps.Keys(r.findings)) {
		findings = append(findings, *r.findings[id])
	}
	return r.repairs, findings
}

// reconcileRiders closes what is not open, and says which trips their riders' homes have.
func (r *reconciler) reconcileRiders(ties Ties, lost func(tripID string) bool) map[string]bool {
	booked, searchAt := map[string]bool{}, map[string]int64{}
	for _, t := range ties.Trips {
		searchAt[t.ID] = t.searchAt()
		booked[t.ID] = t.Hailed // no rider's home lists a hail, and none need
	}
	for _, rider := range ties.Riders {
		for _, t := range rider.Open {
			switch _, open := booked[t.ID]; {
			case open:
				if booked[t.ID] = true; t.SearchAt != searchAt[t.ID] {
					r.repairs = append(r.repairs, Resend(Message{Type: msgReschedule, TripID: t.ID, RiderID: rider.ID, SearchAt: searchAt[t.ID]}))
				}
			case lost(t.ID):
				r.findings[t.ID] = copyOr(r.findings[t.ID], Finding{TripID: t.ID})
				r.findings[t.ID].RiderID = rider.ID
				r.repairs = append(r.repairs, Repair{Home: rider.ID, TripID: t.ID, Forget: true})
			default:
				r.repairs = append(r.repairs, Resend(Message{Type: MsgClose, TripID: t.ID, RiderID: rider.ID}))
			}
		}
	}
	return booked
}

// judged is an open trip, and the course that it is to take.
type judged struct {
	*Trip
	to         course
	rolledBack bool
	hold       *Hold // its driver's for that course, if the driver has it
}

func (r *reconciler) judge(t *Trip, booked bool, holders []*Driver) *judged {
	j := &judged{Trip: t, to: course{Status: t.Status, Attempt: t.Attempt}, rolledBack: r.OfTrip(t.ID) != Intact}
	if j.rolledBack {
		// An offer beside an accepted hold is a move that was never decided.
		offered := func(d *Driver) bool { return d.Hold(t.ID).Stage == Offered }
		if taken := without(holders, offered); len(taken) > 0 {
			holders = taken
		}
		for _, d := range holders {
			j.catchUp(d)
		}
		if !booked && t.CreatedAt < r.OfHome(t.RiderID) { // the home had the trip, so it has had its Close
			j.to.Status = j.to.Status.unseenEnd()
			return j
		}
	}
	if h := r.drivers[j.to.Attempt.DriverID].Hold(t.ID); h != nil && h.Attempt == j.to.Attempt.Number {
		j.hold = h
	}
	switch {
	case !j.to.Status.Assigned():
		j.to.Attempt.State = AttemptOver // the Hold or its answer may be gone
	case j.to.Status == Offered && (j.hold == nil || j.hold.Withdrawn):
		j.release()
	case j.hold == nil && j.rolledBack && t.Attempt.Since < r.OfHome(t.DriverID): // likewise its Release
		j.release()
	}
	return j
}

// catchUp follows a driver who has heard of more than the trip remembers.
func (j *judged) catchUp(d *Driver) {
	h, attempt := d.Hold(j.ID), j.to.Attempt
	switch {
	case j.to.Status == InProgress:
	case h.Attempt > attempt.Number && h.Stage == Offered:
		j.to = course{Status: Searching, Attempt: Attempt{Number: h.Attempt}}
	case h.Attempt > attempt.Number:
		attempt = Attempt{Number: h.Attempt, DriverID: d.ID, Since: d.ChangedAt, ExpiresAt: h.ExpiresAt, Joined: len(d.Holds) > 1, Promise: h.Promise}
		fallthrough
	case h.Attempt == attempt.Number && attempt.Live() && attempt.DriverID == d.ID && h.Stage != Offered && (h.Stage == InProgress || j.to.Status != Arrived):
		attempt.State = AttemptHeld
		j.to = course{Status: h.Stage, Attempt: attempt, Vehicle: d.Vehicle, StartedAt: h.BoardedAt}
	}
}

// release notes that the attempt is over. After the start, so is the trip.
func (j *judged) release() {
	if j.to.Attempt.State = AttemptOver; j.to.Status == InProgress {
		j.to.Status = Completed
	} else {
		j.to.Status = Searching
	}
}

// settle has the trip take its course, and its rider's home know of it while it is open.
func (r *reconciler) settle(j *judged, booked bool) {
	if !booked && !j.to.Status.Finished() {
		r.repairs = append(r.repairs, Repair{Home: j.RiderID, Reopen: &openTrip{ID: j.ID, Kind: j.Kind, SearchAt: j.searchAt(), RequestHash: j.hash()}})
	}
	if j.Proposal != nil { // the driver's repair has ended the reservation
		r.repairs = append(r.repairs, Resend(j.toDriver(msgNotReserved)))
	}
	moved := j.to.Status != j.Status || j.to.Status.Assigned() && j.to.Attempt.DriverID != j.DriverID
	if moved {
		r.findings[j.ID] = &Finding{TripID: j.ID, RiderID: j.RiderID, DriverID: j.DriverID, Was: j.Status, Now: j.to.Status}
		if j.to.Status.Assigned() {
			r.findings[j.ID].DriverID = j.to.Attempt.DriverID
		}
	}
	if moved || j.Assigning() || j.to.Attempt.Number != j.Attempt.Number || j.to.Attempt.Live() != j.Attempt.Live() {
		r.repairs = append(r.repairs, Repair{TripID: j.ID, Trip: &j.to})
	}
}

// reconcileQueues makes each airport's queue what its drivers' homes say.
func (r *reconciler) reconcileQueues(entries []Queued) {
	listed := map[string]bool{}
	for _, q := range entries {
		switch place := r.drivers[q.Entry.DriverID].Queued(); {
		case place.AirportID != q.AirportID:
			r.repairs = append(r.repairs, Resend(Message{Type: msgDequeue, AirportID: q.AirportID, DriverID: q.Entry.DriverID}))
		case place.EnteredUs == q.Entry.EnteredUs:
			listed[q.Entry.DriverID] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.drivers)) {
		if place := r.drivers[id].Queued(); place.AirportID != "" && !listed[id] {
			r.repairs = append(r.repairs, Resend(Message{Type: msgEnqueue, AirportID: place.AirportID, DriverID: id, EnteredUs: place.EnteredUs}))
		}
	}
}

// trueFirst orders two conditions.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
