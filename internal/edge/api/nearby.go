package api

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/positions"
)

type nearbyInput struct {
	PointQuery
	RadiusM  float64 `query:"radius_m" default:"3000" minimum:"0" maximum:"50000"`
	Limit    int     `query:"limit" default:"10" minimum:"1" maximum:"1000"`
	Requires string  `query:"requires" doc:"Tags that the vehicle must have, separated by commas. Not for a rider."`
}

// These repeat the tags of nearbyInput.
const (
	defaultRadiusM     = 3000
	maxRadiusM         = 50_000
	defaultNearbyLimit = 10
	maxNearbyLimit     = 1000
)

const nearbyPattern = "GET /v1/nearby"

var errRiderRequires = problem.Forbidden("a rider's token cannot use requires, which could single out a car; a backend's can")

func (s *server) addNearbyRoute() {
	add(s, rest.Route{Pattern: nearbyPattern, ID: "nearby", Allow: rest.Riders, Tag: "Drivers",
		Class: rest.Always(admission.Query), Summary: "Find the nearest available drivers; a rider gets up to five, at coarse positions"}, handler.nearby)
}

func (h handler) nearby(ctx context.Context, in *nearbyInput) (*client.Nearby, error) {
	center, err := in.point()
	if err != nil {
		return nil, err
	}
	requires, badTags := input.QueryTags("requires", in.Requires)
	if err := problem.First(input.CheckNumber("radius_m", in.RadiusM), badTags); err != nil {
		return nil, err
	}
	query := positions.Query{Center: center, RadiusM: in.RadiusM, Limit: in.Limit, Requires: requires}
	if !h.caller.Role.Staff() {
		if requires != nil {
			return nil, errRiderRequires
		}
		shown, err := h.server.coarse.Nearby(ctx, h.Regions.Nearby, query, time.Now())
		return &shown, cmp.Or(err, h.Tracker.CheckClock(), h.nameMissing(&shown, query))
	}
	answer, err := h.Regions.Nearby(ctx, query)
	if err != nil {
		return nil, err
	}
	shown := client.Nearby{Drivers: make([]client.Neighbor, len(answer.Drivers)), Partial: answer.Partial}
	for i, d := range answer.Drivers {
		shown.Drivers[i] = client.Neighbor{ID: d.ID, Point: showPoint(d.Point), DistanceM: d.DistanceM, Time: showTime(d.TimeMs)}
	}
	return &shown, h.nameMissing(&shown, query)
}

// nameMissing says which regions a partial answer lacks, and fails if the point's own is one.
func (h handler) nameMissing(shown *client.Nearby, q positions.Query) (err error) {
	if shown.Partial {
		shown.UnreachableRegions, err = h.Regions.Missing(q.Center, q.RadiusM)
	}
	return err
}

// readNearbyQuery parses a query for package express, if it gives each parameter at most once, within its bounds.
func readNearbyQuery(query string) (in nearbyInput, ok bool) {
	var lat, lng, radius, limit string
	for pair := range strings.SplitSeq(query, "&") {
		name, escaped, _ := strings.Cut(pair, "=")
		var field *string
		switch name {
		case "lat":
			field = &lat
		case "lng":
			field = &lng
		case "radius_m":
			field = &radius
		case "limit":
			field = &limit
		case "requires":
			field = &in.Requires
		}
		value, err := url.QueryUnescape(escaped)
		if field == nil || *field != "" || value == "" || err != nil {
			return in, false
		}
		*field = value
	}

	ok, in.RadiusM, in.Limit = true, defaultRadiusM, defaultNearbyLimit
	within := func(text string, least, most float64) float64 {
		value, err := strconv.ParseFloat(text, 64)
		ok = ok && err == nil && value >= least && value <= most
		return value
	}
	in.Lat, in.Lng = within(lat, -90, 90), within(lng, -180, 180)
	if radius != "" {
		in.RadiusM = within(radius, 0, maxRadiusM)
	}
	if limit != "" {
		in.Limit, _ = strconv.Atoi(limit) // an error gives a number that is out of bounds
	}
	return in, ok && in.Limit >= 1 && in.Limit <= maxNearbyLimit
}
