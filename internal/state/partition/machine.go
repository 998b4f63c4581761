package partition

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// Machine is one replica of one partition. The Raft loop calls Apply, Flush and
// Published; any goroutine may call the rest, which see only published state.
type Machine struct {
	set       *Set
	partition int
	disk      replica.Reader
	closed    chan struct{}
	sealed    bool // by a recovery; a change reopens the machine

	records
	parts []part
	draft draft // the Raft loop's alone

	// Only the Raft loop writes driven, so it reads that without mu.
	mu        sync.RWMutex
	driven    map[string]*dispatch.Vehicle // by driver
	airports  map[string][]dispatch.QueueEntry
	residents residents
	clock     clock
	queues    map[int]*queue // by destination
	waiting   map[int]*queue // those with undelivered messages
	watchers  map[string]*watcher

	transfers                  transfers // under mu
	transfersDue, indexChanged signal
	feed                       Feed
	changes                    ChangeMark // the end of the change feed

	erasing atomic.Pointer[erasing]

	sent        atomic.Uint64            // see MarkSent
	prunedTo    [retentions]atomic.Int64 // the index has no earlier entry
	eventsAdded signal

	tripsChanged, driversChanged, emitted, delivered signal
}

// command is what goes into the Raft log. Exactly one field is set, but Trails may come with Dispatch.
type command struct {
	Dispatch *dispatch.Command `cbor:"1,keyasint,omitempty"`
	Deliver  *delivery         `cbor:"2,keyasint,omitempty"`
	Trim     []Mark            `cbor:"3,keyasint,omitempty"`
	Trails   []Stretch         `cbor:"50,keyasint,omitempty"`
	Index    *indexing         `cbor:"60,keyasint,omitempty"`
	Prune    *prune            `cbor:"70,keyasint,omitempty"`
	Sent     uint64            `cbor:"71,keyasint,omitempty"`
	Backfill *backfill         `cbor:"150,keyasint,omitempty"`
	Recover  *RecoveryStep     `cbor:"80,keyasint,omitempty"`
	Stripe   *StripeCursor     `cbor:"190,keyasint,omitempty"`
	Cursors  []Cursor          `cbor:"160,keyasint,omitempty"`

	RegionCursor *RegionCursor   `cbor:"260,keyasint,omitempty"`
	Erasure      *erasureCommand `cbor:"240,keyasint,omitempty"`
}

// Command encodes a step of the rules for proposing, and with a completion the
// tail of its trail. The reply is a dispatch.Result, its trip Unexplained.
func Command(c dispatch.Command, tail ...Stretch) []byte {
	return wire.Marshal(command{Dispatch: &c, Trails: tail})
}

func newMachine(set *Set, partition int, disk replica.Reader) *Machine {
	m := &Machine{
		set: set, partition: partition, disk: disk, closed: make(chan struct{}),
		driven:   map[string]*dispatch.Vehicle{},
		airports: map[string][]dispatch.QueueEntry{},
		queues:   map[int]*queue{},
		waiting:  map[int]*queue{},
		watchers: map[string]*watcher{},
	}
	m.draft = draft{records: &m.records, machine: m, links: map[int]*link{}, relinked: map[int]uint64{}}
	m.parts = slices.Concat(m.peopleParts(), m.declareParts(), m.erasureParts(),
		[]part{{flush: m.draft.flushExpiry}}) // last, since it may delete keys that the others wrote
	return m
}

func (m *Machine) load() (err error) {
	for _, p := range m.parts {
		if p.load != nil && err == nil {
			err = p.load()
		}
	}
	return err
}

// Apply implements replica.Machine.
func (m *Machine) Apply(data []byte, wantReply bool) ([]byte, error) {
	c, err := wire.Unmarshal[command](data)
	if err != nil {
		return nil, fmt.Errorf("partition %d: %w", m.partition, err)
	}
	var reply []byte
	switch {
	case c.Recover != nil:
		if err := m.recover(c.Recover); err != nil {
			return nil, err
		}
	case m.sealed:
		return nil, &replica.Refusal{Err: ErrRecovering}
	case c.Dispatch != nil:
		m.draft.addStretches(c.Trails)
		if result := m.run(*c.Dispatch); wantReply {
			result.Trip = Unexplained(result.Trip)
			reply = wire.Marshal(result)
		}
	case c.Deliver != nil:
		if received := m.receive(c.Deliver); wantReply {
			reply = wire.Marshal(received)
		}
	case c.Prune != nil:
		reply = wire.Marshal(m.draft.prune(c.Prune))
	case c.Erasure != nil:
		reply = wire.Marshal(m.erase(c.Erasure))
	case c.Index != nil:
		m.draft.indexFailed(c.Index)
	case c.Backfill != nil:
		m.draft.backfill(c.Backfill)
	case c.Sent != 0:
		m.draft.markSent(c.Sent)
	case c.Stripe != nil:
		m.draft.stripeCursor = c.Stripe
	case c.RegionCursor != nil:
		m.draft.regionCursors = append(m.draft.regionCursors, *c.RegionCursor)
	case c.Cursors != nil:
		m.draft.cursors = append(m.draft.cursors, c.Cursors...)
	case c.Trails != nil:
		m.draft.addStretches(c.Trails)
	case c.Trim != nil:
		m.trim(c.Trim)
	default:
		m.draft.fail(fmt.Errorf("%w: upgrade this node", dispatch.ErrUnknownCommand))
	}
	if m.draft.err != nil {
		return nil, fmt.Errorf("partition %d: %w", m.partition, m.draft.err)
	}
	return reply, nil
}

// run applies a command, then the messages that the partition sends to itself,
// which so need no commit of their own. The longest such chain is Withdraw, Release, Unclaim.
func (m *Machine) run(c dispatch.Command) dispatch.Result {
	result, messages := m.step(c)
	for ; len(messages) > 0; messages = messages[1:] {
		switch to, ok := destination(messages[0], m.set.Partitions()); {
		case !ok:
			m.draft.fail(fmt.Errorf("trip id %q names no partition", messages[0].TripID))
		case to == m.partition:
			_, more := m.step(dispatch.Command{At: c.At, Version: c.Version, Message: &messages[0]})
			messages = append(messages, more...)
		default:
			m.emit(to, messages[0])
		}
	}
	return result
}

func (m *Machine) step(c dispatch.Command) (dispatch.Result, []dispatch.Message) {
	m.draft.books.version = c.Version
	result, messages, err := dispatch.Apply(&m.draft, c)
	if err != nil {
		m.draft.fail(fmt.Errorf("%w: upgrade this node", err))
	}
	return result, messages
}

// Flush implements replica.Machine.
func (m *Machine) Flush(w replica.Writer) error {
	for _, p := range m.parts {
		p.flush(w)
	}
	return nil
}

// Published implements replica.Machine.
func (m *Machine) Published() {
	d := &m.draft
	m.mu.Lock()
	for _, p := range m.parts {
		if p.publish != nil {
			p.publish()
		}
	}
	for id := range d.trips.changed {
		if w := m.watchers[id]; w != nil {
			w.changed.notify()
		}
	}
	m.mu.Unlock()

	for _, e := range d.events {
		if e.Kind == "" {
			m.set.onEvent(m.partition, e.Trip)
		} else {
			m.set.onKind(m.partition, e.Kind)
		}
	}
	for id := range d.trips.changed {
		m.set.onTrip(m.partition, id)
	}
	for _, driver := range d.drivers.changed {
		m.set.onDriver(m.partition, driver)
	}
	if len(d.drivers.changed) > 0 {
		m.driversChanged.notify()
	}
	if len(d.trips.changed) > 0 {
		m.tripsChanged.notify()
	}
	if len(d.outgoing) > 0 {
		m.emitted.notify()
	}
	for _, p := range m.parts {
		if p.reset != nil {
			p.reset()
		}
	}
	d.batch = batch{}
}

// Close implements replica.Machine. It keeps the drivers, which Set.Open
// compares with those of the next machine.
func (m *Machine) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.isClosed() {
		close(m.closed)
		m.trips.live, m.airports, m.queues, m.waiting = nil, nil, nil, nil
	}
}

func (m *Machine) isClosed() bool { return async.Closed(m.closed) }
