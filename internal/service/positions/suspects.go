package positions

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/rpc"
)

const (
	// callTimeout is what a frozen node costs a client before another is asked.
	callTimeout = 600 * time.Millisecond
	// suspectFor is how long other requests then go round that node. Gossip takes
	// longer to notice it.
	suspectFor = time.Second
)

// call asks another node on behalf of a waiting client. It heeds ctx's deadline,
// but may outlast its cancellation by callTimeout.
func (t *Tracker) call(ctx context.Context, node string, m rpc.Method, request []byte) ([]byte, error) {
	attempt, end := ctx, time.Now().Add(callTimeout)
	if sooner, ok := ctx.Deadline(); !ok || sooner.After(end) {
		attempt = t.callDeadlines.Until(context.Background(), end)
	}
	reply, err := t.config.Transport.Call(attempt, node, m, request)
	if err != nil && attempt.Err() != nil && ctx.Err() == nil {
		t.suspects.add(node)
	}
	return reply, err
}

func (t *Tracker) responsive(node string) bool {
	return t.config.Router.Reachable(node) && !t.suspects.has(node)
}

// suspects are the nodes that have lately let a call time out.
type suspects struct {
	some atomic.Bool // spares the usual case the lock

	mu    sync.Mutex
	until map[string]time.Time
}

func (s *suspects) add(node string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.until == nil {
		s.until = map[string]time.Time{}
	}
	s.until[node] = time.Now().Add(suspectFor)
	s.some.Store(true)
}

func (s *suspects) has(node string) bool {
	if !s.some.Load() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(s.until, func(_ string, until time.Time) bool { return now.After(until) })
	s.some.Store(len(s.until) > 0)
	_, ok := s.until[node]
	return ok
}
