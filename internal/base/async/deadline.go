package async

import (
	"context"
	"sync/atomic"
	"time"
)

// DeadlineGrain is how much sooner than asked a shared context may end.
const DeadlineGrain = 20 * time.Millisecond

// SharedDeadline lets requests that arrive together share one context, and so one
// timer, which is a twentieth of what a heartbeat costs. Its zero value is ready,
// and safe for concurrent use.
type SharedDeadline struct {
	latest atomic.Pointer[window]
}

type window struct {
	parent, ctx context.Context
	end         time.Time
	cancel      context.CancelFunc // never called, since the deadline is near
}

// Until gives a context that ends with parent, or within DeadlineGrain before end.
// Parents must be comparable, as those of package context are.
func (s *SharedDeadline) Until(parent context.Context, end time.Time) context.Context {
	w := s.latest.Load()
	if w == nil || w.parent != parent || end.Sub(w.end) > DeadlineGrain {
		w = newWindow(parent, end)
		s.latest.Store(w)
	} else if end.Before(w.end) {
		w = newWindow(parent, end)
	}
	return w.ctx
}

func newWindow(parent context.Context, end time.Time) *window {
	w := &window{parent: parent, end: end}
	w.ctx, w.cancel = context.WithDeadline(parent, end)
	return w
}
