package api

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/goccy/go-json/jsontext"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/trips"
)

type editInput struct {
	ID      string `path:"id" doc:"The trip's id."`
	Key     string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a retry succeeds and cannot undo a later edit."`
	IfMatch string `header:"If-Match" maxLength:"255" doc:"The trip's version, with or without quotes. At any other, the edit gets 412."`
	Body    client.TripEdit
	RawBody []byte // tells null from a field that is left out
}

func (s *server) addEditRoute() {
	var editable map[string]*huma.Schema
	add(s, rest.Route{Pattern: "PATCH /v1/trips/{id}", ID: "editTrip", Allow: rest.Riders, Tag: "Trips",
		Summary: "Change a trip that has not ended; null clears a field"}, func(h handler, ctx context.Context, in *editInput) (*client.Trip, error) {
		return h.editTrip(ctx, in, editable)
	})
	editable = s.OpenAPI().Components.Schemas.Map()["TripEdit"].Properties
	editable["metadata"].AdditionalProperties.(*huma.Schema).Nullable = true
	for _, name := range []string{"pickup_at", "ready_at", "deliver_by", "stops", "requires", "note", "pin"} {
		editable[name].Nullable = true
	}
}

func (h handler) editTrip(ctx context.Context, in *editInput, editable map[string]*huma.Schema) (*client.Trip, error) {
	if err := h.ownTrip(ctx, in.ID); err != nil {
		return nil, err
	}
	var given map[string]jsontext.Value
	if err := input.DecodeJSON(in.RawBody, &given); err != nil {
		return nil, problem.Malformed(problem.Sentence("", err.Error()))
	}
	// A whole trip may be sent back. In any other body, ignoring a field would mislead.
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if editable[name] == nil && given["history"] == nil {
			return nil, problem.Invalid(name, "cannot be edited")
		}
	}
	if given["metadata"] != nil && !h.caller.Role.Staff() {
		return nil, errNotOwnMetadata
	}
	e := trips.Edit{TripID: in.ID, By: dispatch.ByRider, Key: in.Key}
	if h.caller.Role != auth.Rider {
		e.By, e.Actor = dispatch.ByOperator, h.caller.String()
	}
	var err error
	if e.Patch, err = patchOf(in.Body, func(name string) bool { return given[name].Kind() == 'n' }); err != nil {
		return nil, err
	}
	if e.Deal, err = h.dealOf(in.Body.QuoteID, in.Body.AgreedPrice, in.Body.Discount); err != nil {
		return nil, err
	}
	if e.IfVersions, err = versionsIn(in.IfMatch); err != nil {
		return nil, err
	}
	if err := h.Pricing.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	return h.tripReply(h.Trips.Edit(ctx, e))
}

func patchOf(e client.TripEdit, isNull func(name string) bool) (p dispatch.Patch, err error) {
	for _, name := range []string{"pickup", "dropoff", "seats", "quote_id", "agreed_price", "discount"} {
		if isNull(name) {
			return p, problem.Invalid(name, "cannot be null")
		}
	}
	unixMs := func(name string, t *time.Time) *int64 {
		if t = orCleared(t, isNull(name)); t == nil {
			return nil
		}
		return new(input.UnixMs(*t))
	}
	p = dispatch.Patch{
		PickupAt: unixMs("pickup_at", e.PickupAt), ReadyAt: unixMs("ready_at", e.ReadyAt), DeliverBy: unixMs("deliver_by", e.DeliverBy),
		Seats: e.Seats, Requires: orCleared(e.Requires, isNull("requires")), Contact: (*dispatch.Contact)(orCleared(e.Contact, isNull("contact"))),
		Note: orCleared(e.Note, isNull("note")), PIN: orCleared(e.PIN, isNull("pin")), Metadata: pairsOf(e.Metadata), NoMetadata: isNull("metadata"),
	}
	var badPickup, badDropoff, badTags *problem.Problem
	p.Pickup, badPickup = endOf("pickup", e.Pickup)
	p.Dropoff, badDropoff = endOf("dropoff", e.Dropoff)
	if p.Requires != nil {
		badTags = input.CheckTags("requires", *p.Requires)
	}
	stops := orCleared(e.Stops, isNull("stops"))
	if err := problem.First(badPickup, badDropoff, badTags); err != nil || stops == nil {
		return p, err
	}
	if len(*stops) > dispatch.MaxStops+1 { // the last check knows whether a return has added one
		return p, problem.Invalid("stops", fmt.Sprintf("must have at most %d entries", dispatch.MaxStops))
	}
	for _, stop := range *stops {
		if stop.ID != 0 && stop.PINRequired && stop.PIN == "" {
			p.KeepPINs = append(p.KeepPINs, stop.ID)
		}
	}
	vias, err := stopsOf(*stops)
	p.Stops = &vias
	return p, err
}

// orCleared turns null into the zero value.
func orCleared[T any](value *T, null bool) *T {
	if null {
		return new(T)
	}
	return value
}

func endOf(field string, p *client.Point) (*dispatch.End, *problem.Problem) {
	if p == nil {
		return nil, nil
	}
	return &dispatch.End{Point: pointOf(*p), Place: placeOf(*p)}, input.CheckPoint(field, *p)
}

// versionsIn reads an If-Match header. It gives nil if any version will do.
func versionsIn(header string) (versions []int64, _ error) {
	if header == "" || header == "*" {
		return nil, nil
	}
	for tag := range strings.SplitSeq(header, ",") {
		version, err := strconv.ParseInt(strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`), 10, 64)
		if err != nil {
			return nil, problem.Invalid("If-Match", `must be the trip's version, such as "3"`)
		}
		versions = append(versions, version)
	}
	return versions, nil
}

func showEdits(edits []dispatch.Edited) (shown []client.Edit) {
	for _, e := range edits {
		shown = append(shown, client.Edit{Version: e.Version, Time: showTime(e.At), By: client.Party(e.By), Actor: e.Actor, Fields: e.Fields})
	}
	return shown
}
