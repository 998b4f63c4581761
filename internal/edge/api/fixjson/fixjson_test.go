package fixjson

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/test/testkit"
)

// fixBodies sets each field of a good fix, in turn, to each of many values.
func fixBodies() (bodies []string) {
	values := []string{
		"", "null", "true", `"1"`, `""`, "[]", "[1]", "{}", "0", "1.5", "-1", "1e2", "1e999",
		"90", "90.000001", "-90", "-90.000001", "180", "180.000001", "-180", "-180.000001",
		"360", "360.1", "10000", "10000.1", "40000000", "40000001",
		`"2026-01-02T15:04:05Z"`, `"2026-01-02T15:04:05.123456789+05:30"`, `"2026-01-02 15:04:05"`, `"2026-02-30T00:00:00Z"`,
	}
	for _, field := range []string{"lat", "lng", "time", "heading", "speed_mps", "accuracy_m", "LAT", "other"} {
		for _, value := range values {
			fix := map[string]json.RawMessage{"driver_id": []byte(`"d"`), "lat": []byte("1"), "lng": []byte("2"), field: []byte(value)}
			if value == "" {
				delete(fix, field)
			}
			body, _ := json.Marshal(fix)
			bodies = append(bodies, string(body))
		}
	}
	return bodies
}

// The heartbeat routes check fixes themselves. They must agree with each other
// and with the schema that the OpenAPI document gives.
func TestSingleBatchAndSchemaAgree(t *testing.T) {
	registry := rest.New(rest.Config{}).OpenAPI().Components.Schemas
	schema := registry.Schema(reflect.TypeFor[client.DriverFix](), true, "")
	const good = `{"driver_id":"g","lat":3,"lng":4}`

	for _, body := range fixBodies() {
		var parsed any
		if err := input.DecodeJSON([]byte(body), &parsed); err != nil {
			t.Fatal(err)
		}
		var result huma.ValidateResult
		huma.Validate(registry, schema, huma.NewPathBuffer([]byte("body"), len("body")), huma.ModeWriteToServer, parsed, &result)

		single, refusal := decodeFix("d", []byte(body))
		if (refusal == nil) != (len(result.Errors) == 0) {
			t.Errorf("%s: the route says %v, the schema %v", body, refusal, result.Errors)
		} else if refusal != nil {
			field, _, _ := strings.Cut(huma.NewError(422, "", result.Errors...).Error(), " ")
			if !strings.HasPrefix(refusal.Detail, field+" ") {
				t.Errorf("%s: %q does not name %s", body, refusal.Detail, field)
			}
		}

		for _, decode := range []func([]byte) ([]entry, *problem.Problem){decodeEntries, decodeEntryByEntry} {
			entries, p := decode([]byte(`{"locations":[` + good + "," + body + "," + good + "]}"))
			if p != nil {
				t.Fatalf("%s spoiled its batch: %v", body, p)
			}
			batch := sift(entries)
			switch fixes, rejected := batch.Fixes, batch.Rejected; {
			case refusal != nil && (len(fixes) != 2 || rejected[0] != rejection(1, refusal)):
				t.Errorf("%s: alone %v, in a batch %v", body, refusal, rejected)
			case refusal == nil && (len(fixes) != 3 || fmt.Sprint(fixes[1]) != fmt.Sprint(single)):
				t.Errorf("%s: alone %v, in a batch %v %v", body, single, fixes, rejected)
			}
		}
	}
}

func TestABadEntrySpoilsOnlyItself(t *testing.T) {
	for bad, want := range map[string]string{
		`7`:                                      "the fix must be an object",
		`"x"`:                                    "the fix must be an object",
		`[{}]`:                                   "the fix must be an object",
		`null`:                                   "driver_id is required",
		`{"driver_id":7,"lat":1,"lng":2}`:        "driver_id must be a string",
		`{"driver_id":"a/b","lat":1,"lng":2}`:    "driver_id must not contain '/'",
		`{"driver_id":"\ud800","lat":1,"lng":2}`: "driver_id is not valid JSON",
		"{\"driver_id\":\"\xff\",\"lat\":1,\"lng\":2}":     "driver_id is not valid JSON",
		`{"driver_id":"d","lat":1,"lat":2,"lng":2}`:        "lat is given twice",
		`{"driver_id":"d","lat":0,"lng":-0.0}`:             "lat and lng must not be exactly (0, 0)",
		`{"driver_id":"d","lat":1,"lng":2,"time":1700000}`: "time must be an RFC 3339 time",
	} {
		const good = `{"driver_id":"g","lat":3,"lng":4}`
		entries, p := decodeEntries([]byte(`{"locations":[` + good + "," + bad + "," + good + "]}"))
		b := sift(entries)
		if p != nil || len(b.Fixes) != 2 || b.indexes[1] != 2 || b.Rejected[0].Index != 1 || !strings.HasPrefix(b.Rejected[0].Detail, want) {
			t.Errorf("%s: got %v, %+v; want %q", bad, p, b, want)
		}
	}
}

func TestTheBatchLimitIsExact(t *testing.T) {
	for _, element := range []string{`{"driver_id":"d","lat":1,"lng":2}`, `0`, `{"x":[0,0,0,0,0,0,0,0,0,0]}`} {
		full := `{"locations":[` + strings.Repeat(element+",", client.MaxBatch-1) + element
		if entries, p := decodeEntries([]byte(full + "]}")); len(entries) != client.MaxBatch {
			t.Errorf("a full batch of %s gave %d entries, %v", element, len(entries), p)
		}
		if _, p := decodeEntries([]byte(full + "," + element + "]}")); p != errBatchTooLarge {
			t.Errorf("one %s too many gave %v", element, p)
		}
	}
}

func TestReadingsAndTimesKeepTheirMeaning(t *testing.T) {
	fix, p := decodeFix("d", []byte(`{"driver_id":7,"lat":0,"lng":2,"heading":-1,"speed_mps":0,"time":"1970-01-01T00:00:00Z"}`))
	if p != nil || !math.IsNaN(float64(fix.Heading)) || fix.SpeedMps != 0 || !math.IsNaN(float64(fix.AccuracyM)) {
		t.Errorf("got %+v, %v", fix, p)
	}
	if fix.TimeMs == 0 {
		t.Error("a fix from an unset clock would pass for a current one")
	}
}

func BenchmarkDecodeBatch(b *testing.B) {
	const size = 100
	entries := make([]string, size)
	for i := range entries {
		entries[i] = fmt.Sprintf(`{"driver_id":"driver-%d","lat":40.7%05d,"lng":-73.9%05d}`, i, i*7, i*13)
	}
	body := []byte(`{"locations":[` + strings.Join(entries, ",") + "]}")
	for name, decode := range map[string]func() int{
		"plain": func() int {
			fixes, _ := readPlainBatch(body)
			return len(fixes)
		},
		"library": func() int {
			entries, _ := decodeEntries(body)
			return len(sift(entries).Fixes)
		},
		"encoding_json_unchecked": func() int {
			var batch client.Batch
			_ = json.Unmarshal(body, &batch)
			return len(batch.Locations)
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if decode() != size {
					b.Fatal("fixes were lost")
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/fix")
		})
	}
}

func TestAFixMayNestAsDeepAsTheLibraryAllows(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(`{"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `,"lat":1,"lng":1}`)
	}
	_, atLimit := decodeFix("ann", nested(10_000))
	if _, past := decodeFix("ann", nested(10_001)); atLimit != nil || past == nil {
		t.Errorf("at the limit: %v; past it: %v", atLimit, past)
	}
}

func FuzzFixes(f *testing.F) {
	f.Add([]byte(`{"lat":1,"lng":2,"time":"2026-01-02T15:04:05Z","heading":-1}`))
	f.Add([]byte(`{"locations":[{"driver_id":"ann","lat":1,"lng":2},{"lat":"1"},null,[],{"driver_id":"a/b","lat":1e999}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var entries []entry
		testkit.BoundedAllocation(t, len(body), func() { entries, _ = decodeEntries(body) })
		batch := sift(entries)
		fixes, rejected := batch.Fixes, batch.Rejected
		if len(entries) > client.MaxBatch || len(fixes)+len(rejected) != len(entries) {
			t.Errorf("%d entries gave %d fixes and %d rejections", len(entries), len(fixes), len(rejected))
		}
		if fix, refusal := decodeFix("ann", body); refusal == nil {
			fixes = append(fixes, fix)
		}
		for _, fix := range fixes {
			if p := fix.Point; !(p.Lat >= -90 && p.Lat <= 90 && p.Lng >= -180 && p.Lng <= 180) || fix.DriverID == "" || fix.TimeMs < 0 {
				t.Errorf("took %+v", fix)
			}
		}
	})
}
