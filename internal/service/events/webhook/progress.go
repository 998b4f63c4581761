package webhook

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
)

// Progress is how a webhook is doing, in one or more partitions. Pending and Missed
// include events that have not been read, and so may be of types that it does not want.
type Progress struct {
	ID      string        `cbor:"1,keyasint"`
	Pending uint64        `cbor:"2,keyasint,omitempty"`
	Missed  uint64        `cbor:"3,keyasint,omitempty"`
	Lag     time.Duration `cbor:"4,keyasint,omitempty"`
	// Attempts has counts only in Stats.
	Attempts Attempts `cbor:"5,keyasint"`
}

func (p *Progress) add(other Progress) {
	p.Pending, p.Missed, p.Lag = p.Pending+other.Pending, p.Missed+other.Missed, max(p.Lag, other.Lag)
	p.Attempts.DeliveredAt = max(p.Attempts.DeliveredAt, other.Attempts.DeliveredAt)
	if last := other.Attempts.LastError; last != nil && (p.Attempts.LastError == nil || last.At > p.Attempts.LastError.At) {
		p.Attempts.LastError = last
	}
}

// route registers a call that sees every event committed before it.
func route[Req, Reply any](s *Service, name string, serve func(int, *partition.Machine, Req) (Reply, error)) *forward.Route[Req, Reply] {
	return forward.Register(s.config.Router, name, func(ctx context.Context, p int, request Req) (reply Reply, err error) {
		machine, err := s.config.Machines.AfterBarrier(ctx, s.config.Host, p)
		if err == nil {
			reply, err = serve(p, machine, request)
		}
		if errors.Is(err, partition.ErrPruned) {
			err = &replica.NotLeaderError{}
		}
		return reply, err
	})
}

// Progress asks every partition, and gives the sums by webhook.
func (s *Service) Progress(ctx context.Context) (map[string]Progress, error) {
	if len(s.List()) == 0 { // which is also the answer of a cluster that has older nodes
		return nil, nil
	}
	replies, err := partition.AskAll(ctx, s.config.Machines, s.report.Call, struct{}{})
	sums := map[string]Progress{}
	for _, part := range slices.Concat(replies...) {
		sum := sums[part.ID]
		sum.add(part)
		sums[part.ID] = sum
	}
	return sums, err
}

// Stats covers the partitions that this node leads.
func (s *Service) Stats() (all []Progress) {
	endpoints, _ := s.current()
	for _, e := range endpoints {
		sum := Progress{ID: e.ID, Attempts: e.counted()}
		for p := range s.config.Machines.Partitions() {
			machine, err := s.config.Machines.Machine(p)
			if err == nil && s.config.Host.Leads(p) {
				part, _ := s.progress(e, p, machine) // a replica that has just closed has none
				sum.add(part)
			}
		}
		all = append(all, sum)
	}
	return all
}

func (s *Service) serveReport(p int, machine *partition.Machine, _ struct{}) (all []Progress, err error) {
	endpoints, _ := s.current()
	for _, e := range endpoints {
		part, err := s.progress(e, p, machine)
		if err != nil {
			return nil, err
		}
		all = append(all, part)
	}
	return all, nil
}

// progress counts expired events from the cursor, so they show even while nothing is being sent.
func (s *Service) progress(e *endpoint, p int, machine *partition.Machine) (Progress, error) {
	at, err := s.cursor(e, p, machine)
	if err != nil {
		return Progress{}, err
	}
	feed := machine.Feed()
	read := max(at.Read, feed.Floor)
	gone, _ := slices.BinarySearch(at.Owed, feed.Floor+1)
	at.Missed, at.Owed, at.Read = at.Missed+uint64(gone)+read-at.Read, at.Owed[gone:], read
	part := Progress{ID: e.ID, Pending: uint64(len(at.Owed)) + feed.Head - min(read, feed.Head), Missed: at.Missed, Attempts: e.counted()}
	if part.Pending > 0 {
		oldest, err := machine.Event(doneThrough(at) + 1)
		if err != nil {
			return part, err
		}
		part.Lag = max(0, s.config.Host.Now().Sub(time.UnixMilli(oldest.At)))
	}
	return part, nil
}

// doneThrough is the last event with nothing owed at or before it.
func doneThrough(at partition.Cursor) uint64 {
	if len(at.Owed) > 0 {
		return at.Owed[0] - 1
	}
	return at.Read
}

func (s *Service) cursor(e *endpoint, p int, machine *partition.Machine) (partition.Cursor, error) {
	if running, ok := e.streams.Load(p); ok {
		return running.(*stream).position(), nil
	}
	return storedCursor(e.Webhook, p, machine, s.config.Host.Now())
}

// storedCursor is the partition's own, or else the webhook's start.
func storedCursor(w catalog.Webhook, p int, machine *partition.Machine, now time.Time) (partition.Cursor, error) {
	stored, err := machine.Cursors()
	if err != nil {
		return partition.Cursor{}, err
	}
	for _, c := range stored {
		if c.Webhook == w.ID && c.Run >= w.Start.Run {
			return c, nil
		}
	}
	feed, after := machine.Feed(), w.Start.After[p]
	start := partition.Cursor{Webhook: w.ID, Run: w.Start.Run, Read: after.Seq}
	if after.Seq < feed.Floor {
		return start, nil
	}
	if after.Seq <= feed.Head {
		if known, err := machine.EventFingerprint(after.Seq); err != nil || known == after.Fingerprint {
			return start, err
		}
	}
	// A recovery or a restore has lost that event, and its number goes to a newer one.
	start.Read, err = machine.LastEventBy(w.Start.At, now.UnixMilli())
	start.Read = max(start.Read, feed.Floor)
	return start, err
}
