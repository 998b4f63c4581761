package webhook

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// A stream reads no further while it has this many trips, or events, under way.
	maxLanes = 64
	maxOwed  = 1024
	// recordAfter is how long progress stays in memory only. A new leader sends those events again.
	recordAfter   = 2 * time.Second
	commitTimeout = 3 * time.Second
)

// stream sends one partition's events to one endpoint. Each trip with events owed has
// a lane, which is a goroutine, so a trip whose event is refused holds up no other.
type stream struct {
	service   *Service
	to        *endpoint
	partition int
	machine   *partition.Machine
	freed     chan struct{} // a lane is done with an event
	sending   sync.WaitGroup
	recorded  partition.Cursor

	mu     sync.Mutex
	cursor partition.Cursor
	lanes  map[string][]uint64 // by subject
}

// run has no timer while it is idle.
func (s *stream) run(ctx context.Context) {
	defer s.sending.Wait()
	for !s.resume(ctx) {
		if !async.Sleep(ctx, firstPause) {
			return
		}
	}
	s.to.streams.Store(s.partition, s)
	defer s.to.streams.Delete(s.partition)
	var record <-chan time.Time
	for ctx.Err() == nil {
		added := s.machine.EventsAdded()
		var again <-chan time.Time
		if err := s.read(ctx); err != nil {
			s.cannotRead(err)
			added, again = nil, time.After(firstPause)
		}
		if record == nil && !reflect.DeepEqual(s.position(), s.recorded) {
			record = time.After(recordAfter)
		}
		select {
		case <-added:
		case <-s.freed:
		case <-again:
		case <-record:
			record = nil
			s.record(ctx)
		case <-ctx.Done():
		}
	}
}

// resume takes up what the last leader left, or starts nothing and returns false.
func (s *stream) resume(ctx context.Context) bool {
	if s.service.config.Host.Barrier(ctx, s.partition) != nil {
		return false
	}
	at, err := storedCursor(s.to.Webhook, s.partition, s.machine, s.service.config.Host.Now())
	owed := make([]*partition.Event, len(at.Owed))
	for i := 0; i < len(owed) && err == nil; i++ {
		if owed[i], err = s.machine.Event(at.Owed[i]); errors.Is(err, partition.ErrPruned) {
			err = nil
		}
	}
	if err != nil {
		s.cannotRead(err)
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recorded, s.cursor, s.lanes = at, at, map[string][]uint64{}
	s.cursor.Owed = nil
	for i, event := range owed {
		if event == nil {
			s.miss(1)
		} else {
			s.enqueue(ctx, at.Owed[i], event)
		}
	}
	return true
}

// read gives new events to their lanes, as far as there is room.
func (s *stream) read(ctx context.Context) error {
	for ctx.Err() == nil {
		feed := s.machine.Feed()
		s.mu.Lock()
		if s.cursor.Read < feed.Floor {
			s.miss(feed.Floor - s.cursor.Read)
			s.cursor.Read = feed.Floor
		}
		next, full := s.cursor.Read+1, len(s.lanes) >= maxLanes || len(s.cursor.Owed) >= maxOwed
		s.mu.Unlock()
		if full || next > feed.Head {
			break
		}
		event, err := s.machine.Event(next)
		if err != nil {
			return err
		}
		s.mu.Lock()
		s.cursor.Read = next
		s.enqueue(ctx, next, event)
		s.mu.Unlock()
	}
	return nil
}

// enqueue needs mu.
func (s *stream) enqueue(ctx context.Context, seq uint64, event *partition.Event) {
	if !wants(s.to.Types, event.Type()) {
		return
	}
	subject := event.Subject()
	s.cursor.Owed, s.lanes[subject] = append(s.cursor.Owed, seq), append(s.lanes[subject], seq)
	if len(s.lanes[subject]) == 1 {
		s.sending.Go(func() { s.runLane(ctx, subject, seq) })
	}
}

// miss needs mu.
func (s *stream) miss(events uint64) {
	if s.cursor.Missed == 0 {
		s.to.log.Error("events passed event_retention_s before they reached a webhook", "partition", s.partition)
	}
	s.cursor.Missed += events
}

func (s *stream) cannotRead(err error) {
	if !errors.Is(err, partition.ErrPruned) && !errors.Is(err, partition.ErrClosed) {
		s.to.log.Warn("cannot read events for a webhook", "partition", s.partition, "error", err)
	}
}

func (s *stream) runLane(ctx context.Context, subject string, seq uint64) {
	for failures := 0; seq != 0; {
		result, admit := failed, s.to.admit
		if failures > 0 {
			admit = s.to.readmit
		}
		admit(ctx, func() { result = s.attempt(ctx, seq, failures > 0) })
		if result != failed {
			seq, failures = s.finish(subject, result), 0
		} else if async.Sleep(ctx, backOff(failures, maxRetryPause)) {
			failures++
		} else {
			return
		}
	}
}

type outcome int

const (
	failed outcome = iota
	delivered
	expired
)

// attempt reads the event anew, so that a backlog holds none in memory.
func (s *stream) attempt(ctx context.Context, seq uint64, isRetry bool) outcome {
	config := s.service.config
	event, err := s.machine.Event(seq)
	if errors.Is(err, partition.ErrPruned) {
		return expired
	} else if err != nil {
		s.cannotRead(err)
		return failed
	}
	var r *refusal
	if body, err := config.Encode(ctx, *event); err != nil {
		r = &refusal{detail: err.Error()}
	} else if r = post(ctx, s.service.transport, s.to.Webhook, event.ID(), body, config.Host.Now()); r == nil {
		s.to.succeeded(config.Host.Now())
		return delivered
	}
	if ctx.Err() == nil {
		s.to.failed(config.Host.Now(), event.ID(), r, isRetry)
	}
	if r.status == http.StatusGone {
		ctx, cancel := context.WithTimeout(ctx, commitTimeout)
		defer cancel()
		pause := catalog.WebhookChange{ID: s.to.ID, IfURL: s.to.URL, Paused: new(catalog.PausedByGone)}
		_, _ = config.Editor.Change(ctx, catalog.Change{Webhook: &pause}) // the next 410 tries again
	}
	return failed
}

// finish drops a lane's first event, and gives the next or 0.
func (s *stream) finish(subject string, result outcome) (next uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lane := s.lanes[subject]
	s.cursor.Owed = slices.DeleteFunc(s.cursor.Owed, func(seq uint64) bool { return seq == lane[0] })
	if result == expired {
		s.miss(1)
	}
	async.Signal(s.freed)
	if len(lane) == 1 {
		delete(s.lanes, subject)
		return 0
	}
	s.lanes[subject] = lane[1:]
	return lane[1]
}

func (s *stream) position() partition.Cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.cursor
	at.Owed = append([]uint64(nil), at.Owed...)
	return at
}

// record stores the cursor if it has moved, and deletes those of webhooks that are gone.
func (s *stream) record(ctx context.Context) {
	at := s.position()
	if ctx.Err() != nil || reflect.DeepEqual(at, s.recorded) {
		return
	}
	cursors := []partition.Cursor{at}
	stored, _ := s.machine.Cursors() // a later record can delete them
	for _, c := range stored {
		if _, err := s.service.config.Cache.View().Webhook(c.Webhook); err != nil {
			cursors = append(cursors, partition.Cursor{Webhook: c.Webhook})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	if _, err := s.service.config.Host.Propose(ctx, s.partition, partition.CursorCommand(cursors)); err == nil {
		s.recorded = at
	}
}
