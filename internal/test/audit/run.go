package audit

import (
	"net/http"
	"strings"
	"time"
)

// This file checks that the run itself was sound.

// slowestPace is how long, on average, a run may take for each completed trip.
const slowestPace = 5 * time.Second

func checkIncidents(r record, report reporter) {
	for _, incident := range r.Incidents {
		report("%s", incident)
	}
}

// checkAnswers allows only the refusals that a correct client can meet.
func checkAnswers(r record, report reporter) {
	for _, c := range r.Calls {
		switch p := c.Problem; {
		case p == nil, p.Temporary() && p.Code != "other_region": // the node must relay that one
		case (c.isAction() || c.Op == Hail) && p.Status == http.StatusConflict:
		case c.Op == Edit && p.Status == http.StatusPreconditionFailed:
		case c.Op == Request && (p.Code == "too_many_open_rides" || p.Code == "quote_expired"):
		case c.Op == Decide && p.Code == "not_for_review":
		case c.Op == ReadDriver && p.Code == "driver_not_found":
		case (c.Op == GoOffline || c.Op == GoOnline) && p.Code == "driver_busy" && r.reclaimedBetween(0, c.Returned):
		case c.Op == Erase && p.Code == "trip_open": // its driver is released a moment after its end
		default:
			report("%s answered %s at %v with: %v", c.Node, strings.TrimSpace(string(c.Op)+" "+c.TripID), c.Returned, p)
		}
	}
}

// checkWork fails a run that broke no rule only because little happened.
func checkWork(r record, report reporter) {
	done := map[string]bool{}
	for _, c := range r.Calls {
		if c.Op == Complete && c.Succeeded() && c.Returned <= r.Duration {
			done[c.TripID] = true
		}
	}
	if needed := max(1, int(r.Duration/slowestPace)); len(done) < needed {
		report("%d trips were completed during the faults, and %d are needed", len(done), needed)
	}
	if len(r.Charges) == 0 {
		report("no card was charged")
	}
	if len(r.Residents) > 1 && r.crossings() == 0 {
		report("no driver had trips in both regions")
	}
	if len(r.Faults) == 0 {
		report("no fault was done")
	}
}
