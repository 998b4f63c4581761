package e2e

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/internal/tool/localcluster"
	"github.com/hailring/hailring/ring"
)

func TestATrailOutlivesTheDriversHomeAndIsBilled(t *testing.T) {
	c := startCluster(t, plainNodes(3)...)
	api, ctx, ann := connect(t, c.URLs()...), t.Context(), client.DriverAction{DriverID: "ann"}
	north := func(metres float64) client.Point {
		return client.Point{Lat: 41 + metres/geo.EarthRadiusM*180/math.Pi, Lng: -8}
	}
	_, err := api.PutTariff(ctx, client.DefaultTariff, client.Tariff{Currency: "EUR", TimeZone: "UTC", PerKm: 1000})
	check(t, err)
	for _, url := range c.URLs() {
		await(t, "the tariff", func() bool {
			_, err := connect(t, url).Quote(ctx, client.QuoteRequest{Pickup: new(north(0)), Dropoff: new(north(1))})
			return err == nil
		})
	}
	start := func() (client.Trip, time.Time) {
		trip, err := testnode.RequestAgain(ctx, api, client.TripRequest{RiderID: "rita", Pickup: north(0), Dropoff: north(1000)})
		check(t, err)
		_, err = testnode.AwaitOffer(ctx, api, trip.ID, "ann", north(0))
		check(t, err)
		_, err = api.Accept(ctx, trip.ID, ann)
		check(t, err)
		trip, err = api.Start(ctx, trip.ID, ann)
		check(t, err)
		startedAt := time.Now()
		await(t, "the fixes' times to pass", func() bool { return time.Since(startedAt) > time.Second })
		return trip, startedAt
	}
	trip, startedAt := start()
	// send reports the fix of each millisecond, which is as many metres along the road.
	send := func(times ...int) {
		for _, ms := range times {
			fix := client.Fix{Lat: north(float64(ms)).Lat, Lng: -8, Time: startedAt.Add(time.Duration(ms) * time.Millisecond)}
			if ms == 125 {
				fix.Lng = -8.06
			}
			_, err := api.Heartbeat(ctx, "ann", fix)
			check(t, err)
		}
	}
	wantTrail := func(points int, distanceM float64) {
		t.Helper()
		// A read goes without the newest points if the driver's home is slow.
		var trail client.Trail
		await(t, fmt.Sprint(points, " points"), func() bool {
			trail, err = api.Trail(ctx, trip.ID)
			check(t, err)
			return len(trail.Properties.Times) >= points
		})
		if p := trail.Properties; len(p.Times) != points || !slices.IsSortedFunc(p.Times, time.Time.Compare) || p.DistanceM != distanceM {
			t.Fatalf("got %+v along %v, want %d points and %v m", p, trail.Geometry, points, distanceM)
		}
	}
	home := func() *localcluster.Node {
		var leader string
		await(t, "the home to have a leader", func() bool {
			cluster, err := api.Cluster(ctx)
			check(t, err)
			leader = cluster.Partitions[ring.Partition("ann", len(cluster.Partitions))].Leader
			return leader != ""
		})
		return c.Nodes[slices.IndexFunc(c.Nodes, func(n *localcluster.Node) bool { return n.Running() && status(t, n).NodeID == leader })]
	}

	wantTrail(0, 0)
	send(0, 100, 50, 100, 125, 150, -60_000)
	wantTrail(5, 150)

	stopped := home()
	stopped.Stop()
	wantTrail(5, 150)
	send(300, 200, 250) // two come late
	wantTrail(8, 300)
	trip, err = api.Complete(ctx, trip.ID, ann)
	check(t, err)
	if f := trip.Fare; f == nil || f.Basis != "trail" || f.Total != 300 {
		t.Fatalf("the fare is %+v", f)
	}
	send(350)
	check(t, stopped.Start())
	check(t, c.AwaitHealthy(ctx))
	home().Kill()
	wantTrail(8, 300)

	untracked, _ := start()
	untracked, err = api.Complete(ctx, untracked.ID, ann)
	check(t, err)
	if f := untracked.Fare; f == nil || f.Basis != "seen" || f.Fallback != "too_few_points" {
		t.Errorf("with no trail, the fare is %+v", f)
	}

	_, err = api.PatchSettings(ctx, client.SettingsPatch{TrailRetentionS: new(1.0)})
	check(t, err)
	await(t, "the trail to expire", func() bool {
		_, err := api.Trail(ctx, trip.ID)
		problem, ok := errors.AsType[*client.Problem](err)
		return ok && problem.Status == http.StatusGone && problem.Code == "trail_expired"
	})
}
