package clustertest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/cluster/lineage"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

const nodeA, nodeB, nodeC = 0, 1, 2

func bookTrips(t *testing.T, api *client.Client, riders string) (ids []string) {
	for i := range 20 {
		trip := testkit.Must(api.RequestTrip(t.Context(), client.TripRequest{
			RiderID: fmt.Sprint(riders, i), Pickup: client.Point{Lat: 40.75, Lng: -73.99}, Dropoff: client.Point{Lat: 40.76, Lng: -73.98},
		}))(t)
		ids = append(ids, trip.ID)
	}
	return ids
}

func awaitProblem(t *testing.T, api *client.Client, words string) (status client.Cluster) {
	t.Helper()
	testkit.Await(t, "the status to say: "+words, func() bool {
		status, _ = api.Cluster(t.Context())
		return slices.ContainsFunc(status.Problems, func(p string) bool { return strings.Contains(p, words) })
	})
	return status
}

// rollBack books trips that only A and C store, and then takes C back to before them. Only A runs afterwards.
func rollBack(t *testing.T) (c *testnode.Cluster, trips []string) {
	c = testnode.Start(t, 3)
	old := c.CopyDisk(nodeC)
	c.Stop(nodeB)
	c.Restart(nodeC)
	trips = bookTrips(t, c.Client(nodeA), "early")
	c.SwapDisk(nodeC, old)
	return c, trips
}

func TestAnOldCopyIsRefusedAndNoTripIsLost(t *testing.T) {
	t.Parallel()
	c, trips := rollBack(t)
	c.Restart(nodeB)
	c.Restart(nodeC)
	if err := c.AwaitExit(nodeC); !errors.Is(err, lineage.ErrOldCopy) {
		t.Fatalf("got %v", err)
	}
	for _, id := range trips {
		testkit.Must(c.Client(nodeB).Trip(t.Context(), id))(t)
	}
	awaitProblem(t, c.Client(nodeB), "its data directory is an old copy")

	if _, err := node.Salvage(c.CopyDisk(nodeB)); err == nil {
		t.Fatal("a sound directory was salvaged")
	}
	c.Restart(nodeB)
	testkit.Must(node.Salvage(c.DataDir(nodeC)))(t)
	c.Restart(nodeC)
	testkit.Await(t, "the salvaged node to get new replicas", func() bool {
		status, _ := c.Client(nodeA).Cluster(t.Context())
		return len(status.Nodes) == 4 && !slices.ContainsFunc(status.Nodes, func(n client.Node) bool { return n.Replicas == 0 })
	})
}

func TestAConflictHaltsThePartitionsWhenTheWitnessReturns(t *testing.T) {
	t.Parallel()
	c, _ := rollBack(t)
	c.Stop(nodeA)
	c.Restart(nodeB)
	c.Restart(nodeC)
	bookTrips(t, c.Client(nodeB), "late")

	for range 2 { // and a restart changes nothing
		c.Restart(nodeA)
		if err := c.AwaitExit(nodeC); !errors.Is(err, lineage.ErrOldCopy) {
			t.Fatalf("got %v", err)
		}
		testkit.Await(t, "every replica to halt", func() bool {
			status := awaitProblem(t, c.Client(nodeA), "replicas in conflict")
			return !slices.ContainsFunc(status.Partitions, func(p client.Partition) bool { return len(p.Halted) != 2 || p.Leader != "" })
		})
	}
}

func TestASecondCopyIsRefusedAndShown(t *testing.T) {
	t.Parallel()
	c := testnode.Start(t, 3)
	copied := c.CopyDisk(nodeC)
	c.Restart(nodeC)
	c.AwaitHealthy()
	twin := c.AddOn(copied)
	if err := c.AwaitExit(twin); !errors.Is(err, lineage.ErrOldCopy) {
		t.Fatalf("got %v", err)
	}
	awaitProblem(t, c.Client(nodeC), "a second copy of node")
	bookTrips(t, c.Client(nodeC), "rider")
	c.AwaitHealthy()
	if check := testkit.Must(c.Client(nodeA).CheckReplicas(t.Context()))(t); !check.Same {
		t.Fatalf("got %+v", check)
	}
}
