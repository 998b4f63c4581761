// Package input decodes the JSON and the times that clients send, and applies the
// checks that a JSON schema cannot state.
package input

import (
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/service/trips"
)

// CheckID refuses an id that could not be one part of a path.
func CheckID(field, id string) *problem.Problem {
	switch {
	case id == "":
		return problem.Invalid(field, problem.IsRequired)
	case len(id) > trips.MaxIDBytes:
		return problem.Invalid(field, fmt.Sprintf("must be at most %d bytes, not %d", trips.MaxIDBytes, len(id)))
	case !utf8.ValidString(id):
		return problem.Invalid(field, "must be valid UTF-8")
	}
	for _, r := range id {
		if r == '/' || unicode.IsControl(r) {
			return problem.Invalid(field, fmt.Sprintf("must not contain %q", r))
		}
	}
	return nil
}

// CheckTags applies the rules for ids to tags, and keeps out the comma that separates them in a query.
func CheckTags(field string, tags []string) *problem.Problem {
	if len(tags) > trips.MaxTags {
		return problem.Invalid(field, fmt.Sprintf("must have at most %d entries", trips.MaxTags))
	}
	for i, tag := range tags {
		entry := fmt.Sprintf("%s[%d]", field, i)
		if tag == "" || strings.Contains(tag, ",") {
			return problem.Invalid(entry, "must be a tag, not empty and without a comma")
		}
		if p := CheckID(entry, tag); p != nil {
			return p
		}
	}
	return nil
}

// CheckPoint refuses what a device with no fix, or a program that forgot a field, sends.
func CheckPoint(field string, p client.Point) *problem.Problem {
	if p.Coordinates() == (client.Coordinates{}) {
		return problem.Invalid(field, "must not be exactly (0, 0)")
	}
	return nil
}

// CheckNumber is for query parameters: huma parses "NaN", which then passes every bound.
func CheckNumber(field string, value float64) *problem.Problem {
	if math.IsNaN(value) {
		return problem.Invalid(field, problem.MustBeNumber)
	}
	return nil
}
