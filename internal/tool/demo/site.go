package demo

import (
	"context"
	"net/http"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/localcluster"
	"github.com/hailring/hailring/internal/tool/wan"
)

// site is one of the demo's clusters, with its console.
type site struct {
	cluster *localcluster.Cluster
	api     *client.Client
	proxy   *http.Server
	url     string // the console's
}

// startSite puts the console on a port, unless that is 0, and the nodes on the next ones. The cable is nil with one region.
func startSite(ctx context.Context, binary, dir string, port int, cable *wan.Link) (_ *site, err error) {
	nodes := make([]localcluster.NodeConfig, nodeCount)
	for i := range nodes {
		if port != 0 {
			nodes[i].HTTPPort = port + 1 + i
		}
	}
	s := &site{}
	if s.cluster, err = localcluster.Start(ctx, localcluster.Config{Binary: binary, Dir: dir, Nodes: nodes}); err != nil {
		return nil, err
	}
	if s.api, err = client.New(client.Config{URLs: s.cluster.URLs()}); err != nil {
		s.cluster.Kill()
		return nil, err
	}
	s.proxy = newProxy(s.cluster.Nodes, cable)
	listener, err := listen(port)
	if err != nil {
		s.close()
		return nil, err
	}
	s.url = "http://" + listener.Addr().String()
	go func() { _ = s.proxy.Serve(listener) }() // it ends with Close
	return s, nil
}

func (s *site) close() {
	_ = s.proxy.Close()
	s.api.Close()
	s.cluster.Kill() // their data is about to be deleted, so there is nothing to hand over
}
