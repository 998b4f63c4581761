package input

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"github.com/hailring/hailring/internal/edge/api/problem"
)

// Bodies follow the rules of encoding/json/v2, which are the ones this API
// promises: names match exactly, so "LAT" is an unknown field and not a second
// "lat"; a repeated name or broken UTF-8 is an error; and a nil slice is [].

// maxNesting is for bodies that are decoded into a tree. Heartbeats skip what they do not know.
const maxNesting = 32

// DecodeJSON is the decoder of huma's routes. Its errors are complaints, as problem.Sentence takes them.
func DecodeJSON(data []byte, into any) error {
	if err := checkNesting(WithoutBOM(data)); err != nil {
		return err
	}
	// JSON Schema counts 2.0 as an integer, and a Go int takes only 2.
	data, err := jsontext.AppendFormat(nil, WithoutBOM(data), jsontext.CanonicalizeRawFloats(true))
	if err == nil {
		err = json.Unmarshal(data, into, WithTimes)
	}
	if err != nil {
		return errors.New(complaintOf(err))
	}
	return nil
}

// checkNesting leaves all other faults to the decoder.
func checkNesting(data []byte) error {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= maxNesting {
		return nil
	}
	for in := jsontext.NewDecoder(bytes.NewBuffer(data)); in.StackDepth() <= maxNesting; {
		if _, err := in.ReadToken(); err != nil {
			return nil //nolint:nilerr // the end, or a fault that the decoder will word
		}
	}
	return fmt.Errorf("is nested more than %d levels deep", maxNesting)
}

// WithoutBOM drops the byte order mark that some editors put at the start of a file.
func WithoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

// Undecodable refuses a JSON value, which is called subject unless a field in it is at fault.
func Undecodable(subject string, err error) *problem.Problem {
	complaint := complaintOf(err)
	if complaint[0] == '.' {
		subject = ""
	}
	if _, wrongType := errors.AsType[*json.SemanticError](err); wrongType {
		return problem.Invalid(subject, complaint)
	}
	return problem.Malformed(problem.Sentence(subject, complaint))
}

// complaintOf words a decoding error without Go's types.
func complaintOf(err error) string {
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return within(wrong.JSONPointer, expectation(wrong))
	}
	broken, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return "is not valid JSON"
	case errors.Is(err, jsontext.ErrDuplicateName):
		return within(broken.JSONPointer, "is given twice")
	default:
		return within(broken.JSONPointer, fmt.Sprintf("is not valid JSON: %v, at byte %d", broken.Err, broken.ByteOffset))
	}
}

func within(field jsontext.Pointer, complaint string) string {
	if field == "" {
		return complaint
	}
	return fmt.Sprintf("%.100s %s", strings.ReplaceAll(string(field), "/", "."), complaint)
}

func expectation(wrong *json.SemanticError) string {
	if errors.Is(wrong.Err, errNoZone) {
		return errNoZone.Error()
	}
	if wrong.GoType == nil {
		return "has the wrong type"
	}
	if wrong.GoType == reflect.TypeFor[time.Time]() || errors.Is(wrong.Err, errNotTime) {
		return problem.MustBeTime
	}
	switch wrong.GoType.Kind() {
	case reflect.Float64, reflect.Int, reflect.Int64:
		if wrong.JSONKind == '0' {
			return "is out of range"
		}
		return problem.MustBeNumber
	case reflect.String:
		return problem.MustBeString
	case reflect.Slice:
		return problem.MustBeArray
	default:
		return problem.MustBeObject
	}
}
