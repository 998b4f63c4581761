package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// pollWait is short enough to pass through proxies with a 30 s idle limit.
const pollWait = 20 * time.Second

// RequestTrip asks for a trip. Once it returns without an error, the trip is
// durable. In the rare case that the trip cannot be read yet, only its ID is
// set and its Version is 0; [Client.PollTrip] then waits for the rest.
func (c *Client) RequestTrip(ctx context.Context, req TripRequest) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, "/v1/trips", req.IdempotencyKey, req)
}

// Trip reads a trip. It sees every change acknowledged before the call.
func (c *Client) Trip(ctx context.Context, id string) (Trip, error) {
	return call[Trip](ctx, c, request{method: http.MethodGet, path: tripPath(id)})
}

// PollTrip returns the trip as soon as its version is above afterVersion, or
// unchanged once wait (at most 60 s) has passed. An ended trip comes at once.
func (c *Client) PollTrip(ctx context.Context, id string, afterVersion int64, wait time.Duration) (Trip, error) {
	query := url.Values{"after_version": {strconv.FormatInt(afterVersion, 10)}, "wait_s": {decimal(wait.Seconds())}}
	return call[Trip](ctx, c, request{method: http.MethodGet, path: tripPath(id), query: query, wait: max(wait, 0)})
}

// AwaitTrip follows a trip until done returns true for it, it has ended, or the
// context ends. Changes in quick succession may be seen as one.
func (c *Client) AwaitTrip(ctx context.Context, id string, done func(Trip) bool) (Trip, error) {
	var version int64
	for {
		trip, err := c.PollTrip(ctx, id, version, pollWait)
		if err != nil || done(trip) || trip.Status.Ended() {
			return trip, err
		}
		version = trip.Version
	}
}

// Accept takes an offer.
func (c *Client) Accept(ctx context.Context, tripID string, action DriverAction) (Trip, error) {
	return c.act(ctx, tripID, "accept", action)
}

// Decline refuses an offer. The driver is not offered that trip again, unless by [Client.Assign].
func (c *Client) Decline(ctx context.Context, tripID string, action DriverAction) (Trip, error) {
	return c.act(ctx, tripID, "decline", action)
}

// Arrive says that the driver is at the pickup. It may be skipped.
func (c *Client) Arrive(ctx context.Context, tripID string, action DriverAction) (Trip, error) {
	return c.act(ctx, tripID, "arrive", action)
}

// Start says that the rider is on board.
func (c *Client) Start(ctx context.Context, tripID string, action DriverAction) (Trip, error) {
	return c.act(ctx, tripID, "start", action)
}

// Complete ends a trip that was started, and frees the driver.
func (c *Client) Complete(ctx context.Context, tripID string, action DriverAction) (Trip, error) {
	return c.act(ctx, tripID, "complete", action)
}

func (c *Client) act(ctx context.Context, tripID, verb string, action DriverAction) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, tripPath(tripID)+"/"+verb, action.IdempotencyKey, action)
}

// Cancel ends a trip or, if the driver cancels, sends it back to searching;
// but see [ReasonNoShow].
func (c *Client) Cancel(ctx context.Context, tripID string, cancellation Cancellation) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, tripPath(tripID)+"/cancel", cancellation.IdempotencyKey, cancellation)
}

// ForceComplete ends a started trip that its driver cannot, and bills the quoted route.
func (c *Client) ForceComplete(ctx context.Context, tripID string, completion ForcedCompletion) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, tripPath(tripID)+"/force-complete", completion.IdempotencyKey, completion)
}

// TripPage reads one page of the trips that match. An empty cursor gives the first.
func (c *Client) TripPage(ctx context.Context, filter TripFilter, cursor string) (TripPage, error) {
	query := pageQuery(cursor, filter.PageSize)
	setIfGiven(query, "status", string(filter.Status))
	setIfGiven(query, "review", string(filter.Review))
	setIfGiven(query, "city", filter.City)
	setIfGiven(query, "rider_id", filter.RiderID)
	setIfGiven(query, "driver_id", filter.DriverID)
	setPeriod(query, filter.From, filter.To)
	return call[TripPage](ctx, c, request{method: http.MethodGet, path: "/v1/trips", query: query})
}

// Trips yields every trip that matches, newest first, fetching pages as needed.
// An error is the last thing it yields. A region that cannot be read is one; [Client.TripPage] gives the others' trips.
func (c *Client) Trips(ctx context.Context, filter TripFilter) iter.Seq2[Trip, error] {
	return allPages(func(cursor string) ([]Trip, Optional, error) {
		page, err := c.TripPage(ctx, filter, cursor)
		if missing := page.UnreachableRegions; len(missing) > 0 {
			const status = http.StatusServiceUnavailable
			err = &Problem{Title: http.StatusText(status), Status: status, Code: "region_unreachable", Detail: fmt.Sprintf("regions %q cannot be read", missing)}
		}
		return page.Trips, page.Cursor, err
	})
}

// Fail ends a delivery in progress as cancelled, with the reason in its history.
func (c *Client) Fail(ctx context.Context, tripID string, failure Failure) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, tripPath(tripID)+"/fail", failure.IdempotencyKey, failure)
}

// Explain lists the drivers considered by the round that made a trip's offer or,
// while it searches, by the latest round.
func (c *Client) Explain(ctx context.Context, tripID string) (Explanation, error) {
	return call[Explanation](ctx, c, request{method: http.MethodGet, path: tripPath(tripID) + "/explain"})
}

// ReviewFare charges or waives a fare that is held for review. [TripFilter] lists such trips.
func (c *Client) ReviewFare(ctx context.Context, tripID string, decision FareDecision) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, tripPath(tripID)+"/review", decision.IdempotencyKey, decision)
}

// Trail reads a trip's trail, during the trip or after it.
func (c *Client) Trail(ctx context.Context, tripID string) (Trail, error) {
	return call[Trail](ctx, c, request{method: http.MethodGet, path: tripPath(tripID) + "/trail"})
}

func tripPath(id string) string { return "/v1/trips/" + segment(id) }
