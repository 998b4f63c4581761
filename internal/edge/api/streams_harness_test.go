package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/hailring/hailring/client"
)

// phone is one WebSocket.
type phone struct {
	*testing.T
	*websocket.Conn
	ctx context.Context
}

func (l live) dial(url string, header http.Header) (phone, int) {
	ctx, cancel := context.WithTimeout(l.Context(), patience)
	l.Cleanup(cancel)
	for {
		conn, reply, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // Dial does
		if err == nil {
			l.Cleanup(func() { _ = conn.CloseNow() })
		} else if reply == nil {
			l.Fatal(err)
		}
		if reply.StatusCode != http.StatusServiceUnavailable {
			return phone{l.T, conn, ctx}, reply.StatusCode
		}
		<-time.After(200 * time.Millisecond) // each try counts against the caller's rate
	}
}

func (l live) bearer(caller string, ttl time.Duration) http.Header {
	return http.Header{"Authorization": {"Bearer " + l.secured.token(l.T, caller, ttl)}}
}

func (l live) open(node int, caller, path string) phone {
	l.Helper()
	p, status := l.dial(l.urls[node]+path, l.bearer(caller, time.Hour))
	if status != http.StatusSwitchingProtocols {
		l.Fatalf("%s as %s: %d", path, caller, status)
	}
	return p
}

func (p phone) say(text string) {
	p.Helper()
	if err := p.Write(p.ctx, websocket.MessageText, []byte(text)); err != nil {
		p.Fatal(err)
	}
}

func (p phone) report(at client.Point) { p.say(fmt.Sprintf(`{"lat":%v,"lng":%v}`, at.Lat, at.Lng)) }

func next[T any](p phone) (message T) {
	p.Helper()
	_, data, err := p.Read(p.ctx)
	if err = errors.Join(err, json.Unmarshal(data, &message)); err != nil {
		p.Fatal(err)
	}
	return message
}

func until[T any](p phone, wanted func(T) bool) T {
	p.Helper()
	for {
		if message := next[T](p); wanted(message) {
			return message
		}
	}
}

func (p phone) end() websocket.CloseError {
	p.Helper()
	for {
		if _, _, err := p.Read(p.ctx); err != nil {
			closed, ok := errors.AsType[websocket.CloseError](err)
			if !ok {
				p.Fatalf("the stream ended with no close frame: %v", err)
			}
			return closed
		}
	}
}

func (p phone) wantEnd(code websocket.StatusCode, reason string) {
	p.Helper()
	if closed := p.end(); closed.Code != code || !strings.Contains(closed.Reason, reason) {
		p.Errorf("closed with %v, want %d with %q", closed, code, reason)
	}
}

func (l live) awaitLocation(id string, at client.Point) {
	l.Helper()
	eventually(l.T, id+" has moved", func() bool {
		d, err := l.Driver(l.Context(), id)
		return err == nil && d.Location != nil && d.Location.Point() == at
	})
}
