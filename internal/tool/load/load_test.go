package load

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestPatchedBodiesHoldTheFleet(t *testing.T) {
	fleet := NewFleet(40, 20)
	work := newBatches(fleet, 250, 100)
	var request fasthttp.Request
	for n := range 5 {
		at := time.Duration(n) * time.Hour
		work.prepare(&request, n, at)
		var batch client.Batch
		if err := json.Unmarshal(request.Body(), &batch); err != nil || len(batch.Locations) != 100 {
			t.Fatalf("%v in %s", err, request.Body())
		}
		for i, fix := range batch.Locations {
			driver := (n*100 + i) % 250
			if off := geo.DistanceM(geo.Point(fix.Point().Coordinates()), fleet.Position(driver, at)); off > 0.1 || fix.DriverID != fmt.Sprintf("bench-%08d", driver) {
				t.Fatalf("driver %d was sent as %+v", driver, fix)
			}
		}
	}
	field := []byte(degreesField)
	for _, degrees := range []float64{-179.9999999, 0.5, -0.5, 180, 7, -10.25} {
		putDegrees(field, degrees)
		if want := fmt.Sprintf("%11.6f", degrees); string(field) != want {
			t.Errorf("got %q, want %q", field, want)
		}
	}
}

func TestDriversMoveAndFillTheirCity(t *testing.T) {
	fleet := NewFleet(1, 20)
	c := fleet.cities[0]
	var cells [4][4]int
	for driver := range 1600 {
		at := fleet.Position(driver, 3*time.Hour)
		if moved := geo.DistanceM(at, fleet.Position(driver, 3*time.Hour+time.Second)); moved == 0 || moved > 15 {
			t.Fatalf("driver %d moved %v m in a second", driver, moved)
		}
		cells[int(math.Floor(4*(at.Lat-c.corner.Lat)/c.height))][int(math.Floor(4*(at.Lng-c.corner.Lng)/c.width))]++
	}
	for _, row := range cells {
		if min(row[0], row[1], row[2], row[3]) < 60 {
			t.Fatalf("uneven: %v", cells)
		}
	}
}

func TestPercentiles(t *testing.T) {
	var h histogram
	for ms := range 1000 {
		h.record(time.Duration(ms+1) * time.Millisecond)
	}
	l := h.latency()
	for want, got := range map[float64]float64{500: l.P50, 900: l.P90, 990: l.P99, 999: l.P999, 1000: l.Max} {
		if got < want || got > want*1.011 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

// serve answers batches one at a time, each after the delay.
func serve(t *testing.T, delay time.Duration) string {
	var busy sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer secret" {
			http.Error(w, "no token", http.StatusUnauthorized)
			return
		}
		var batch client.Batch
		_ = json.NewDecoder(r.Body).Decode(&batch)
		busy.Lock()
		defer busy.Unlock()
		time.Sleep(delay)
		_ = json.NewEncoder(w).Encode(client.BatchResult{Accepted: len(batch.Locations)})
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func smallConfig(urls ...string) Config {
	config := Defaults()
	config.URLs, config.Token, config.Duration = urls, "secret", 500*time.Millisecond
	config.Drivers, config.Batch, config.Connections = 100, 10, 1
	return config
}

func TestLatencyRunsFromTheIntendedTime(t *testing.T) {
	config := smallConfig(serve(t, 20*time.Millisecond))
	config.Rate = 10_000 // twenty times what the server takes
	report := testkit.Must(Run(t.Context(), config))(t)
	u := report.Updates
	if backlogMs := float64(u.Requests * 19); u.Latency.Max < backlogMs || u.Unsent < 400 || u.Count != 10*u.Requests {
		t.Errorf("a backlog of %v ms does not show in %+v", backlogMs, u)
	}
}

func TestDeadNodeIsPassedOver(t *testing.T) {
	dead := httptest.NewServer(nil)
	dead.Close()
	report, err := Run(t.Context(), smallConfig(dead.URL, serve(t, 0)))
	if err != nil || report.Updates.Count == 0 {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestRefusals(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"401":            func(c *Config) { c.Token = "" },
		"--batch":        func(c *Config) { c.Batch = 10_001 },
		"--duration":     func(c *Config) { c.Duration = 0 },
		"--still":        func(c *Config) { c.Still = true },
		"--trip-clients": func(c *Config) { c.TripClients = 0 },
		"--rate":         func(c *Config) { c.Rate = math.NaN() },
	} {
		config := smallConfig(serve(t, 0))
		change(&config)
		if _, err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func BenchmarkPrepareBatchOf100(b *testing.B) {
	work := newBatches(NewFleet(40, 20), 200_000, 100)
	var request fasthttp.Request
	for n := 0; b.Loop(); n++ {
		work.prepare(&request, n, time.Duration(n))
	}
}
