package placement

import (
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/catalog"
	"github.com/hailring/hailring/internal/must"
	"github.com/hailring/hailring/internal/router/routertest"
	"github.com/hailring/hailring/internal/store"
)

func TestADrainedNodeLeadsNothingWhileItStillRuns(t *testing.T) {
	const partitions = 8
	c := routertest.Start(t, routertest.Config{Nodes: 3, Partitions: partitions})
	led := func(n *routertest.Node) int { return len(must.Get(n.Host.Led(t.Context()))(t)) }
	var founders []catalog.Node
	busiest := c.Nodes[0]
	for _, n := range c.Nodes {
		if founders = append(founders, catalog.Node{ID: n.ID}); led(n) > led(busiest) {
			busiest = n
		}
	}
	local := must.Get(store.Open(store.Config{Dir: t.TempDir()}))(t)
	defer local.Close()
	cache := must.Get(catalog.OpenCache(busiest.ID, local, busiest.Transport))(t)
	if err := cache.Adopt(catalog.Founding(founders, partitions, false, dispatch.Newest)); err != nil {
		t.Fatal(err)
	}

	placer := &Placer{Peers: &Peers{Cache: cache}, host: busiest.Host}
	routertest.Await(t, "the node to lead nothing", func() bool {
		placer.Drain(t.Context()) // it gives up on a group whose followers have not caught up yet
		return led(busiest) == 0
	})
	c.AwaitLeaders()
}
