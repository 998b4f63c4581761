package reports

import "time"

// Interval is how a report divides its period.
type Interval string

// The intervals.
const (
	Hour  Interval = "hour"
	Day   Interval = "day"
	Whole Interval = "all"
)

// Every zone's offset is a whole number of these, and changes only between two. Stepping
// by them needs no rule for a midnight that is skipped, or a half hour that is repeated.
const tick = 15 * time.Minute

// StartOfDay is the first moment in the zone that is not before the date, which is read in its own zone.
func StartOfDay(date time.Time, zone *time.Location) time.Time {
	const maxOffset = 15 * time.Hour
	t := dateOf(date).Add(-maxOffset).In(zone)
	for dateOf(t).Before(dateOf(date)) {
		t = t.Add(tick)
	}
	return t
}

func dateOf(t time.Time) time.Time {
	year, month, day := t.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

// edges lists from, each later start of an interval in the zone of from, and to, in Unix
// milliseconds. An hour that the clocks repeat is two intervals.
func (i Interval) edges(from, to time.Time) []int64 {
	edges, current := []int64{from.UnixMilli()}, from
	for t := from.Truncate(tick).Add(tick); i != Whole && t.Before(to); t = t.Add(tick) {
		_, was := current.Zone()
		_, offset := t.Zone()
		if dateOf(t).After(dateOf(current)) || i == Hour && (t.Hour() != current.Hour() || offset != was) {
			edges, current = append(edges, t.UnixMilli()), t
		}
	}
	return append(edges, to.UnixMilli())
}
