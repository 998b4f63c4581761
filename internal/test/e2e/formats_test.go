package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

var devNode = localcluster.NodeConfig{Args: []string{"--dev"}}

// Every build must open what scripts/fixtures has written for each format.
func TestEveryFormatStillOpens(t *testing.T) {
	t.Parallel()
	formats, _ := filepath.Glob("testdata/format-*")
	if len(formats) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, relative := range formats {
		dir, err := filepath.Abs(relative)
		check(t, err)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			c := startCluster(t, devNode)
			node := c.Nodes[0]
			if _, log, err := hailring(t, "restore", filepath.Join(dir, "backup"), "--url", node.URL()); err != nil {
				t.Fatal(log)
			}
			checkFixture(t, dir, node.URL())

			node.Kill()
			check(t, os.RemoveAll(node.DataDir))
			check(t, os.CopyFS(node.DataDir, os.DirFS(filepath.Join(dir, "data"))))
			check(t, node.Start())
			check(t, c.AwaitHealthy(t.Context()))
			checkFixture(t, dir, node.URL())
		})
	}
}

func checkFixture(t *testing.T, dir, url string) {
	t.Helper()
	stored, err := os.ReadFile(filepath.Join(dir, "answers.json"))
	check(t, err)
	for path, want := range gjson.ParseBytes(stored).Map() {
		response, err := http.Get(url + path)
		check(t, err)
		got, err := io.ReadAll(response.Body)
		check(t, err)
		check(t, response.Body.Close())
		wantWithin(t, path, gjson.ParseBytes(got), want)
	}

	ctx, api := t.Context(), connect(t, url)
	pickup := client.Point{Lat: 10, Lng: 20}
	trip, err := api.RequestTrip(ctx, client.TripRequest{RiderID: "rita", Pickup: pickup, Dropoff: client.Point{Lat: 10, Lng: 20.001}, IdempotencyKey: "first"})
	check(t, err)
	trip, err = api.Complete(ctx, trip.ID, client.DriverAction{DriverID: "ann"})
	check(t, err)
	if trip.Review != nil { // a directory that records its uptime knows that the node has been off for hours
		trip, err = api.ReviewFare(ctx, trip.ID, client.FareDecision{Decision: client.ChargeFare, Reason: "as quoted"})
		check(t, err)
	}
	var ann client.Driver
	await(t, "the driver's home to hear of the end", func() bool {
		ann, err = api.Heartbeat(ctx, "ann", client.Fix{Lat: pickup.Lat, Lng: pickup.Lng})
		check(t, err)
		return len(ann.Stops) == 0
	})
	place, err := api.Locate(ctx, pickup)
	check(t, err)
	if trip.Fare == nil || trip.Fare.Currency != "EUR" || ann.Status != client.DriverAvailable || ann.VehicleID != "van" || place.City == nil {
		t.Errorf("the open trip ended as %+v, its driver is %+v, and its pickup is at %+v", trip, ann, place)
	}
	checkReportAgainstList(t, api, url, trip.CreatedAt)
}

// checkReportAgainstList looks at the days round a time, before and after their trips all have summaries.
func checkReportAgainstList(t *testing.T, api *client.Client, url string, round time.Time) {
	t.Helper()
	var requests, fares int64
	from, to := round.AddDate(0, 0, -1), round.AddDate(0, 0, 1)
	for trip, err := range api.Trips(t.Context(), client.TripFilter{From: from, To: to}) {
		check(t, err)
		if requests++; trip.Fare != nil {
			fares += trip.Fare.Total
		}
	}
	await(t, "the backfill to end", func() bool {
		response, err := http.Get(url + "/metrics")
		check(t, err)
		defer response.Body.Close()
		metrics, err := io.ReadAll(response.Body)
		check(t, err)
		report, err := api.TripReport(t.Context(), client.ReportQuery{From: from, To: to})
		check(t, err)
		if got := report.Total; requests < 2 || got.Requests != requests || len(got.Revenue) != 1 || got.Revenue[0].Fares+got.Revenue[0].Fees != fares {
			t.Fatalf("the list has %d trips with fares of %d, and the report %+v", requests, fares, got)
		}
		return bytes.Contains(metrics, []byte("hailring_report_backfill_partitions 0"))
	})
}

// wantWithin lets a later build add fields to an answer.
func wantWithin(t *testing.T, path string, got, want gjson.Result) {
	t.Helper()
	switch {
	case want.IsObject():
		fields := got.Map()
		for name, field := range want.Map() {
			wantWithin(t, path+" "+name, fields[name], field)
		}
	case want.IsArray() && len(got.Array()) == len(want.Array()):
		for i, item := range want.Array() {
			wantWithin(t, path, got.Array()[i], item)
		}
	case got.Raw != want.Raw && (got.Type != gjson.String || got.Str != want.Str):
		t.Errorf("%s is %s, want %s", path, got.Raw, want.Raw)
	}
}

func TestFilesThatCannotBeUsedAreRefusedInOneLine(t *testing.T) {
	t.Parallel()
	node, dir := startCluster(t, devNode).Nodes[0], t.TempDir()
	path := filepath.Join(dir, "backup")
	out, log, err := hailring(t, "backup", "--url", node.URL(), "--out", path, "--json")
	var info client.BackupInfo
	if err != nil || json.Unmarshal([]byte(out), &info) != nil {
		t.Fatal(out, log)
	}
	whole, err := os.ReadFile(path)
	if stat, _ := os.Stat(path); err != nil || info.Bytes != int64(len(whole)) || stat.Mode().Perm() != 0o600 {
		t.Fatalf("%+v describes %d bytes in %v: %v", info, len(whole), stat, err)
	}
	write := func(name string, content []byte) string {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	newer := filepath.Dir(write("data/FORMAT", []byte("hailring data format 99\n")))
	serve := []string{"serve", "--dev", "--http", anyPort, "--rpc", anyPort, "--gossip", anyPort, "--data"}

	for want, args := range map[string][]string{
		"is in use by another process":          append(serve, node.DataDir),
		"it has format 99 and this build reads": append(serve, newer),
		"the backup has format 99":              {"verify", write("newer", bytes.Replace(whole, fmt.Appendf(nil, "format %d", dispatch.Newest), []byte("format 99"), 1))},
		"is truncated":                          {"restore", write("cut", whole[:len(whole)-1]), "--url", node.URL()},
		"is not a Hailring backup":              {"restore", write("trips.csv", []byte("a,b\n1,2\n")), "--url", node.URL()},
		"is not a regular file":                 {"restore", dir, "--url", node.URL()},
		"needs --out":                           {"backup", "--url", node.URL()},
		"cannot be written":                     {"backup", "--url", node.URL(), "--out", filepath.Join(dir, "absent", "backup")},
	} {
		out, log, err := hailring(t, args...)
		if err == nil || out != "" || strings.Count(log, "\n") != 1 || !strings.Contains(log, want) {
			t.Errorf("%q: exit %v, output %q, log %q; want one line with %q", args, err, out, log, want)
		}
	}
	if entries, _ := os.ReadDir(newer); len(entries) != 1 {
		t.Errorf("the newer directory now holds %v", entries)
	}
	await(t, "the first process to be unharmed", func() bool { return status(t, node).Healthy })

	node.Kill()
	if _, _, err := hailring(t, "backup", "--url", node.URL(), "--out", path); err == nil {
		t.Error("a node that is down was backed up")
	}
	if out, log, err := hailring(t, "verify", path); err != nil || !strings.Contains(out, info.ClusterID) {
		t.Errorf("a failed backup has spoilt the one before: %s", log)
	}
}
