// Package fixjson decodes and checks the bodies of heartbeats. They are nearly all of
// the traffic, so they skip huma, which decodes a body twice and builds a map per object.
// A test compares the checks here with the published schemas of client.Fix and client.DriverFix.
package fixjson

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/service/positions"
)

// Decode reads and checks the body of one driver's heartbeat.
func Decode(driverID string, body []byte) (positions.Fix, *problem.Problem) {
	if fix, ok := readPlainFix(driverID, body); ok {
		return fix, nil
	}
	return decodeFix(driverID, body)
}

// Batch is a batch's good fixes, and the reasons for the rest.
type Batch struct {
	Fixes    []positions.Fix
	Rejected []client.Rejection
	indexes  []int // Fixes[i] was entry indexes[i]; read only if some entry was rejected
}

// DecodeBatch reads and checks a batch. A bad entry is rejected alone.
func DecodeBatch(body []byte) (Batch, *problem.Problem) {
	if fixes, ok := readPlainBatch(body); ok {
		return Batch{Fixes: fixes}, nil
	}
	entries, refusal := decodeEntries(body)
	return sift(entries), refusal
}

// sift separates the good fixes from the bad.
func sift(entries []entry) Batch {
	b := Batch{Fixes: make([]positions.Fix, 0, len(entries)), indexes: make([]int, 0, len(entries))}
	for i := range entries {
		fix, refusal := entries[i].checked()
		if refusal != nil {
			b.Rejected = append(b.Rejected, rejection(i, refusal))
			continue
		}
		b.Fixes, b.indexes = append(b.Fixes, fix), append(b.indexes, i)
	}
	return b
}

// Failure is why some of a batch's Fixes, given by their indexes, were not stored.
type Failure struct {
	Fixes []int
	Cause *problem.Problem
}

// Rejections lists, in the order sent, the bad entries and the Fixes at the indexes in failed.
func (b Batch) Rejections(failures ...Failure) []client.Rejection {
	all := slices.Clip(b.Rejected)
	for _, failure := range failures {
		for _, i := range failure.Fixes {
			if len(b.Rejected) > 0 {
				i = b.indexes[i]
			}
			all = append(all, rejection(i, failure.Cause))
		}
	}
	slices.SortFunc(all, func(a, b client.Rejection) int { return cmp.Compare(a.Index, b.Index) })
	return all
}

func rejection(index int, p *problem.Problem) client.Rejection {
	return client.Rejection{Index: index, Code: p.Code, Detail: p.Detail}
}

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

func (n number) required(field string, least, most float64) *problem.Problem {
	if !n.given {
		return problem.Invalid(field, problem.IsRequired)
	}
	if n.value < least {
		return problem.Invalid(field, fmt.Sprintf("must be at least %.15g", least))
	}
	return n.optional(field, most)
}

func (n number) optional(field string, most float64) *problem.Problem {
	if n.value > most {
		return problem.Invalid(field, fmt.Sprintf("must be at most %.15g", most))
	}
	return input.CheckNumber(field, n.value)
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

func (f *rawFix) checked(driverID string) (positions.Fix, *problem.Problem) {
	if p := cmp.Or(
		f.Lat.required("lat", -90, 90),
		f.Lng.required("lng", -180, 180),
		f.Heading.optional("heading", maxHeading),
		f.SpeedMps.optional("speed_mps", maxSpeedMps),
		f.AccuracyM.optional("accuracy_m", maxAccuracyM),
		input.CheckPoint("lat and lng", client.Point{Lat: f.Lat.value, Lng: f.Lng.value}),
	); p != nil {
		return positions.Fix{}, p
	}
	return positions.Fix{
		DriverID:  driverID,
		Point:     geo.Point{Lat: f.Lat.value, Lng: f.Lng.value},
		TimeMs:    input.UnixMs(f.Time),
		Heading:   f.Heading.orUnknown(),
		SpeedMps:  f.SpeedMps.orUnknown(),
		AccuracyM: f.AccuracyM.orInvalid(),
	}, nil
}

func decodeFix(driverID string, body []byte) (positions.Fix, *problem.Problem) {
	var raw rawFix
	if err := json.Unmarshal(input.WithoutBOM(body), &raw, input.WithTimes); err != nil {
		return positions.Fix{}, input.Undecodable("the body", err)
	}
	return raw.checked(driverID)
}

// entry is a client.DriverFix as it was sent.
type entry struct {
	DriverID string `json:"driver_id"`
	rawFix
	refusal *problem.Problem // set if it could not be decoded
}

func (e *entry) checked() (positions.Fix, *problem.Problem) {
	if e.refusal != nil {
		return positions.Fix{}, e.refusal
	}
	if p := input.CheckID("driver_id", e.DriverID); p != nil {
		return positions.Fix{}, p
	}
	return e.rawFix.checked(e.DriverID)
}

var errBatchTooLarge = problem.TooLarge("locations must have at most %d entries", client.MaxBatch)

// decodeEntries reads a batch in one pass if it can. If that fails, it goes entry
// by entry, so that a bad one spoils only itself.
func decodeEntries(body []byte) ([]entry, *problem.Problem) {
	body = input.WithoutBOM(body)
	// The commas bound the entries, and so the memory that one pass can take.
	if bytes.Count(body, []byte(",")) <= maxCommas {
		var batch struct {
			Locations []entry `json:"locations"`
		}
		batch.Locations = make([]entry, 0, min(bytes.Count(body, []byte("{")), client.MaxBatch))
		if json.Unmarshal(body, &batch, input.WithTimes) == nil && len(batch.Locations) > 0 && len(batch.Locations) <= client.MaxBatch {
			return batch.Locations, nil
		}
	}
	return decodeEntryByEntry(body)
}

func decodeEntryByEntry(body []byte) ([]entry, *problem.Problem) {
	var batch struct {
		Locations separateEntries `json:"locations"`
	}
	// Repeated names and broken UTF-8 are for each entry's own decoding to refuse.
	err := json.Unmarshal(body, &batch, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return nil, p
	}
	if err != nil {
		return nil, input.Undecodable("the body", err)
	}
	if batch.Locations == nil {
		return nil, problem.Invalid("locations", problem.IsRequired)
	}
	return batch.Locations, nil
}

type separateEntries []entry

func (s *separateEntries) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if *s != nil {
		return problem.Malformed("locations is given twice")
	}
	open, err := in.ReadToken()
	if err != nil {
		return err
	}
	if open.Kind() != '[' {
		return problem.Invalid("locations", problem.MustBeArray)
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
		if err := json.Unmarshal(text, &e, input.WithTimes); err != nil {
			e.refusal = input.Undecodable("the fix", err)
		}
		*s = append(*s, e)
	}
	_, err = in.ReadToken()
	return err
}
