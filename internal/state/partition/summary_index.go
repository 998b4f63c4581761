package partition

import (
	"cmp"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// Since Version2, a finished trip's Summary is written whenever the trip is. The first
// such write notes the id below which trips may lack theirs. Reports read those trips
// whole, while the leader lowers that id step by step until none is left.

// backfillTrips bounds how long one backfill command holds the Raft loop.
const backfillTrips = 256

// coverage says which finished trips have a Summary. The zero value says that none has.
type coverage struct {
	Started bool   `cbor:"1,keyasint,omitempty"`
	From    string `cbor:"2,keyasint,omitempty"` // the lowest id from which all have
}

// backfill is a command of Version2 that extends the coverage down to an id.
type backfill struct {
	From string `cbor:"1,keyasint,omitempty"`
}

// summarizeLater runs with each command, since that command's version may start the
// summaries. It comes before the trip is among the changed ones.
func (d *draft) summarizeLater(t *dispatch.Trip) {
	if d.books.version >= dispatch.Version2 {
		d.startSummaries()
	}
	if d.coverage.Started {
		d.summarized = append(d.summarized, t)
	}
}

func (d *draft) startSummaries() {
	if d.coverage.Started {
		return
	}
	last := d.lastFinishedID()
	for id, t := range d.trips.changed {
		if t.Status.Finished() {
			last = max(last, id)
		}
	}
	if last != "" {
		last += afterEveryID
	}
	d.coverage, d.coverageChanged = coverage{Started: true, From: last}, true
}

func (d *draft) backfill(c *backfill) {
	d.startSummaries()
	from, end := c.From, d.coverage.From
	if from >= end {
		return
	}
	d.fail(readRange(d.machine.disk, key(keyFinishedTrip, from), key(keyFinishedTrip, end), func(t *dispatch.Trip) {
		d.summarized = append(d.summarized, t)
	}))
	for id, t := range d.trips.changed { // later, so that they replace what the disk had
		if t.Status.Finished() && id >= from && id < end {
			d.summarized = append(d.summarized, t)
		}
	}
	d.coverage.From, d.coverageChanged = from, true
}

func (d *draft) flushSummaries(w replica.Writer) {
	for _, t := range d.summarized {
		s := summarize(t)
		w.Set(key(keySummary, t.ID), s.encode())
	}
	if d.coverageChanged {
		w.Set([]byte{keyCoverage}, wire.Marshal(d.coverage))
	}
}

func (m *Machine) loadCoverage() error {
	return readAll(m.disk, keyCoverage, func(c *coverage) { m.draft.coverage = *c })
}

// Unsummarized is the id below which finished trips may lack a Summary, or "" if none does.
func (m *Machine) Unsummarized() (string, error) {
	var lacking string
	// The trips are read first: one that ends under Version2 comes with a coverage.
	err := m.disk.Scan([]byte{keyFinishedTrip}, []byte{keyFinishedTrip + 1}, func(_, _ []byte) bool {
		lacking = afterEveryID
		return false
	})
	c, readErr := read[coverage](m.disk, []byte{keyCoverage})
	if c != nil {
		lacking = c.From
	}
	return lacking, m.readError(cmp.Or(err, readErr))
}

// NextBackfill is the command that gives the next few trips their summaries, or nil if
// all have one. It is of Version2.
func (m *Machine) NextBackfill() ([]byte, error) {
	lacking, err := m.Unsummarized()
	if lacking == "" || err != nil {
		return nil, err
	}
	var c backfill
	trips := 0
	err = m.disk.ScanBack([]byte{keyFinishedTrip}, key(keyFinishedTrip, lacking), func(key, _ []byte) bool {
		if trips++; trips == backfillTrips {
			c.From = string(key[1:])
		}
		return trips < backfillTrips
	})
	return wire.Marshal(command{Backfill: &c}), m.readError(err)
}

func (s *Summary) decodeTrip(data []byte) error {
	t, err := wire.Unmarshal[dispatch.Trip](data)
	*s = summarize(&t)
	return err
}
