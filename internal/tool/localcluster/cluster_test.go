package localcluster_test

import (
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRealProcesses(t *testing.T) {
	binary, err := localcluster.Build(t.Context(), t.TempDir())
	must(t, err)
	t.Setenv("HAILRING_DEV", "true") // must not reach the nodes

	t.Run("a trip survives killing every node", func(t *testing.T) {
		nodes := []localcluster.NodeConfig{{Zone: "a"}, {Prefix: []string{"env"}}, {}}
		cluster, err := localcluster.Start(t.Context(), localcluster.Config{Binary: binary, Dir: t.TempDir(), Nodes: nodes, Partitions: 4})
		must(t, err)
		defer cluster.Stop()
		api, err := client.New(client.Config{URLs: cluster.URLs()})
		must(t, err)
		place := client.Point{Lat: 48, Lng: 11}
		trip, err := api.RequestTrip(t.Context(), client.TripRequest{RiderID: "ann", Pickup: place, Dropoff: place})
		must(t, err)

		for _, node := range cluster.Nodes {
			node.Kill()
		}
		for _, node := range cluster.Nodes {
			must(t, node.Start())
		}
		must(t, cluster.AwaitHealthy(t.Context()))
		if trip, err = api.Trip(t.Context(), trip.ID); err != nil || trip.RiderID != "ann" {
			t.Errorf("got %+v, %v", trip, err)
		}
	})

	t.Run("a node that cannot start is quoted", func(t *testing.T) {
		nodes := []localcluster.NodeConfig{{}, {Args: []string{"--no-such-flag"}}, {}}
		_, err := localcluster.Start(t.Context(), localcluster.Config{Binary: binary, Dir: t.TempDir(), Nodes: nodes})
		if err == nil || !strings.Contains(err.Error(), "no-such-flag") {
			t.Errorf("got %v", err)
		}
	})
}
