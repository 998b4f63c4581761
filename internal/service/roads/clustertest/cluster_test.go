package clustertest

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// found makes a cluster with one partition, which is quicker, and notes its nodes' directories.
func found(t *testing.T, nodes int) (*testnode.Cluster, map[int]string) {
	dirs := map[int]string{}
	c := testnode.New(t, func(i int, config *node.Config) { dirs[i] = config.DataDir })
	for range nodes {
		c.Add()
	}
	testkit.Must(c.Client(nodes-1).Init(t.Context(), client.InitRequest{Partitions: 1}))(t)
	c.AwaitHealthy()
	return c, dirs
}

func TestAMapReachesEveryNodeAndOutlastsThem(t *testing.T) {
	c, dirs := found(t, 3)
	wantEverywhere := func(c *testnode.Cluster, bridgeM float64) {
		t.Helper()
		for i := range c.URLs() {
			wantCrossing(t, c.Client(i), oslo, bridgeM)
		}
	}
	testkit.Must(load(t, c.Client(0), "oslo", oslo.file(3000)))(t)
	wantEverywhere(c, 3000)

	// Routes go on through a replacement, which one node misses.
	c.Stop(2)
	routing, stop := context.WithCancel(t.Context())
	var router sync.WaitGroup
	router.Go(func() {
		api := testkit.Must(client.New(client.Config{URLs: c.URLs()[:1], SingleAttempt: true}))(t)
		defer api.Close()
		for routing.Err() == nil {
			if _, err := api.Route(t.Context(), oslo.crossing()); err != nil {
				t.Errorf("during a replacement: %v", err)
			}
		}
	})
	_, err := load(t, c.Client(1), "oslo", oslo.file(1000))
	stop()
	if router.Wait(); err != nil {
		t.Fatal(err)
	}
	c.Restart(2)
	c.Add()
	c.AwaitHealthy()
	wantEverywhere(c, 1000)

	// With one copy damaged and two gone, all start again from the last.
	for i := range dirs {
		c.Stop(i)
	}
	for _, path := range testkit.Must(filepath.Glob(filepath.Join(dirs[0], "blobs", "*")))(t) {
		data := testkit.Must(os.ReadFile(path))(t)
		data[len(data)/2]++
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 4 {
		if i == 1 || i == 2 {
			if err := os.RemoveAll(filepath.Join(dirs[i], "blobs")); err != nil {
				t.Fatal(err)
			}
		}
		c.Restart(i)
	}
	c.AwaitHealthy()
	wantEverywhere(c, 1000)

	stream := testkit.Must(c.Client(0).Backup(t.Context()))(t)
	defer stream.Close()
	backup := testkit.Must(io.ReadAll(stream))(t)
	if err := c.Client(3).DeleteMap(t.Context(), "oslo"); err != nil {
		t.Fatal(err)
	}
	for i := range dirs {
		refusal(c.Client(i).Route(t.Context(), oslo.crossing()))(t, 422, "no_map")
	}

	// The cluster has no trips, so it can take the backup, whose maps replace its own.
	testkit.Must(load(t, c.Client(0), "lima", lima.file(3000)))(t)
	testkit.Must(c.Client(1).Restore(t.Context(), bytes.NewReader(backup), int64(len(backup))))(t)
	wantEverywhere(c, 1000)
	refusal(c.Client(2).Route(t.Context(), lima.crossing()))(t, 422, "far_from_road")
}
