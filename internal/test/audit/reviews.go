package audit

import "github.com/hailring/hailring/client"

// held reports whether a completed trip rightly has no fare.
func held(t client.Trip) bool { return t.Review != nil && t.Review.Status != client.ReviewCharged }

// checkReviews checks that a fare that is held moves no money, and that only one
// decision, which somebody made, ends the hold.
func checkReviews(r record, report reporter) {
	asked := map[string]bool{}
	for _, c := range r.Calls {
		if c.Op != Decide {
			continue
		}
		asked[c.Key] = asked[c.Key] || c.Succeeded() || c.Unknown()
		final := r.final[c.TripID]
		if c.Succeeded() && (final.Review == nil || final.Review.Reason != c.Key || held(final) != (c.Amount == 0) ||
			final.Fare != nil && final.Fare.Total != c.Amount) {
			report("trip %s lacks the decision %s of %d that %s acknowledged at %v", c.TripID, c.Key, c.Amount, c.Node, c.Returned)
		}
	}
	for _, trip := range r.Trips {
		switch {
		case held(trip) && (trip.Fare != nil || len(r.entriesOn[trip.ID]) > 0):
			report("trip %s is %s in review, and has a fare or ledger entries", trip.ID, trip.Review.Status)
		case trip.Review != nil && trip.Review.Status != client.ReviewPending && !asked[trip.Review.Reason]:
			report("trip %s was %s in review with no request for it", trip.ID, trip.Review.Status)
		}
	}
}
