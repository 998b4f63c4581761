package sink

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	eventSubjects   = "hailring.events."
	eventBatch      = 256
	eventBatchBytes = 512 << 10
	// recordAfter is how long progress stays in memory only, so that one commit
	// covers many events. A new leader sends those again, and NATS drops them by id.
	recordAfter = 2 * time.Second
)

var eventStream = jetstream.StreamConfig{
	Name: "HAILRING_EVENTS", Subjects: []string{eventSubjects + ">"},
	MaxAge: 7 * 24 * time.Hour, Duplicates: 10 * time.Minute,
}

// sendEvents runs while this node leads the partition. When idle it has no timer.
func (s *Sink) sendEvents(ctx context.Context, to *stream, p int, machine *partition.Machine) {
	health := condition{log: s.config.Log.With("partition", p), broken: "cannot read events for NATS", mended: "reading events for NATS again"}
	var record <-chan time.Time
	for ctx.Err() == nil {
		added := machine.EventsAdded()
		var again <-chan time.Time
		if feed := machine.Feed(); feed.Sent < feed.Head && !to.connected() {
			added, again = nil, time.After(retryPause)
		} else if feed.Sent < feed.Head {
			waves, count, err := s.readWaves(ctx, machine, feed.Sent)
			if ctx.Err() == nil && !errors.Is(err, partition.ErrPruned) && !errors.Is(err, partition.ErrClosed) {
				health.report(err)
			}
			for i := 0; i < len(waves) && err == nil; i++ {
				err = to.publish(ctx, waves[i])
			}
			if err == nil {
				machine.MarkSent(feed.Sent + count)
				s.eventsSent.Add(count)
				again = time.After(0)
			} else {
				added, again = nil, time.After(retryPause)
			}
		}
		if record == nil && machine.SentCommand() != nil {
			record = time.After(recordAfter)
		}
		select {
		case <-added:
		case <-again:
		case <-record:
			record = nil
			s.recordProgress(ctx, machine, p)
		case <-ctx.Done():
		}
	}
}

// readWaves splits the next events so that no wave has two of one subject. A wave
// is stored before the next is sent, so no failure can reorder a subject's events.
func (s *Sink) readWaves(ctx context.Context, machine *partition.Machine, after uint64) (waves [][]*nats.Msg, count uint64, err error) {
	stored, err := machine.Events(after, eventBatch, eventBatchBytes)
	if err != nil {
		return nil, 0, err
	}
	earlier := map[string]int{} // by subject
	for _, data := range stored {
		event, err := wire.Unmarshal[partition.Event](data)
		if err != nil {
			return nil, 0, err
		}
		body, err := s.config.Encode(ctx, event)
		if err != nil {
			return nil, 0, err
		}
		wave := earlier[event.Subject()]
		if earlier[event.Subject()]++; wave == len(waves) {
			waves = append(waves, nil)
		}
		waves[wave] = append(waves[wave], message(eventSubjects+event.Type(), event.ID(), "application/cloudevents+json", body))
	}
	return waves, uint64(len(stored)), nil
}

func (s *Sink) recordProgress(ctx context.Context, machine *partition.Machine, p int) {
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	if command := machine.SentCommand(); command != nil {
		_, _ = s.config.Host.Propose(ctx, p, command) // after a failure, SentCommand asks again
	}
}
