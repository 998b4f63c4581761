package api

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/edge/socket"
)

// unreadyGrace is how long a node that cannot serve keeps its streams. A load
// balancer moves requests away from it, but not connections.
const unreadyGrace = 3 * time.Second

func (s *server) addStreamRoutes() {
	addStream[driverInput, client.Driver](s, rest.Route{Pattern: "GET /v1/drivers/{id}/stream", ID: "streamDriver", Allow: rest.Drivers, Tag: "Drivers",
		Summary: "Send heartbeats over a WebSocket, and get the driver when it changes"}, handler.openDriverStream)
	addStream[tripInput, client.Trip](s, rest.Route{Pattern: "GET /v1/trips/{id}/stream", ID: "streamTrip", Allow: rest.Parties, Tag: "Trips",
		Summary: "Get a trip over a WebSocket when it changes or its car moves"}, handler.openTripStream)
}

// addStream is rest.AddStream for a method of handler.
func addStream[In, Body any](s *server, r rest.Route, open func(handler, context.Context, *In) (rest.Stream, error)) {
	rest.AddStream[In, Body](s.Server, r, func(ctx context.Context, in *In) (rest.Stream, error) {
		if err := s.Cluster.Ready(); err != nil {
			return nil, err
		}
		return open(s.handlerFor(rest.Token(ctx)), ctx, in)
	})
}

// readiness asks the cluster once for all streams.
type readiness struct {
	mu                 sync.Mutex
	checkedAt, readyAt time.Time
	err                error
}

func (r *readiness) check(cluster Cluster, now time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if unwatched := now.Sub(r.checkedAt); unwatched > unreadyGrace/10 {
		if r.checkedAt, r.err = now, cluster.Ready(); r.err == nil || unwatched > unreadyGrace {
			r.readyAt = now
		}
	}
	if now.Sub(r.readyAt) < unreadyGrace {
		return nil
	}
	return r.err
}

// sender sends a stream's messages, without repeats.
type sender struct {
	conn *socket.Conn
	last uint64 // the hash of what counts in the last message
	// unsure says that the last read did not reach the leader, and so may have missed the change that it was for.
	unsure atomic.Bool
}

// readAgainIfUnsure is for a stream's Check.
func (s *sender) readAgainIfUnsure() {
	if s.unsure.Swap(false) {
		s.conn.Wake()
	}
}

// send sends a message unless its essence is that of the last. The two are often the same.
func send[T any](to *sender, message, essence *T) error {
	var text bytes.Buffer
	if err := rest.EncodeJSON(&text, essence); err != nil {
		return err
	}
	hash := xxhash.Sum64(text.Bytes())
	if hash == to.last {
		return nil
	}
	if to.last = hash; message != essence {
		text.Reset()
		if err := rest.EncodeJSON(&text, message); err != nil {
			return err
		}
	}
	to.conn.Send(bytes.TrimSpace(text.Bytes()))
	return nil
}
