// Package fencefile reads fences from GeoJSON as GIS tools save it, writes them
// back, and packs them for replication.
package fencefile

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/base/fault"
)

// The limits of one layer.
const (
	MaxBytes     = 64 << 20 // of GeoJSON, before and after gunzip
	MaxFences    = 100_000
	maxNesting   = 8 // of GeometryCollections
	maxIDBytes   = 128
	maxNameBytes = 1024
)

// Options names the properties that hold each fence's id and name. Letter case
// matters only between properties that differ in nothing else.
type Options struct {
	// IDProperty gives the id. A feature without it takes its own id, else its
	// position from 0. It is an error if no feature has it. "id" is also the own id.
	IDProperty string
	// NameProperty defaults to "name". It is an error if it is set and no feature has it.
	NameProperty string
}

// Read parses a FeatureCollection, a Feature or a bare geometry, gzipped or not.
// Features with one id form one fence, and those with a null or empty geometry are skipped.
// Every error is a *fault.Error, Invalid or TooLarge.
func Read(r io.Reader, options Options) (fences []fence.Fence, skipped int, err error) {
	text, err := readText(r)
	if err != nil {
		return nil, 0, err
	}
	c := newCollector(options)
	if err := c.addAll(gjson.Parse(text)); err != nil {
		return nil, 0, err
	}
	fences, err = c.finish()
	return fences, c.skipped, err
}

func (c *collector) addAll(root gjson.Result) error {
	switch features := member(root, "features"); {
	case features.IsArray():
		for _, feature := range features.ForEach {
			if err := c.add(feature); err != nil {
				return err
			}
		}
	case isType(root, "FeatureCollection"):
		return invalid(`the FeatureCollection has no "features" array`)
	case isType(root, "Topology"):
		return invalid("the file is TopoJSON; export it as GeoJSON")
	case !member(root, "type").Exists():
		return invalid(`the file is not GeoJSON: it must be an object whose "type" is FeatureCollection, Feature or a geometry`)
	default:
		return c.add(root)
	}
	return nil
}

// readText returns the file as valid JSON in UTF-8.
func readText(r io.Reader) (string, error) {
	saved := &io.LimitedReader{R: r, N: MaxBytes + 1}
	plain := &io.LimitedReader{N: MaxBytes + 1}
	var data []byte
	var err error
	if plain.R, err = gunzipped(saved); err == nil {
		data, err = io.ReadAll(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)))
	}
	switch {
	case saved.N == 0 || plain.N == 0:
		return "", tooLarge("the file is over the limit of %d MiB, uncompressed; simplify its shapes or split the layer", MaxBytes>>20)
	case err != nil:
		return "", invalid("the file is cut off or damaged: %v", err)
	case len(data) == 0:
		return "", invalid("the file is empty")
	case !json.Valid(data):
		return "", notJSON(data)
	case !utf8.Valid(data):
		return "", invalid("the file is not UTF-8 text; save it with the encoding UTF-8")
	}
	return string(data), nil
}

func gunzipped(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) == "\x1f\x8b" {
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

func notJSON(data []byte) error {
	err := json.Unmarshal(data, &struct{}{})
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return invalid("the file is not valid JSON: %v", err)
	}
	before := string(data[:syntax.Offset])
	line, column := strings.Count(before, "\n")+1, len(before)-strings.LastIndexByte(before, '\n')-1
	return invalid("the file is not valid JSON, so not GeoJSON: line %d, column %d: %v", line, column, err)
}

// member finds an object's member by its exact name, else in any letter case.
func member(object gjson.Result, name string) (found gjson.Result) {
	if !object.IsObject() {
		return found
	}
	for key, value := range object.ForEach {
		if key.Str == name {
			return value
		}
		if !found.Exists() && strings.EqualFold(key.Str, name) {
			found = value
		}
	}
	return found
}

func isType(object gjson.Result, name string) bool {
	return strings.EqualFold(member(object, "type").Str, name)
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "invalid_fences", format, args...)
}

func tooLarge(format string, args ...any) error {
	return fault.New(fault.TooLarge, "layer_too_large", format, args...)
}
