package forward

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/rpc"
)

// SilenceLimit is how long a node may leave a call unanswered before it counts as down.
const SilenceLimit = 3 * time.Second

// Await is one kind of wait for every node to finish some work.
type Await[Req any] struct {
	router *Router
	method rpc.Method
	serve  func(ctx context.Context, from string, req Req) (done bool, err error)
}

// RegisterAwait serves a wait on this node. serve blocks until the work is done
// here or its context ends, and is then asked again.
func RegisterAwait[Req any](r *Router, name string, serve func(ctx context.Context, from string, req Req) (done bool, err error)) *Await[Req] {
	a := &Await[Req]{router: r, method: rpc.Method{Name: name, Lane: rpc.Control}}
	a.serve = func(ctx context.Context, from string, req Req) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, MaxWait)
		defer cancel()
		return serve(ctx, from, req)
	}
	r.config.Network.Handle(a.method, func(ctx context.Context, from string, data []byte) ([]byte, error) {
		req, err := wire.Unmarshal[Req](data)
		if err != nil {
			return nil, err
		}
		done, err := a.serve(ctx, from, req)
		return wire.Marshal(done), err
	})
	return a
}

// Everywhere waits until ctx ends for each node that answers, and counts those that are done.
func (a *Await[Req]) Everywhere(ctx context.Context, req Req) int {
	var finished atomic.Int64
	var waits sync.WaitGroup
	for _, node := range a.router.Nodes() {
		waits.Go(func() {
			var done bool
			for err := ctx.Err(); err == nil && !done && ctx.Err() == nil; {
				done, err = a.ask(ctx, node, req)
			}
			if done {
				finished.Add(1)
			}
		})
	}
	waits.Wait()
	return int(finished.Load())
}

func (a *Await[Req]) ask(ctx context.Context, node string, req Req) (done bool, err error) {
	if node == a.router.Self() {
		return a.serve(ctx, node, req)
	}
	ctx, cancel := context.WithTimeout(ctx, SilenceLimit)
	defer cancel()
	reply, err := a.router.config.Network.Call(ctx, node, a.method, wire.Marshal(req))
	if err != nil {
		return false, err
	}
	return wire.Unmarshal[bool](reply)
}
