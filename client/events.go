package client

import (
	"context"
	"iter"
	"net/http"
	"time"
)

// CursorNow starts a feed after the newest event. An empty cursor starts at the oldest kept.
const CursorNow = "now"

// Event is one change of a trip or of its money, as a CloudEvent 1.0.
type Event struct {
	SpecVersion     string    `json:"specversion" enum:"1.0"`
	ID              string    `json:"id" doc:"The same on every delivery, and never that of another event, even after a restore."`
	Source          string    `json:"source"`
	Type            string    `json:"type" doc:"Such as trip.completed or payment.failed. Skip the types that you do not know."`
	Subject         string    `json:"subject" doc:"The trip's id, or the settlement's."`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            Trip      `json:"data" doc:"The trip as the change left it."`
}

// Transaction is what an event about a payment, tip, refund, adjustment or review reports.
type Transaction struct {
	Kind      EntryKind `json:"kind" enum:"fare,tip,refund,adjustment,waiver,receipt,payout,cash,dispute"`
	Amount    int64     `json:"amount" doc:"In minor units."`
	Currency  string    `json:"currency"`
	Posting   int       `json:"posting,omitempty" doc:"The trip's posting in the ledger, if money moved."`
	Transfer  *int      `json:"transfer,omitempty" doc:"The index in payment.transfers, if the event is Stripe's answer."`
	Reason    string    `json:"reason,omitempty"`
	Party     Party     `json:"party,omitempty" enum:"driver,rider" doc:"Whom an adjustment credits."`
	Actor     string    `json:"actor,omitempty" doc:"Who asked for it, as in the ledger."`
	Reference string    `json:"reference,omitempty" doc:"Stripe's id for a dispute, or for a refund that was made there."`
}

// EventPage is a run of the feed. An empty one means that the reader has caught up.
type EventPage struct {
	Events []Event `json:"events"`
	Cursor string  `json:"cursor" doc:"Send it as after, to any node, for the events that follow."`
}

// EventQuery asks for a page of the feed.
type EventQuery struct {
	// After is an earlier page's Cursor, [CursorNow], or empty for the oldest event kept.
	After string
	// Limit is up to 1,000; 0 means 100.
	Limit int
	// Wait is how long, up to 60 s, to wait for an event if there is none.
	Wait time.Duration
}

// Events reads one page of the feed. A cursor older than the retention gives a
// [Problem] with status 410.
func (c *Client) Events(ctx context.Context, q EventQuery) (EventPage, error) {
	query := pageQuery("", q.Limit)
	query.Set("wait_s", decimal(q.Wait.Seconds()))
	setIfGiven(query, "after", q.After)
	return call[EventPage](ctx, c, request{method: http.MethodGet, path: "/v1/events", query: query, wait: max(q.Wait, 0)})
}

// FollowEvents yields the feed's pages from a cursor on, and waits for more until
// the context ends. No page is empty. Store a page's Cursor once its events are
// handled. It waits out an outage of the cluster; any other error, or the
// context's, is the last thing it yields.
func (c *Client) FollowEvents(ctx context.Context, after string) iter.Seq2[EventPage, error] {
	return func(yield func(EventPage, error) bool) {
		// The first call does not wait: it pins CursorNow, so that a retry skips nothing.
		for q := (EventQuery{After: after, Limit: 500}); ; {
			page, err := c.Events(ctx, q)
			if worthRetrying(err) && ctx.Err() == nil && !c.config.SingleAttempt {
				sleep(ctx, maxBackOff)
				continue
			}
			if err != nil {
				yield(EventPage{}, err)
				return
			}
			if len(page.Events) > 0 && !yield(page, nil) {
				return
			}
			q.After, q.Wait = page.Cursor, pollWait
		}
	}
}
