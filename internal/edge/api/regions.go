package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/regions"
)

// maxRegionBytes holds the largest area, indented.
const maxRegionBytes = 4 << 20

// RegionPath names a region. huma reads only exported embedded types.
type RegionPath struct {
	Name string `path:"name" doc:"The region's name."`
}

type deleteRegionInput struct {
	RegionPath
	Force bool   `query:"force" doc:"Forgets a region even if it is up, or a third cannot be reached. Two regions may then promise the same drivers."`
	Key   string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a late copy of this request cannot undo a later one."`
}

type putRegionInput struct {
	RegionPath
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a late copy of this request cannot undo a later one."`
	Body client.RegionRequest
}

type nameRegionInput struct{ Body client.RegionName }

type handoverData struct {
	Handover client.Handover `json:"handover"`
}

func (s *server) addRegionRoutes() {
	const path, tag = "/v1/regions/{name}", "Regions"
	control := rest.Always(admission.Control)
	add(s, rest.Route{Pattern: "PUT /v1/cluster/region", ID: "nameRegion", Allow: rest.Operators, Tag: tag,
		Summary: "Give this cluster its name as a region, once"}, handler.nameRegion)
	add(s, rest.Route{Pattern: "GET /v1/regions", ID: "listRegions", Allow: rest.Desk, Tag: tag, Class: control,
		Summary: "List the regions, with the link to each and its lag"}, handler.listRegions)
	add(s, rest.Route{Pattern: "GET " + path, ID: "getRegion", Allow: rest.Desk, Tag: tag, Class: control,
		Summary: "Read a region"}, handler.getRegion)
	add(s, rest.Route{Pattern: "PUT " + path, ID: "putRegion", Allow: rest.Operators, Tag: tag, MaxBody: maxRegionBytes,
		Summary: "Tell this cluster of a region, which may be itself"}, handler.putRegion)
	addRaw(s, rest.Route{Pattern: "DELETE " + path, ID: "deleteRegion", Allow: rest.Operators, Tag: tag, Status: http.StatusNoContent, Timeout: rest.TransferTimeout,
		Summary: "Forget a region, and take over its drivers"}, handler.deleteRegion)
	add(s, rest.Route{Pattern: "POST " + path + "/reclaim", ID: "reclaimDrivers", Allow: rest.Operators, Tag: tag, Timeout: rest.TransferTimeout,
		Summary: "Take over the drivers of a region that is dead"}, handler.reclaimDrivers)
	data := s.OpenAPI().Components.Schemas.Map()["Event"].Properties["data"]
	data.OneOf = append(data.OneOf, rest.JSONContent[handoverData](s.Server)[rest.JSONType].Schema)

	// Regions sign their calls with a key of their own. A probe has its own class, so that load cannot cut a link.
	s.AddPlain(rest.Route{Pattern: "POST " + regions.PeerPath + "hello", Allow: rest.Public, Class: control}, s.servePeer)
	s.AddPlain(rest.Route{Pattern: "POST " + regions.PeerPath + "{call}", Allow: rest.Public, Class: rest.Always(admission.Poll), Transfer: true}, s.servePeer)
}

func (s *server) servePeer(w http.ResponseWriter, r *http.Request) {
	if services := s.Services(); services != nil {
		services.Regions.ServePeer(w, r)
	} else {
		rest.Refuse(w, problem.New(http.StatusServiceUnavailable, "warming_up", "this node does not serve yet"))
	}
}

func (h handler) nameRegion(ctx context.Context, in *nameRegionInput) (*client.RegionList, error) {
	if err := h.Regions.SetName(ctx, in.Body.Name); err != nil {
		return nil, err
	}
	return h.listRegions(ctx, nil)
}

func (h handler) listRegions(ctx context.Context, _ *struct{}) (*client.RegionList, error) {
	list, err := h.Regions.List(ctx)
	return &list, err
}

func (h handler) getRegion(ctx context.Context, in *RegionPath) (*client.Region, error) {
	list, err := h.Regions.List(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(list.Regions, func(r client.Region) bool { return r.Name == in.Name }); i >= 0 {
		return &list.Regions[i], nil
	}
	return nil, fault.New(fault.NotFound, "region_not_found", "there is no region %.100q", in.Name)
}

func (h handler) putRegion(ctx context.Context, in *putRegionInput) (*client.Region, error) {
	if err := h.Regions.Put(ctx, in.Key, in.Name, in.Body.URLs, in.Body.Area); err != nil {
		return nil, err
	}
	return h.getRegion(ctx, &in.RegionPath)
}

func (h handler) deleteRegion(ctx context.Context, in *deleteRegionInput) (*struct{}, error) {
	return nil, h.Regions.Delete(ctx, in.Key, in.Name, in.Force)
}

func (h handler) reclaimDrivers(ctx context.Context, in *RegionPath) (*client.Reclaimed, error) {
	count, err := h.Regions.Reclaim(ctx, in.Name)
	return &client.Reclaimed{Drivers: count}, err
}
