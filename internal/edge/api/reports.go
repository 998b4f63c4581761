package api

import (
	"context"
	"fmt"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/pricing"
	"github.com/hailring/hailring/internal/service/reports"
)

const (
	reportTimeout     = 30 * time.Second
	defaultReportDays = 30
)

type tripReportInput struct {
	From     string `query:"from" doc:"The earliest created_at, or a date in time_zone. The default is 30 days before to."`
	To       string `query:"to" doc:"The first time or date that is left out. The default is tomorrow."`
	TimeZone string `query:"time_zone" default:"UTC" doc:"An IANA name, such as Europe/Lisbon."`
	Interval string `query:"interval" default:"day" enum:"hour,day,all"`
	GroupBy  string `query:"group_by" enum:"city,driver"`
	City     string `query:"city" maxLength:"255" doc:"Only the trips of the city with this id."`
	DriverID string `query:"driver_id" maxLength:"128"`
}

func (s *server) addReportRoutes() {
	add(s, rest.Route{Pattern: "GET /v1/reports/trips", ID: "reportTrips", Allow: rest.Desk, Tag: "Trips", Timeout: reportTimeout,
		Class: rest.Always(admission.Query), Summary: "Count requests, waits, cancellations and revenue"}, handler.reportTrips)
}

func (h handler) reportTrips(ctx context.Context, in *tripReportInput) (*client.TripReport, error) {
	from, to, err := reportPeriod(in.From, in.To, in.TimeZone)
	if err != nil {
		return nil, err
	}
	zone, q := to.Location(), reports.Query{
		From: from, To: to, Interval: reports.Interval(in.Interval),
		Selection: reports.Selection{GroupBy: reports.Grouping(in.GroupBy), City: in.City, DriverID: in.DriverID},
	}
	report, err := h.Reports.Trips(ctx, q)
	if err != nil {
		return nil, err
	}
	shown := client.TripReport{From: q.From, To: q.To, TimeZone: in.TimeZone, Total: showFigures(&report.Total)}
	for _, row := range report.Rows {
		r := client.ReportRow{Start: showTime(row.StartMs).In(zone), End: showTime(row.EndMs).In(zone), TripFigures: showFigures(&row.Tally)}
		if q.GroupBy == reports.ByCity {
			r.City = client.Optional(row.Group)
		} else {
			r.DriverID = client.Optional(row.Group)
		}
		shown.Rows = append(shown.Rows, r)
	}
	return &shown, nil
}

// reportPeriod reads the ends of a period, and gives them in the zone.
func reportPeriod(fromText, toText, zoneName string) (from, to time.Time, _ error) {
	zone, err := pricing.Location(zoneName)
	if err != nil {
		return from, to, problem.Invalid("time_zone", fmt.Sprintf("must be an IANA name such as Europe/Lisbon, not %.64q", zoneName))
	}
	to, badTo := reportTime("to", toText, daysAfter(time.Now().In(zone), 1))
	from, badFrom := reportTime("from", fromText, daysAfter(to, -defaultReportDays))
	return from, to, problem.First(badFrom, badTo)
}

// daysAfter is the start of a day, counted from that of t, in the zone of t.
func daysAfter(t time.Time, days int) time.Time {
	return reports.StartOfDay(time.Date(t.Year(), t.Month(), t.Day()+days, 0, 0, 0, 0, time.UTC), t.Location())
}

// reportTime reads a time, or a date in the zone of its default.
func reportTime(field, text string, byDefault time.Time) (time.Time, *problem.Problem) {
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return reports.StartOfDay(date, byDefault.Location()), nil
	}
	ms, p := input.QueryTime(field, text)
	if ms == 0 {
		return byDefault, p
	}
	return showTime(ms).In(byDefault.Location()), nil
}

func showFigures(t *reports.Tally) client.TripFigures {
	shown := client.TripFigures{
		Requests: t.Requests, Open: t.Requests - t.Ended(), Completed: t.Completed, Unmatched: t.Unmatched, Cancelled: t.Cancelled(),
		CancelledBy:   client.Cancellations{Rider: t.ByRider, Driver: t.ByDriver, Operator: t.ByOperator, System: t.BySystem},
		HeldForReview: t.Held,
	}
	if t.Ended() > 0 {
		shown.ServedShare = new(float64(t.Completed) / float64(t.Ended()))
	}
	if len(t.WaitsS) > 0 {
		shown.Wait = &client.Waits{Count: len(t.WaitsS), P50S: t.Wait(50), P90S: t.Wait(90), P95S: t.Wait(95), P99S: t.Wait(99), MaxS: t.Wait(100)}
	}
	for _, r := range t.Revenue {
		shown.Revenue = append(shown.Revenue, client.Revenue{
			Currency: r.Currency, Fares: r.Fares, Fees: r.Fees, Refunds: r.Refunds, Waived: r.Waived, Net: r.Net(), Commission: r.Commission, Tips: r.Tips,
		})
	}
	return shown
}
