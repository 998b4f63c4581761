package fleet

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/audit"
)

// maxBehind heartbeats take over 4.5 s, which is more than the 3 s that a new leader may
// cost a stream, and less than the 10 s after which a stream reads again by itself.
const maxBehind = 30

// stream is a driver's WebSocket. It sends nothing, since a fix would hide a lost notice.
type stream struct {
	node   node
	ctx    context.Context
	close  context.CancelFunc
	shown  atomic.Pointer[client.Driver]
	behind atomic.Int32 // heartbeats, since the last message, with an offer that it lacks
}

// look sends a heartbeat, and gives what the driver's app shows. One who streams
// sees only the stream, and the heartbeats' replies tell whether it keeps up.
func (a *actor) look(ctx context.Context) *client.Driver {
	heartbeat := audit.Call{Op: audit.Heartbeat, DriverID: a.id}
	if !a.streams || a.fleet.stripe.Load() == nil { // KeepBooks follows any upgrade
		return a.do(ctx, heartbeat).Driver
	}
	if a.stream == nil || a.stream.ctx.Err() != nil {
		a.stream = a.fleet.openStream(ctx, a.randomNode(), a.id)
	}
	s := a.stream
	polled := a.fleet.send(ctx, s.node, heartbeat, *cmp.Or(a.stop, new(a.randomPoint()))).Driver
	if polled == nil {
		s.close()
		return nil
	}
	shown := s.shown.Load()
	if o := polled.Offer; o != nil && (shown == nil || shown.Offer == nil || shown.Offer.ID != o.ID) && s.behind.Add(1) == maxBehind {
		a.fleet.finish(s.call(a.fleet, a.id), &client.Problem{Code: "lost_offer", Detail: a.id + "'s stream has not shown the offer " + o.ID})
	}
	return shown
}

func (f *Fleet) openStream(ctx context.Context, n node, id string) *stream {
	s := &stream{node: n}
	s.ctx, s.close = context.WithCancel(ctx)
	f.running.Go(func() {
		defer s.close()
		for d, err := range n.api.StreamDriver(s.ctx, id, nil) {
			call := s.call(f, id)
			if problem, refused := errors.AsType[*client.Problem](err); err == nil {
				s.shown.Store(&d)
				s.behind.Store(0)
				call.Driver = &d
			} else if !refused || problem.Temporary() {
				return
			}
			f.finish(call, err)
		}
	})
	return s
}

func (s *stream) call(f *Fleet, driverID string) audit.Call {
	return audit.Call{Op: audit.Stream, DriverID: driverID, Node: s.node.url, Region: s.node.region, Invoked: f.Now()}
}
