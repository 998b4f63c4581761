package partition

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/hailring/hailring/dispatch"
)

// NoWait is the WaitS of a trip whose rider saw no car arrive, or hailed it.
const NoWait = -1

// Summary is what a report needs of a trip. It is stored as varints, not CBOR: a
// report decodes a million of them.
type Summary struct {
	// At is the time by which a Period holds the trip.
	At             int64
	City, DriverID string
	Status         dispatch.Status
	EndedBy        dispatch.Party // empty while the trip is open
	// WaitS runs from when the car was wanted until it arrived.
	WaitS int64
	// Held says that the fare waits for a review.
	Held bool
	// Currency is empty if there is no fare. The amounts are then 0.
	Currency                                   string
	Fare, Commission, Tipped, Refunded, Waived int64
}

func summarize(t *dispatch.Trip) Summary {
	s := Summary{
		At: periodTime(t.ID, t.CreatedAt), City: t.City, DriverID: t.DriverID, Status: t.Status,
		WaitS: waitS(t), Held: t.ReviewStatus() == dispatch.ReviewPending,
	}
	if end := slices.IndexFunc(t.History, func(c dispatch.Change) bool { return c.Status.Finished() }); end >= 0 {
		s.EndedBy = t.History[end].By
	}
	if f := t.Fare; f != nil {
		s.Currency, s.Fare, s.Commission = f.Currency, f.Total, f.Commission
		s.Tipped, s.Refunded, s.Waived = t.Payment.Tipped, t.Payment.Refunded, min(t.Payment.Waived, f.Total) // the rest was a tip
	}
	return s
}

// waitS goes by the trip's last driver, and by the start if that driver did not report arriving.
func waitS(t *dispatch.Trip) int64 {
	if t.Hailed {
		return NoWait
	}
	wait, wantedAt := int64(NoWait), max(t.CreatedAt, t.NotBefore(), t.EditedAt("pickup_at", "ready_at"))
	for _, c := range t.History {
		switch {
		case c.Status == dispatch.Searching || c.Status == dispatch.Offered || c.Status == dispatch.Accepted:
			wait = NoWait
		case wait == NoWait && (c.Status == dispatch.Arrived || c.Status == dispatch.InProgress):
			wait = (max(0, c.At-wantedAt) + 500) / 1000
		}
	}
	return wait
}

// fields gives the order in which they are stored. A new one needs a new summaryFormat.
func (s *Summary) fields() ([7]*int64, [5]*string) {
	return [...]*int64{&s.At, &s.WaitS, &s.Fare, &s.Commission, &s.Tipped, &s.Refunded, &s.Waived},
		[...]*string{&s.City, &s.DriverID, (*string)(&s.Status), (*string)(&s.EndedBy), &s.Currency}
}

const summaryFormat = 1

var errBadSummary = errors.New("a trip's summary is damaged, or in a newer format")

func (s *Summary) encode() []byte {
	b := append(make([]byte, 0, 80), summaryFormat, 0)
	if s.Held {
		b[1] = 1
	}
	numbers, texts := s.fields()
	for _, n := range numbers {
		b = binary.AppendVarint(b, *n)
	}
	for _, text := range texts {
		b = appendSized(b, *text)
	}
	return b
}

// decode keeps each of the texts that has not changed, which most have not since the last trip.
func (s *Summary) decode(b []byte) error {
	if len(b) < 2 || b[0] != summaryFormat {
		return errBadSummary
	}
	s.Held, b = b[1] == 1, b[2:]
	numbers, texts := s.fields()
	for _, n := range numbers {
		var size int
		if *n, size = binary.Varint(b); size <= 0 {
			return errBadSummary
		}
		b = b[size:]
	}
	for _, text := range texts {
		length, size := binary.Uvarint(b)
		if size <= 0 || length > uint64(len(b)-size) {
			return errBadSummary
		}
		if b = b[size:]; *text != string(b[:length]) {
			*text = string(b[:length])
		}
		b = b[length:]
	}
	return nil
}

// The most trips that one call of Summaries reads. Either takes well under the time that a call may.
const (
	maxSummaries  = 50_000
	maxWholeTrips = 1000
)

// Summaries visits some of the period's trips, open ones too, from an id on. The next
// call begins at next, which is empty after the last. visit must not keep its pointer.
func (m *Machine) Summaries(p Period, from string, visit func(*Summary)) (next string, _ error) {
	first, end := p.IDs()
	from = max(from, first)
	inPeriod := func(s *Summary) {
		if p.includes(s.At) {
			visit(s)
		}
	}

	// Memory first: a trip that ends meanwhile is then counted as it was, and only so.
	open := map[string]*dispatch.Trip{}
	trips, _ := m.OpenTrips()
	for _, t := range trips {
		if t.ID >= from && t.ID < end {
			open[t.ID] = t
		}
	}
	lacking, err := m.Unsummarized()
	if err != nil {
		return "", err
	}
	var s Summary
	prefix, left, decode := byte(keySummary), maxSummaries, s.decode
	if from < lacking {
		prefix, left, decode = keyFinishedTrip, maxWholeTrips, s.decodeTrip
		if lacking < end {
			end, next = lacking, lacking
		}
	}
	var decodeErr error
	err = m.disk.Scan(key(prefix, min(from, end)), key(prefix, end), func(key, value []byte) bool {
		if left--; left < 0 {
			next = string(key[1:])
			return false
		}
		if decodeErr = decode(value); decodeErr == nil && open[string(key[1:])] == nil {
			inPeriod(&s)
		}
		return decodeErr == nil
	})
	for id, t := range open {
		if next == "" || id < next {
			s = summarize(t)
			inPeriod(&s)
		}
	}
	return next, m.readError(cmp.Or(err, decodeErr))
}
