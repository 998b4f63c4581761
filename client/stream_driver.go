package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/coder/websocket"
)

const (
	// maxUnacknowledged fixes are sent before a pong is waited for.
	maxUnacknowledged = 32
	// fixInterval keeps stored fixes under a node's default rate for one driver.
	fixInterval = 25 * time.Millisecond
)

// StreamDriver sends each of fixes as a heartbeat. It yields the driver, and again
// whenever anything but the position changes, so an offer comes at once. It goes on
// when fixes is closed, until ctx ends. An error is the last thing it yields.
//
// When a node fails, it goes on at another, and sends again the fixes that may have
// been lost; for that, it dates a fix that has no Time. It takes no fix while it has
// no connection, so give the channel room for those that should be kept.
func (c *Client) StreamDriver(ctx context.Context, id string, fixes <-chan Fix) iter.Seq2[Driver, error] {
	return func(yield func(Driver, error) bool) {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		s := fixSender{client: c, fixes: fixes, fail: fail}
		for driver, err := range stream[Driver](ctx, c, driverPath(id)+"/stream", s.tend) {
			if ctx.Err() != nil {
				yield(Driver{}, context.Cause(ctx))
				return
			}
			if !yield(driver, err) {
				return
			}
		}
	}
}

// fixSender lasts through a stream's connections.
type fixSender struct {
	client         *Client
	fixes          <-chan Fix
	fail           context.CancelCauseFunc
	unacknowledged [][]byte
}

func (s *fixSender) tend(ctx context.Context, conn *websocket.Conn) {
	// One by one, so that a connection which is refused midway has still made progress.
	for ; len(s.unacknowledged) > 0; s.unacknowledged = s.unacknowledged[1:] {
		if !s.write(ctx, conn, s.unacknowledged[0]) || s.client.ping(ctx, conn) != nil {
			return
		}
	}
	for tick := time.Tick(pingEvery); ; {
		if len(s.unacknowledged) >= maxUnacknowledged && !s.acknowledge(ctx, conn) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if !s.acknowledge(ctx, conn) {
				return
			}
		case fix, open := <-s.fixes:
			if !open {
				s.fixes = nil
			} else if !s.send(ctx, conn, fix) {
				return
			}
		}
	}
}

func (s *fixSender) send(ctx context.Context, conn *websocket.Conn, fix Fix) bool {
	if fix.Time.IsZero() {
		fix.Time = time.Now().UTC().Truncate(time.Millisecond)
	}
	message, err := json.Marshal(fix)
	if err != nil {
		s.fail(fmt.Errorf("encoding a fix: %w", err))
		return false
	}
	s.unacknowledged = append(s.unacknowledged, message)
	return s.write(ctx, conn, message)
}

func (s *fixSender) write(ctx context.Context, conn *websocket.Conn, message []byte) bool {
	attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.client.config.AttemptTimeout)
	defer cancel()
	err := conn.Write(attempt, websocket.MessageText, message)
	sleep(ctx, fixInterval)
	return err == nil && ctx.Err() == nil
}

// acknowledge relies on a node's answering a ping only once it has stored all earlier fixes.
func (s *fixSender) acknowledge(ctx context.Context, conn *websocket.Conn) bool {
	if s.client.ping(ctx, conn) != nil {
		return false
	}
	s.unacknowledged = nil
	return true
}
