package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/base/async"
)

const (
	redialPause = 250 * time.Millisecond
	// frameOverhead bounds a frame's fixed fields and method name.
	frameOverhead = 128
	// maxSpareBytes keeps one burst from pinning a large buffer for good.
	maxSpareBytes = 1 << 20

	// maxLinger bounds what Method.Pace adds to a call.
	maxLinger = 20 * time.Millisecond
	// After maxSoloLingers batches in a row of one call each, lingering is turned off.
	maxSoloLingers = 4
	// fullBytes is the batch size beyond which more batching saves nothing.
	fullBytes = 48 << 10
)

var errQueueFull = errors.New("its queue is full")

// link is one lane to one peer: a queue, and a goroutine that empties it one
// batch at a time.
type link struct {
	peer *peer
	lane Lane
	wake chan struct{}
	// urgent is signalled while the queue holds a frame that must not linger.
	urgent chan struct{}

	mu          sync.Mutex
	queue       []byte
	frames      int           // in queue
	pace        time.Duration // the shortest of theirs
	lingersLeft int           // how many more single-call batches may linger
	lingerPace  time.Duration // the last batch's, which sets how long this one lingers
	lastID      uint64
	waiting     map[uint64]chan<- outcome
}

type outcome struct {
	reply []byte
	err   error
}

type pendingCall struct {
	id   uint64
	done chan outcome
}

func (l *link) call(ctx context.Context, m Method, request []byte) ([]byte, error) {
	f := frame{kind: requestFrame, method: m.Name, payload: request, pace: m.Pace}
	if deadline, ok := ctx.Deadline(); ok {
		f.timeoutMs = uint64(max(time.Until(deadline).Milliseconds(), 1))
	}
	pending := pendingCall{done: make(chan outcome, 1)}
	if err := l.enqueue(f, &pending); err != nil {
		return nil, err
	}
	select {
	case o := <-pending.done:
		return o.reply, o.err
	case <-ctx.Done():
		l.take(pending.id)
		return nil, l.peer.unreachable(ctx.Err())
	}
}

// enqueue copies a frame into the next batch. pending is nil unless a reply is due.
func (l *link) enqueue(f frame, pending *pendingCall) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A request proves that its sender is up, so the reply is always worth a try.
	if failure := l.peer.failure.Load(); failure != nil && (f.kind == requestFrame || f.kind == oneWayFrame) {
		return *failure
	}
	if len(l.queue)+len(f.payload)+frameOverhead > maxBatchBytes {
		return l.peer.unreachable(errQueueFull)
	}
	if pending != nil {
		l.lastID++
		f.id, pending.id = l.lastID, l.lastID
		l.waiting[f.id] = pending.done
	}
	if l.frames == 0 || f.pace < l.pace {
		l.pace = f.pace
	}
	l.queue, l.frames = f.appendTo(l.queue), l.frames+1
	if f.pace == 0 || f.pace < l.lingerPace || len(l.queue) >= fullBytes {
		async.Signal(l.urgent)
	}
	async.Signal(l.wake)
	return nil
}

func (l *link) take(id uint64) chan<- outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	done := l.waiting[id]
	delete(l.waiting, id)
	return done
}

func (l *link) resolve(f frame) {
	switch done := l.take(f.id); {
	case done == nil: // the caller gave up
	case f.kind == replyFrame:
		done <- outcome{reply: f.payload}
	default:
		done <- outcome{err: fmt.Errorf("node %s: %s", l.peer.node, f.payload)}
	}
}

func (l *link) failAll(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue, l.frames = nil, 0
	for _, done := range l.waiting {
		done <- outcome{err: l.peer.unreachable(cause)}
	}
	clear(l.waiting)
}

func (l *link) run() {
	if l.lane == Raft {
		l.keepConnected()
		return
	}
	for {
		select {
		case <-l.peer.ctx.Done():
			return
		case <-l.wake:
			async.Signal(l.wake) // leave it for the pump
			err := l.pump(func() {})
			select {
			case <-l.wake:
			default:
			}
			l.failAll(err)
		}
	}
}

// keepConnected dials for as long as the peer is known, and records whether it answers.
func (l *link) keepConnected() {
	p := l.peer
	for p.ctx.Err() == nil {
		p.markDown(l.pump(func() { p.failure.Store(nil) }))
		select {
		case <-p.ctx.Done():
		case <-p.redial:
		case <-time.After(redialPause):
		}
	}
	p.markDown(p.ctx.Err())
}

// pump connects, then sends batches until the connection fails.
func (l *link) pump(connected func()) error {
	s, err := dial(l.peer, l.lane)
	if err != nil {
		return err
	}
	defer s.close()
	connected()

	var batch []byte
	var nextAt time.Time // for paced frames
	for {
		select {
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		case <-l.wake:
		}
		l.linger(nextAt)
		if batch, nextAt = l.swapQueue(batch); len(batch) == 0 {
			continue
		}
		replies, err := s.exchange(batch)
		if err == nil {
			err = eachFrame(replies, l.resolve)
		}
		if err != nil {
			return err
		}
	}
}

func (l *link) linger(until time.Time) {
	if len(l.urgent) > 0 || until.IsZero() {
		return
	}
	if wait := time.Until(until); wait > 0 {
		select {
		case <-l.urgent:
		case <-time.After(wait):
		}
	}
}

// swapQueue takes the queue, and leaves the last batch's memory for the next,
// which may linger until nextAt.
func (l *link) swapQueue(spare []byte) (batch []byte, nextAt time.Time) {
	if cap(spare) > maxSpareBytes {
		spare = nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.urgent:
	default:
	}
	if l.frames > 1 {
		l.lingersLeft = maxSoloLingers
	}
	if l.lingerPace = 0; l.lingersLeft > 0 && l.pace > 0 {
		l.lingersLeft, l.lingerPace = l.lingersLeft-1, l.pace
		peers := len(*l.peer.transport.peers.Load())
		nextAt = time.Now().Add(min(time.Duration(peers)*l.pace, maxLinger))
	}
	batch, l.queue, l.frames = l.queue, spare[:0], 0
	return batch, nextAt
}
