package outbox

import (
	"context"
	"sync"
)

// pauses counts those who want the relay to stand still.
type pauses struct {
	mu    sync.Mutex
	count int
	over  chan struct{} // nil while there is none
}

// Pause holds back every delivery and trim that has not yet been put together,
// until resume is called. Calling resume again does nothing.
func (r *Relay) Pause() (resume func()) {
	p := &r.pauses
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.count++; p.count == 1 {
		p.over = make(chan struct{})
	}
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.count--; p.count == 0 {
			close(p.over)
			p.over = nil
		}
	})
}

// wait goes between putting a command together and sending it. So whatever is
// sent during a pause was put together before it.
func (p *pauses) wait(ctx context.Context) {
	p.mu.Lock()
	over := p.over
	p.mu.Unlock()
	if over != nil {
		await(ctx, over)
	}
}
