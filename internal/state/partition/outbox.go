package partition

import (
	"context"
	"maps"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
)

// congestedAt is how many undelivered messages to one destination make the
// leader stop starting work that would add more.
const congestedAt = 10_000

// Batch is consecutive messages from one partition to another.
type Batch struct {
	Source   int                `cbor:"1,keyasint"`
	FirstSeq uint64             `cbor:"2,keyasint"`
	Messages []dispatch.Message `cbor:"3,keyasint"`
}

// Mark stands for the messages to or from a partition, up to and including Seq.
type Mark struct {
	Partition int    `cbor:"1,keyasint"`
	Seq       uint64 `cbor:"2,keyasint"`
}

type delivery struct {
	At      int64            `cbor:"1,keyasint"`
	Batches []Batch          `cbor:"2,keyasint"`
	Version dispatch.Version `cbor:"3,keyasint,omitempty"`
}

// link is the replicated count of messages exchanged with one other partition.
// Sequence numbers start at 1, and the outbox holds those in (Trimmed, Emitted].
type link struct {
	Peer     int    `cbor:"1,keyasint"`
	Emitted  uint64 `cbor:"2,keyasint"`
	Trimmed  uint64 `cbor:"3,keyasint"`
	Received uint64 `cbor:"4,keyasint"`
}

type outgoing struct {
	to      int
	seq     uint64
	message dispatch.Message
}

// queue is the published outbox to one destination.
type queue struct {
	trimmed  uint64
	messages []dispatch.Message // from trimmed+1 on; only ever appended to or cut
	// delivered is what this node knows the destination to have applied. It is
	// not replicated: a new leader sends again from trimmed.
	delivered uint64
	advanced  signal // when delivered does
}

func (q *queue) emitted() uint64 { return q.trimmed + uint64(len(q.messages)) }

// DeliverCommand encodes batches for proposing at their destination. The reply
// is a []Mark: for each source, the last message applied. Messages that were
// applied before are skipped, and so is a batch that would leave a gap.
func DeliverCommand(now int64, version dispatch.Version, batches []Batch) []byte {
	return wire.Marshal(command{Deliver: &delivery{At: now, Batches: batches, Version: version}})
}

// TrimCommand encodes a command that drops the delivered messages from the
// outbox, or returns nil if there are none.
func (m *Machine) TrimCommand() []byte {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var marks []Mark
	for _, to := range slices.Sorted(maps.Keys(m.queues)) {
		if q := m.queues[to]; q.delivered > q.trimmed {
			marks = append(marks, Mark{Partition: to, Seq: q.delivered})
		}
	}
	if marks == nil {
		return nil
	}
	return wire.Marshal(command{Trim: marks})
}

// Emitted is closed when the outbox next grows.
func (m *Machine) Emitted() <-chan struct{} { return m.emitted.next() }

// Delivered is closed at the next MarkDelivered.
func (m *Machine) Delivered() <-chan struct{} { return m.delivered.next() }

// Destinations lists, in order, the partitions that messages are waiting for.
func (m *Machine) Destinations() []int { return m.backlogged(1) }

// Congested lists, in order, the partitions with too many messages waiting.
func (m *Machine) Congested() []int { return m.backlogged(congestedAt) }

func (m *Machine) backlogged(least uint64) []int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var destinations []int
	for to, q := range m.waiting {
		if q.emitted()-q.delivered >= least {
			destinations = append(destinations, to)
		}
	}
	slices.Sort(destinations)
	return destinations
}

// OutboxLength counts the messages that this node does not know to have been applied.
func (m *Machine) OutboxLength() (count uint64) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, q := range m.queues {
		count += q.emitted() - q.delivered
	}
	return count
}

// Undelivered returns the oldest messages waiting for a destination, if any.
func (m *Machine) Undelivered(to, most int) Batch {
	m.mu.RLock()
	defer m.mu.RUnlock()
	q := m.waiting[to]
	if q == nil {
		return Batch{}
	}
	waiting := q.messages[q.delivered-q.trimmed:]
	return Batch{Source: m.partition, FirstSeq: q.delivered + 1, Messages: slices.Clip(waiting[:min(most, len(waiting))])}
}

// MarkDelivered notes that the destination has applied every message up to seq.
func (m *Machine) MarkDelivered(to int, seq uint64) {
	m.mu.Lock()
	if q := m.queues[to]; q != nil {
		// The destination may have heard more from a newer leader than this replica has applied.
		m.advance(to, min(seq, q.emitted()))
	}
	m.mu.Unlock()
	m.delivered.notify()
}

// advance needs mu.
func (m *Machine) advance(to int, delivered uint64) {
	q := m.queues[to]
	if q.delivered = max(q.delivered, delivered); q.delivered == q.emitted() {
		delete(m.waiting, to)
	}
	q.advanced.notify()
}

// AwaitDelivery waits until the destinations have applied every message sent to
// them so far, and reports whether they did before ctx or the machine ended.
func (m *Machine) AwaitDelivery(ctx context.Context, destinations ...int) bool {
	var marks []Mark
	m.mu.RLock()
	for _, to := range destinations {
		if q := m.queues[to]; q != nil {
			marks = append(marks, Mark{Partition: to, Seq: q.emitted()})
		}
	}
	m.mu.RUnlock()

	for _, mark := range marks {
		for progress := m.progressToward(mark); progress != nil; progress = m.progressToward(mark) {
			select {
			case <-progress:
			case <-m.closed:
				return false
			case <-ctx.Done():
				return false
			}
		}
	}
	return !m.isClosed()
}

// progressToward is closed when more has been delivered. It is nil if there is nothing to wait for.
func (m *Machine) progressToward(mark Mark) <-chan struct{} {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if q := m.waiting[mark.Partition]; q != nil && q.delivered < mark.Seq {
		return q.advanced.next()
	}
	return nil
}

// Booked returns the new trip from a Create in the outbox. If it is nil, the
// trip was never booked here, or its partition already has it.
func (m *Machine) Booked(to int, tripID string) (*dispatch.Trip, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.isClosed() {
		return nil, ErrClosed
	}
	if q := m.queues[to]; q != nil {
		for _, message := range slices.Backward(q.messages) {
			if message.Type == dispatch.MsgCreate && message.TripID == tripID {
				return message.Trip, nil
			}
		}
	}
	return nil, nil
}
