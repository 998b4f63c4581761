package tripfile

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/araddon/dateparse"
)

// DateOrder says how to read a date such as 01/02/2024. When it is empty, the
// file's other dates decide.
type DateOrder string

// The orders of day and month.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

var (
	numericDate = regexp.MustCompile(`^(\d\d?)([/.-])(\d\d?)[/.-](\d{4}|\d\d)(?:$|[, T]+(.*))`)
	clockText   = regexp.MustCompile(`(?i)^\d\d?:\d\d(:\d\d(\.\d+)?)? ?([AP]M)?$`)
	dateAndTime = regexp.MustCompile(`(?i)^(.+?)(?:,? +|T)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)?$`)
)

// calendar works out the order of day and month from all of a file's dates.
type calendar struct {
	given                DateOrder
	dayFirst, monthFirst example // the first dates that can be read only one way
	ambiguous            example // the first date that can be read both ways
	firstDate            string
	manyDates            bool
	weekdays             bool // the day of the week matters, and not only the gaps between trips
}

type example struct {
	text string
	line int // 0 if there was none
}

func newCalendar(given DateOrder) (*calendar, error) {
	if given != "" && given != DayFirst && given != MonthFirst {
		return nil, fmt.Errorf("--date-order must be %s or %s, not %q", DayFirst, MonthFirst, given)
	}
	return &calendar{given: given}, nil
}

func (c *calendar) observe(text string, line int) error {
	match := numericDate.FindStringSubmatch(text)
	if match == nil || c.given != "" {
		return nil
	}
	first, _ := strconv.Atoi(match[1])
	second, _ := strconv.Atoi(match[3])
	date := fmt.Sprint(first, second, match[4])
	if c.firstDate == "" {
		c.firstDate = date
	}
	c.manyDates = c.manyDates || date != c.firstDate
	var kind *example
	switch {
	case first == second || min(first, second) > 12 || min(first, second) == 0 || max(first, second) > 31:
		return nil
	case first > 12:
		kind = &c.dayFirst
	case second > 12:
		kind = &c.monthFirst
	default:
		kind = &c.ambiguous
	}
	if kind.line == 0 {
		*kind = example{text, line}
	}
	if c.dayFirst.line != 0 && c.monthFirst.line != 0 {
		return fmt.Errorf("line %d has the day first (%q) but line %d the month (%q): use --date-order dmy or mdy",
			c.dayFirst.line, c.dayFirst.text, c.monthFirst.line, c.monthFirst.text)
	}
	return nil
}

// isAmbiguous reports whether the dates so far give different gaps between trips
// in the two orders. The trips of a single day are as far apart in both.
func (c *calendar) isAmbiguous() bool {
	return c.ambiguous.line != 0 && (c.manyDates || c.weekdays) && c.dayFirst.line == 0 && c.monthFirst.line == 0
}

func (c *calendar) order() (DateOrder, error) {
	switch {
	case c.given != "":
		return c.given, nil
	case c.isAmbiguous():
		return "", fmt.Errorf("line %d: %q could have the day or the month first: use --date-order dmy or mdy",
			c.ambiguous.line, c.ambiguous.text)
	case c.dayFirst.line != 0:
		return DayFirst, nil
	}
	return MonthFirst, nil
}

// parseTime reads a time. One without a zone is on the clocks of the given one.
func parseTime(text string, order DateOrder, zone *time.Location) (time.Time, bool) {
	at, err := time.ParseInLocation(time.DateTime, text, zone) // the usual spelling, and much the quickest
	ok := err == nil
	if !ok {
		at, ok = parseAnyTime(text, order, zone)
	}
	// Dates outside these years are stand-ins for "unknown".
	return at, ok && at.Year() > 1970 && at.Year() < 2200
}

func parseAnyTime(text string, order DateOrder, zone *time.Location) (time.Time, bool) {
	if !strings.Contains(text, ":") {
		return parseDate(text, order, zone)
	}
	if clockText.MatchString(text) {
		text = "2000-01-01 " + text
	}
	// The clock is read apart: dateparse takes "12:10:00.5 AM" for noon, and
	// refuses any clock after "14 March 2016".
	var clock time.Duration
	if match := dateAndTime.FindStringSubmatch(text); match != nil {
		var ok bool
		if clock, ok = parseClock(match[2], match[3], match[4], match[5]); !ok {
			return time.Time{}, false
		}
		text = match[1]
	}
	at, ok := parseDate(text, order, zone)
	return onClocks(onClocks(at, time.UTC).Add(clock), at.Location()), ok
}

// onClocks is when the clocks of a zone show what those of a time do.
func onClocks(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}

func parseClock(hours, minutes, seconds, meridiem string) (time.Duration, bool) {
	h, _ := strconv.Atoi(hours)
	m, _ := strconv.Atoi(minutes)
	s, _ := parseNumber(seconds)
	if h <= 12 && meridiem != "" {
		h %= 12
		if strings.EqualFold(meridiem, "PM") {
			h += 12
		}
	}
	return time.Duration(h*60+m)*time.Minute + milliseconds(s*1000), h < 24 && m < 60 && s < 61
}

func parseDate(text string, order DateOrder, zone *time.Location) (time.Time, bool) {
	if number, ok := parseNumber(text); ok {
		return parseNumericTime(text, number, zone)
	}
	if match := numericDate.FindStringSubmatch(text); match != nil {
		month, day := match[1], match[3]
		if order == DayFirst {
			month, day = day, month
		}
		text = strings.TrimSpace(month + "/" + day + "/" + match[4] + " " + match[5])
	}
	if strings.HasSuffix(text, "Z") { // dateparse overlooks it after a fraction of a second
		zone = time.UTC
	}
	at, err := dateparse.ParseIn(text, zone)
	return at, err == nil
}

// parseNumericTime tells the unit of a number by its size: within the years
// that have trip records, no two units overlap.
func parseNumericTime(text string, number float64, zone *time.Location) (time.Time, bool) {
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if len(text) != len(layout) {
			continue
		}
		if at, err := time.ParseInLocation(layout, text, zone); err == nil && at.Year() >= 1990 {
			return at, true
		}
	}
	const serialOf1970, serialOf2000, serialOf2050 = 25_569, 36_526, 54_789 // a spreadsheet counts days
	if number >= serialOf2000 && number < serialOf2050 {
		return onClocks(time.Unix(int64(math.Round((number-serialOf1970)*86_400)), 0).UTC(), zone), true
	}
	for _, perMs := range []float64{1e-3, 1, 1e3, 1e6} {
		if ms := number / perMs; ms >= 1e11 && ms < 7e12 {
			return time.Unix(0, 0).UTC().Add(milliseconds(ms)), true
		}
	}
	return time.Time{}, false
}

func milliseconds(ms float64) time.Duration { return time.Duration(math.Round(ms)) * time.Millisecond }

// timeShape is how much of a time a cell holds.
type timeShape int

const (
	notTime timeShape = iota
	timeOfDay
	dateOnly
	midnight
	wholeTime
)

func shapeOfTime(text string) timeShape {
	if clockText.MatchString(text) {
		return timeOfDay
	}
	at, ok := parseTime(text, MonthFirst, time.UTC)
	if !ok {
		at, ok = parseTime(text, DayFirst, time.UTC)
	}
	number, _ := parseNumber(text)
	switch {
	case !ok:
		return notTime
	case !at.Equal(at.Truncate(24 * time.Hour)):
		return wholeTime
	case strings.Contains(text, ":") || number >= 1e8:
		return midnight
	}
	return dateOnly
}
