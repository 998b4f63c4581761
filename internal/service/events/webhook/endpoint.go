package webhook

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/cluster/catalog"
)

const (
	maxInFlight = 32
	// downAfter failures in a row, an endpoint is down and gets one request at a time.
	downAfter  = 5
	firstPause = time.Second
	// maxProbePause is for an endpoint that is down, and maxRetryPause for an event that is refused.
	maxProbePause = time.Minute
	maxRetryPause = 5 * time.Minute
	maxRetryAfter = time.Hour
)

// Attempts counts one node's requests to a webhook, from the node's start.
type Attempts struct {
	Delivered uint64   `cbor:"1,keyasint,omitempty"`
	Failed    uint64   `cbor:"2,keyasint,omitempty"`
	LastError *Failure `cbor:"3,keyasint,omitempty"`
	// DeliveredAt is the time of the last success.
	DeliveredAt int64 `cbor:"4,keyasint,omitempty"`
}

// Failure is an attempt that failed.
type Failure struct {
	At      int64  `cbor:"1,keyasint"`
	EventID string `cbor:"2,keyasint"`
	Detail  string `cbor:"3,keyasint"`
}

// endpoint is one version of a webhook, with the circuit breaker that all of the node's
// partitions share. So a dead one costs a request a minute, however much waits for it.
type endpoint struct {
	catalog.Webhook
	log          *slog.Logger
	slots, probe chan struct{}
	// retry lets one retry wait at a time, so that a new event never queues behind many.
	retry   chan struct{}
	streams sync.Map // by partition

	mu       sync.Mutex
	attempts Attempts
	failures int // in a row
	quietTo  time.Time
}

func newEndpoint(w catalog.Webhook, attempts Attempts, log *slog.Logger) *endpoint {
	return &endpoint{
		Webhook: w, attempts: attempts, log: log.With("webhook", w.ID),
		slots: make(chan struct{}, maxInFlight), probe: make(chan struct{}, 1), retry: make(chan struct{}, 1),
	}
}

// backOff doubles from firstPause, with jitter.
func backOff(failures int, most time.Duration) time.Duration {
	pause := min(firstPause<<min(failures, 20), most)
	return pause/2 + rand.N(pause/2)
}

func take(ctx context.Context, from chan struct{}) bool {
	select {
	case from <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// admit runs attempt once the endpoint may be called, unless ctx ends first.
func (e *endpoint) admit(ctx context.Context, attempt func()) {
	if !take(ctx, e.slots) {
		return
	}
	defer func() { <-e.slots }()
	if down, quiet := e.state(); down || quiet > 0 {
		if !take(ctx, e.probe) {
			return
		}
		down, quiet = e.state()
		for quiet > 0 && async.Sleep(ctx, quiet) {
			down, quiet = e.state()
		}
		if down {
			defer func() { <-e.probe }()
		} else {
			<-e.probe
		}
	}
	if ctx.Err() == nil {
		attempt()
	}
}

// readmit is admit for an event that has failed before.
func (e *endpoint) readmit(ctx context.Context, attempt func()) {
	if !take(ctx, e.retry) {
		return
	}
	next := sync.OnceFunc(func() { <-e.retry })
	defer next()
	e.admit(ctx, func() {
		next()
		attempt()
	})
}

func (e *endpoint) state() (down bool, quiet time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.failures >= downAfter, time.Until(e.quietTo)
}

func (e *endpoint) counted() Attempts {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.attempts
}

func (e *endpoint) succeeded(now time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failures >= downAfter {
		e.log.Info("a webhook's endpoint is up again")
	}
	e.failures, e.attempts.DeliveredAt = 0, now.UnixMilli()
	e.attempts.Delivered++
}

func (e *endpoint) failed(now time.Time, eventID string, r *refusal, isRetry bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.attempts.Failed++
	e.attempts.LastError = &Failure{At: now.UnixMilli(), EventID: eventID, Detail: fmt.Sprintf("%.300s", r.detail)}
	// An event that is refused again and again says nothing about the others. And
	// requests that were in flight together lengthen the pause only once.
	quiet := time.Until(e.quietTo)
	if down := e.failures >= downAfter; down && quiet <= 0 || !down && (!isRetry || r.ofEndpoint()) {
		if e.failures++; e.failures == downAfter {
			e.log.Warn("a webhook's endpoint is down; its events wait", "error", e.attempts.LastError.Detail)
		}
		if e.failures >= downAfter {
			quiet = max(quiet, backOff(e.failures-downAfter, maxProbePause))
		}
	}
	e.quietTo = time.Now().Add(max(quiet, 0, min(r.retryAfter, maxRetryAfter)))
}
