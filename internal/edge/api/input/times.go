package input

import (
	"cmp"
	"errors"
	"regexp"
	"time"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"github.com/hailring/hailring/internal/edge/api/problem"
)

// timeSpelling is RFC 3339 and what phones and databases make of it: a space or t
// before the clock, a space before the zone, and a zone of z, +0100 or +01.
var timeSpelling = regexp.MustCompile(
	`^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d:\d\d(?:\.\d+)?) ?([Zz]|([+-](?:[01]\d|2[0-3]))(?::?([0-5]\d))?)?$`)

// These are complaints, as problem.Sentence takes them.
var (
	errNotTime = errors.New(problem.MustBeTime)
	errNoZone  = errors.New("has no time zone: end it with Z for UTC, or with an offset such as +01:00")
)

// ParseTime reads every time that the API is sent. A zone is never guessed, since
// a wrong one would send a car hours early.
func ParseTime(text string) (time.Time, error) {
	parts := timeSpelling.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, errNotTime
	}
	date, clock, zone, hours, minutes := parts[1], parts[2], parts[3], parts[4], parts[5]
	if zone == "" {
		return time.Time{}, errNoZone
	}
	t, err := time.Parse(time.RFC3339, date+"T"+clock+cmp.Or(hours, "+00")+":"+cmp.Or(minutes, "00"))
	if err != nil {
		return time.Time{}, errNotTime
	}
	return t, nil
}

// WithTimes makes json.Unmarshal read a time.Time with ParseTime.
var WithTimes = json.WithUnmarshalers(json.UnmarshalFromFunc(func(in *jsontext.Decoder, into *time.Time) error {
	if in.PeekKind() != '"' {
		return errors.ErrUnsupported // null, or a wrong type, is the library's
	}
	text, err := in.ReadToken()
	if err == nil {
		*into, err = ParseTime(text.String())
	}
	return err
}))

// QueryTime also takes a date, as its first moment in UTC. It gives Unix milliseconds, or 0 for no text.
func QueryTime(field, text string) (int64, *problem.Problem) {
	if text == "" {
		return 0, nil
	}
	t, err := time.Parse(time.DateOnly, text)
	if err != nil {
		t, err = ParseTime(text)
	}
	switch {
	case errors.Is(err, errNoZone):
		return 0, problem.Invalid(field, err.Error())
	case err != nil:
		return 0, problem.Invalid(field, "must be a date such as 2026-03-01, or a time such as 2026-03-01T09:00:00Z; in a query, write + as %2B")
	}
	return UnixMs(t), nil
}

// UnixMs gives 0, which the services read as "now", only for a time that was left out.
func UnixMs(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(t.UnixMilli(), 1)
}
