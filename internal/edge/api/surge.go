package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/dispatch/surge"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
)

const defaultSensitivity = 0.5

type deleteOverrideInput struct {
	ID  string `path:"id" doc:"The override's id."`
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did."`
}

type putOverrideInput struct {
	ID   string `path:"id" doc:"A name of your choice."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"Keeps a late copy from undoing a newer override."`
	Body client.SurgeOverride
}

func (s *server) addSurgeRoutes() {
	const overrides, tag = "/v1/surge/overrides", "Fares"
	add(s, rest.Route{Pattern: "GET /v1/surge", ID: "getSurge", Allow: rest.DeskAndDrivers, Tag: tag, Class: rest.Always(admission.Query),
		Summary: "List the cells in a box that have surge"}, handler.getSurge)
	add(s, rest.Route{Pattern: "GET " + overrides, ID: "listSurgeOverrides", Allow: rest.Desk, Tag: tag,
		Summary: "List the operators' factors"}, handler.listOverrides)
	add(s, rest.Route{Pattern: "PUT " + overrides + "/{id}", ID: "putSurgeOverride", Allow: rest.Operators, Tag: tag,
		Summary: "Set the factor for a zone and a time"}, handler.putOverride)
	addRaw(s, rest.Route{Pattern: "DELETE " + overrides + "/{id}", ID: "deleteSurgeOverride", Allow: rest.Operators, Tag: tag, Status: http.StatusNoContent,
		Summary: "Remove an operator's factor"}, handler.deleteOverride)
}

func (h handler) getSurge(ctx context.Context, in *mapInput) (*client.SurgeMap, error) {
	if err := cmp.Or(in.check(), h.Fences.AwaitLoaded(ctx)); err != nil {
		return nil, err
	}
	cells, whole := h.Pricing.SurgeMap(surge.Box(*in))
	shown := client.SurgeMap{Cells: make([]client.SurgeCell, len(cells)), Truncated: !whole}
	for i, c := range cells {
		shown.Cells[i] = client.SurgeCell{Geohash: c.Cell.String(), Box: client.Box(c.Cell.Box()), Factor: showRatio(c.Factor)}
	}
	return &shown, nil
}

func (h handler) listOverrides(context.Context, *struct{}) (*client.SurgeOverrideList, error) {
	return &client.SurgeOverrideList{Overrides: showEach(h.Pricing.Surges(), h.showOverride)}, nil
}

func (h handler) putOverride(ctx context.Context, in *putOverrideInput) (*client.SurgeOverride, error) {
	var r tariffReader
	given := in.Body
	o := catalog.SurgeOverride{
		ID: in.ID, Zone: r.zone("zone", given.Zone), Factor: ratioOf(given.Factor),
		From: input.UnixMs(given.From), Until: input.UnixMs(given.Until), Actor: h.caller.String(),
	}
	if o.Until <= max(o.From, time.Now().UnixMilli()) {
		r.refuse("until", "must be in the future, and after from")
	}
	if err := problem.First(input.CheckID("id", in.ID), r.refusal); err != nil {
		return nil, err
	}
	if err := h.Pricing.PutSurge(ctx, in.Key, o); err != nil {
		return nil, err
	}
	return new(h.showOverride(o)), nil
}

func (h handler) deleteOverride(ctx context.Context, in *deleteOverrideInput) (*struct{}, error) {
	if err := problem.First(input.CheckID("id", in.ID)); err != nil {
		return nil, err
	}
	return nil, h.Pricing.DeleteSurge(ctx, in.Key, in.ID)
}

func (h handler) showOverride(o catalog.SurgeOverride) client.SurgeOverride {
	shown := client.SurgeOverride{ID: o.ID, Zone: o.Zone, Factor: showRatio(o.Factor), Until: showTime(o.Until), Actor: o.Actor}
	if o.From != 0 {
		shown.From = showTime(o.From)
	}
	if zone := h.Pricing.Fence(o.Zone); zone == nil {
		shown.Warnings = append(shown.Warnings, fmt.Sprintf("there is no fence %q, so the factor applies to no trip; ids are case-sensitive", o.Zone))
	} else if highest := h.Pricing.SurgeCap(zone); highest < o.Factor {
		shown.Warnings = append(shown.Warnings, fmt.Sprintf("the tariff at the zone's middle allows a factor of at most %v: set its surge.max", showRatio(highest)))
	}
	return shown
}

func surgePolicyOf(p *client.SurgePolicy) *fare.SurgePolicy {
	if p == nil {
		return nil
	}
	return &fare.SurgePolicy{Max: ratioOf(p.Max), Sensitivity: ratioOf(*cmp.Or(p.Sensitivity, new(defaultSensitivity))), RequireQuote: p.RequireQuote}
}

func showSurgePolicy(p *fare.SurgePolicy) *client.SurgePolicy {
	if p == nil {
		return nil
	}
	return &client.SurgePolicy{Max: showRatio(p.Max), Sensitivity: new(showRatio(p.Sensitivity)), RequireQuote: p.RequireQuote}
}
