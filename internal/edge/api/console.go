package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/hailring/hailring/internal/edge/console"
	"github.com/hailring/hailring/internal/ops/overview"
)

type mapInput struct {
	South float64 `query:"south" default:"-90" minimum:"-90" maximum:"90"`
	West  float64 `query:"west" default:"-180" minimum:"-180" maximum:"180"`
	North float64 `query:"north" default:"90" minimum:"-90" maximum:"90"`
	East  float64 `query:"east" default:"180" minimum:"-180" maximum:"180"`
}

func (s *server) addConsoleRoutes() {
	const tag = "Console"
	addMember(s, route{pattern: "GET /v1/console/map", id: "getMap", allow: operators, tag: tag,
		summary: "List the drivers, open trips and shards in a box"}, member.getMap)
	addMember(s, route{pattern: "GET /v1/console/activity", id: "getActivity", allow: operators, tag: tag,
		summary: "Read every node's running totals"}, member.getActivity)
	addMember(s, route{pattern: "GET /v1/console/stuck", id: "listStuckTrips", allow: operators, tag: tag,
		summary: "List the open trips that need attention"}, member.listStuckTrips)
	s.addPlain(route{pattern: "GET /{$}", allow: public}, s.serveConsole)
	s.addPlain(route{pattern: "GET /console/{file}", allow: public}, s.serveConsole)
}

func (s *server) serveConsole(w http.ResponseWriter, r *http.Request) {
	if !console.Serve(w, cmp.Or(r.PathValue("file"), console.Page), s.Cluster.Settings().TileOrigin()) {
		newProblem(http.StatusNotFound, "unknown_route", "the console has no such file; its page is at /").write(w)
	}
}

func (m member) getMap(ctx context.Context, in *mapInput) (*reply[overview.Map], error) {
	if err := firstOf(checkNumber("south", in.South), checkNumber("west", in.West), checkNumber("north", in.North), checkNumber("east", in.East)); err != nil {
		return nil, err
	}
	if in.South > in.North {
		return nil, invalid("south", "must be at most north")
	}
	if in.West > in.East {
		return nil, invalid("west", "must be at most east; ask for each side of the antimeridian by itself")
	}
	return &reply[overview.Map]{m.Overview.Map(ctx, overview.Box(*in))}, nil
}

func (m member) getActivity(ctx context.Context, _ *struct{}) (*reply[overview.Activity], error) {
	return &reply[overview.Activity]{m.Overview.Activity(ctx)}, nil
}

func (m member) listStuckTrips(ctx context.Context, _ *struct{}) (*reply[overview.StuckTrips], error) {
	return &reply[overview.StuckTrips]{m.Overview.Stuck(ctx)}, nil
}
