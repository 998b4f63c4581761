package partition

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/wire"
)

// No index lists every record that names a person, so a sweep reads them all, once for
// all the people whom it covers. The leader does that off the Raft loop, and each
// command names what it has found and moves the stored cursor on.

// One step reads so many records, and ends early once it has found so much to change.
const (
	maxSwept    = 2000
	maxScrubbed = 128
)

// ErrSweepWaits means that the sweep's next step must wait for the outbox, or for a trip to end.
var ErrSweepWaits = errors.New("the sweep must wait")

// sweepCursor is where the next step begins.
type sweepCursor struct {
	Steps int    `cbor:"1,keyasint,omitempty"`
	Stage int    `cbor:"2,keyasint,omitempty"`
	From  []byte `cbor:"3,keyasint,omitempty"`
	// Outbox is what had been sent at the first step, and LastEvent the head when the events' turn came.
	Outbox    []Mark `cbor:"4,keyasint,omitempty"`
	LastEvent uint64 `cbor:"5,keyasint,omitempty"`
}

// sweeper puts one step together.
type sweeper struct {
	m        *Machine
	scrubber dispatch.Scrubber
	scrub
	left int
}

// stages do their share of a step, and report whether they have reached their end. Their
// order is stored. Trips come first: a scrubbed trip makes only clean records from then on.
var stages = []func(*sweeper) (bool, error){
	over((*sweeper).trip, keyOpenTrip),
	over((*sweeper).trip, keyFinishedTrip),
	over((*sweeper).trail, keyScrubbed),
	over((*sweeper).summary, keySummary),
	over((*sweeper).posting, keyPosting),
	over((*sweeper).keyed, keySettlement),
	over((*sweeper).keyed, keyReceipt),
	over((*sweeper).keyed, keyExpiry, byte(retainReceipts)),
	over((*sweeper).person, keyBusyDriver),
	over((*sweeper).person, keyFreeDriver),
	over((*sweeper).person, keyRider),
	over((*sweeper).person, keyProfile),
	over((*sweeper).vehicle, keyVehicle),
	over((*sweeper).queued, keyQueued),
	(*sweeper).events,
	(*sweeper).outbox,
}

// SweepCommand encodes the next step of a sweep, or returns nil if that has ended here.
func (m *Machine) SweepCommand() ([]byte, error) {
	at := m.erasing.Load()
	if at.Freeze.Sweep == 0 || at.Cursor.Stage == len(stages) {
		return nil, m.readError(nil)
	}
	s := &sweeper{m: m, scrubber: dispatch.Scrubber{Freeze: &at.Freeze}, scrub: scrub{Sweep: at.Freeze.Sweep, To: at.Cursor}, left: maxSwept}
	if s.To.Steps++; at.Cursor.Steps == 0 {
		s.To.Outbox = m.sentSoFar()
	}
	// A stage must see what the one before has changed, so a step that has found something ends with its stage.
	for s.To.Stage < len(stages) && s.size() == 0 {
		ended, err := stages[s.To.Stage](s)
		if errors.Is(err, ErrSweepWaits) && s.To.Stage > at.Cursor.Stage {
			break // with the progress so far
		}
		if err = m.readError(err); err != nil {
			return nil, err
		}
		if !ended {
			break
		}
		s.To.Stage, s.To.From = s.To.Stage+1, nil
	}
	return erasureCommand{Scrub: &s.scrub}.encode(), nil
}

// SweepEnded reports whether the partition has come to the end of that sweep.
func (m *Machine) SweepEnded(sweep uint64) bool {
	at := m.erasing.Load()
	return at.Freeze.Sweep == sweep && at.Cursor.Stage == len(stages)
}

// full counts one record, or else notes it as the first of the next step.
func (s *sweeper) full(key []byte) bool {
	if s.left--; s.left < 0 || s.size() >= maxScrubbed {
		s.To.From = bytes.Clone(key)
		return true
	}
	s.scrubber.Met = nil
	return false
}

// met reports whether the present record has named somebody.
func (s *sweeper) met() bool { return s.scrubber.Met != nil }

// over is the stage that visits the records under a prefix.
func over(visit func(s *sweeper, key, value []byte) error, prefix ...byte) func(*sweeper) (bool, error) {
	return func(s *sweeper) (ended bool, failure error) {
		ended = true
		err := s.m.disk.Scan([]byte(max(string(prefix), string(s.To.From))), afterPrefix(prefix), func(key, value []byte) bool {
			if ended = !s.full(key); ended {
				failure = visit(s, key, value)
			}
			return ended && failure == nil
		})
		return ended, cmp.Or(err, failure)
	}
}

func (s *sweeper) trip(key, value []byte) error {
	t, err := wire.Unmarshal[dispatch.Trip](value)
	// The check has ruled this out, unless a restore or a recovery has brought the trip back since.
	if key[0] == keyOpenTrip && slices.ContainsFunc(t.Involves(), func(p dispatch.Person) bool { return s.scrubber.Covered(p.Role, p.ID) != nil }) {
		return ErrSweepWaits
	}
	if s.scrubber.Trip(&t); s.met() {
		s.Trips = append(s.Trips, t.ID)
	}
	return err
}

func (s *sweeper) trail(key, _ []byte) error {
	_, id := parseScrubbedKey(key)
	t, err := s.m.Trip(id)
	if t == nil || !t.RiderErased && !t.DriverErased {
		return err
	}
	keys, err := s.m.trailKeys(id)
	s.Delete = append(s.Delete, keys...)
	return err
}

// summary finds only those of trips that have expired, since the others were written again with their trips.
func (s *sweeper) summary(key, value []byte) error {
	var summary Summary
	err := summary.decode(value)
	if f := s.scrubber.Covered(dispatch.ByDriver, summary.DriverID); f != nil {
		summary.DriverID = f.Pseudonym()
		s.Summaries = append(s.Summaries, storedSummary{string(key[1:]), summary.encode()})
	}
	return cmp.Or(err, s.listIfExpired(string(key[1:])))
}

func (s *sweeper) posting(_, value []byte) error {
	p, err := wire.Unmarshal[fare.Posting](value)
	if err != nil {
		return err
	}
	clean := s.scrubber.Posting(p)
	// One between the firm and the other party may speak of this one. The trip may have expired, but its fare's posting names both.
	if clean.Reason != "" {
		err = scan(s.m.disk, postingKey(p.TripID, 0), postingKey(p.TripID, math.MaxUint16), func(_ []byte, other *fare.Posting) bool {
			if s.scrubber.Names(*other) {
				clean.Reason = ""
			}
			return clean.Reason != "" && other.Cause != fare.ForFare
		})
	}
	if s.met() || clean.Reason != p.Reason {
		s.Postings = append(s.Postings, clean)
	}
	for i, line := range p.Lines {
		if line.Account != clean.Lines[i].Account {
			s.Delete = append(s.Delete, statementKey(p, i))
		}
	}
	if err != nil || p.Cause.Settles() {
		return err
	}
	return s.listIfExpired(p.TripID)
}

// listIfExpired lists the present record's trip for those whom it has named. A stored trip is listed when it is scrubbed.
func (s *sweeper) listIfExpired(tripID string) error {
	if !s.met() {
		return nil
	}
	t, err := s.m.Trip(tripID)
	if t == nil {
		for _, h := range s.scrubber.Met {
			s.Listed = append(s.Listed, scrubbedKey(h, tripID))
		}
	}
	return err
}

// keyed deletes an idempotency key, or its entry in the index of expiry.
func (s *sweeper) keyed(key, _ []byte) error {
	record := key
	if key[0] == keyExpiry {
		record = key[expiryHead:]
	}
	owner, _ := cutSized(record[1:])
	role, id := string(dispatch.ByRider), string(owner)
	if record[0] == keySettlement {
		role, id, _ = strings.Cut(id, ":")
	} else if hailer, driverID, hailed := strings.Cut(id, "/"); hailed {
		role, id = hailer, driverID
	}
	if s.scrubber.Covered(dispatch.Party(role), id) != nil {
		s.Delete = append(s.Delete, bytes.Clone(key))
	}
	return nil
}

func (s *sweeper) person(key, _ []byte) error {
	role, id := string(dispatch.ByDriver), string(key[1:])
	switch key[0] {
	case keyRider:
		role = string(dispatch.ByRider)
	case keyProfile:
		role, id, _ = strings.Cut(id, ":")
	}
	if s.scrubber.Covered(dispatch.Party(role), id) != nil {
		s.People = append(s.People, dispatch.Person{Role: dispatch.Party(role), ID: id})
	}
	return nil
}

func (s *sweeper) vehicle(_, value []byte) error {
	r, err := wire.Unmarshal[dispatch.Registration](value)
	if s.scrubber.Covered(dispatch.ByDriver, r.DriverID) != nil {
		s.Vehicles = append(s.Vehicles, r.ID)
	}
	return err
}

func (s *sweeper) queued(_, value []byte) error {
	q, err := wire.Unmarshal[dispatch.Queued](value)
	if s.scrubber.Covered(dispatch.ByDriver, q.Entry.DriverID) != nil {
		s.Queued = append(s.Queued, q)
	}
	return err
}

func (s *sweeper) events() (ended bool, _ error) {
	feed := s.m.Feed()
	seq := feed.Floor + 1
	if s.To.From == nil {
		s.To.LastEvent = feed.Head
	} else {
		seq = max(seq, binary.BigEndian.Uint64(s.To.From))
	}
	for ; seq <= s.To.LastEvent; seq++ {
		if s.full(binary.BigEndian.AppendUint64(nil, seq)) {
			return false, nil
		}
		e, err := s.m.Event(seq)
		if errors.Is(err, ErrPruned) {
			continue
		} else if err != nil {
			return false, err
		}
		if e.Event = s.scrubber.Event(e.Event); s.met() {
			s.Events = append(s.Events, numberedEvent{seq, *e})
		}
		if e.Trip != nil {
			if err := s.listIfExpired(e.Trip.ID); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// outbox waits until the relay has dropped the messages from before the sweep, some of which hold whole trips.
func (s *sweeper) outbox() (ended bool, _ error) {
	s.m.mu.RLock()
	defer s.m.mu.RUnlock()
	for _, mark := range s.To.Outbox {
		if q := s.m.queues[mark.Partition]; q != nil && q.trimmed < mark.Seq {
			return false, ErrSweepWaits
		}
	}
	return true, nil
}

func (m *Machine) sentSoFar() (marks []Mark) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, to := range slices.Sorted(maps.Keys(m.queues)) {
		if q := m.queues[to]; len(q.messages) > 0 {
			marks = append(marks, Mark{Partition: to, Seq: q.emitted()})
		}
	}
	return marks
}
