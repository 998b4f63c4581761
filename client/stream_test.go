package client_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/hailring/hailring/client"
)

// The node takes three fixes on each connection, and after the first is away for longer than a call may take.
func TestAStreamOutlastsAnOutageAndGetsItsBacklogThrough(t *testing.T) {
	t.Parallel()
	const backlog, timeout = 8, 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var backAt, stored atomic.Int64 // stored has a bit for each fix
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if time.Now().UnixMilli() < backAt.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer conn.Close(client.StreamRefused+http.StatusTooManyRequests, "rate_limited: slow down")
		for range 3 {
			var fix client.Fix
			if _, text, err := conn.Read(ctx); err != nil || json.Unmarshal(text, &fix) != nil {
				return
			}
			if stored.Or(1 << int(fix.Lat)); stored.Load() == 1<<backlog-1 {
				cancel()
			}
		}
		backAt.CompareAndSwap(0, time.Now().Add(3*timeout).UnixMilli())
	}))
	defer node.Close()
	app, err := client.New(client.Config{URLs: []string{node.URL}, Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	fixes := make(chan client.Fix, backlog)
	for i := range backlog {
		fixes <- client.Fix{Lat: float64(i)}
	}
	for len(fixes) == backlog && ctx.Err() == nil { // the first dial may time out
		for _, err = range app.StreamDriver(ctx, "ann", fixes) {
			continue
		}
	}
	if got := stored.Load(); got != 1<<backlog-1 {
		t.Errorf("the node has the fixes %b, and the stream ended with: %v", got, err)
	}
}
