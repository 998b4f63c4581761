package api

import (
	"cmp"
	"context"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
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
	rest.Add(s.Server, rest.Route{Pattern: "GET /v1/cluster", ID: "getCluster", Allow: rest.Desk, Tag: tag,
		Class: rest.Always(admission.Control), Summary: "List the nodes and partitions"}, s.getCluster)
	rest.Add(s.Server, rest.Route{Pattern: "POST /v1/cluster/init", ID: "initCluster", Allow: rest.Operators, Tag: tag, Timeout: initTimeout,
		Summary: "Found a cluster from this node and those it was told to join"}, s.initCluster)
	add(s, rest.Route{Pattern: "DELETE /v1/cluster/nodes/{id}", ID: "decommissionNode", Allow: rest.Operators, Tag: tag, Status: http.StatusAccepted,
		Summary: "Start moving a node's replicas to the others"}, handler.decommission)
	add(s, rest.Route{Pattern: "POST /v1/cluster/check", ID: "checkReplicas", Allow: rest.Operators, Tag: tag, Timeout: rest.TransferTimeout,
		Summary: "Compare every partition's replicas, and halt any odd one"}, handler.checkReplicas)
	add(s, rest.Route{Pattern: "GET /v1/settings", ID: "getSettings", Allow: rest.Desk, Tag: tag,
		Class: rest.Always(admission.Control), Summary: "Read the settings"}, handler.getSettings)
	add(s, rest.Route{Pattern: "PATCH /v1/settings", ID: "patchSettings", Allow: rest.Operators, Tag: tag,
		Summary: "Change settings on every node"}, handler.patchSettings)
	rest.Add(s.Server, rest.Route{Pattern: "GET /healthz", ID: "alive", Allow: rest.Public, Tag: tag, Summary: "Check that the node runs"}, alive)
	rest.Add(s.Server, rest.Route{Pattern: "GET /readyz", ID: "ready", Allow: rest.Public, Tag: tag, Summary: "Check that the node can serve"}, s.ready)
	s.AddPlain(rest.Route{Pattern: "GET /metrics", ID: "metrics", Allow: rest.Monitors, Class: rest.Always(admission.Control)}, s.Monitor.Handler(s.Version).ServeHTTP)
	// pprof's cmdline is left out, since flags may hold keys.
	s.AddPlain(rest.Route{Pattern: "GET " + rest.PprofPath, Allow: rest.Operators}, serveProfile)
	s.AddPlain(rest.Route{Pattern: "GET " + rest.PprofPath + "profile", Allow: rest.Operators}, pprof.Profile)
	s.AddPlain(rest.Route{Pattern: "GET " + rest.PprofPath + "trace", Allow: rest.Operators}, pprof.Trace)
}

func (s *server) getCluster(ctx context.Context, _ *struct{}) (*client.Cluster, error) {
	status, err := s.Cluster.Status(ctx)
	return &status, err
}

func (s *server) initCluster(ctx context.Context, in *initInput) (*client.Cluster, error) {
	if err := s.Cluster.Init(ctx, *cmp.Or(in.Body, &client.InitRequest{})); err != nil {
		return nil, err
	}
	return s.getCluster(ctx, nil)
}

func (h handler) decommission(ctx context.Context, in *nodeInput) (*client.Cluster, error) {
	if p := input.CheckID("id", in.ID); p != nil {
		return nil, p
	}
	if err := h.server.Cluster.Decommission(ctx, in.ID); err != nil {
		return nil, err
	}
	return h.server.getCluster(ctx, nil)
}

func (h handler) checkReplicas(ctx context.Context, _ *struct{}) (*client.ReplicaCheck, error) {
	check, err := h.server.Cluster.CheckReplicas(ctx)
	return &check, err
}

func (h handler) getSettings(context.Context, *struct{}) (*client.Settings, error) {
	return new(client.Settings(h.server.Cluster.Settings())), nil
}

func (h handler) patchSettings(ctx context.Context, in *patchInput) (*client.Settings, error) {
	values, err := h.server.Cluster.PatchSettings(ctx, settings.Patch(in.Body))
	return new(client.Settings(values)), err
}

func alive(context.Context, *struct{}) (*health, error) {
	return &health{Status: "ok"}, nil
}

func (s *server) ready(ctx context.Context, _ *struct{}) (*health, error) {
	if err := s.Cluster.Ready(); err != nil {
		return nil, err
	}
	return alive(ctx, nil)
}
