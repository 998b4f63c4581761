package audit

import (
	"testing"

	"github.com/hailring/hailring/client"
)

func TestEachReviewViolationIsFound(t *testing.T) {
	reviewed := func(status client.ReviewStatus, calls ...Call) func(*History) {
		return func(h *History) {
			h.Trips[0].Review = &client.Review{Status: status, Reason: "first"}
			h.Calls = append(h.Calls, calls...)
		}
	}
	decision := func(key string, amount int64) Call {
		return Call{Op: Decide, TripID: ride.ID, Key: key, Amount: amount, Invoked: 750 * ms, Returned: 760 * ms, Trip: &clean().Trips[0]}
	}
	expectViolations(t, []violation{
		{"a held fare is posted", "bad review", reviewed(client.ReviewPending)},
		{"nobody decided", "bad review", reviewed(client.ReviewCharged)},
		{"two decisions are acknowledged", "bad review", reviewed(client.ReviewCharged, decision("first", fareTotal), decision("second", 0))},
		{"another amount is charged", "bad review", reviewed(client.ReviewCharged, decision("first", fareTotal+1))},
	})
}
