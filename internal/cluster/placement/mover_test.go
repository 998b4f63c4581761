package placement

import (
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward/forwardtest"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestADrainedNodeLeadsNothingWhileItStillRuns(t *testing.T) {
	const partitions = 8
	c := forwardtest.Start(t, forwardtest.Config{Nodes: 3, Partitions: partitions})
	led := func(n *forwardtest.Node) int { return len(testkit.Must(n.Host.Led(t.Context()))(t)) }
	var founders []catalog.Node
	busiest := c.Nodes[0]
	for _, n := range c.Nodes {
		if founders = append(founders, catalog.Node{ID: n.ID}); led(n) > led(busiest) {
			busiest = n
		}
	}
	local := testkit.Must(store.Open(store.Config{Dir: t.TempDir()}))(t)
	defer local.Close()
	cache := testkit.Must(catalog.OpenCache(busiest.ID, local, busiest.Transport))(t)
	if err := cache.Adopt(catalog.Founding(founders, partitions, false, dispatch.Newest)); err != nil {
		t.Fatal(err)
	}

	placer := &Placer{Peers: &Peers{Cache: cache}, host: busiest.Host}
	testkit.Await(t, "the node to lead nothing", func() bool {
		placer.Drain(t.Context()) // it gives up on a group whose followers have not caught up yet
		return led(busiest) == 0
	})
	c.AwaitLeaders()
}
