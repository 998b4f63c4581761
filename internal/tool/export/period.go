package export

import (
	"fmt"
	"strings"
	"time"
)

// Period is the time from Since up to, and not including, Before. A zero end is open.
type Period struct{ Since, Before time.Time }

// ParsePeriod reads the values of --since and --before, either of which may be empty.
func ParsePeriod(since, before string) (p Period, err error) {
	if p.Since, err = parseTime("--since", since); err != nil {
		return p, err
	}
	if p.Before, err = parseTime("--before", before); err != nil {
		return p, err
	}
	if !p.Before.IsZero() && !p.Since.Before(p.Before) {
		return p, fmt.Errorf("--before %s must be later than --since %s", before, since)
	}
	return p, nil
}

// layouts all begin with the year, since 01/02 is a different day in different countries.
var layouts = []string{"2006-1-2", "2006-1-2T15:04", "2006-1-2T15:04:05", "2006-1-2T15:04Z07:00", "2006-1-2T15:04:05Z07:00"}

func parseTime(flag, value string) (time.Time, error) {
	plain := strings.ReplaceAll(strings.Join(strings.Fields(strings.ToUpper(value)), "T"), "/", "-")
	if plain == "" {
		return time.Time{}, nil
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, plain); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s takes a date that begins with the year, such as 2026-03-01 or 2026-03-01T00:00-05:00, not %q", flag, value)
}

func (p Period) holds(t time.Time) bool {
	return !t.Before(p.Since) && (p.Before.IsZero() || t.Before(p.Before))
}
