package clustertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

var ride = client.TripRequest{RiderID: "rider", Pickup: client.Point{Lat: 48.85, Lng: 2.35}, Dropoff: client.Point{Lat: 48.86, Lng: 2.36}}

func awaitNodes(t *testing.T, c *testnode.Cluster, count int) client.Cluster {
	t.Helper()
	testkit.Await(t, "the nodes to join", func() bool { return len(c.AwaitHealthy().Nodes) == count })
	return c.AwaitHealthy()
}

func TestDevNodeGrowsIntoACluster(t *testing.T) {
	c := testnode.Start(t, 1)
	trip := testkit.Must(c.Client(0).RequestTrip(t.Context(), ride))(t)
	const drivers = 100
	var fixes []client.DriverFix
	for i := range drivers {
		fixes = append(fixes, client.DriverFix{DriverID: fmt.Sprint("driver-", i), Fix: client.Fix{Lat: 40.7, Lng: -74}})
	}
	c.Configure(client.SettingsPatch{PositionTTLS: new(600.0)})
	testkit.Must(c.Client(0).Heartbeats(t.Context(), fixes))(t)

	c.Add()
	c.Add()
	awaitNodes(t, c, 3)
	c.Stop(0)
	api := c.Client(1, 2)
	if got := testkit.Must(api.Trip(t.Context(), trip.ID))(t); got.RiderID != ride.RiderID {
		t.Errorf("the trip is now %+v", got)
	}
	testkit.Await(t, "the new nodes to know every driver", func() bool {
		near := testkit.Must(api.Nearby(t.Context(), client.NearbyQuery{Center: client.Point{Lat: 40.7, Lng: -74}, Limit: 1000}))(t)
		return len(near.Drivers) == drivers && !near.Partial
	})
}

func TestNodeReturnsAsItselfAtANewAddress(t *testing.T) {
	c := testnode.Start(t, 3)
	before := testkit.Must(c.Client(2).Cluster(t.Context()))(t).NodeID
	c.Stop(2)
	testkit.Must(c.Client(0).PatchSettings(t.Context(), client.SettingsPatch{SpeedKmh: new(33.0)}))(t)

	c.Restart(2)
	after := c.AwaitHealthy()
	moved := slices.ContainsFunc(after.Nodes, func(n client.Node) bool { return n.ID == before && "http://"+n.HTTP == c.URLs()[2] })
	if after.NodeID != before || len(after.Nodes) != 3 || !moved {
		t.Errorf("%s came back as %s at %s, among %+v", before, after.NodeID, c.URLs()[2], after.Nodes)
	}
	testkit.Await(t, "the setting that it missed", func() bool { return testkit.Must(c.Client(2).Settings(t.Context()))(t).SpeedKmh == 33 })
}

func TestRivalInitsFoundOneCluster(t *testing.T) {
	c := testnode.New(t)
	for range 3 {
		c.Add()
	}
	var inits sync.WaitGroup
	for i := range 3 {
		inits.Go(func() {
			if _, err := c.Client(i).Init(t.Context(), client.InitRequest{Partitions: 8}); err != nil {
				t.Error(err)
			}
		})
	}
	inits.Wait()
	want := awaitNodes(t, c, 3).ClusterID
	for i := range 3 {
		if got := testkit.Must(c.Client(i).Init(t.Context(), client.InitRequest{}))(t); got.ClusterID != want || len(got.Partitions) != 8 {
			t.Errorf("node %d is in cluster %s of %d partitions, want %s", i, got.ClusterID, len(got.Partitions), want)
		}
	}
}

func TestWritesBeginAtThreeNodes(t *testing.T) {
	c := testnode.New(t)
	c.Add()
	once := testkit.Must(client.New(client.Config{URLs: c.URLs(), SingleAttempt: true}))(t)
	refusal := func(ctx context.Context) string {
		_, err := once.RequestTrip(ctx, ride)
		if problem, ok := errors.AsType[*client.Problem](err); ok {
			return problem.Detail
		}
		return fmt.Sprint(err)
	}
	if got := refusal(t.Context()); !strings.Contains(got, "hailring init") {
		t.Errorf("before init: %s", got)
	}
	testkit.Must(c.Client(0).Init(t.Context(), client.InitRequest{Partitions: 4}))(t)
	if got := refusal(t.Context()); !strings.Contains(got, "writes begin once 3 nodes") {
		t.Errorf("with one node: %s", got)
	}
	c.Add()
	c.Add()
	awaitNodes(t, c, 3)
	testkit.Must(c.Client(0).RequestTrip(t.Context(), ride))(t)
}

func TestNodeOfAnotherClusterIsRefusedWithTheReason(t *testing.T) {
	home := testnode.Start(t, 1)
	stray := testnode.Start(t, 1, func(_ int, config *node.Config) { config.Join = []string{home.GossipAddress(0)} })
	testkit.Await(t, "the refusal", func() bool {
		problems := testkit.Must(stray.Client().Cluster(t.Context()))(t).Problems
		return len(problems) == 1 && strings.Contains(problems[0], "belongs to cluster "+home.AwaitHealthy().ClusterID)
	})
	if nodes := home.AwaitHealthy().Nodes; len(nodes) != 1 {
		t.Errorf("the stray got in: %+v", nodes)
	}
}
