package api

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/goccy/go-json/jsontext"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/places"
)

type placesInput struct {
	Text  string `query:"q" maxLength:"200" doc:"A street, two streets joined by &, or a fence's name or id. Without it, the reply is the street at near."`
	Near  string `query:"near" example:"40.758,-73.9855" doc:"A latitude and a longitude. Nearer places come first."`
	Layer string `query:"layer" doc:"Only the fences of this layer. Cities are found in no other way."`
	Limit int    `query:"limit" default:"10" minimum:"1" maximum:"50"`
}

type arrivalsInput struct {
	PointQuery
	Seats    int    `query:"seats" default:"1" minimum:"1" maximum:"100"`
	Requires string `query:"requires" doc:"Tags that the vehicle must have, separated by commas."`
}

type sampleFareInput struct {
	Body    client.FareSample
	RawBody []byte
}

// addDeskRoutes adds what a person who takes bookings asks, and that changes nothing.
func (s *server) addDeskRoutes() {
	query := rest.Always(admission.Query)
	add(s, rest.Route{Pattern: "GET /v1/places", ID: "findPlaces", Allow: rest.Desk, Tag: "Places", Class: query,
		Summary: "Find streets, corners and fences by name, or the street at a point"}, handler.findPlaces)
	add(s, rest.Route{Pattern: "GET /v1/arrivals", ID: "listArrivals", Allow: rest.Desk, Tag: "Drivers", Class: query,
		Summary: "List the drivers who could soonest reach a pickup"}, handler.listArrivals)
	add(s, rest.Route{Pattern: "GET /v1/trips/{id}/arrivals", ID: "listTripArrivals", Allow: rest.Desk, Tag: "Trips", Class: query,
		Summary: "List the other drivers who could take a trip, soonest first"}, handler.listTripArrivals)
	add(s, rest.Route{Pattern: "POST /v1/fares/sample", ID: "sampleFare", Allow: rest.Desk, Tag: "Fares", Class: query,
		Summary: "Price a drive under a tariff that need not be in force"}, handler.sampleFare)
}

func (h handler) findPlaces(ctx context.Context, in *placesInput) (*client.PlaceList, error) {
	near, err := parseNear(in.Near)
	if err = cmp.Or(err, h.Pricing.AwaitLoaded(ctx)); err != nil {
		return nil, err
	}
	var list client.PlaceList
	atlas := places.Atlas{Maps: h.Roads.Maps(), Layers: h.Fences.List()}
	switch {
	case in.Text != "":
		list.Places = atlas.Find(client.PlaceQuery{Text: in.Text, Near: near, Layer: in.Layer, Limit: in.Limit})
	case near != nil:
		list.Places = atlas.At(pointOf(*near))
	default:
		return nil, problem.Invalid("q", problem.IsRequired+" without near")
	}
	if len(atlas.Maps) > 0 {
		list.Attribution = road.Credit
	}
	return &list, nil
}

func parseNear(text string) (*client.Point, error) {
	if text == "" {
		return nil, nil
	}
	first, second, _ := strings.Cut(text, ",")
	lat, badLat := strconv.ParseFloat(strings.TrimSpace(first), 64)
	lng, badLng := strconv.ParseFloat(strings.TrimSpace(second), 64)
	if badLat != nil || badLng != nil || !(geo.Point{Lat: lat, Lng: lng}).Valid() {
		return nil, problem.Invalid("near", "must be a latitude and a longitude, such as 40.758,-73.9855")
	}
	return &client.Point{Lat: lat, Lng: lng}, nil
}

func (h handler) listArrivals(ctx context.Context, in *arrivalsInput) (*client.Arrivals, error) {
	pickup, err := in.point()
	requires, badTags := input.QueryTags("requires", in.Requires)
	if err = cmp.Or(err, problem.First(badTags), h.Regions.CheckPoint(pickup), h.Roads.AwaitLoaded(ctx)); err != nil {
		return nil, err
	}
	arrivals, err := h.Overview.Arrivals(ctx, dispatch.Trip{
		Request:   dispatch.Request{Kind: dispatch.Ride, Pickup: pickup, Dropoff: pickup, Seats: in.Seats, Requires: requires},
		CreatedAt: h.Pricing.Host.Now().UnixMilli(),
	})
	return &arrivals, err
}

func (h handler) listTripArrivals(ctx context.Context, in *tripInput) (*client.Arrivals, error) {
	t, err := h.Trips.Record(ctx, in.ID)
	if err = cmp.Or(err, h.Roads.AwaitLoaded(ctx)); err != nil {
		return nil, err
	}
	if t.Status == dispatch.InProgress || t.Status.Finished() {
		return &client.Arrivals{}, nil
	}
	arrivals, err := h.Overview.Arrivals(ctx, *t)
	return &arrivals, err
}

func (h handler) sampleFare(_ context.Context, in *sampleFareInput) (*client.Fare, error) {
	var given struct {
		Tariff jsontext.Value `json:"tariff"`
	}
	if err := input.DecodeJSON(in.RawBody, &given); err != nil {
		return nil, problem.Malformed(problem.Sentence("", err.Error()))
	}
	b := in.Body
	tariff, err := readTariff(b.Tariff)
	if err = cmp.Or(checkRatesGiven(b.Tariff, given.Tariff), err, problem.First(input.CheckTags("requires", b.Requires))); err != nil {
		return nil, err
	}
	terms, err := h.Pricing.TermsUnder(tariff, fare.Journey{
		Kind: string(cmp.Or(b.Kind, client.KindRide)), Pooled: b.Kind == client.KindPool, Cash: true,
		Seats: max(b.Seats, 1), Tags: b.Requires, DistanceM: b.DistanceM, DurationS: b.DurationS,
	}, cmp.Or(b.PickupAt, h.Pricing.Host.Now()))
	if err != nil {
		return nil, err
	}
	return h.ownFare(showFare(terms.Quote())), nil
}
