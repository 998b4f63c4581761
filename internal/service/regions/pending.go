package regions

import (
	"context"
	"strings"
	"sync"

	"github.com/hailring/hailring/internal/base/async"
)

// maxPending bounds a batch. A driver who finds no room comes again with the next heartbeat.
const maxPending = 16384

// pending gathers work on drivers into batches, so that many share a commit and a round trip.
type pending[T any] struct {
	added chan struct{}

	mu    sync.Mutex
	items map[string]T  // by driver
	done  chan struct{} // closed once the items have been served
}

func newPending[T any]() *pending[T] {
	return &pending[T]{added: make(chan struct{}, 1), items: map[string]T{}, done: make(chan struct{})}
}

// add never blocks. The channel is closed once the driver's batch is done.
func (p *pending[T]) add(driverID string, item T) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.items) < maxPending {
		p.items[strings.Clone(driverID)] = item
	}
	async.Signal(p.added)
	return p.done
}

// serve works on batches until ctx ends. Several goroutines may.
func (p *pending[T]) serve(ctx context.Context, work func(context.Context, map[string]T)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.added:
		}
		p.mu.Lock()
		items, done := p.items, p.done
		p.items, p.done = map[string]T{}, make(chan struct{})
		p.mu.Unlock()
		if len(items) > 0 {
			work(ctx, items)
		}
		close(done)
	}
}
