package partition

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// ErrPruned means that an event has passed its retention.
var ErrPruned = errors.New("the event is no longer kept")

// Feed counts a partition's events. They are numbered from 1, and those in
// (Floor, Head] are kept.
type Feed struct {
	Head  uint64 `cbor:"1,keyasint,omitempty"`
	Floor uint64 `cbor:"2,keyasint,omitempty"`
	// HeadFingerprint and FloorFingerprint are those two events'.
	HeadFingerprint  uint32 `cbor:"3,keyasint,omitempty"`
	FloorFingerprint uint32 `cbor:"4,keyasint,omitempty"`
	// Sent is the last event that the sink is done with.
	Sent uint64 `cbor:"5,keyasint,omitempty"`
	// Missed counts the events that expired before the sink had sent them.
	Missed uint64 `cbor:"6,keyasint,omitempty"`

	epoch string // of new events; it has its own record
}

// Event is a dispatch.Event as it is stored.
type Event struct {
	// At is the partition's clock, which runs backwards only when it is set back.
	At int64 `cbor:"1,keyasint"`
	// Fingerprint tells this event from one with the same number in another cluster.
	Fingerprint uint32 `cbor:"2,keyasint"`
	dispatch.Event
	// Epoch names the last restore before the event, if there was one.
	Epoch string `cbor:"4,keyasint,omitempty"`
	// Region is set in a federation, unless the event is about a trip, whose id already names one.
	Region string `cbor:"261,keyasint,omitempty"`
	// Serial takes the place of a person's id in the event's, which an erasure must leave as it is.
	Serial string `cbor:"262,keyasint,omitempty"`
}

// eventHead decodes an Event without its trip.
type eventHead struct {
	At          int64  `cbor:"1,keyasint"`
	Fingerprint uint32 `cbor:"2,keyasint"`
}

// ID names the event wherever, and however often, it is delivered. A restored
// trip goes through versions that it may have had before, so the epoch is part of it.
func (e Event) ID() string {
	var id string
	if e.Kind == "" {
		id = e.Trip.ID + "." + strconv.FormatInt(e.Trip.Version, 10)
	} else if e.Serial != "" {
		id = e.Kind + "." + e.Serial
	} else {
		id = e.Subject() + "." + e.Kind + "." + strconv.FormatInt(e.Number, 10)
	}
	if e.Region != "" {
		id += "." + e.Region
	}
	if e.Epoch != "" {
		id += "." + e.Epoch
	}
	return id
}

// Type is the event's CloudEvents type.
func (e Event) Type() string {
	if e.Kind == "" {
		return "trip." + string(e.Trip.Status)
	}
	return e.Kind
}

func eventKey(seq uint64) []byte { return binary.BigEndian.AppendUint64([]byte{keyEvent}, seq) }

// EventsAdded is closed when any of the node's machines next has a new event.
func (s *Set) EventsAdded() <-chan struct{} { return s.eventsAdded.next() }

// EventsAdded is closed when the partition next has a new event.
func (m *Machine) EventsAdded() <-chan struct{} { return m.eventsAdded.next() }

// Feed is the count as this replica knows it. Sent includes what MarkSent was told.
func (m *Machine) Feed() Feed {
	m.mu.RLock()
	defer m.mu.RUnlock()
	feed := m.feed
	feed.Sent = max(feed.Sent, feed.Floor, m.sent.Load())
	return feed
}

// MarkSent notes, in memory only, that the sink has sent every event up to seq.
func (m *Machine) MarkSent(seq uint64) { m.sent.Store(seq) }

// SentCommand encodes a command that makes MarkSent durable, or returns nil if it is.
func (m *Machine) SentCommand() []byte {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if sent := m.sent.Load(); sent > m.feed.Sent {
		return wire.Marshal(command{Sent: sent})
	}
	return nil
}

// Events returns the encoded events that follow the number after, up to most of
// them. It stops early once it has maxBytes.
func (m *Machine) Events(after uint64, most, maxBytes int) ([][]byte, error) {
	last := min(m.Feed().Head, after+uint64(most))
	if last <= after {
		return nil, m.readError(nil)
	}
	var events [][]byte
	err := m.disk.Scan(eventKey(after+1), eventKey(last+1), func(key, value []byte) bool {
		if len(events) == 0 && !bytes.Equal(key, eventKey(after+1)) {
			return false
		}
		events = append(events, bytes.Clone(value))
		maxBytes -= len(value)
		return maxBytes > 0
	})
	if err == nil && events == nil {
		err = ErrPruned
	}
	return events, m.readError(err)
}

// EventFingerprint is the Fingerprint of an event from Floor to Head, and 0 for number 0.
func (m *Machine) EventFingerprint(seq uint64) (uint32, error) {
	switch feed := m.Feed(); seq {
	case feed.Head:
		return feed.HeadFingerprint, nil
	case feed.Floor:
		return feed.FloorFingerprint, nil
	}
	head, err := m.eventHead(seq)
	return head.Fingerprint, m.readError(err)
}

func (m *Machine) eventHead(seq uint64) (eventHead, error) {
	head, err := read[eventHead](m.disk, eventKey(seq))
	if err != nil {
		return eventHead{}, err
	}
	if head == nil {
		return eventHead{}, ErrPruned
	}
	return *head, nil
}

// LastEventBy finds the last kept event from no later than cutoff, or else 0. If
// the clock has been set back, it may find an earlier one.
func (m *Machine) LastEventBy(cutoff, now int64) (uint64, error) {
	feed := m.Feed()
	from, to := m.misdated(cutoff, now)
	var found uint64
	// The oldest is tried first, since mostly not even that has expired.
	for low, high, try := feed.Floor+1, feed.Head, feed.Floor+1; low <= high; try = low + (high-low)/2 {
		head, err := m.eventHead(try)
		if err != nil {
			return 0, err
		}
		if head.At <= cutoff || from < head.At && head.At <= to {
			found, low = try, try+1
		} else {
			high = try - 1
		}
	}
	return found, nil
}

// The rest runs on the Raft loop.

func (d *draft) Emit(event dispatch.Event) {
	e := Event{At: d.clock.now, Event: event, Epoch: d.feed.epoch}
	if event.Trip == nil {
		e.Region = d.region
	}
	if event.Profile != nil || event.MovedTo != "" {
		e.Serial = fmt.Sprintf("%d.%d.%d", e.At, d.machine.partition, d.feed.Head+1)
	}
	e.Fingerprint = uint32(xxhash.Sum64String(e.ID()) + uint64(e.At))
	d.events = append(d.events, e)
	d.feed.Head, d.feed.HeadFingerprint = d.feed.Head+1, e.Fingerprint
}

func (d *draft) emitStatusChanges(before, t *dispatch.Trip) {
	if before == nil && t.Status.Finished() {
		return // it had ended already, since no trip begins that way
	}
	for _, changed := range dispatch.Changes(before, t) {
		d.Emit(dispatch.Event{Trip: changed})
	}
}

func (d *draft) markSent(seq uint64) { d.feed.Sent = max(d.feed.Sent, min(seq, d.feed.Head)) }

func (d *draft) pruneEvents(p *prune) (missed uint64) {
	if p.Events <= d.feed.Floor || p.Events > d.feed.Head {
		return 0
	}
	if p.Sent != nil {
		d.markSent(*p.Sent)
		missed = p.Events - min(p.Events, max(d.feed.Sent, d.feed.Floor))
	}
	d.feed.Floor, d.feed.Missed = p.Events, d.feed.Missed+missed
	if stored := d.machine.feed.Head; p.Events > stored {
		d.feed.FloorFingerprint = d.events[p.Events-stored-1].Fingerprint
	} else if head, err := d.machine.eventHead(p.Events); err != nil {
		d.fail(fmt.Errorf("read event %d: %w", p.Events, err))
	} else {
		d.feed.FloorFingerprint = head.Fingerprint
	}
	return missed
}

func (d *draft) flushEvents(w replica.Writer) {
	stored := d.machine.feed
	if d.feed == stored {
		return
	}
	setLater(w, []byte{keyFeed}, false, d.feed)
	for i, e := range d.events {
		w.Set(eventKey(stored.Head+1+uint64(i)), wire.Marshal(e))
	}
	if d.feed.Floor > stored.Floor {
		w.DeleteRange(eventKey(stored.Floor+1), eventKey(d.feed.Floor+1))
	}
}

// rewriteEvent replaces a stored event, unless it has been pruned. It follows flushEvents.
func (d *draft) rewriteEvent(w replica.Writer, seq uint64, e Event) {
	if seq > d.feed.Floor {
		w.Set(eventKey(seq), wire.Marshal(e))
	}
}

func (m *Machine) publishEvents() {
	m.feed = m.draft.feed
	if len(m.draft.events) > 0 {
		m.eventsAdded.notify()
		m.set.eventsAdded.notify()
	}
}

func (m *Machine) loadFeed() error {
	err := cmp.Or(
		readAll(m.disk, keyFeed, func(f *Feed) { m.feed = *f }),
		readRange(m.disk, []byte(keyEpoch), []byte(keyEpoch+"\x00"), func(epoch *string) { m.feed.epoch = *epoch }),
	)
	m.draft.feed = m.feed
	return err
}
