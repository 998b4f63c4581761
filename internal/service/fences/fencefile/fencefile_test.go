package fencefile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/test/testkit"
)

const (
	corners  = `[[[1,1],[3,1],[1,3],[1,1]]]`
	triangle = `{"type":"Polygon","coordinates":` + corners + `}`
	point    = `{"type":"Point","coordinates":[1,2]}`
)

func polygon(rings string) string { return `{"type":"Polygon","coordinates":` + rings + `}` }

func feature(members, geometry string) string {
	return `{"type":"Feature",` + members + `"geometry":` + geometry + `}`
}

func collection(features ...string) string {
	return `{"type":"FeatureCollection","features":[` + strings.Join(features, ",") + `]}`
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	w.Close()
	return b.String()
}

func mustRead(t testing.TB, text string, options Options) []fence.Fence {
	t.Helper()
	fences, _, err := Read(strings.NewReader(text), options)
	if err != nil {
		t.Fatalf("%.200q: %v", text, err)
	}
	return fences
}

var (
	utf16Triangle, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(triangle)

	sameTriangle = []string{
		triangle,
		feature(`"properties":null,`, triangle),
		collection(feature("", triangle), feature("", "null")),
		"\ufeff\r\n" + triangle + "\r\n",
		utf16Triangle,
		gzipped("\ufeff" + triangle),
		`{"features":[` + triangle + `],"crs":{"type":"name","properties":{"name":"urn:ogc:def:crs:OGC:1.3:CRS84"}},"bbox":[1,1,3,3]}`,
		`{"Coordinates":[` + corners + `,[]],"TYPE":"multipolygon"}`,
		`{"type":"GeometryCollection","geometries":[` + point + `,{"type":"LineString","coordinates":[[0,0],[1,1]]},` + triangle + `]}`,
		polygon(`[[[1,1],[3,1],[1,3]]]`),
		polygon(`[[],[[2,2],[2,2],[2,2],[2,2]],[[1,1],[3,1],[1,3]]]`),
		polygon(`[[[1,1,9],[3.0,1e0,9,4],[1,3,null],[1,1,8]]]`),
		polygon(`[[[1,1],[1,1],[3,1],[3,1],[1,3],[1,1],[1,1]],[[2,2],[2,2],[2,2],[2,2]]]`),
	}

	labelled = collection(
		feature(`"id":123,"properties":{"Zone":"a"},`, triangle),
		feature(`"id":123.0,"properties":{"NAME":"São Paulo","Zone":"b"},`, triangle),
		feature(`"id":"123","properties":{"Radius_M":" 250.5","Zone":"a"},`, point),
		feature(`"id":9007199254740993.0,"properties":{"Name":"no","name":"yes","Zone":7},`, triangle),
		feature(`"id":null,"properties":{"name":1e3},`, triangle),
	)

	refusals = map[string]string{
		"":                        "empty",
		"{\n  \"type\": nope}":    "line 2, column 12",
		triangle + triangle:       "not valid JSON",
		gzipped(triangle)[:30]:    "cut off",
		strings.Repeat("[", 20e3): "depth",
		"[1]":                     "not GeoJSON",
		`{"type":"Topology"}`:     "TopoJSON",
		point:                     "needs a radius_m",
		collection("7"):           "feature 0: it is not a JSON object",

		`{"type":"FeatureCollection"}`:                                                `no "features"`,
		`{"type":"LineString","coordinates":[[0,0],[1,1]]}`:                           "LineString encloses no area",
		`{"type":"MultiPolygon","coordinates":` + corners + `}`:                       "expected the numbers",
		collection(feature("", "null")):                                               "no feature has a geometry",
		collection(feature(`"id":1,`, triangle), triangle):                            "feature 1 (id \"1\"): it would share its id with feature 0",
		feature(`"properties":{"name":"Q"},`, polygon(`[[[1,1],[1,1],[1,1],[1,1]]]`)): `feature 0 (name "Q"): its geometry encloses no area`,
		polygon(`[]`):                                             "no feature has a geometry",
		ringed(square(0, 0, 4), square(3, 1, 2)):                  `fence "0": the ring that starts at [3 1] crosses the one that starts at [0 0]`,
		feature(`"id":"a/b",`, triangle):                          `feature 0 (id "a/b"): an id may not`,
		feature(`"id":"a\u001b",`, triangle):                      `(id "a\x1b"): an id may not`,
		feature(`"id":[1],`, triangle):                            "text or a number",
		feature(`"id":"`+strings.Repeat("x", 129)+`",`, triangle): "128 bytes",
		feature("\"id\":\"S\xe3o\",", triangle):                   "not UTF-8",
		feature(`"properties":{"radius_m":"NaN"},`, point):        `radius_m is "NaN"`,
		feature(`"properties":{"radius_m":0},`, point):            `radius_m is "0"`,
		polygon(`[[[1,1],[2,2],[1,1]]]`):                          "ring 0: too few points",
		polygon(`[[[1,1],[2],[1,3]]]`):                            "ring 0: position 1: expected the numbers",
		polygon(`[[[987654.3,201234.5]]]`):                        "projected",
		polygon(`[[[37.7,-122.4]]]`):                              "swapped",
		polygon(`[[[137.7,91]]]`):                                 "latitude 91 is outside",

		strings.Repeat(`{"type":"GeometryCollection","geometries":[`, 9) + triangle + strings.Repeat("]}", 9): "nested past",
	}
)

func TestSavedFormsReadAlike(t *testing.T) {
	want := []fence.Fence{{ID: "0", Polygons: []fence.Polygon{{{{Lng: 1, Lat: 1}, {Lng: 3, Lat: 1}, {Lng: 1, Lat: 3}}}}}}
	for _, text := range sameTriangle {
		if got := mustRead(t, text, Options{}); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestIDsAndNames(t *testing.T) {
	for options, want := range map[Options]string{
		{}:                     "123=São Paulo 2+1; 9007199254740993=yes 1+0; 4=1000 1+0; ",
		{IDProperty: "zone"}:   "a= 1+1; b=São Paulo 1+0; 7=yes 1+0; 4=1000 1+0; ",
		{NameProperty: "ZONE"}: "123=a 2+1; 9007199254740993=7 1+0; 4= 1+0; ",
	} {
		got := ""
		for _, f := range mustRead(t, labelled, options) {
			got += fmt.Sprintf("%s=%s %d+%d; ", f.ID, f.Name, len(f.Polygons), len(f.Circles))
		}
		if got != want {
			t.Errorf("%+v: got %q, want %q", options, got, want)
		}
	}
	for _, options := range []Options{{IDProperty: "code"}, {NameProperty: "code"}} {
		_, _, err := Read(strings.NewReader(labelled), options)
		wantFault(t, err, fault.Invalid, `"code"; the properties are: "Zone"`)
	}
}

func TestEmptyGeometriesAreSkippedAndCounted(t *testing.T) {
	for _, empty := range []string{
		"null", polygon(`[]`), polygon(`[ [] ]`), polygon(`null`), `{"type":"MultiPolygon","coordinates":[[[]],[]]}`,
		`{"type":"Point","coordinates":[]}`, `{"type":"LineString","coordinates":[]}`, `{"type":"GeometryCollection","geometries":[]}`,
		`{"type":"GeometryCollection","geometries":[` + polygon(`[]`) + `]}`,
	} {
		fences, skipped, err := Read(strings.NewReader(collection(triangle, feature("", empty), triangle)), Options{})
		if err != nil || skipped != 1 || len(fences) != 2 || fences[1].ID != "2" {
			t.Errorf("%s: got %v with %d skipped, %v", empty, fences, skipped, err)
		}
	}
}

func TestPacificCentredLongitudes(t *testing.T) {
	for _, c := range []struct{ west, east, inside, outside float64 }{
		{170, 190, -175, 0}, {-190, -170, 175, 0}, {100, 290, -100, 0}, {90, 270, 179, 0}, {180, 200, -170, 170},
		{-180, 180.00000000000006, 0, 999}, {0, 360, -1, 999},
	} {
		text := polygon(fmt.Sprintf("[[[%v,0],[%v,0],[%[2]v,9],[%[1]v,9]]]", c.west, c.east))
		layer := fence.NewLayer(mustRead(t, text, Options{}))
		if layer.Smallest(geo.Point{Lng: c.inside, Lat: 5}) == nil ||
			layer.Smallest(geo.Point{Lng: c.outside, Lat: 5}) != nil || layer.Smallest(geo.Point{Lng: c.inside, Lat: 10}) != nil {
			t.Errorf("%+v is misread", c)
		}
	}
}

func wantFault(t *testing.T, err error, kind fault.Kind, words string) {
	t.Helper()
	if f, ok := errors.AsType[*fault.Error](err); !ok || f.Kind != kind || !strings.Contains(f.Detail, words) {
		t.Errorf("got %v, want kind %d and %q", err, kind, words)
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for text, words := range refusals {
		_, _, err := Read(strings.NewReader(text), Options{})
		wantFault(t, err, fault.Invalid, words)
	}
}

func TestGzipBombIsRefusedUnread(t *testing.T) {
	bomb := strings.NewReader(strings.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 4096))
	_, _, err := Read(bomb, Options{})
	wantFault(t, err, fault.TooLarge, "64 MiB")
	if int64(bomb.Len()) < bomb.Size()*9/10 {
		t.Error("read on far past the limit")
	}
}

func TestFenceLimit(t *testing.T) {
	c := newCollector(Options{})
	for i := range MaxFences {
		if err := c.merge(fence.Fence{ID: strconv.Itoa(i)}, i); err != nil {
			t.Fatal(err)
		}
	}
	if err := c.add(gjson.Parse(feature(`"id":5,`, triangle))); err != nil {
		t.Error("a further part of a fence was refused:", err)
	}
	wantFault(t, c.add(gjson.Parse(feature(`"id":"new",`, triangle))), fault.TooLarge, "100000 fences")
}

func TestDecodeRefusesDamage(t *testing.T) {
	packed := Encode(mustRead(t, labelled, Options{}))
	for size := range packed {
		if _, err := Decode(packed[:size]); err == nil {
			t.Errorf("decoded the first %d bytes", size)
		}
	}
	if _, err := Decode([]byte{packedVersion + 1}); !errors.Is(err, wire.ErrVersion) {
		t.Errorf("a newer version gave %v", err)
	}
}

// FuzzRead checks that whatever is read can be indexed, and survives both round trips.
func FuzzRead(f *testing.F) {
	for _, text := range append(sameTriangle, labelled, ringed(square(1, 1, 4), square(0, 0, 6), square(2, 2, 2)), collection(), polygon(`[[[100,0],[290,0],[290,9]]]`)) {
		f.Add(text)
	}
	for text := range refusals {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var fences []fence.Fence
		var err error
		testkit.BoundedAllocation(t, len(text), func() { fences, _, err = Read(strings.NewReader(text), Options{}) })
		if err != nil {
			if _, ok := errors.AsType[*fault.Error](err); !ok {
				t.Fatalf("%v is not a fault", err)
			}
			return
		}
		fence.NewLayer(fences).All(geo.Point{Lat: 2, Lng: 1})
		if got, err := Decode(Encode(fences)); err != nil || !reflect.DeepEqual(got, fences) {
			t.Errorf("unpacked %v, %v; want %v", got, err, fences)
		}
		var written strings.Builder
		if err := Write(&written, fences); err != nil {
			t.Fatal(err)
		}
		if got := mustRead(t, written.String(), Options{}); !reflect.DeepEqual(got, fences) {
			t.Errorf("read back %v; want %v", got, fences)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(mustRead(f, labelled, Options{})))
	f.Add([]byte{packedVersion, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, data []byte) {
		var fences []fence.Fence
		var err error
		testkit.BoundedAllocation(t, len(data), func() { fences, err = Decode(data) })
		if err != nil {
			return
		}
		fence.NewLayer(fences).All(geo.Point{Lat: 2, Lng: 1})
		packed := Encode(fences)
		if again, err := Decode(packed); err != nil || !bytes.Equal(Encode(again), packed) {
			t.Errorf("packing is not stable: %v", err)
		}
	})
}
