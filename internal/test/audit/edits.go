package audit

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/hailring/hailring/client"
)

// Edits, marked stops and extras make versions that a trip's history leaves out. The checks
// want one entry for each version, so withRevisions writes those in. The reason of such
// an entry is revisionMark, its Op, and an edit's key, a stop's id or an extra's amount.
const revisionMark = "revision "

func revisionOf(c client.Change) (a action, ok bool) {
	rest, ok := strings.CutPrefix(c.Reason, revisionMark)
	op, subject, _ := strings.Cut(rest, " ")
	if a = (action{op: Op(op), by: c.By, subject: subject}); c.By == client.ByDriver {
		a.driverID = c.DriverID
	}
	return a, ok
}

func isRevision(c client.Change) bool { return strings.HasPrefix(c.Reason, revisionMark) }

// subject tells an edit or a visit from the trip's others.
func (c Call) subject() string {
	switch c.Op {
	case Edit:
		return c.Key
	case Visit:
		return strconv.Itoa(c.StopID)
	case SetExtra:
		return strconv.FormatInt(c.Amount, 10)
	default:
		return ""
	}
}

// withRevisions gives a copy of a history whose trips have an entry for each version.
// They also have the drop-off that was booked, which ties them to their requests.
func withRevisions(h *History) *History {
	versions := map[string]map[int64]client.Trip{}
	for _, e := range h.Events {
		if versions[e.Subject] == nil {
			versions[e.Subject] = map[int64]client.Trip{}
		}
		versions[e.Subject][e.Data.Version] = e.Data
	}
	full := *h
	full.Trips, full.Calls, full.Events = slices.Clone(h.Trips), slices.Clone(h.Calls), slices.Clone(h.Events)
	for i, trip := range h.Trips {
		full.Trips[i] = expanded(trip, versions[trip.ID])
	}
	for i, e := range h.Events {
		full.Events[i].Data = expanded(e.Data, versions[e.Subject])
	}
	for i, c := range h.Calls {
		if c.Trip != nil {
			full.Calls[i].Trip = new(expanded(*c.Trip, versions[c.Trip.ID]))
		}
	}
	return &full
}

func expanded(trip client.Trip, versions map[int64]client.Trip) client.Trip {
	revisions := map[int64]client.Change{}
	for _, e := range trip.Edits {
		revisions[e.Version] = client.Change{Time: e.Time, By: e.By, Reason: revisionMark + string(Edit) + " " + versions[e.Version].Note}
	}
	for _, stop := range trip.Stops {
		if stop.Version != 0 {
			revisions[stop.Version] = client.Change{Time: stop.Time, By: client.ByDriver, Reason: revisionMark + string(Visit) + " " + strconv.Itoa(stop.ID)}
		}
	}
	for _, e := range trip.ExtraChanges {
		revisions[e.Version] = client.Change{Time: e.Time, By: client.ByDriver, Reason: revisionMark + string(SetExtra) + " " + strconv.FormatInt(e.Amount, 10)}
	}
	if len(revisions) == 0 {
		return trip
	}
	trip.History, trip.Dropoff = slices.Clone(trip.History), versions[1].Dropoff
	for at := 1; at <= len(trip.History); at++ {
		if c, ok := revisions[int64(at+1)]; ok {
			if c.Status = trip.History[at-1].Status; hasDriver(c.Status) {
				c.DriverID = trip.History[at-1].DriverID
			}
			trip.History = slices.Insert(trip.History, at, c)
		}
	}
	return trip
}

// eventType is that of the event of a trip's last version.
func eventType(trip client.Trip) string {
	if len(trip.History) > 0 {
		switch a, ok := revisionOf(trip.History[len(trip.History)-1]); {
		case ok && a.op == Edit:
			return "trip.updated"
		case ok && a.op == SetExtra:
			return "trip.extra_set"
		case ok:
			return "trip.stop_" + string(trip.Stops[slices.IndexFunc(trip.Stops, func(s client.TripStop) bool { return s.Version == trip.Version })].Status)
		}
	}
	return "trip." + string(trip.Status)
}

// explainsRefusal reports whether an edit, a stop or a PIN can be why a call was refused at a version.
func (t timeline) explainsRefusal(c Call, version int) bool {
	last := t.History[version-1]
	switch code, riding := c.Problem.Code, last.Status == client.TripInProgress; {
	case c.Problem.Status == http.StatusPreconditionFailed:
		return c.IfVersion != int64(version)
	case code == "does_not_fit" || code == "would_break_promise": // whether it does depends on other trips
		return hasDriver(last.Status) && last.Status != client.TripOffered
	case code == "stops_pending":
		return riding && slices.ContainsFunc(t.Stops, func(s client.TripStop) bool { return s.Version == 0 || s.Version > int64(version) })
	case code == "wrong_pin":
		return riding && c.PIN != PIN
	case c.Op == Visit:
		made := versionBy(client.Trip(t), c.action())
		return made > 0 && made <= version
	default:
		return c.Op == Edit && riding && c.Edit.Seats != nil
	}
}

// checkEdits checks that each edit took effect once and whole, on the version that it
// named, and undid no other; and that no driver was shown one that did not.
func checkEdits(r record, report reporter) {
	for _, trip := range r.Trips {
		if len(trip.Metadata) != len(trip.Edits) {
			report("trip %s has had %d edits, and has the metadata of %d", trip.ID, len(trip.Edits), len(trip.Metadata))
		}
	}
	for _, e := range r.Events {
		if e.Type != "trip.updated" {
			continue
		}
		trip, calls := e.Data, r.callsOn[e.Subject]
		i := slices.IndexFunc(calls, func(c Call) bool { return c.Op == Edit && c.Key == trip.Note && (c.Succeeded() || c.Unknown()) })
		if i < 0 {
			report("trip %s has the edit %q, though every request for it was refused or none was sent", trip.ID, trip.Note)
			continue
		}
		asked, base := calls[i], trip.Version-1
		if base > 0 && int(base) <= len(trip.History) && trip.History[base-1].Reason == "edited" && asked.IfVersion != base {
			base-- // it took the trip from its driver first
		}
		if asked.IfVersion != 0 && asked.IfVersion != base || asked.Edit.Seats != nil && *asked.Edit.Seats != trip.Seats {
			report("edit %s made version %d of trip %s with %d seats, which is not what it asked for", trip.Note, trip.Version, trip.ID, trip.Seats)
		}
	}
	for _, c := range r.Calls {
		for i := 0; c.Driver != nil && i < len(c.Driver.Stops); i++ {
			if stop := c.Driver.Stops[i]; stop.TripNote != "" && r.final[stop.TripID].Metadata[stop.TripNote] == "" {
				report("%s showed driver %s the edit %s, which trip %s lacks", c.Node, c.DriverID, stop.TripNote, stop.TripID)
			}
		}
	}
}

// checkStops checks that no run was completed past a stop, and no stop done without its PIN.
func checkStops(r record, report reporter) {
	for _, trip := range r.Trips {
		for _, stop := range trip.Stops {
			gavePIN := func(c Call) bool { return c.Op == Visit && c.StopID == stop.ID && c.PIN == PIN }
			if stop.Status == client.StopPending && completed(trip) {
				report("trip %s was completed with stop %d pending", trip.ID, stop.ID)
			} else if stop.Status == client.StopDone && stop.PINRequired && !slices.ContainsFunc(r.callsOn[trip.ID], gavePIN) {
				report("stop %d of trip %s is done, and nobody gave its PIN", stop.ID, trip.ID)
			}
		}
	}
}

// withFewestSeats gives the record with each trip at the fewest seats that it ever had,
// since a driver's plan does not say which version it shows.
func (r record) withFewestSeats() record {
	r.final = maps.Clone(r.final)
	for _, e := range r.Events {
		if trip, exists := r.final[e.Subject]; exists && len(trip.Edits) > 0 {
			trip.Seats = min(trip.Seats, e.Data.Seats)
			r.final[e.Subject] = trip
		}
	}
	return r
}
