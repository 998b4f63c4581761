package audit

import (
	"testing"

	"github.com/hailring/hailring/client"
)

func TestEachReportViolationIsFound(t *testing.T) {
	reported := func(requests, fares int64) func(*History) {
		return func(h *History) {
			trip := h.Trips[0]
			h.Report = Report{TripIDs: map[string]bool{trip.ID: true}, Rows: []client.ReportRow{{DriverID: trip.DriverID, TripFigures: client.TripFigures{
				Requests: requests, Completed: 1, Revenue: []client.Revenue{{Fares: fares, Tips: trip.Payment.Tipped}},
			}}}}
		}
	}
	right := clean()
	if reported(1, fareTotal)(right); !Check(right).Passed() {
		t.Errorf("a right report fails: %v", Check(right))
	}
	expectViolations(t, []violation{
		{"a trip counts twice", "bad report", reported(2, fareTotal)},
		{"a fare is missing", "bad report", reported(1, 0)},
	})
}
