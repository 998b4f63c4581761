package api

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/danielgtaylor/huma/v2"
)

// A name that a route does not know is refused, because the request without it is
// another request: a misspelt pickup_at would send a car now.

// maxNameRunes bounds what is quoted and compared of an unknown name.
const maxNameRunes = 64

// unknownName words the refusal of a name, which follows prefix in its body.
func unknownName(kind, prefix, name string, known []string) string {
	name = fmt.Sprintf("%.*s", maxNameRunes, name)
	if len(known) == 0 {
		return fmt.Sprintf("unknown %s %q: this route takes none", kind, prefix+name)
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(name, a) - distance(name, b) })
	return fmt.Sprintf("unknown %s %q: the nearest known is %q", kind, prefix+name, prefix+nearest)
}

// distance counts edits, apart from those between camelCase and snake_case.
func distance(a, b string) int {
	fold := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	return levenshtein.ComputeDistance(fold(a), fold(b))
}

// checkQuery splits the query as huma does. url.ParseQuery would drop a pair with a semicolon.
func checkQuery(op *huma.Operation, rawQuery string) *problem {
	if rawQuery == "" {
		return nil
	}
	var known, complaints []string
	for _, parameter := range op.Parameters {
		if parameter.In == "query" {
			known = append(known, parameter.Name)
		}
	}
	for pair := range strings.SplitSeq(rawQuery, "&") {
		escaped, _, _ := strings.Cut(pair, "=")
		name, _ := url.QueryUnescape(escaped) // checkURL has refused a bad escape
		if pair != "" && !slices.Contains(known, name) && len(complaints) < maxComplaints {
			complaints = append(complaints, unknownName("query parameter", "", name, known))
		}
	}
	return invalidAll(complaints)
}

// invalidAll refuses a request for whole sentences, or gives nil if there are none.
func invalidAll(complaints []string) *problem {
	if len(complaints) == 0 {
		return nil
	}
	return newProblem(http.StatusUnprocessableEntity, "invalid_field", strings.Join(complaints, "; "))
}
