package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/localcluster"
	"github.com/hailring/hailring/ring"
)

// awaitRoster waits until the cluster is healthy with that many nodes.
func awaitRoster(t *testing.T, asked *localcluster.Node, nodes int) (cluster client.Cluster) {
	t.Helper()
	await(t, "the roster to settle", func() bool {
		cluster = status(t, asked)
		return cluster.Healthy && len(cluster.Nodes) == nodes
	})
	return cluster
}

func TestJoinAndDecommissionUnderLoad(t *testing.T) {
	t.Parallel()
	c := startCluster(t, plainNodes(3)...)
	rides := startTraffic(t, c)
	first := status(t, c.Nodes[0]).NodeID
	if _, log, err := hailring(t, "decommission", first, "--url", c.Nodes[0].URL()); err == nil || !strings.Contains(log, "add a node first") {
		t.Errorf("leaving two nodes gave %v: %s", err, log)
	}

	for range 2 {
		_, err := c.Add(localcluster.NodeConfig{})
		check(t, err)
	}
	// Ids are random, so the ring's balance is left to its own seeded test.
	var roster []ring.Node
	grown := awaitRoster(t, c.Nodes[0], 5)
	for _, n := range grown.Nodes {
		roster = append(roster, ring.Node{ID: n.ID})
	}
	placement, shares := ring.New(roster, len(grown.Partitions)), map[string]int{}
	for p := range placement.Partitions() {
		for _, id := range placement.Replicas(p) {
			shares[id]++
		}
	}
	for _, n := range grown.Nodes {
		if n.Replicas == 0 || n.Replicas != shares[n.ID] {
			t.Errorf("node %s holds %d replicas, and the ring gives it %d", n.ID, n.Replicas, shares[n.ID])
		}
	}

	if out, log, err := hailring(t, "decommission", first, "--url", c.Nodes[0].URL()); err != nil || !strings.Contains(out, "has left") {
		t.Fatalf("decommission gave %v: %s%s", err, out, log)
	}
	await(t, "the removed node to stop", func() bool { return !c.Nodes[0].Running() })
	if _, log, err := hailring(t, "serve", "--data", c.Nodes[0].DataDir, "--http", anyPort, "--rpc", anyPort, "--gossip", anyPort); err == nil || !strings.Contains(log, "has been removed") {
		t.Errorf("restarting a removed node gave %v: %s", err, log)
	}
	awaitRoster(t, c.Nodes[1], 4)
	rides.verify(c.Nodes[1:]...)
}

func TestWipedNodeJoinsAsNewAndTheOldOneIsReplaced(t *testing.T) {
	t.Parallel()
	c := startCluster(t, plainNodes(3)...)
	rides := startTraffic(t, c)
	wiped := c.Nodes[2]
	old := status(t, wiped).NodeID
	wiped.Kill()
	check(t, os.RemoveAll(wiped.DataDir))
	check(t, wiped.Start())
	_, err := rides.api.PatchSettings(t.Context(), client.SettingsPatch{ReplaceAfterS: new(1.0)})
	check(t, err)

	cluster := awaitRoster(t, wiped, 3)
	if slices.ContainsFunc(cluster.Nodes, func(n client.Node) bool { return n.ID == old || n.Replicas != 64 }) {
		t.Errorf("the old id was %s, and the nodes are %+v", old, cluster.Nodes)
	}
	c.Nodes[0].Kill() // so that every quorum needs the new node
	rides.verify(wiped)
	if nodes := status(t, wiped).Nodes; slices.ContainsFunc(nodes, func(n client.Node) bool { return n.State == "leaving" }) {
		t.Errorf("a dead node is being removed though only two would remain: %+v", nodes)
	}
}

func TestEachPartitionHasAReplicaInEachZone(t *testing.T) {
	t.Parallel()
	c := startCluster(t, []localcluster.NodeConfig{{Zone: "a"}, {Zone: "a"}, {Zone: "b"}, {Zone: "b"}}...)
	_, err := c.Add(localcluster.NodeConfig{Zone: "c"})
	check(t, err)
	cluster := awaitRoster(t, c.Nodes[0], 5)
	zoneOf := map[string]string{}
	for _, n := range cluster.Nodes {
		zoneOf[n.ID] = n.Zone
	}
	for _, p := range cluster.Partitions {
		var zones []string
		for _, id := range p.Replicas {
			zones = append(zones, zoneOf[id])
		}
		if slices.Sort(zones); !slices.Equal(zones, []string{"a", "b", "c"}) {
			t.Errorf("partition %d is in zones %v", p.ID, zones)
		}
	}
}
