package api

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
)

// Heartbeats are nearly all of the traffic, so they skip huma, which decodes a
// body twice and builds a map per object. A test holds the checks here to the
// published schemas of client.Fix and client.DriverFix.

const (
	maxHeading   = 360
	maxSpeedMps  = 10_000
	maxAccuracyM = 40_000_000
	// maxCommas is ample for a full batch with every field set.
	maxCommas = 8 * client.MaxBatch
)

// number tells an absent value from zero without a pointer's allocation.
type number struct {
	value float64 // NaN if the JSON value was not a number
	given bool
}

func (n *number) UnmarshalJSON(text []byte) error {
	if n.given = text[0] != 'n'; !n.given {
		return nil
	}
	var err error
	if n.value, err = strconv.ParseFloat(string(text), 64); errors.Is(err, strconv.ErrSyntax) {
		n.value = math.NaN()
	}
	return nil
}

func (n number) required(field string, least, most float64) *problem {
	if !n.given {
		return invalid(field, isRequired)
	}
	if n.value < least {
		return invalid(field, fmt.Sprintf("must be at least %v", least))
	}
	return n.optional(field, most)
}

func (n number) optional(field string, most float64) *problem {
	if n.value > most {
		return invalid(field, fmt.Sprintf("must be at most %v", most))
	}
	return checkNumber(field, n.value)
}

// orUnknown gives NaN for an absent reading, and for the -1 that phones send in its place.
func (n number) orUnknown() float32 {
	if !n.given || n.value < 0 {
		return float32(math.NaN())
	}
	return float32(n.value)
}

// orInvalid is orUnknown for an accuracy, where a negative one is iOS's word for an invalid fix.
func (n number) orInvalid() float32 {
	if n.given && n.value < 0 {
		return -1
	}
	return n.orUnknown()
}

// rawFix is a client.Fix as it was sent.
type rawFix struct {
	Lat       number    `json:"lat"`
	Lng       number    `json:"lng"`
	Time      time.Time `json:"time"`
	Heading   number    `json:"heading"`
	SpeedMps  number    `json:"speed_mps"`
	AccuracyM number    `json:"accuracy_m"`
}

func (f *rawFix) checked(driverID string) (positions.Fix, *problem) {
	if p := cmp.Or(
		f.Lat.required("lat", -90, 90),
		f.Lng.required("lng", -180, 180),
		f.Heading.optional("heading", maxHeading),
		f.SpeedMps.optional("speed_mps", maxSpeedMps),
		f.AccuracyM.optional("accuracy_m", maxAccuracyM),
		checkPlace("lat and lng", client.Point{Lat: f.Lat.value, Lng: f.Lng.value}),
	); p != nil {
		return positions.Fix{}, p
	}
	return positions.Fix{
		DriverID:  driverID,
		Point:     geo.Point{Lat: f.Lat.value, Lng: f.Lng.value},
		TimeMs:    unixMs(f.Time),
		Heading:   f.Heading.orUnknown(),
		SpeedMps:  f.SpeedMps.orUnknown(),
		AccuracyM: f.AccuracyM.orInvalid(),
	}, nil
}

// unixMs gives 0, which the services read as "now", only for a time that was left out.
func unixMs(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(t.UnixMilli(), 1)
}

func decodeFix(driverID string, body []byte) (positions.Fix, *problem) {
	var raw rawFix
	if err := json.Unmarshal(withoutBOM(body), &raw, withTimes); err != nil {
		return positions.Fix{}, undecodable("the body", err)
	}
	return raw.checked(driverID)
}

// undecodable refuses a JSON value, which is called subject unless a field in it is at fault.
func undecodable(subject string, err error) *problem {
	complaint := complaintOf(err)
	if complaint[0] == '.' {
		subject = ""
	}
	if _, wrongType := errors.AsType[*json.SemanticError](err); wrongType {
		return invalid(subject, complaint)
	}
	return newProblem(http.StatusBadRequest, "malformed_request", sentence(subject, complaint))
}

// entry is a client.DriverFix as it was sent.
type entry struct {
	DriverID string `json:"driver_id"`
	rawFix
	refusal *problem // set if it could not be decoded
}

func (e *entry) checked() (positions.Fix, *problem) {
	if e.refusal != nil {
		return positions.Fix{}, e.refusal
	}
	if p := checkID("driver_id", e.DriverID); p != nil {
		return positions.Fix{}, p
	}
	return e.rawFix.checked(e.DriverID)
}

var errBatchTooLarge = newProblem(http.StatusRequestEntityTooLarge, "too_large",
	fmt.Sprintf("locations must have at most %d entries", client.MaxBatch))

// decodeBatch reads a batch in one pass if it can. If that fails, it goes entry
// by entry, so that a bad one spoils only itself.
func decodeBatch(body []byte) ([]entry, *problem) {
	body = withoutBOM(body)
	// The commas bound the entries, and so the memory that one pass can take.
	if bytes.Count(body, []byte(",")) <= maxCommas {
		var batch struct {
			Locations []entry `json:"locations"`
		}
		batch.Locations = make([]entry, 0, min(bytes.Count(body, []byte("{")), client.MaxBatch))
		if json.Unmarshal(body, &batch, withTimes) == nil && len(batch.Locations) > 0 && len(batch.Locations) <= client.MaxBatch {
			return batch.Locations, nil
		}
	}
	return decodeEntryByEntry(body)
}

func decodeEntryByEntry(body []byte) ([]entry, *problem) {
	var batch struct {
		Locations separateEntries `json:"locations"`
	}
	// Repeated names and broken UTF-8 are for each entry's own decoding to refuse.
	err := json.Unmarshal(body, &batch, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if p, ok := errors.AsType[*problem](err); ok {
		return nil, p
	}
	if err != nil {
		return nil, undecodable("the body", err)
	}
	if batch.Locations == nil {
		return nil, invalid("locations", isRequired)
	}
	return batch.Locations, nil
}

type separateEntries []entry

func (s *separateEntries) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if *s != nil {
		return newProblem(http.StatusBadRequest, "malformed_request", "locations is given twice")
	}
	open, err := in.ReadToken()
	if err != nil {
		return err
	}
	if open.Kind() != '[' {
		return invalid("locations", mustBeArray)
	}
	for *s = (separateEntries{}); in.PeekKind() != ']'; {
		text, err := in.ReadValue()
		if err != nil {
			return err
		}
		if len(*s) == client.MaxBatch {
			return errBatchTooLarge
		}
		var e entry
		if err := json.Unmarshal(text, &e, withTimes); err != nil {
			e.refusal = undecodable("the fix", err)
		}
		*s = append(*s, e)
	}
	_, err = in.ReadToken()
	return err
}
