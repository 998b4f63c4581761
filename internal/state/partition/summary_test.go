package partition

import (
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

func TestASummaryOfABookingThatWasBroughtForwardAndWaived(t *testing.T) {
	const day = 86_400_000
	s := summarize(&dispatch.Trip{
		CreatedAt: day, Edits: []dispatch.Edited{{At: 4 * day, Fields: []string{"pickup_at"}}, {At: 4*day + 60_000, Fields: []string{"note"}}},
		History: []dispatch.Change{{Status: dispatch.Arrived, At: 4*day + 240_000}},
		Fare:    &fare.Fare{Total: 1000}, Payment: dispatch.Payment{Tipped: 200, Waived: 1200},
	})
	if s.WaitS != 240 || s.Waived != 1000 {
		t.Errorf("got %+v", s)
	}
}
