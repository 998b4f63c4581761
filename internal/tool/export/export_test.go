package export

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

func TestTextNeverBecomesAFormula(t *testing.T) {
	for given, want := range map[string]cell{
		"=1+1": "'=1+1", "+15550100": "'+15550100", "-2": "'-2", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1",
		"  =1": "'  =1", "\t=1": "\t'=1", "\r=1": "\r'=1", "\u00a0=1": "'\u00a0=1", `"=1`: `'"=1`,
		"a;=1;=2": "a;'=1;'=2", "a\n- b": "a\n'- b",
		"": "", "ann-marie@example.com": "ann-marie@example.com", "driver:=1": "driver:=1", "late; wet": "late; wet", "$1": "$1",
	} {
		if got := text(given); got != want {
			t.Errorf("%q is written %q, want %q", given, got, want)
		}
	}
}

func TestExcelAndReplayBothReadAnExport(t *testing.T) {
	ride := trip{RiderID: "José Müller", CreatedAt: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)}
	ride.Pickup, ride.Dropoff = client.Point{Lat: -33.9, Lng: 18.4}, client.Point{Lat: -33.8, Lng: 18.5}
	var out strings.Builder
	if _, err := writeCSV(&out, tripColumns, func(yield func(trip, error) bool) { yield(ride, nil) }); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); !strings.HasPrefix(text, "\xef\xbb\xbfid,kind,") || !strings.Contains(text, ",José Müller,") {
		t.Errorf("the export is %q", text)
	}
	file, err := tripfile.Read(strings.NewReader(out.String()), tripfile.Options{})
	if err != nil || len(file.Trips) != 1 || file.Trips[0].Pickup.Lat != ride.Pickup.Lat {
		t.Errorf("read back %+v, %v", file, err)
	}
}

func TestPeriods(t *testing.T) {
	march := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, spelling := range []string{"2026-03-01", " 2026/3/1 ", "2026-03-01 00:00", "2026-03-01t00:00:00.000z", "2026-02-28T19:00-05:00"} {
		p, err := ParsePeriod(spelling, "2026-03-02")
		if err != nil || !p.holds(march) || p.holds(march.Add(-time.Millisecond)) || p.holds(march.AddDate(0, 0, 1)) {
			t.Errorf("%q gives %v, %v", spelling, p, err)
		}
	}
	for want, ends := range map[string][2]string{
		"--since takes a date":  {"01/02/2026", ""},
		"--before takes a date": {"", "2026-02-30"},
		"must be later":         {"2026-03-01", "2026-03-01"},
	} {
		if _, err := ParsePeriod(ends[0], ends[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", ends, err, want)
		}
	}
}

func TestAFailedExportLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	path, lost := filepath.Join(dir, "ledger.csv"), errors.New("the cluster is gone")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := ToFile(path, func(out io.Writer) error {
		_, err := writeCSV(out, ledgerColumns, func(yield func(entry, error) bool) {
			for range 5000 {
				yield(entry{Amount: -1}, nil)
			}
			yield(entry{}, lost)
		})
		return err
	})
	content, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(dir); !errors.Is(err, lost) || string(content) != "old" || len(files) != 1 {
		t.Errorf("got %v, the files %v and the content %.20q", err, files, content)
	}
	if err := ToFile(dir, func(io.Writer) error { return nil }); err == nil || !strings.Contains(err.Error(), "name a file") {
		t.Errorf("writing to a directory gives %v", err)
	}
	if err := ToFile(filepath.Join(dir, "none", "x.csv"), nil); err == nil || !strings.HasSuffix(err.Error(), "cannot be written: no such file or directory") {
		t.Errorf("writing into a missing directory gives %v", err)
	}
}

func TestAnExportHasTheTimesOfTheTripsOwnDriver(t *testing.T) {
	booked := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	ride := trip{PickupAt: &booked, Quote: &client.Fare{Currency: "EUR", Total: 950}}
	for i, status := range strings.Fields("searching offered accepted arrived searching offered accepted in_progress completed") {
		ride.History = append(ride.History, client.Change{Status: client.TripStatus(status), Time: booked.Add(time.Duration(i) * time.Minute)})
	}
	var out strings.Builder
	if _, err := writeCSV(&out, tripColumns, func(yield func(trip, error) bool) { yield(ride, nil) }); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(out.String(), ",2026-03-01T09:00:00.000Z,2026-03-01T09:06:00.000Z,,950,EUR") {
		t.Errorf("the export is %q", out.String())
	}
}
