package partition

import (
	"bytes"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// scrub is one step of a sweep. It names the records that may change before it is
// applied, and carries the replacements of those that never do.
type scrub struct {
	Sweep uint64      `cbor:"1,keyasint"`
	To    sweepCursor `cbor:"2,keyasint"`

	Trips    []string          `cbor:"3,keyasint,omitempty"`
	People   []dispatch.Person `cbor:"4,keyasint,omitempty"` // whose home this is
	Vehicles []string          `cbor:"5,keyasint,omitempty"`
	Queued   []dispatch.Queued `cbor:"6,keyasint,omitempty"`

	Postings  []fare.Posting  `cbor:"7,keyasint,omitempty"`
	Summaries []storedSummary `cbor:"8,keyasint,omitempty"`
	Events    []numberedEvent `cbor:"9,keyasint,omitempty"`
	Delete    [][]byte        `cbor:"10,keyasint,omitempty"`
	// Listed are the keys that list expired trips as scrubbed.
	Listed [][]byte `cbor:"11,keyasint,omitempty"`
}

type storedSummary struct {
	TripID string `cbor:"1,keyasint"`
	Value  []byte `cbor:"2,keyasint"`
}

type numberedEvent struct {
	Seq   uint64 `cbor:"1,keyasint"`
	Event Event  `cbor:"2,keyasint"`
}

func (c *scrub) size() int {
	return len(c.Trips) + len(c.People) + len(c.Vehicles) + len(c.Queued) + len(c.Postings) + len(c.Summaries) + len(c.Events) + len(c.Delete)
}

// Scrubbed is some of the trips that the present sweep has changed, by whom they named.
type Scrubbed struct {
	Trips map[dispatch.PersonHash][]string `cbor:"1,keyasint,omitempty"`
	Next  []byte                           `cbor:"2,keyasint,omitempty"`
}

// Scrubbed reads one page. The first starts from nil.
func (m *Machine) Scrubbed(from []byte) (Scrubbed, error) {
	page, left := Scrubbed{Trips: map[dispatch.PersonHash][]string{}}, maxInquired
	err := m.disk.Scan([]byte(max(string(keyScrubbed), string(from))), []byte{keyScrubbed + 1}, func(key, _ []byte) bool {
		if left--; left < 0 {
			page.Next = bytes.Clone(key)
			return false
		}
		h, id := parseScrubbedKey(key)
		page.Trips[h] = append(page.Trips[h], id)
		return true
	})
	return page, m.readError(err)
}

func scrubbedKey(h dispatch.PersonHash, tripID string) []byte {
	return slices.Concat([]byte{keyScrubbed}, h[:], []byte(tripID))
}

func parseScrubbedKey(key []byte) (h dispatch.PersonHash, tripID string) {
	size := copy(h[:], key[1:])
	return h, string(key[1+size:])
}

// The rest runs on the Raft loop.

func (m *Machine) scrub(c *scrub) {
	d := &m.draft
	freeze := d.Freeze()
	if c.Sweep != freeze.Sweep || c.To.Steps != d.erasing.Cursor.Steps+1 {
		return // a late copy, which must not touch somebody who has signed up again
	}
	d.erasing = &erasing{Freeze: *freeze, Cursor: c.To}
	for _, id := range c.Trips {
		d.scrubTrip(id)
	}
	for _, p := range c.People {
		if f := freeze.Find(p.Role, p.ID); f != nil {
			m.forget(p, f.Generation)
		}
	}
	for _, id := range c.Vehicles {
		if stored := d.Registration(id); stored != nil && freeze.Find(dispatch.ByDriver, stored.DriverID) != nil {
			r := *stored
			r.DriverID, r.Claim = "", 0
			d.PutRegistration(&r)
		}
	}
	for _, q := range c.Queued {
		d.Dequeue(q.AirportID, q.Entry.DriverID)
	}
	for _, key := range c.Delete {
		if key[0] == keySettlement {
			account, idempotencyKey := cutSized(key[1:])
			d.SetErased(dispatch.SettlementKey(fare.Account(account), string(idempotencyKey)), 1, freeze.Keys[0])
		}
	}
	d.remove(c.Delete...)
	d.rewrites = append(d.rewrites, func(w replica.Writer) {
		for _, key := range c.Listed {
			w.Set(key, nil)
		}
		for _, p := range c.Postings {
			writePosting(w, p)
		}
		for _, s := range c.Summaries {
			w.Set(key(keySummary, s.TripID), s.Value)
		}
		for _, e := range c.Events {
			d.rewriteEvent(w, e.Seq, e.Event)
		}
	})
}

func (d *draft) scrubTrip(id string) {
	stored := d.Trip(id)
	if stored == nil {
		return
	}
	s := dispatch.Scrubber{Freeze: d.Freeze()}
	t := s.Trip(stored)
	if t.RiderID != stored.RiderID {
		d.unindex(byRider, stored.RiderID, stored)
	}
	if t.DriverID != stored.DriverID {
		d.unindex(byDriver, stored.DriverID, stored)
	}
	d.PutTrip(t)
	d.rewrites = append(d.rewrites, func(w replica.Writer) {
		for _, h := range s.Met {
			w.Set(scrubbedKey(h, id), nil)
		}
	})
}

// forget deletes the records at a person's home. An empty one is not stored.
func (m *Machine) forget(p dispatch.Person, generation int64) {
	if p.Role == dispatch.ByDriver {
		m.draft.PutDriver(m.draft.Driver(p.ID).Erased(p.ID, generation))
	} else {
		m.draft.PutRider(&dispatch.Rider{ID: p.ID})
	}
	drop := dispatch.DropProfile{Person: p, Generation: generation, Key: m.draft.Freeze().Keys[0]}
	m.run(dispatch.Command{Version: dispatch.Version3, People: &dispatch.PeopleCommand{Drop: &drop}})
}

// remove deletes keys, after all else that the batch writes.
func (d *draft) remove(keys ...[]byte) {
	for _, key := range keys {
		switch include(&d.expiry.pruned, string(key)); key[0] {
		case keyReceipt:
			delete(d.receipts.changed, string(key[1:]))
		case keySettlement:
			delete(d.settled.changed, string(key[1:]))
		}
	}
}
