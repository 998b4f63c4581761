package audit

import (
	"slices"

	"github.com/hailring/hailring/client"
)

// checkEvents checks that the feed gave every version of every trip once, in
// order. So a completed trip has exactly one trip.completed.
func checkEvents(r record, report reporter) {
	versions, seen := map[string][]int64{}, map[string]bool{}
	for _, event := range r.Events {
		if event.Data.Transaction != nil || event.Data.Settlement != nil || event.Data.Profile != nil || event.Data.Erased != nil || event.Data.Handover != nil || event.Type == "trip.rated" {
			continue // checkTransactions or checkManualEntries has it
		}
		trip := event.Data
		switch final, exists := r.final[event.Subject]; {
		case seen[event.ID]:
			report("two events have the id %s", event.ID)
		case !exists || trip.ID != event.Subject:
			report("event %s is about %s, which is not its trip or does not exist", event.ID, event.Subject)
		case event.Type != eventType(trip):
			report("event %s is a %s, and its trip is %s", event.ID, event.Type, trip.Status)
		case !leadsTo(trip, final):
			report("event %s shows trip %s as %s at version %d, but its final history differs", event.ID, trip.ID, trip.Status, trip.Version)
		}
		seen[event.ID], versions[event.Subject] = true, append(versions[event.Subject], trip.Version)
	}
	for _, trip := range r.Trips {
		if got := versions[trip.ID]; !slices.Equal(got, versionsOf(trip)) {
			report("trip %s has had %d versions, and the feed gave %v", trip.ID, len(trip.History), got)
		}
	}
}

func versionsOf(trip client.Trip) (versions []int64) {
	for i := range trip.History {
		versions = append(versions, int64(i+1))
	}
	return versions
}
