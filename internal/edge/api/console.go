package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/edge/console"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/ops/overview"
)

type mapInput struct {
	South float64 `query:"south" default:"-90" minimum:"-90" maximum:"90"`
	West  float64 `query:"west" default:"-180" minimum:"-180" maximum:"180"`
	North float64 `query:"north" default:"90" minimum:"-90" maximum:"90"`
	East  float64 `query:"east" default:"180" minimum:"-180" maximum:"180"`
}

type findPeopleInput struct {
	Text string `query:"q" required:"true" maxLength:"128" doc:"The beginnings of the words of a name or an id, or the end of a phone number."`
}

func (s *server) addConsoleRoutes() {
	const tag = "Console"
	add(s, rest.Route{Pattern: "GET /v1/console/map", ID: "getMap", Allow: rest.Console, Tag: tag,
		Summary: "List the drivers, open trips and shards in a box"}, handler.getMap)
	add(s, rest.Route{Pattern: "GET /v1/console/streets", ID: "getStreets", Allow: rest.Console, Tag: tag,
		Summary: "List the streets in a box"}, handler.getStreets)
	add(s, rest.Route{Pattern: "GET /v1/console/activity", ID: "getActivity", Allow: rest.Console, Tag: tag,
		Summary: "Read every node's running totals"}, handler.getActivity)
	add(s, rest.Route{Pattern: "GET /v1/console/stuck", ID: "listStuckTrips", Allow: rest.Console, Tag: tag,
		Summary: "List the open trips that need attention"}, handler.listStuckTrips)
	add(s, rest.Route{Pattern: "GET /v1/console/upcoming", ID: "listUpcomingTrips", Allow: rest.Console, Tag: tag,
		Summary: "List the advance bookings, with those at risk first"}, handler.listUpcomingTrips)
	add(s, rest.Route{Pattern: "GET /v1/console/people", ID: "findPeople", Allow: rest.Console, Tag: tag,
		Class: rest.Always(admission.Query), Summary: "Find riders and drivers by id, name or phone"}, handler.findPeople)
	s.AddPlain(rest.Route{Pattern: "GET /{$}", Allow: rest.Public}, s.serveConsole)
	s.AddPlain(rest.Route{Pattern: "GET /console/{file...}", Allow: rest.Public}, s.serveConsole)
}

func (s *server) serveConsole(w http.ResponseWriter, r *http.Request) {
	if !console.Serve(w, cmp.Or(r.PathValue("file"), console.Page), s.Cluster.Settings().TileOrigin()) {
		rest.Refuse(w, problem.New(http.StatusNotFound, "unknown_route", "the console has no such file; its page is at /"))
	}
}

func (in *mapInput) check() error {
	if err := problem.First(input.CheckNumber("south", in.South), input.CheckNumber("west", in.West), input.CheckNumber("north", in.North), input.CheckNumber("east", in.East)); err != nil {
		return err
	}
	if in.South > in.North {
		return problem.Invalid("south", "must be at most north")
	}
	if in.West > in.East {
		return problem.Invalid("west", "must be at most east; ask for each side of the antimeridian by itself")
	}
	return nil
}

func (h handler) getMap(ctx context.Context, in *mapInput) (*overview.Map, error) {
	if err := in.check(); err != nil {
		return nil, err
	}
	return new(h.Overview.Map(ctx, overview.Box(*in))), nil
}

func (h handler) getStreets(ctx context.Context, in *mapInput) (*overview.Streets, error) {
	if err := cmp.Or(in.check(), h.Roads.AwaitLoaded(ctx)); err != nil {
		return nil, err
	}
	return new(overview.StreetsIn(h.Roads.Maps(), overview.Box(*in))), nil
}

func (h handler) getActivity(ctx context.Context, _ *struct{}) (*overview.Activity, error) {
	return new(h.Overview.Activity(ctx)), nil
}

func (h handler) listStuckTrips(ctx context.Context, _ *struct{}) (*client.StuckTrips, error) {
	return new(h.Overview.Stuck(ctx)), nil
}

func (h handler) listUpcomingTrips(ctx context.Context, _ *struct{}) (*client.UpcomingTrips, error) {
	return new(h.Overview.Upcoming(ctx)), nil
}

func (h handler) findPeople(ctx context.Context, in *findPeopleInput) (*client.PeopleFound, error) {
	return new(h.Overview.People(ctx, in.Text)), nil
}
