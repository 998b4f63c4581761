package admission

import (
	"math/rand/v2"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxBacklog is how many goroutines may wait for a core. A request needs up to
	// two, so 256 requests in flight never reach it.
	maxBacklog = 1024
	// burstTime is how long a backlog must last before requests are shed.
	burstTime      = 100 * time.Millisecond
	sampleInterval = 5 * time.Millisecond
)

// epoch turns a time into a number on the monotonic clock.
var epoch = time.Now()

// backlog watches the scheduler's queue. When a node is short of CPU, requests
// wait there before any handler sees them, so counting those in flight misses them.
type backlog struct {
	sampledAt atomic.Int64
	sustained atomic.Int64 // the queue's length, or 0 unless it has been too long for burstTime

	mu       sync.Mutex
	runnable func() int64
	shortAt  time.Duration // when the queue was last short
}

func runnableGoroutines() func() int64 {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	return func() int64 {
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
}

// sheds refuses the share of requests by which the queue is too long. Refusing
// all would let clients that never back off stop every position.
func (b *backlog) sheds(now time.Time) bool {
	if at := now.Sub(epoch); at-time.Duration(b.sampledAt.Load()) >= sampleInterval && b.mu.TryLock() {
		b.sample(at)
		b.mu.Unlock()
	}
	length := b.sustained.Load()
	return length > 0 && rand.Int64N(length) >= maxBacklog
}

func (b *backlog) sample(at time.Duration) {
	length := b.runnable()
	if unwatched := at - time.Duration(b.sampledAt.Swap(int64(at))); length <= maxBacklog || unwatched > time.Second {
		b.shortAt = at
	}
	if at-b.shortAt < burstTime {
		length = 0
	}
	b.sustained.Store(length)
}
