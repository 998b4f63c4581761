package tripfile

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hailring/hailring/geo"
)

// flaw is why a row is unusable; the zero value is no flaw.
type flaw struct {
	reason, value string
}

var (
	wktPoint      = regexp.MustCompile(`(?i)^(?:SRID=4326;)?POINT\s*Z?\s*\(\s*([^\s)]+)\s+([^\s)]+)[^)]*\)$`)
	addedMidnight = regexp.MustCompile(`(?i)[ T](0?0:00(:00(\.0+)?)?Z?|12:00(:00)? ?AM)$`)
	// Coordinates and times have no thousands, so a comma is a decimal comma.
	numberMarks = strings.NewReplacer(",", ".", "\u2212", "-")
)

func timeText(r row, columns []int) string {
	first := r.cell(columns[0])
	if len(columns) == 1 {
		return first
	}
	if second := r.cell(columns[1]); first != "" && second != "" {
		return addedMidnight.ReplaceAllString(first, "") + " " + second
	}
	return ""
}

// ends reads the pickup and drop-off of the data row with that number.
func (l layout) ends(r row, number int) (trip Trip, why flaw) {
	trip.Row = number
	if r.overlong {
		return trip, flaw{reason: "more cells than the header"}
	}
	if r.cutOff && slices.Max(slices.Concat(l.time, l.dropoffTime, l.pickup.columns(l.zones != nil), l.dropoff.columns(l.zones != nil))) >= len(r.cells)-1 {
		return trip, flaw{reason: "its end cut off"}
	}
	if trip.Pickup, why = l.readEnd(r, l.pickup, 2*uint64(number)); why.reason == "" {
		trip.Dropoff, why = l.readEnd(r, l.dropoff, 2*uint64(number)+1)
	}
	return trip, why
}

// readEnd turns to the zone only if the row has no usable point.
func (l layout) readEnd(r row, e end, stream uint64) (point geo.Point, why flaw) {
	why = flaw{reason: "no zone"}
	if e.point != nil {
		point, why = readPoint(r, e.point)
	}
	if why.reason == "" || e.zone == nil || r.cell(e.zone[0]) == "" {
		return point, why
	}
	return l.zones.drawPoint(r.cell(e.zone[0]), stream)
}

func readPoint(r row, columns []int) (point geo.Point, why flaw) {
	lat, lng := r.cell(columns[0]), ""
	if len(columns) == 2 {
		lng = r.cell(columns[1])
	} else if match := wktPoint.FindStringSubmatch(lat); match != nil {
		lng, lat = match[1], match[2]
	} else if lat != "" {
		return point, flaw{"a place that is not POINT (LNG LAT)", lat}
	}
	if point.Lat, why = readDegrees(lat, 90); why.reason == "" {
		point.Lng, why = readDegrees(lng, 180)
	}
	return point, why
}

func readDegrees(text string, limit float64) (float64, flaw) {
	degrees, ok := parseNumber(text)
	switch {
	case text == "":
		return 0, flaw{reason: "a missing coordinate"}
	case !ok:
		return 0, flaw{"a coordinate that is not a number", text}
	case degrees == 0:
		return 0, flaw{reason: "a zero coordinate"}
	case math.Abs(degrees) > limit:
		return 0, flaw{"a coordinate out of range", text}
	}
	return degrees, flaw{}
}

func parseNumber(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		number, err = strconv.ParseFloat(numberMarks.Replace(text), 64)
	}
	return number, err == nil && !math.IsNaN(number)
}
