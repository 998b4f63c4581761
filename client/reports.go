package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// reportWait is how much longer than other requests a node may take over a report or an import.
const reportWait = 30 * time.Second

// ReportInterval is how a report divides its period.
type ReportInterval string

// The intervals.
const (
	Hourly      ReportInterval = "hour"
	Daily       ReportInterval = "day"
	WholePeriod ReportInterval = "all"
)

// ReportGrouping is what a report's rows are split by, besides time.
type ReportGrouping string

// The groupings.
const (
	GroupByCity   ReportGrouping = "city"
	GroupByDriver ReportGrouping = "driver"
)

// ReportQuery asks for a report. Every field is optional.
type ReportQuery struct {
	// From and To bound the trips' CreatedAt. To is excluded, and is by default the
	// end of today. From is by default 30 days before it.
	From, To time.Time
	TimeZone string         // an IANA name; the default is UTC
	Interval ReportInterval // the default is Daily
	GroupBy  ReportGrouping
	City     string
	DriverID string
}

// TripReport is the figures of a period's trips. Its times are in its zone.
type TripReport struct {
	From     time.Time   `json:"from"`
	To       time.Time   `json:"to"`
	TimeZone string      `json:"time_zone"`
	Rows     []ReportRow `json:"rows" doc:"One for each interval and group that has a trip, in that order."`
	Total    TripFigures `json:"total"`
}

// ReportRow is the figures of one interval and group.
type ReportRow struct {
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	City     Optional  `json:"city" nullable:"true" doc:"The city's id, if grouped by city. Null for the trips outside every city."`
	DriverID Optional  `json:"driver_id" nullable:"true" doc:"If grouped by driver. Null for the trips with none."`
	TripFigures
}

// TripFigures describes some trips as they are now.
type TripFigures struct {
	Requests      int64         `json:"requests" doc:"The sum of open, completed, unmatched and cancelled."`
	Open          int64         `json:"open"`
	Completed     int64         `json:"completed"`
	Unmatched     int64         `json:"unmatched"`
	Cancelled     int64         `json:"cancelled"`
	CancelledBy   Cancellations `json:"cancelled_by"`
	ServedShare   *float64      `json:"served_share" doc:"The completed trips among those that have ended, from 0 to 1. Null if none has."`
	Wait          *Waits        `json:"wait" doc:"Null if no car has arrived."`
	HeldForReview int64         `json:"held_for_review" doc:"Trips whose fare is not in the revenue, since an operator has yet to decide."`
	Revenue       []Revenue     `json:"revenue" doc:"One for each currency."`
}

// Cancellations counts cancelled trips by who ended them.
type Cancellations struct {
	Rider    int64 `json:"rider"`
	Driver   int64 `json:"driver" doc:"No-shows and failed deliveries."`
	Operator int64 `json:"operator"`
	System   int64 `json:"system"`
}

// Waits describes the seconds from when a car was wanted until it arrived.
type Waits struct {
	Count int   `json:"count"`
	P50S  int64 `json:"p50_s"`
	P90S  int64 `json:"p90_s"`
	P95S  int64 `json:"p95_s"`
	P99S  int64 `json:"p99_s"`
	MaxS  int64 `json:"max_s"`
}

// Revenue is what some trips were billed in one currency, in minor units.
type Revenue struct {
	Currency   string `json:"currency"`
	Fares      int64  `json:"fares" doc:"Of completed trips."`
	Fees       int64  `json:"fees" doc:"Of cancelled trips."`
	Refunds    int64  `json:"refunds"`
	Waived     int64  `json:"waived" doc:"Fares and fees that were written off."`
	Net        int64  `json:"net" doc:"Fares and fees, less refunds and waived."`
	Commission int64  `json:"commission" doc:"The firm's part of the fares and fees, before refunds."`
	Tips       int64  `json:"tips" doc:"The drivers' own, and no part of net."`
}

// TripReport counts the requests, waits, cancellations and revenue of a period.
func (c *Client) TripReport(ctx context.Context, q ReportQuery) (TripReport, error) {
	query := url.Values{}
	setPeriod(query, q.From, q.To)
	setIfGiven(query, "time_zone", q.TimeZone)
	setIfGiven(query, "interval", string(q.Interval))
	setIfGiven(query, "group_by", string(q.GroupBy))
	setIfGiven(query, "city", q.City)
	setIfGiven(query, "driver_id", q.DriverID)
	return call[TripReport](ctx, c, request{method: http.MethodGet, path: "/v1/reports/trips", query: query, wait: reportWait})
}
