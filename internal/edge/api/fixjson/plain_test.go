package fixjson

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
)

// checkPlain holds whatever the plain reader takes to the library's reading of it.
func checkPlain(t *testing.T, fix string) (taken bool) {
	t.Helper()
	plain, taken := readPlainFix("d", []byte(fix))
	if want, refusal := decodeFix("d", []byte(fix)); taken && (refusal != nil || fmt.Sprint(plain) != fmt.Sprint(want)) {
		t.Errorf("%q: got %v, the library %v, %v", fix, plain, want, refusal)
	}
	for _, batch := range []string{fix, `{"locations":[` + fix + `]}`, `{"locations":[` + fix + "," + fix + `]}`} {
		if plain, ok := readPlainBatch([]byte(batch)); ok {
			entries, refusal := decodeEntries([]byte(batch))
			if want := sift(entries); refusal != nil || want.Rejected != nil || fmt.Sprint(plain) != fmt.Sprint(want.Fixes) {
				t.Errorf("%q: got %v, the library %+v, %v", batch, plain, want, refusal)
			}
		}
	}
	return taken
}

const fullFix = ` { "driver_id": "d-1", "lat": 40.758, "lng":-73.98550000000002,` + "\r\n\t" +
	`"time":"2026-01-02T15:04:05.25+05:30","heading":0,"speed_mps":-1,"accuracy_m":12.5}` + "\n"

func FuzzPlainFixes(f *testing.F) {
	f.Add(fullFix)
	for _, field := range []string{
		`"lat":3`, `"driver_id":"e"`, `"heading":01`, `"heading":1.`, `"heading":.5`, `"heading":-`, `"heading":-0`, `"heading":+1`, ``,
		`"time":"2026-01-02T5:04:05.0Z"`, `"time":"2026-01-02T15:04:05,5Z"`, `"time":"2026-01-02T15:04:05+24:00"`,
		`"time":"2026-01-02T15:04:05+01:60"`, `"time":"0001-01-01T00:00:00Z","time":"2026-01-02T15:04:05Z"`,
		`"heading":` + strings.Repeat("9", 400), `"heading":-` + strings.Repeat("9", 400),
	} {
		f.Add(`{"driver_id":"d","lat":1,"lng":2,` + field + `}`)
	}
	f.Fuzz(func(t *testing.T, fix string) { checkPlain(t, fix) })
}

func TestPlainFixesAreReadAsTheLibraryReadsThem(t *testing.T) {
	for _, body := range fixBodies() {
		checkPlain(t, body)
	}
	for _, whole := range []string{fullFix, `{"locations":[` + fullFix + `]}`} {
		for at := range len(whole) {
			for _, other := range []string{"", "0", "9", ",", `"`, "}", "]", `\`, "e", "-", ".", " ", "\x00", "\xff"} {
				checkPlain(t, whole[:at]+other+whole[at+1:])
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		degrees := func() string { return strconv.FormatFloat(random.Float64()*180-90, 'f', 1+random.IntN(18), 64) }
		if fix := `{"lat":` + degrees() + `,"lng":` + degrees() + `}`; !checkPlain(t, fix) {
			t.Fatalf("%s was left to the library", fix)
		}
	}
}

func TestAPlainBatchHasTheSameLimit(t *testing.T) {
	full := `{"locations":[` + strings.Repeat(fullFix+",", client.MaxBatch-1) + fullFix
	if fixes, ok := readPlainBatch([]byte(full + "]}")); !ok || len(fixes) != client.MaxBatch {
		t.Errorf("a full batch gave %d fixes, %v", len(fixes), ok)
	}
	if _, ok := readPlainBatch([]byte(full + "," + fullFix + "]}")); ok {
		t.Error("one too many was taken")
	}
}
