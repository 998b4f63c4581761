package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
)

const (
	// StreamProtocol is the WebSocket subprotocol of the streams.
	StreamProtocol = "hailring"
	// StreamRefused plus an HTTP status is the code with which a node closes a
	// stream for a Problem. The reason is then its code, ": " and its detail.
	StreamRefused = 4000

	// pingEvery is how often a stream checks its node, and has its fixes acknowledged.
	pingEvery = 5 * time.Second
	// A stream that has lasted steadyAfter reconnects without a pause.
	steadyAfter = 5 * time.Second
)

// StreamTrip yields a trip, and again whenever it changes or its car moves, until
// it has ended. Changes in quick succession may be seen as one. When a node
// fails, it goes on at another. An error is the last thing it yields.
func (c *Client) StreamTrip(ctx context.Context, id string) iter.Seq2[Trip, error] {
	return stream[Trip](ctx, c, tripPath(id)+"/stream", func(ctx context.Context, conn *websocket.Conn) {
		for tick := time.Tick(pingEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				if c.ping(ctx, conn) != nil {
					return
				}
			}
		}
	})
}

// stream yields the messages of one connection after another. Beside each runs
// tend, which ends the connection by returning.
func stream[T any](ctx context.Context, c *Client, path string, tend func(context.Context, *websocket.Conn)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		for backOff, opened := firstBackOff, false; ; backOff, opened = min(2*backOff, maxBackOff), true {
			conn, at, err := c.dial(ctx, path)
			if opened && ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
				continue // a phone can be without signal for longer than any call may take
			} else if err != nil {
				yield(none, err)
				return
			}
			began := time.Now()
			if err = follow(ctx, conn, tend, yield); err == nil {
				return
			}
			if ctx.Err() != nil || !worthRetrying(err) || c.config.SingleAttempt {
				yield(none, cmp.Or(ctx.Err(), err))
				return
			}
			if at.failed(); time.Since(began) > steadyAfter {
				backOff = firstBackOff
			}
			sleep(ctx, rand.N(backOff))
		}
	}
}

// follow gives nil if the stream is over, or the caller has had enough. A slow
// caller skips to the newest message, and holds up no ping.
func follow[T any](ctx context.Context, conn *websocket.Conn, tend func(context.Context, *websocket.Conn), yield func(T, error) bool) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	newest, tended := make(chan T, 1), make(chan struct{})
	go func() {
		defer close(tended)
		tend(ctx, conn)
		_ = conn.Close(websocket.StatusNormalClosure, "")
	}()
	var ended error
	go func() {
		defer close(newest)
		ended = readAll(conn, newest)
	}()
	defer func() {
		cancel()
		<-tended
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case message, open := <-newest:
			if !open {
				return ended
			}
			if !yield(message, nil) {
				return nil
			}
		}
	}
}

// finishedReason comes with the close of a stream that has nothing more to show.
const finishedReason = "finished"

func readAll[T any](conn *websocket.Conn, newest chan T) error {
	for {
		_, data, err := conn.Read(context.Background())
		if closed, ok := errors.AsType[websocket.CloseError](err); ok && closed.Reason == finishedReason {
			return nil
		} else if ok && closed.Code > StreamRefused {
			code, detail, _ := strings.Cut(closed.Reason, ": ")
			status := int(closed.Code - StreamRefused)
			return &Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
		} else if err != nil {
			return err
		}
		var message T
		if err := json.Unmarshal(data, &message); err != nil {
			return &Problem{Code: "unexpected_reply", Detail: "a message is not Hailring's JSON: " + err.Error()}
		}
		select {
		case <-newest:
		default:
		}
		newest <- message
	}
}

// ping drops a connection whose node does not answer.
func (c *Client) ping(ctx context.Context, conn *websocket.Conn) error {
	attempt, cancel := context.WithTimeout(ctx, c.config.AttemptTimeout)
	defer cancel()
	err := conn.Ping(attempt)
	if errors.Is(err, context.DeadlineExceeded) {
		_ = conn.CloseNow()
	}
	return err
}

// dial opens a stream at some node, with the retries of any call.
func (c *Client) dial(ctx context.Context, path string) (conn *websocket.Conn, at *node, err error) {
	options := &websocket.DialOptions{HTTPClient: c.config.HTTPClient, Subprotocols: []string{StreamProtocol}}
	if c.config.Token != "" {
		options.HTTPHeader = http.Header{"Authorization": {"Bearer " + c.config.Token}}
	}
	err = c.atAnyNode(ctx, 0, -1, func(ctx context.Context, n *node) (err error) {
		var response *http.Response
		at = n
		conn, response, err = websocket.Dial(ctx, n.url+path, options) //nolint:bodyclose // Dial does
		if err != nil && response != nil && response.Body != nil {
			body, _ := io.ReadAll(response.Body) // Dial has read it into memory
			return problemFrom(response, body)
		}
		return err
	})
	if err == nil {
		conn.SetReadLimit(maxReplyBytes)
	}
	return conn, at, err
}
