package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
)

// Bodies follow the rules of encoding/json/v2, which are the ones this API
// promises: names match exactly, so "LAT" is an unknown field and not a second
// "lat"; a repeated name or broken UTF-8 is an error; and a nil slice is [].

const jsonType = "application/json"

func encodeJSON(w io.Writer, value any) error {
	data, err := appendJSON(nil, value)
	if err != nil {
		return err
	}
	_, _ = w.Write(data) // a client that has gone is no fault of the node's
	return nil
}

func appendJSON(to []byte, value any) ([]byte, error) {
	text := bytes.NewBuffer(to)
	err := json.MarshalWrite(text, value)
	if err != nil { // allowing this from the start would cost every reply a second pass
		err = json.MarshalWrite(text, value, jsontext.AllowInvalidUTF8(true))
	}
	return append(text.Bytes(), '\n'), err
}

// decodeJSON is the decoder of huma's routes. Its errors are complaints, as sentence takes them.
func decodeJSON(data []byte, into any) error {
	if err := checkNesting(withoutBOM(data)); err != nil {
		return err
	}
	// JSON Schema counts 2.0 as an integer, and a Go int takes only 2.
	data, err := jsontext.AppendFormat(nil, withoutBOM(data), jsontext.CanonicalizeRawFloats(true))
	if err == nil {
		err = json.Unmarshal(data, into, withTimes)
	}
	if err != nil {
		return errors.New(complaintOf(err))
	}
	return nil
}

// withoutBOM drops the mark that some editors put at the start of a file.
func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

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
		return mustBeTime
	}
	switch wrong.GoType.Kind() {
	case reflect.Float64, reflect.Int, reflect.Int64:
		if wrong.JSONKind == '0' {
			return "is out of range"
		}
		return mustBeNumber
	case reflect.String:
		return mustBeString
	case reflect.Slice:
		return mustBeArray
	default:
		return mustBeObject
	}
}
