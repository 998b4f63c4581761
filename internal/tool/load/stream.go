package load

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/internal/base/async"
)

// pauseAfterError keeps a dead cluster from being dialled in a tight loop.
const pauseAfterError = 10 * time.Millisecond

// A task does the n-th piece of a stream's work, which is due at some time into the run.
type task func(c *connection, n int, at time.Duration, into *Stats) error

// stream is one kind of work in a run. At a rate, piece n is due at
// n/perSecond, and its latency runs from then: a stall counts against every
// piece that it held back, not only those in flight.
type stream struct {
	cluster   *nodes
	began     time.Time
	senders   int
	perSecond float64 // 0 is flat out
	most      int     // 0 is no bound
}

// drive begins work until ctx ends, and waits for what it has begun.
func (s stream) drive(ctx context.Context, newTask func() task) *Stats {
	var (
		sequence  atomic.Int64
		senders   sync.WaitGroup
		mu        sync.Mutex
		total     Stats
		latencies histogram
	)
	for range s.senders {
		senders.Go(func() {
			stats, seen := s.sendAll(ctx, &sequence, newTask())
			mu.Lock()
			defer mu.Unlock()
			total.add(stats)
			latencies.add(seen)
		})
	}
	due := s.most
	if s.most == 0 {
		<-ctx.Done()
		end := time.Now()
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			end, _ = ctx.Deadline()
		}
		due = int(end.Sub(s.began).Seconds() * s.perSecond)
	}
	senders.Wait()
	total.PerSecond = float64(total.Count) / time.Since(s.began).Seconds()
	total.Unsent = max(due-total.Requests, 0)
	total.Latency = latencies.latency()
	return &total
}

func (s stream) sendAll(ctx context.Context, sequence *atomic.Int64, do task) (stats Stats, latencies *histogram) {
	c, latencies := s.cluster.connect(), new(histogram)
	for ctx.Err() == nil {
		n, due := int(sequence.Add(1)-1), time.Since(s.began)
		if s.most > 0 && n >= s.most {
			break
		}
		if s.perSecond > 0 {
			const beyondAnyRunS = 1e6
			due = time.Duration(min(float64(n)/s.perSecond, beyondAnyRunS) * float64(time.Second))
			if early := due - time.Since(s.began); early > 0 && !async.Sleep(ctx, early) {
				break
			}
		}
		stats.Requests++
		err := do(c, n, due, &stats)
		latencies.record(time.Since(s.began) - due)
		if err != nil {
			stats.add(Stats{Errors: 1, FirstError: err.Error()})
			async.Sleep(ctx, pauseAfterError)
		}
	}
	return stats, latencies
}
