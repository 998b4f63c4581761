package replay_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/internal/tool/replay"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

// At this pace a kilometre takes 100 simulated seconds.
var pace = replay.Pace{Speed: 1000, SpeedKmh: 36, MaxWait: 24 * time.Hour}

// north is a place so many kilometres up one road.
func north(km float64) geo.Point {
	return geo.Toward(geo.Point{Lat: 48, Lng: 11}, geo.Point{Lat: 60, Lng: 11}, km*1000)
}

func ride(row int, at time.Duration, fromKm, toKm float64) tripfile.Trip {
	return tripfile.Trip{Row: row, At: at, Pickup: north(fromKm), Dropoff: north(toKm)}
}

func oneCar(rides ...tripfile.Trip) replay.Config {
	return replay.Config{Requests: slices.Values(rides), Starts: []geo.Point{north(0)}, Pace: pace}
}

func connect(t *testing.T, urls ...string) *client.Client {
	t.Helper()
	api := testkit.Must(client.New(client.Config{URLs: urls}))(t)
	t.Cleanup(api.Close)
	return api
}

// expect checks a summary against the cluster's own account of the trips.
func expect(t *testing.T, api *client.Client, got replay.Summary, completed, unmatched, cancelled int) {
	t.Helper()
	got.MeanWaitS, got.ElapsedS = 0, 0
	want := replay.Summary{Requested: completed + unmatched + cancelled, Completed: completed, Unmatched: unmatched, Cancelled: cancelled}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for trip, err := range api.Trips(t.Context(), client.TripFilter{}) {
		if err != nil || !trip.Status.Ended() {
			t.Fatalf("a trip was left open: %+v, %v", trip, err)
		}
		if trip.Status != client.TripCompleted {
			continue
		}
		if driver, err := api.Driver(t.Context(), string(trip.DriverID)); err != nil || driver.Status != client.DriverOffline {
			t.Errorf("a driver was left on shift: %+v, %v", driver, err)
		}
	}
}

func run(t *testing.T, api *client.Client, config replay.Config) replay.Summary {
	t.Helper()
	return testkit.Must(replay.Run(t.Context(), api, config))(t)
}

// The cases share a cluster, so each also shows that runs do not collide.
func TestOnOneCluster(t *testing.T) {
	node := testnode.Start(t, 1).URLs()[0]
	api := connect(t, node)

	t.Run("waits are the drive to the pickup, and empty years take no time", func(t *testing.T) {
		const year = 365 * 24 * time.Hour
		summary := run(t, api, oneCar(ride(1, 0, 1, 50), ride(2, year, 53, 0)))
		expect(t, api, summary, 2, 0, 0)
		if latencyS := summary.MeanWaitS - 200; latencyS < -0.01 || latencyS > summary.ElapsedS {
			t.Errorf("drives of 100 s and 300 s gave %+v", summary)
		}
	})

	t.Run("a rider out of reach gives up", func(t *testing.T) {
		config := oneCar(ride(1, 0, 100, 101))
		config.MaxWait = 100 * time.Millisecond
		expect(t, api, run(t, api, config), 0, 1, 0)
	})

	t.Run("a trip cancelled by someone else frees its car", func(t *testing.T) {
		config := oneCar(ride(1, 0, 1, 2), ride(2, time.Hour, 2, 3))
		config.Observe = func(event replay.Event) {
			if event.Row == 1 && event.Status == client.TripAccepted {
				if _, err := api.Cancel(t.Context(), event.TripID, client.Cancellation{By: client.ByOperator}); err != nil {
					t.Error(err)
				}
			}
		}
		expect(t, api, run(t, api, config), 1, 0, 1)
	})

	t.Run("an offer withdrawn before the accept is no error", func(t *testing.T) {
		proxy := intercept(t, node, "/accept", func(_ http.ResponseWriter, tripID string) bool {
			if _, err := api.Cancel(t.Context(), tripID, client.Cancellation{By: client.ByOperator}); err != nil {
				t.Error(err)
			}
			return true
		})
		expect(t, api, run(t, proxy, oneCar(ride(1, 0, 1, 2), ride(2, 48*time.Hour, 2, 3))), 1, 0, 1)
	})

	t.Run("an interrupt cancels the open trips", func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		config := oneCar(ride(1, 0, 1, 2), ride(2, 0, 100, 101))
		config.Observe = func(event replay.Event) {
			if event.Status == client.TripInProgress {
				interrupt()
			}
		}
		summary, err := replay.Run(ctx, api, config)
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		expect(t, api, summary, 0, 0, 2)
	})

	t.Run("a file's report explains skipped rows and failed calls", func(t *testing.T) {
		proxy := intercept(t, node, "/complete", func(w http.ResponseWriter, _ string) bool {
			http.Error(w, "broken", http.StatusInternalServerError)
			return false
		})
		path := filepath.Join(t.TempDir(), "trips.csv")
		rows := "time,from_lat,from_lng,to_lat,to_lng\n10:00,48,11,48.01,11\n10:05,0,0,48,11\n11:00,48,11,48.01,11\n12:00,1,1,1,1\n"
		if err := os.WriteFile(path, []byte(rows), 0o600); err != nil {
			t.Fatal(err)
		}
		report, err := replay.File(t.Context(), proxy, replay.FileConfig{
			Path: path, Reading: tripfile.Options{Limit: 3}, Drivers: 2, Pace: pace, Progress: io.Discard,
		})
		if err == nil || !strings.Contains(err.Error(), "broken") {
			t.Fatalf("got %v", err)
		}
		if report.Rows != 3 || report.Completed != 1 || report.Errors != 1 || !strings.Contains(report.String(), "1 with a zero coordinate, first at row 2") {
			t.Errorf("got\n%v", report)
		}
	})
}

// intercept returns a client whose first call of an action goes to a function,
// and on to the node only if that returns true.
func intercept(t *testing.T, node, action string, first func(w http.ResponseWriter, tripID string) bool) *client.Client {
	target, _ := url.Parse(node)
	forward := httputil.NewSingleHostReverseProxy(target)
	var seen atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		trip, isAction := strings.CutSuffix(r.URL.Path, action)
		if !isAction || seen.Swap(true) || first(w, strings.TrimPrefix(trip, "/v1/trips/")) {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return connect(t, server.URL)
}

func TestANodeStopsMidway(t *testing.T) {
	cluster := testnode.Start(t, 3)
	api := connect(t, cluster.URLs()...)
	var rides []tripfile.Trip
	config := replay.Config{Pace: pace}
	config.Speed = 200
	for i := range 30 {
		rides = append(rides, ride(i+1, time.Duration(i)*10*time.Second, float64(i)/10, float64(i)/10+0.5))
		config.Starts = append(config.Starts, rides[i].Dropoff)
	}
	config.Requests = slices.Values(rides)
	config.Observe = func(event replay.Event) {
		if event.Row == 10 && event.Status == client.TripAccepted {
			cluster.Stop(0)
		}
	}
	expect(t, api, run(t, api, config), 30, 0, 0)
}

func TestBadPaceIsRefused(t *testing.T) {
	for flag, bad := range map[string]replay.Pace{
		"--speed ":    {Speed: math.NaN(), SpeedKmh: 18, MaxWait: time.Minute},
		"--speed-kmh": {Speed: 1, MaxWait: time.Minute},
		"--max-wait":  {Speed: 1, SpeedKmh: 18},
	} {
		if _, err := replay.Run(t.Context(), nil, replay.Config{Pace: bad}); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("got %v, want %s", err, flag)
		}
	}
}
