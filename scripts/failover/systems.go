package main

import (
	"context"
	"fmt"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/localcluster"
	"github.com/hailring/hailring/ring"
	"github.com/hailring/hailring/scripts/internal/peers"
)

const nodes = 3

type system interface {
	// victim waits until the system has settled, and picks a node that leads.
	victim(ctx context.Context, round int) (int, error)
	write(ctx context.Context, node, writer int) error
	Kill(node int)
	Start(ctx context.Context, node int) error
	Stop()
}

type starter func(ctx context.Context, dir string) (system, error)

type etcd struct{ *peers.Etcd }

func startEtcd(binary string, flags ...string) starter {
	return func(ctx context.Context, dir string) (system, error) {
		cluster, err := peers.StartEtcd(ctx, binary, dir, flags...)
		return etcd{cluster}, err
	}
}

func (e etcd) victim(ctx context.Context, _ int) (int, error) { return e.Leader(ctx) }

func (e etcd) write(ctx context.Context, node, writer int) error {
	return e.Put(ctx, node, fmt.Sprint("driver-", writer), "available")
}

type hailring struct {
	cluster *localcluster.Cluster
	clients []*client.Client
	drivers [writers]string // by partition
}

func startHailring(ctx context.Context, dir string) (system, error) {
	h := &hailring{}
	for i, found := 0, 0; found < writers; i++ {
		if id := fmt.Sprint("driver-", i); h.drivers[ring.Partition(id, writers)] == "" {
			h.drivers[ring.Partition(id, writers)] = id
			found++
		}
	}
	var err error
	h.cluster, err = localcluster.Start(ctx, localcluster.Config{Dir: dir, Nodes: make([]localcluster.NodeConfig, nodes), Partitions: writers})
	if err != nil {
		return nil, err
	}
	for _, url := range h.cluster.URLs() {
		api, err := client.New(client.Config{URLs: []string{url}, SingleAttempt: true})
		if err != nil {
			h.Stop()
			return nil, err
		}
		h.clients = append(h.clients, api)
	}
	return h, nil
}

// victim waits until every owner leads again, so that the kill costs its full share.
func (h *hailring) victim(ctx context.Context, round int) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		status, err := h.clients[0].Cluster(ctx)
		settled := err == nil && status.Healthy
		for _, p := range status.Partitions {
			settled = settled && p.Leader == p.Target[0]
		}
		if settled {
			return round % nodes, nil
		}
	}
	return 0, fmt.Errorf("the cluster did not settle: %w", ctx.Err())
}

func (h *hailring) write(ctx context.Context, node, writer int) error {
	_, err := h.clients[node].UpdateDriver(ctx, h.drivers[writer], client.DriverUpdate{Status: client.DriverAvailable})
	return err
}

func (h *hailring) Kill(node int)                           { h.cluster.Nodes[node].Kill() }
func (h *hailring) Start(_ context.Context, node int) error { return h.cluster.Nodes[node].Start() }
func (h *hailring) Stop()                                   { h.cluster.Stop() }
