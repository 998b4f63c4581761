// Package testnode runs whole Hailring nodes inside a test's process, on
// loopback sockets and temporary directories.
package testnode

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/node"
)

const (
	// partitions is fewer than the default, since many clusters share one process and its race detector.
	partitions  = 8
	anyPort     = "127.0.0.1:0"
	waitTimeout = 2 * time.Minute
)

// Cluster is a set of nodes, which stop when the test ends.
type Cluster struct {
	t         testing.TB
	nodes     []*instance
	configure []func(i int, config *node.Config)
}

type instance struct {
	config node.Config
	url    string
	gossip string
	stop   context.CancelFunc
	done   chan struct{}
	// exit is why Run failed. The test fails too, unless it has allowed that.
	exit    error
	mayFail atomic.Bool
}

// Start founds a cluster (with --dev, if it has one node), and waits until it is
// healthy. Each configure function may change each node's configuration.
func Start(t testing.TB, nodes int, configure ...func(i int, config *node.Config)) *Cluster {
	t.Helper()
	c := New(t, configure...)
	founding := client.InitRequest{Partitions: partitions}
	if nodes == 1 {
		founding = client.InitRequest{} // --dev founds its own
		c.configure = append(c.configure, func(i int, config *node.Config) { config.Dev = i == 0 })
	}
	for range nodes {
		c.Add()
	}
	if _, err := c.Client(nodes-1).Init(t.Context(), founding); err != nil {
		t.Fatalf("init: %v", err)
	}
	c.AwaitHealthy()
	return c
}

// New is a cluster with no nodes yet.
func New(t testing.TB, configure ...func(i int, config *node.Config)) *Cluster {
	return &Cluster{t: t, configure: configure}
}

// Add starts a node with an empty disk that joins the running ones, and returns its index.
func (c *Cluster) Add() int {
	c.t.Helper()
	i := c.define()
	c.Restart(i)
	return i
}

func (c *Cluster) define() int {
	i := len(c.nodes)
	config := node.Config{DataDir: c.t.TempDir(), HTTP: anyPort, RPC: anyPort, Gossip: anyPort, Version: "test", Log: slog.New(slog.DiscardHandler)}
	config.Env.DevPartitions = partitions
	if os.Getenv("HAILRING_TEST_LOG") != "" {
		config.Log = slog.Default().With("test_node", i)
	}
	for _, configure := range c.configure {
		configure(i, &config)
	}
	c.nodes = append(c.nodes, &instance{config: config})
	c.t.Cleanup(func() { c.Stop(i) })
	return i
}

// Restart starts a node with its data and at new ports, stopping it first if it runs.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Stop(i)
	m := c.nodes[i]
	config := m.config
	for _, other := range c.nodes {
		if other.running() {
			config.Join = append(slices.Clip(config.Join), other.gossip)
		}
	}
	n, err := node.Open(config)
	if err != nil {
		c.t.Fatalf("start node %d: %v", i, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	m.url, m.gossip, m.stop, m.done = n.URL(), n.GossipAddress(), stop, done
	go func() {
		defer close(done)
		if m.exit = n.Run(ctx); m.exit != nil && !m.mayFail.Load() {
			c.t.Errorf("node %d: %v", i, m.exit)
		}
	}()
}

// Stop shuts a node down as SIGTERM does.
func (c *Cluster) Stop(i int) {
	if m := c.nodes[i]; m.stop != nil {
		m.stop()
		<-m.done
	}
}

// Running reports whether a node has neither been stopped nor stopped by itself.
func (c *Cluster) Running(i int) bool { return c.nodes[i].running() }

func (m *instance) running() bool {
	select {
	case <-m.done:
		return false
	default:
		return m.done != nil
	}
}

// URLs lists every node's latest URL, by index, stopped ones too.
func (c *Cluster) URLs() (urls []string) {
	for _, m := range c.nodes {
		urls = append(urls, m.url)
	}
	return urls
}

// GossipAddress is where a node last gossiped.
func (c *Cluster) GossipAddress(i int) string { return c.nodes[i].gossip }

// Client talks to the nodes with the given indexes, or to all, as an operator.
func (c *Cluster) Client(indexes ...int) *client.Client {
	c.t.Helper()
	urls := c.URLs()
	if len(indexes) > 0 {
		urls = nil
		for _, i := range indexes {
			urls = append(urls, c.nodes[i].url)
		}
	}
	config := client.Config{URLs: urls}
	if keys := c.nodes[0].config.Secret.TokenKeys(); len(keys) > 0 {
		config.Token, _ = auth.Sign(keys[0], auth.Caller{Role: auth.Operator}, time.Now().Add(time.Hour)) // without one, every call fails
	}
	api, err := client.New(config)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(api.Close)
	return api
}

// AwaitHealthy waits until every running node is ready and finds the cluster
// healthy, and returns the last one's view.
func (c *Cluster) AwaitHealthy() (status client.Cluster) {
	c.t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for i, m := range c.nodes {
		for api := c.Client(i); m.running(); time.Sleep(20 * time.Millisecond) {
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			seen, err := api.Cluster(ctx)
			if err == nil && seen.Healthy {
				err = api.Ready(ctx)
			}
			cancel()
			if err == nil && seen.Healthy {
				status = seen
				break
			}
			if time.Now().After(deadline) {
				c.t.Fatalf("node %d does not find the cluster healthy: %q, %v", i, seen.Problems, err)
			}
		}
	}
	return status
}
