package e2e

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
)

func TestKillOneThenAll(t *testing.T) {
	t.Parallel()
	c := startCluster(t, plainNodes(3)...)
	rides := startTraffic(t, c)

	c.Nodes[0].Kill()
	rides.awaitProgress()
	out, _, err := hailring(t, "status", "--url", strings.Join(c.URLs(), ","))
	if err != nil || !strings.Contains(out, "NOT healthy") || !strings.Contains(out, " dead ") || !strings.Contains(out, "At risk:") {
		t.Errorf("status says (%v):\n%s", err, out)
	}
	check(t, c.Nodes[0].Start())
	check(t, c.AwaitHealthy(t.Context()))

	for _, n := range c.Nodes {
		n.Kill()
	}
	check(t, c.Nodes[0].Start()) // only two return, one of them the node that had to catch up
	check(t, c.Nodes[1].Start())
	rides.verify(c.Nodes[:2]...)
}

func TestEveryNodeRestartedInTurnUnderLoad(t *testing.T) {
	t.Parallel()
	c := startCluster(t, plainNodes(5)...)
	rides := startTraffic(t, c)
	for _, n := range c.Nodes {
		n.Stop()
		check(t, n.Start())
		check(t, c.AwaitHealthy(t.Context()))
	}
	rides.verify(c.Nodes...)
}

func TestMinorityRefusesTripsButServesPositions(t *testing.T) {
	t.Parallel()
	c := startCluster(t, plainNodes(3)...)
	at := client.Point{Lat: 48.85, Lng: 2.35}
	request := client.TripRequest{RiderID: "rider", Pickup: at, Dropoff: client.Point{Lat: 48.86, Lng: 2.36}}
	patient := connect(t, c.Nodes[0].URL())
	trip, err := patient.RequestTrip(t.Context(), request)
	check(t, err)
	c.Nodes[1].Kill()
	c.Nodes[2].Kill()

	_, err = patient.Heartbeat(t.Context(), "driver", client.Fix{Lat: at.Lat, Lng: at.Lng})
	check(t, err)
	await(t, "nearby to show the driver", func() bool {
		near, err := patient.Nearby(t.Context(), client.NearbyQuery{Center: at})
		return err == nil && len(near.Drivers) == 1
	})

	once, err := client.New(client.Config{URLs: c.URLs()[:1], SingleAttempt: true, AttemptTimeout: time.Minute})
	check(t, err)
	await(t, "the node to miss the others", func() bool { return once.Ready(t.Context()) != nil })
	request.RiderID = "another"
	var calls sync.WaitGroup
	for name, call := range map[string]func(context.Context) error{
		"read":    func(ctx context.Context) error { _, err := once.Trip(ctx, trip.ID); return err },
		"request": func(ctx context.Context) error { _, err := once.RequestTrip(ctx, request); return err },
		"readyz":  once.Ready,
	} {
		calls.Go(func() {
			err := call(t.Context())
			if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Status != http.StatusServiceUnavailable {
				t.Errorf("%s: got %v, want 503", name, err)
			}
		})
	}
	calls.Wait()
}
