package audit

import (
	"slices"

	"github.com/hailring/hailring/client"
)

// The reason of an Assign is its key, which so names the change that it made. The
// rider of a Hail is its key too, which ties the trip to it even if no reply arrived.

func isAssigned(c client.Change) bool {
	return c.By == client.ByOperator && (c.Status == client.TripOffered || c.Status == client.TripScheduled) && !isRevision(c)
}

// isMove reports whether a change takes a trip that has not started from its driver, for the operator's offer that follows.
func isMove(history []client.Change, i int) bool {
	from := history[i-1].Status
	return history[i].Reason == client.ReasonReassigned && hasDriver(from) && from != client.TripInProgress &&
		i+1 < len(history) && isAssigned(history[i+1])
}

// checkAssigns checks that an acknowledged assign gave the trip to its driver, that none
// took effect twice, and that a driver who was replaced was replaced by the one asked for.
func checkAssigns(r record, report reporter) {
	asked := map[string]string{} // drivers, by key
	for _, c := range r.Calls {
		if c.Op != Assign || !c.Succeeded() && !c.Unknown() {
			continue
		}
		asked[c.Key] = c.DriverID
		// One that changed nothing found the driver with the trip, or is a retry of one that did.
		had := func(change client.Change) bool { return change.DriverID == c.DriverID }
		if c.Succeeded() && !slices.ContainsFunc(c.Trip.History, had) && string(c.Trip.NamedDriverID) != c.DriverID && versionBy(*c.Trip, c.action()) == 0 {
			report("%s acknowledged giving trip %s to %s at %v, who has never had it", c.Node, c.TripID, c.DriverID, c.Returned)
		}
	}
	for _, trip := range r.Trips {
		for _, c := range trip.History {
			if !isAssigned(c) {
				continue
			}
			if want, ok := asked[c.Reason]; !ok || c.Status == client.TripOffered && c.DriverID != want {
				report("trip %s was given to %s by the assign %s, which was refused, was not for that driver, or had taken effect already", trip.ID, c.DriverID, c.Reason)
			}
			delete(asked, c.Reason)
		}
	}
}

// checkHails checks that each hailed trip comes from its driver's request, and that no key made two.
func checkHails(r record, report reporter) {
	asked := map[string]string{} // drivers, by key
	for _, c := range r.Calls {
		if c.Op == Hail && (c.Succeeded() || c.Unknown()) {
			asked[c.Key] = c.DriverID
		}
		if c.Op == Hail && c.Succeeded() && c.Trip.RiderID != c.Key {
			report("the hail %s was answered with another's trip, %s", c.Key, c.Trip.ID)
		}
	}
	made := map[string]client.Trip{} // by key
	for _, trip := range r.Trips {
		first, repeated := made[trip.RiderID]
		if !trip.Hailed || repeated && (r.stranded(first) || r.stranded(trip)) && r.RegionOf[first.ID] != r.RegionOf[trip.ID] {
			continue // a dead region cannot tell that it has used a key
		}
		if repeated || asked[trip.RiderID] != string(trip.DriverID) {
			report("trip %s exists, though its hail %s was refused, was never sent, or made another", trip.ID, trip.RiderID)
		}
		made[trip.RiderID] = trip
	}
}

// versionsBy lists the versions that an action made, or with a reply, the last that the
// reply shows. There can be several, since an operator can give a trip back to a driver.
func (t timeline) versionsBy(c Call) (versions []int) {
	for i, change := range t.History {
		if d, _ := cause(change); c.isAction() && d == c.action() {
			if c.Trip != nil && i < int(c.Trip.Version) {
				versions = nil
			}
			versions = append(versions, i+1)
		}
	}
	return versions
}
