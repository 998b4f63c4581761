package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "hailring-e2e")
	if err == nil {
		binary, err = localcluster.Build(context.Background(), dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

var await = testkit.Await

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// hailring runs a command to its end.
func hailring(t *testing.T, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var out, log bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &out, &log
	err = cmd.Run()
	return out.String(), log.String(), err
}

func startCluster(t *testing.T, nodes ...localcluster.NodeConfig) *localcluster.Cluster {
	t.Helper()
	c, err := localcluster.Start(t.Context(), localcluster.Config{Binary: binary, Dir: t.TempDir(), Nodes: nodes})
	check(t, err)
	t.Cleanup(func() {
		for _, n := range c.Nodes {
			n.Kill()
		}
	})
	return c
}

func plainNodes(count int) []localcluster.NodeConfig { return make([]localcluster.NodeConfig, count) }

func connect(t *testing.T, urls ...string) *client.Client {
	t.Helper()
	api, err := client.New(client.Config{URLs: urls, Timeout: time.Minute})
	check(t, err)
	t.Cleanup(api.Close)
	return api
}

func status(t *testing.T, n *localcluster.Node) client.Cluster {
	t.Helper()
	cluster, err := connect(t, n.URL()).Cluster(t.Context())
	check(t, err)
	return cluster
}

// traffic drives whole rides in several towns until it is stopped. No call may
// fail once the client has retried it.
type traffic struct {
	t       *testing.T
	api     *client.Client
	stop    atomic.Bool
	running sync.WaitGroup

	mu        sync.Mutex
	completed []client.Trip
}

func startTraffic(t *testing.T, c *localcluster.Cluster) *traffic {
	tr := &traffic{t: t, api: connect(t, c.URLs()...)}
	_, err := tr.api.PatchSettings(t.Context(), client.SettingsPatch{OfferTimeoutS: new(600.0)})
	check(t, err)
	for town := range 8 {
		tr.running.Go(func() {
			for !tr.stop.Load() {
				if err := tr.ride(t.Context(), town); err != nil && t.Context().Err() == nil {
					t.Errorf("town %d: %v", town, err)
					return
				}
			}
		})
	}
	t.Cleanup(func() { tr.stop.Store(true); tr.running.Wait() })
	tr.awaitProgress()
	return tr
}

func (tr *traffic) ride(ctx context.Context, town int) error {
	at := client.Point{Lat: 10 + float64(town), Lng: 20}
	driver := client.DriverAction{DriverID: fmt.Sprint("driver-", town)}
	trip, err := testnode.RequestAgain(ctx, tr.api, client.TripRequest{RiderID: fmt.Sprint("rider-", town), Pickup: at, Dropoff: client.Point{Lat: at.Lat, Lng: 20.01}})
	if err == nil {
		trip, err = testnode.AwaitOffer(ctx, tr.api, trip.ID, driver.DriverID, at)
	}
	for _, act := range []func(context.Context, string, client.DriverAction) (client.Trip, error){tr.api.Accept, tr.api.Start, tr.api.Complete} {
		if err == nil {
			trip, err = act(ctx, trip.ID, driver)
		}
	}
	if err == nil {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.completed = append(tr.completed, trip)
	}
	return err
}

func (tr *traffic) count() int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return len(tr.completed)
}

func (tr *traffic) awaitProgress() {
	tr.t.Helper()
	goal := tr.count() + 16
	await(tr.t, "more rides to complete", func() bool { return tr.count() >= goal || tr.t.Failed() })
}

// verify stops the traffic, and checks that each node knows exactly the acknowledged trips.
func (tr *traffic) verify(nodes ...*localcluster.Node) {
	t := tr.t
	t.Helper()
	tr.awaitProgress()
	tr.stop.Store(true)
	tr.running.Wait()
	for _, n := range nodes {
		stored := map[string]client.Trip{}
		for trip, err := range connect(t, n.URL()).Trips(t.Context(), client.TripFilter{}) {
			check(t, err)
			stored[trip.ID] = trip
		}
		if len(stored) != len(tr.completed) {
			t.Errorf("%s lists %d trips, and %d were acknowledged", n.URL(), len(stored), len(tr.completed))
		}
		for _, want := range tr.completed {
			if got := stored[want.ID]; got.Status != client.TripCompleted || got.Version != want.Version {
				t.Fatalf("%s has trip %s as %q, version %d; want completed, version %d", n.URL(), want.ID, got.Status, got.Version, want.Version)
			}
		}
	}
}
