package audit

import (
	"slices"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
)

// editedRun is a run that is edited at version 4, and whose stop is done at version 6.
func editedRun() *History {
	run := newStory("run", "shop", 5).then(100, client.TripOffered, client.BySystem, "ann", "").then(205, client.TripAccepted, client.ByDriver, "ann", "").
		then(405, client.TripInProgress, client.ByDriver, "ann", "").then(605, client.TripCompleted, client.ByDriver, "ann", "")
	at := func(version int64) *client.Trip {
		trip := run.at([]int{1, 2, 3, 3, 4, 4, 5}[version-1])
		trip.Version, trip.Stops = version, []client.TripStop{{ID: 1, Status: client.StopPending, PINRequired: true}}
		if version >= 4 {
			trip.Note, trip.Seats, trip.Metadata = "k", 2, map[string]string{"k": "x"}
			trip.Edits = []client.Edit{{Version: 4, By: client.ByOperator, Time: time.UnixMilli(305)}}
		}
		if version >= 6 {
			trip.Stops[0].Status, trip.Stops[0].Version, trip.Stops[0].Time = client.StopDone, 6, time.UnixMilli(505)
		}
		return trip
	}
	h := &History{Trips: []client.Trip{*at(7)}}
	for i, op := range []Op{Request, Read, Accept, Edit, Start, Visit, Complete} {
		c := run.call(100*i, op, "ann", 1)
		switch c.Trip = at(int64(i + 1)); op {
		case Read:
			c.By = ""
		case Edit:
			c.By, c.DriverID, c.Key, c.IfVersion, c.Edit = client.ByOperator, "", "k", 3, &client.TripEdit{Seats: new(2)}
		case Visit:
			c.StopID, c.PIN = 1, PIN
		}
		kind := []string{"searching", "offered", "accepted", "updated", "in_progress", "stop_done", "completed"}[i]
		h.Calls, h.Events = append(h.Calls, c), append(h.Events, client.Event{ID: kind, Type: "trip." + kind, Subject: "run", Data: *c.Trip})
	}
	return h
}

func TestEditsAndStopsAreChecked(t *testing.T) {
	for name, tc := range map[string]struct {
		spoil func(*History)
		want  string
	}{
		"nothing wrong":       {func(*History) {}, ""},
		"an update is lost":   {func(h *History) { h.Trips[0].Metadata = nil }, "bad edit"},
		"a stale edit":        {func(h *History) { h.Calls[3].IfVersion = 2 }, "bad edit"},
		"half an edit":        {func(h *History) { h.Calls[3].Edit.Seats = new(3) }, "bad edit"},
		"a refused edit":      {func(h *History) { h.Calls[3].Trip = nil; h.Calls[3] = refused(h.Calls[3], 409, "does_not_fit") }, "bad edit"},
		"an edit is gone":     {func(h *History) { h.Calls = append(h.Calls, keyed(h.Calls[3], "other")) }, "lost write"},
		"a read misses it":    {func(h *History) { h.Calls[2].Invoked, h.Calls[2].Returned = 350*ms, 360*ms }, "not linearizable"},
		"a wrong PIN passes":  {func(h *History) { h.Calls[5].PIN = "0000" }, "bad stop"},
		"a stop is left":      {func(h *History) { h.Trips[0].Stops[0].Status = client.StopPending }, "bad stop"},
		"an event is missing": {func(h *History) { h.Events = slices.Delete(h.Events, 5, 6) }, "bad feed"},
	} {
		h := editedRun()
		tc.spoil(h)
		// The run has no ledger and no faults, which other checks mind.
		found := slices.DeleteFunc(Check(h).Violations, func(v Violation) bool {
			return !slices.Contains([]string{"bad edit", "bad stop", "bad feed", "lost write", "not linearizable", "illegal change", "double booking"}, v.Check)
		})
		if caught := slices.ContainsFunc(found, func(v Violation) bool { return v.Check == tc.want }); tc.want == "" && len(found) > 0 || tc.want != "" && !caught {
			t.Errorf("%s: found %v, want %q", name, found, tc.want)
		}
	}
}
