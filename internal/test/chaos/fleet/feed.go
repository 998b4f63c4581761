package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/audit"
)

const readFeedEvery = 200 * time.Millisecond

// feed is one reader's cursor, and the events that it has read.
type feed struct {
	cursor string
	events []client.Event
}

// next reads a page, and reports whether it had events.
func (f *feed) next(ctx context.Context, api *client.Client, q client.EventQuery) (bool, error) {
	q.After = f.cursor
	page, err := api.Events(ctx, q)
	if err != nil {
		return false, err
	}
	f.cursor, f.events = page.Cursor, append(f.events, page.Events...)
	return len(page.Events) > 0, nil
}

// readFeed takes its cursor to another node for each page, and often cuts a page short.
func (a *actor) readFeed(ctx context.Context, own *feed) {
	for a.pause(ctx, readFeedEvery) {
		n := a.randomNode()
		call := audit.Call{Op: audit.ReadEvents, Node: n.url, Invoked: a.fleet.Now()}
		if _, err := own.next(ctx, n.api, client.EventQuery{Limit: 1 + a.rand.IntN(60), Wait: time.Second}); err != nil {
			a.fleet.finish(call, err)
		}
	}
}

// Events reads a region's feed on to its end, and returns all that it has given. Call it after Stop.
func (f *Fleet) Events(ctx context.Context, region string, api *client.Client) ([]client.Event, error) {
	own := &f.region(region).feed
	for {
		more, err := own.next(ctx, api, client.EventQuery{Limit: 1000})
		if err != nil {
			return own.events, fmt.Errorf("reading the feed: %w", err)
		}
		if !more {
			return own.events, nil
		}
	}
}
