package audit

import (
	"slices"

	"github.com/hailring/hailring/client"
)

// action is an operation and who performs it. Only a driver's can change one trip
// twice, and only if that driver has had it twice.
type action struct {
	op       Op
	by       client.Party
	driverID string // if by the driver
	subject  string // of an edit or a visit
}

func (c Call) action() action {
	if c.Op == Assign {
		return action{op: Assign, by: c.By, subject: c.Key}
	}
	return action{op: c.Op, by: c.By, driverID: c.DriverID, subject: c.subject()}
}

// cause is the action behind a change, or false if the server made the change by itself.
func cause(c client.Change) (action, bool) {
	if d, ok := revisionOf(c); ok {
		return d, true
	}
	if isAssigned(c) {
		return action{op: Assign, by: c.By, subject: c.Reason}, true
	}
	d := action{by: c.By}
	if c.By == client.ByDriver {
		d.driverID = c.DriverID
	}
	switch {
	case c.By == client.BySystem, c.Status == client.TripSearching && (c.Reason == "driver_offline" || c.Reason == "plan_changed"):
		return action{}, false
	case c.Status == client.TripAccepted:
		d.op = Accept
	case c.Status == client.TripArrived:
		d.op = Arrive
	case c.Status == client.TripInProgress:
		d.op = Start
	case c.Status == client.TripCompleted:
		d.op = Complete
	case c.Status == client.TripSearching && c.Reason == "declined":
		d.op = Decline
	case c.Status == client.TripCancelled && c.By == client.ByDriver && c.Reason != client.ReasonNoShow:
		d.op = Fail
	case c.Status == client.TripCancelled, c.Status == client.TripSearching && c.By == client.ByDriver:
		d.op = Cancel
	}
	return d, true
}

// versionBy is the version of the trip that the action made, or 0.
func versionBy(trip client.Trip, d action) int {
	return 1 + slices.IndexFunc(trip.History, func(c client.Change) bool {
		other, _ := cause(c)
		return other == d
	})
}

var driverTransitions = map[Op][]client.TripStatus{
	Accept:   {client.TripOffered},
	Decline:  {client.TripOffered},
	Arrive:   {client.TripAccepted},
	Start:    {client.TripAccepted, client.TripArrived},
	Complete: {client.TripInProgress},
	SetExtra: {client.TripInProgress},
	Visit:    {client.TripInProgress},
	Fail:     {client.TripInProgress},
	Cancel:   {client.TripOffered, client.TripAccepted, client.TripArrived},
}

// allowedAfter reports whether the action may be done to a trip whose last change is given.
func (d action) allowedAfter(last client.Change) bool {
	if d.op == Edit {
		return !last.Status.Ended()
	}
	if d.op == Assign { // a trip that has a driver is first taken from that one
		return last.Status == client.TripSearching || last.Status == client.TripScheduled
	}
	if d.by == client.ByDriver {
		return d.driverID == last.DriverID && slices.Contains(driverTransitions[d.op], last.Status)
	}
	return d.op == Cancel && !last.Status.Ended() && (d.by == client.ByOperator || last.Status != client.TripInProgress)
}

// serverTransitions lists where the server may take a trip by itself.
var serverTransitions = map[client.TripStatus][]client.TripStatus{
	client.TripScheduled: {client.TripSearching},
	client.TripSearching: {client.TripOffered, client.TripUnmatched},
	client.TripOffered:   {client.TripSearching},
}

func hasDriver(status client.TripStatus) bool {
	return !status.Ended() && status != client.TripSearching && status != client.TripScheduled
}

// checkChanges checks that each trip's own history follows the rules.
func checkChanges(r record, report reporter) {
	for _, trip := range r.Trips {
		if !coherent(trip) {
			report("trip %s is %s at version %d, which its history does not bear out", trip.ID, trip.Status, trip.Version)
		}
		left := map[string]bool{} // drivers who declined, cancelled or were replaced
		for i := 1; i < len(trip.History); i++ {
			last, next := trip.History[i-1], trip.History[i]
			legal := slices.Contains(serverTransitions[last.Status], next.Status) && !left[next.DriverID]
			if next.Reason == client.ReasonReassigned {
				legal, left[next.DriverID] = isMove(trip.History, i), true
			} else if isAssigned(next) {
				delete(left, next.DriverID)
			}
			if d, byPerson := cause(next); byPerson {
				legal = d.allowedAfter(last)
				if next.Status == client.TripCancelled && d.by == client.ByDriver {
					legal = legal && (d.op == Fail && trip.Kind == client.KindDelivery || d.op == Cancel && last.Status == client.TripArrived)
				}
				if next.Status == client.TripSearching && d.op != Edit {
					left[d.driverID] = true
				}
			}
			if !legal {
				report("trip %s went from %s (driver %q) to %s (driver %q), by the %s", trip.ID, last.Status, last.DriverID, next.Status, next.DriverID, next.By)
			}
		}
	}
}

// coherent reports whether a trip is what its history says.
func coherent(trip client.Trip) bool {
	if trip.Version == 0 || int(trip.Version) != len(trip.History) {
		return false
	}
	last := trip.History[len(trip.History)-1]
	return trip.Status == last.Status && (!hasDriver(trip.Status) || string(trip.DriverID) == last.DriverID)
}
