package api

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/pricing"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
)

// MapChange is exported because huma reads only exported embedded structs.
type MapChange struct {
	Name string `path:"name" doc:"The map's name."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did."`
}

type putMapInput struct {
	upload
	MapChange
	TimeZone string `query:"time_zone" example:"Europe/Lisbon" doc:"The IANA zone whose clock the speeds follow. The default is that of the tariff there, or else UTC."`
}

func (s *server) addRoadRoutes() {
	const path, tag = "/v1/roads/{name}", "Roads"
	add(s, rest.Route{Pattern: "GET /v1/roads", ID: "listMaps", Allow: rest.Desk, Tag: tag,
		Summary: "List the street maps"}, handler.listMaps)
	add(s, rest.Route{Pattern: "PUT " + path, ID: "loadMap", Allow: rest.Operators, Tag: tag, Timeout: rest.TransferTimeout,
		Transfer: true, Summary: "Replace a street map on every node; a bad file changes nothing"}, handler.putMap)
	addRaw(s, rest.Route{Pattern: "DELETE " + path, ID: "deleteMap", Allow: rest.Operators, Tag: tag, Status: http.StatusNoContent,
		Summary: "Remove a street map and its learnt speeds"}, handler.deleteMap)
	s.addSpeedRoutes()
	s.OpenAPI().Paths[path].Put.RequestBody = &huma.RequestBody{
		Required:    true,
		Description: fmt.Sprintf("An OpenStreetMap extract of up to %d MiB: PBF, or XML that is plain or compressed.", osmfile.MaxBytes>>20),
		Content:     map[string]*huma.MediaType{"application/octet-stream": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}},
	}
}

func (h handler) listMaps(ctx context.Context, _ *struct{}) (*client.StreetMapList, error) {
	if err := h.Roads.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	var list client.StreetMapList
	for _, m := range h.Roads.Maps() {
		list.Maps = append(list.Maps, showMap(m))
	}
	slices.SortFunc(list.Maps, func(a, b client.StreetMap) int { return strings.Compare(a.Name, b.Name) })
	return &list, nil
}

func showMap(m *roads.Map) client.StreetMap {
	return client.StreetMap{
		Name: m.Name, Version: m.Blob.Version, TimeZone: m.Zone.String(), Bytes: m.Blob.Bytes, Attribution: road.Credit,
		SouthWest: showPoint(m.Summary.Bounds.Min), NorthEast: showPoint(m.Summary.Bounds.Max),
		LengthM: math.Round(m.Summary.LengthM), Junctions: m.Summary.Junctions, Restrictions: m.Summary.Restrictions, LearntTrips: m.LearntTrips(),
		StreetNames: len(m.Names) - 1,
	}
}

func (h handler) putMap(ctx context.Context, in *putMapInput) (*client.StreetMap, error) {
	file, err := in.openUpTo(ctx, osmfile.MaxBytes)
	if err != nil {
		return nil, err
	}
	if p := input.CheckID("name", in.Name); p != nil {
		return nil, file.finish(p)
	}
	zone := h.Pricing.TimeZoneOf
	if name := strings.TrimSpace(in.TimeZone); name != "" {
		if _, err := pricing.Location(name); err != nil {
			return nil, file.finish(problem.Invalid("time_zone", fmt.Sprintf("must be an IANA name with its capitals, such as America/New_York or UTC, not %.64q", name)))
		}
		zone = func([]geo.Point) string { return name }
	}
	m, err := h.Roads.Put(ctx, roads.Upload{Name: in.Name, Key: in.Key, File: file, Zone: zone})
	if err != nil {
		return nil, file.finish(err)
	}
	return new(showMap(m)), nil
}

func (h handler) deleteMap(ctx context.Context, in *MapChange) (*struct{}, error) {
	if p := input.CheckID("name", in.Name); p != nil {
		return nil, p
	}
	return nil, h.Roads.Delete(ctx, in.Name, in.Key)
}
