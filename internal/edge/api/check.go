package api

import (
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/trips"
)

// The rules here are those that a JSON schema cannot state.

// firstOf returns the first refusal, as an error that is nil if there is none.
func firstOf(refusals ...*problem) error {
	for _, p := range refusals {
		if p != nil {
			return p
		}
	}
	return nil
}

func checkID(field, id string) *problem {
	switch {
	case id == "":
		return invalid(field, isRequired)
	case len(id) > trips.MaxIDBytes:
		return invalid(field, fmt.Sprintf("must be at most %d bytes, not %d", trips.MaxIDBytes, len(id)))
	case !utf8.ValidString(id):
		return invalid(field, "must be valid UTF-8")
	}
	for _, r := range id {
		if r == '/' || unicode.IsControl(r) {
			return invalid(field, fmt.Sprintf("must not contain %q", r))
		}
	}
	return nil
}

// checkTags holds tags to the rules for ids, and keeps out the comma that separates them in a query.
func checkTags(field string, tags []string) *problem {
	if len(tags) > trips.MaxTags {
		return invalid(field, fmt.Sprintf("must have at most %d entries", trips.MaxTags))
	}
	for i, tag := range tags {
		entry := fmt.Sprintf("%s[%d]", field, i)
		if tag == "" || strings.Contains(tag, ",") {
			return invalid(entry, "must be a tag, not empty and without a comma")
		}
		if p := checkID(entry, tag); p != nil {
			return p
		}
	}
	return nil
}

// checkPlace refuses what a device with no fix, or a program that forgot a field, sends.
func checkPlace(field string, p client.Point) *problem {
	if p == (client.Point{}) {
		return invalid(field, "must not be exactly (0, 0)")
	}
	return nil
}

// checkNumber is for query parameters: huma parses "NaN", which then passes every bound.
func checkNumber(field string, value float64) *problem {
	if math.IsNaN(value) {
		return invalid(field, mustBeNumber)
	}
	return nil
}

// PointQuery is a point given as query parameters. huma reads only exported embedded types.
type PointQuery struct {
	Lat float64 `query:"lat" required:"true" minimum:"-90" maximum:"90" example:"40.758"`
	Lng float64 `query:"lng" required:"true" minimum:"-180" maximum:"180" example:"-73.9855"`
}

func (q PointQuery) point() (geo.Point, error) {
	return geo.Point(q), firstOf(checkNumber("lat", q.Lat), checkNumber("lng", q.Lng))
}
