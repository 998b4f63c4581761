package api

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/roads"
)

// maxMatrixLegs bounds the time that one request takes.
const maxMatrixLegs = 10_000

type routeInput struct{ Body client.RouteRequest }

type matrixInput struct{ Body client.MatrixRequest }

func (s *server) addRoutingRoutes() {
	const tag = "Roads"
	query := rest.Always(admission.Query)
	add(s, rest.Route{Pattern: "POST /v1/routes", ID: "route", Allow: rest.Parties, Tag: tag, Class: query,
		Summary: "Find the quickest way by taxi"}, handler.route)
	add(s, rest.Route{Pattern: "POST /v1/routes/matrix", ID: "matrix", Allow: rest.Desk, Tag: tag, Class: query,
		Summary: "Measure the drives between many points"}, handler.matrix)
	add(s, rest.Route{Pattern: "GET /v1/trips/{id}/route", ID: "getTripRoute", Allow: rest.Parties, Tag: "Trips", Class: query,
		Summary: "Read the way from a trip's pickup, through its stops, to its drop-off"}, handler.getTripRoute)
}

func (h handler) route(ctx context.Context, in *routeInput) (*client.Route, error) {
	r := in.Body
	if err := problem.First(input.CheckPoint("from", r.From), input.CheckPoint("to", r.To)); err != nil {
		return nil, err
	}
	if err := h.Regions.CheckPoint(pointOf(r.From)); err != nil {
		return nil, err
	}
	from := roads.Origin{Point: pointOf(r.From)}
	if r.Heading != nil {
		from.HeadingDeg, from.Moving = *r.Heading, true
	}
	return h.routeReply(ctx, from, []geo.Point{pointOf(r.To)}, cmp.Or(r.DepartAt, time.Now()))
}

func (h handler) getTripRoute(ctx context.Context, in *tripInput) (*client.Route, error) {
	t, err := h.Trips.Record(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	if !h.caller.Role.Staff() && !h.isParty(t) {
		return nil, h.notOwnTrip()
	}
	if err := h.checkRide(ctx, t, false); err != nil {
		return nil, err
	}
	return h.routeReply(ctx, roads.Origin{Point: t.Pickup}, t.Waypoints()[1:], time.UnixMilli(max(t.CreatedAt, t.NotBefore())))
}

func (h handler) routeReply(ctx context.Context, from roads.Origin, through []geo.Point, depart time.Time) (*client.Route, error) {
	if err := h.Roads.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	var route roads.Route
	for _, to := range through {
		leg := h.Roads.Route(from, to, depart.Add(time.Duration(route.TimeMs)*time.Millisecond))
		if leg.Err != nil {
			return nil, leg.Err
		}
		route.Map, route.Points = leg.Map, append(route.Points, leg.Points...)
		route.DistanceM, route.TimeMs, from = route.DistanceM+leg.DistanceM, route.TimeMs+leg.TimeMs, roads.Origin{Point: to}
	}
	line := client.RouteLine{Type: "LineString", Coordinates: make([][2]float64, len(route.Points))}
	for i, p := range route.Points {
		line.Coordinates[i] = [2]float64{p.Lng, p.Lat}
	}
	distanceM, durationS := showLeg(route.Leg)
	return &client.Route{DistanceM: distanceM, DurationS: durationS, Geometry: line, Map: route.Map.Name, Attribution: road.Credit}, nil
}

func showLeg(leg road.Leg) (distanceM, durationS float64) {
	return math.Round(leg.DistanceM*10) / 10, math.Round(float64(leg.TimeMs)/100) / 10
}

func (h handler) matrix(ctx context.Context, in *matrixInput) (*client.Matrix, error) {
	r := in.Body
	if legs := len(r.From) * len(r.To); legs > maxMatrixLegs {
		return nil, problem.Invalid("from", fmt.Sprintf("and to must make at most %d pairs, not %d", maxMatrixLegs, legs))
	}
	if err := problem.First(checkPoints("from", r.From), checkPoints("to", r.To)); err != nil {
		return nil, err
	}
	if err := h.Roads.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	from, to := make([]roads.Origin, len(r.From)), make([]geo.Point, len(r.To))
	for i, p := range r.From {
		from[i].Point = pointOf(p)
	}
	for i, p := range r.To {
		to[i] = pointOf(p)
	}
	shown := make([]client.Leg, len(from)*len(to))
	for i, leg := range h.Roads.Router(cmp.Or(r.DepartAt, time.Now())).Matrix(from, to) {
		switch leg.Routing {
		case geo.NoMap:
			return nil, roads.Refusal(geo.NoMap)
		case geo.ByRoad:
			distanceM, durationS := showLeg(leg.Leg)
			shown[i] = client.Leg{DistanceM: &distanceM, DurationS: &durationS}
		default:
			shown[i].NoRoute = string(leg.Routing)
		}
	}
	return &client.Matrix{Legs: slices.Collect(slices.Chunk(shown, len(to))), Attribution: road.Credit}, nil
}

func checkPoints(field string, points []client.Point) *problem.Problem {
	if i := slices.Index(points, client.Point{}); i >= 0 {
		return input.CheckPoint(fmt.Sprintf("%s[%d]", field, i), points[i])
	}
	return nil
}

func showMeasurement(routing geo.Routing) client.Measurement {
	if routing == "" || routing == geo.ByRoad {
		return client.Measurement{MeasuredBy: string(routing)}
	}
	return client.Measurement{MeasuredBy: "great_circle", NoRoute: string(routing)}
}
