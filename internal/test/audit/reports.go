package audit

import (
	"maps"

	"github.com/hailring/hailring/client"
)

// Report is a report by driver, with the trips that the list gives for its period.
type Report struct {
	Rows    []client.ReportRow `json:"rows"`
	TripIDs map[string]bool    `json:"trip_ids"`
}

// checkReport finds a summary that a fault has lost, doubled or left behind its trip.
func checkReport(r record, report reporter) {
	type figures struct{ Requests, Completed, Held, Billed, Tips int64 }
	got, want := map[client.Optional]figures{}, map[client.Optional]figures{}
	for _, row := range r.Report.Rows {
		f := got[row.DriverID] // each region has a row
		f.Requests, f.Completed, f.Held = f.Requests+row.Requests, f.Completed+row.Completed, f.Held+row.HeldForReview
		for _, money := range row.Revenue { // a run has one currency
			f.Billed, f.Tips = f.Billed+money.Fares+money.Fees, f.Tips+money.Tips
		}
		got[row.DriverID] = f
	}
	for _, t := range r.Trips {
		if !r.Report.TripIDs[t.ID] {
			continue
		}
		f := want[t.DriverID]
		if f.Requests++; completed(t) {
			f.Completed++
		}
		if t.Review != nil && t.Review.Status == client.ReviewPending {
			f.Held++
		}
		if t.Fare != nil {
			f.Billed, f.Tips = f.Billed+t.Fare.Total, f.Tips+t.Payment.Tipped
		}
		want[t.DriverID] = f
	}
	if !maps.Equal(got, want) {
		report("the report has %+v, and the trips %+v", got, want)
	}
}
