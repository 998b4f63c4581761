package forward

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/requestid"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/rpc"
)

const (
	// MaxWait bounds how long a handler may block. It then answers "nothing yet", so
	// that a missing reply always means a failure.
	MaxWait        = time.Second
	attemptTimeout = MaxWait + 500*time.Millisecond

	firstPause = 2 * time.Millisecond
	maxPause   = 50 * time.Millisecond
	// While replicas move, the ring may name none of them, so every few attempts
	// ask some other node.
	searchEvery = 4
)

// Route is one kind of call to a partition's leader.
type Route[Req, Reply any] struct {
	router *Router
	method rpc.Method
	serve  func(ctx context.Context, partition int, req Req) (Reply, error)
}

type request[Req any] struct {
	Partition int `cbor:"1,keyasint"`
	Body      Req `cbor:"2,keyasint"`
	// ID is that of the API request behind the call, if any.
	ID string `cbor:"90,keyasint,omitempty"`
}

// response holds one of: a reply, a fault, an internal error, or a call to retry.
type response[Reply any] struct {
	Reply    Reply        `cbor:"1,keyasint,omitzero"`
	Fault    *fault.Error `cbor:"2,keyasint,omitempty"`
	Internal string       `cbor:"3,keyasint,omitempty"`
	Retry    bool         `cbor:"4,keyasint,omitempty"`
	Leader   string       `cbor:"5,keyasint,omitempty"`
}

// Register serves a route on this node. Every node registers the same routes.
// serve runs only while the node leads the partition, and may run more than
// once for one call.
func Register[Req, Reply any](r *Router, name string, serve func(ctx context.Context, partition int, req Req) (Reply, error)) *Route[Req, Reply] {
	route := &Route[Req, Reply]{router: r, method: rpc.Method{Name: name, Lane: rpc.Control}, serve: serve}
	r.config.Network.Handle(route.method, func(ctx context.Context, from string, data []byte) ([]byte, error) {
		req, err := wire.Unmarshal[request[Req]](data)
		if err != nil {
			return nil, err
		}
		if req.Partition < 0 || req.Partition >= r.Partitions() {
			return nil, fmt.Errorf("there is no partition %d", req.Partition)
		}
		ctx = requestid.With(ctx, req.ID)
		resp := route.serveHere(ctx, req.Partition, req.Body)
		if resp.Internal != "" {
			r.config.Log.Error("forwarded call failed", requestid.Attr(ctx), "call", name, "partition", req.Partition, "from", from, "error", resp.Internal)
		} else if req.ID != "" && r.config.Log.Enabled(ctx, slog.LevelDebug) {
			r.config.Log.Debug("forwarded call", requestid.Attr(ctx), "call", name, "partition", req.Partition, "from", from, "retry", resp.Retry)
		}
		return wire.Marshal(resp), nil
	})
	return route
}

// Call runs the route on the partition's leader. It follows redirects and
// retries until ctx ends, and then gives a fault.Unavailable.
func (route *Route[Req, Reply]) Call(ctx context.Context, partition int, req Req) (Reply, error) {
	r := route.router
	var none Reply
	node, pause := r.Leader(partition), firstPause
	for attempt := 1; ; attempt++ {
		resp := route.attempt(ctx, node, partition, req)
		switch {
		case resp.Fault != nil:
			return none, resp.Fault
		case resp.Internal != "":
			return none, fmt.Errorf("%s on node %s: %s", route.method.Name, node, resp.Internal)
		case !resp.Retry:
			return resp.Reply, nil
		}

		r.Redirect(partition, node, resp.Leader)
		redirected := resp.Leader != node && r.Reachable(resp.Leader)
		if !redirected || attempt > 2 {
			r.pause(ctx, partition, pause)
			pause = min(2*pause, maxPause)
		}
		if ctx.Err() != nil {
			return none, fault.New(fault.Unavailable, "unavailable",
				"partition %d did not answer in time: its leader is changing, or most of its nodes are down", partition)
		}
		node = r.Leader(partition)
		if nodes := r.Nodes(); !redirected && attempt%searchEvery == 0 && len(nodes) > 0 {
			node = r.nextReachable(nodes, nodes[rand.N(len(nodes))])
		}
	}
}

func (route *Route[Req, Reply]) attempt(ctx context.Context, node string, partition int, req Req) response[Reply] {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	r := route.router
	if node == r.config.Self {
		return route.serveHere(ctx, partition, req)
	}
	data, err := r.config.Network.Call(ctx, node, route.method, wire.Marshal(request[Req]{Partition: partition, Body: req, ID: requestid.From(ctx)}))
	if err != nil {
		return response[Reply]{Retry: true}
	}
	resp, err := wire.Unmarshal[response[Reply]](data)
	if err != nil {
		return response[Reply]{Internal: err.Error()}
	}
	return resp
}

func (route *Route[Req, Reply]) serveHere(ctx context.Context, partition int, req Req) response[Reply] {
	status := route.router.config.Host.Status(partition)
	if status == nil {
		return response[Reply]{Retry: true}
	}
	if !status.Leading {
		return response[Reply]{Retry: true, Leader: status.Leader}
	}
	reply, err := route.serve(ctx, partition, req)
	if err == nil {
		return response[Reply]{Reply: reply}
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return response[Reply]{Fault: refusal}
	}
	if moved, ok := errors.AsType[*replica.NotLeaderError](err); ok {
		return response[Reply]{Retry: true, Leader: moved.Leader}
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return response[Reply]{Retry: true}
	}
	return response[Reply]{Internal: err.Error()}
}

// pause waits before a retry, but no longer than it takes to learn of a new leader.
func (r *Router) pause(ctx context.Context, partition int, d time.Duration) {
	var superseded <-chan struct{}
	if status := r.config.Host.Status(partition); status != nil {
		superseded = status.Superseded
	}
	select {
	case <-time.After(d/2 + rand.N(d)):
	case <-superseded:
	case <-ctx.Done():
	}
}
