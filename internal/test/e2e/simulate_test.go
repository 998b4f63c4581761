package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// twoRiders are on one meridian, going south. The one car starts at the first
// drop-off, 1,000 m from the first pickup.
const twoRiders = `pickup_datetime,pickup_latitude,pickup_longitude,dropoff_latitude,dropoff_longitude
2024-05-01 08:00:00,40.008993,-74,40,-74
2024-05-01 08:00:10,40.008993,-74,40,-74
2024-05-01 08:00:20,0,0,40,-74
`

func TestSimulateFollowsItsFlags(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	trips, out, report := filepath.Join(dir, "trips.csv"), filepath.Join(dir, "out.csv"), filepath.Join(dir, "report.html")
	check(t, os.WriteFile(trips, []byte(twoRiders), 0o600))
	simulate := func(flags ...string) (string, string, error) {
		return hailring(t, append([]string{"simulate", trips, "--drivers", "1"}, flags...)...)
	}

	// At 18 km/h the car is at the pickup after 200 s, and back there after 600 s.
	for flags, completed := range map[string]int{
		"": 1, "--policy nearest": 1, "--pool": 2, "--pool --seats 1": 1, "--max-wait 100s": 0, "--max-wait 700s": 2, "--speed-kmh 36": 2,
	} {
		printed, log, err := simulate(append(strings.Fields(flags), "--json")...)
		if err != nil {
			t.Fatalf("%q: %v: %s", flags, err, log)
		}
		type counts struct{ Rows, Skipped, Requested, Completed, Unmatched int }
		var got counts
		check(t, json.Unmarshal([]byte(printed), &got))
		if want := (counts{3, 1, 2, completed, 2 - completed}); got != want {
			t.Errorf("%q: got %+v, want %+v", flags, got, want)
		}
	}

	_, _, err := simulate("--out", out, "--report", report, "--fleets", "2, 3")
	check(t, err)
	for path, want := range map[string]string{out: "row,requested_s,driver,pickup_s,dropoff_s\n1,0.000,1,", report: "<svg"} {
		if written, err := os.ReadFile(path); !strings.Contains(string(written), want) {
			t.Errorf("%s lacks %q: %v\n%.300s", path, want, err, written)
		}
	}

	for want, flags := range map[string][]string{
		"would overwrite the trip file": {"--out", trips},
		"--fleets needs --report":       {"--fleets", "2"},
		"--policy":                      {"--policy", "best"},
	} {
		if printed, log, err := simulate(flags...); err == nil || printed != "" || !strings.Contains(log, want) {
			t.Errorf("%q: exit %v, output %q, log %q; want %q", flags, err, printed, log, want)
		}
	}
}
