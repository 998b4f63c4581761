package api

import (
	"context"
	"net/http"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/settings"
)

// initTimeout lets a founding node wait 30 s for the others, and then say who is missing.
const initTimeout = 35 * time.Second

type initInput struct{ Body *client.InitRequest }

type nodeInput struct {
	ID string `path:"id" doc:"The node's id."`
}

type patchInput struct{ Body client.SettingsPatch }

type health struct {
	Status string `json:"status" enum:"ok"`
}

func (s *server) addClusterRoutes() {
	const tag = "Cluster"
	add(s, route{pattern: "GET /v1/cluster", id: "getCluster", allow: staff, tag: tag,
		summary: "List the nodes and partitions"}, s.getCluster)
	add(s, route{pattern: "POST /v1/cluster/init", id: "initCluster", allow: operators, tag: tag, timeout: initTimeout,
		summary: "Found a cluster from this node and those it was told to join"}, s.initCluster)
	addMember(s, route{pattern: "DELETE /v1/cluster/nodes/{id}", id: "decommissionNode", allow: operators, tag: tag, status: http.StatusAccepted,
		summary: "Start moving a node's replicas to the others"}, member.decommission)
	addMember(s, route{pattern: "GET /v1/settings", id: "getSettings", allow: staff, tag: tag,
		summary: "Read the settings"}, member.getSettings)
	addMember(s, route{pattern: "PATCH /v1/settings", id: "patchSettings", allow: operators, tag: tag,
		summary: "Change settings on every node"}, member.patchSettings)
	add(s, route{pattern: "GET /healthz", id: "alive", allow: public, tag: tag, summary: "Check that the node runs"}, alive)
	add(s, route{pattern: "GET /readyz", id: "ready", allow: public, tag: tag, summary: "Check that the node can serve"}, s.ready)
}

func (s *server) getCluster(ctx context.Context, _ *struct{}) (*reply[client.Cluster], error) {
	status, err := s.Cluster.Status(ctx)
	return &reply[client.Cluster]{status}, err
}

func (s *server) initCluster(ctx context.Context, in *initInput) (*reply[client.Cluster], error) {
	var partitions int
	if in.Body != nil {
		partitions = in.Body.Partitions
	}
	if err := s.Cluster.Init(ctx, partitions); err != nil {
		return nil, err
	}
	return s.getCluster(ctx, nil)
}

func (m member) decommission(ctx context.Context, in *nodeInput) (*reply[client.Cluster], error) {
	if p := checkID("id", in.ID); p != nil {
		return nil, p
	}
	if err := m.cluster.Decommission(ctx, in.ID); err != nil {
		return nil, err
	}
	status, err := m.cluster.Status(ctx)
	return &reply[client.Cluster]{status}, err
}

func (m member) getSettings(context.Context, *struct{}) (*reply[client.Settings], error) {
	return &reply[client.Settings]{client.Settings(m.cluster.Settings())}, nil
}

func (m member) patchSettings(ctx context.Context, in *patchInput) (*reply[client.Settings], error) {
	values, err := m.cluster.PatchSettings(ctx, settings.Patch(in.Body))
	return &reply[client.Settings]{client.Settings(values)}, err
}

func alive(context.Context, *struct{}) (*reply[health], error) {
	return &reply[health]{health{Status: "ok"}}, nil
}

func (s *server) ready(ctx context.Context, _ *struct{}) (*reply[health], error) {
	if err := s.Cluster.Ready(); err != nil {
		return nil, err
	}
	return alive(ctx, nil)
}
