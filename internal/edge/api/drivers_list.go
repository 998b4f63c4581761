package api

import (
	"context"
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/positions"
)

// driversPerFilter is how many drivers one page of a filtered list looks at.
const driversPerFilter = 5000

type listDriversInput struct {
	Status   string `query:"status" enum:"offline,available,offered,on_trip,paused"`
	City     string `query:"city" doc:"The id of the city that the driver is in now."`
	Requires string `query:"requires" doc:"Tags that the driver's vehicle must have, separated by commas."`
	Cursor   string `query:"cursor" doc:"From the previous page."`
	Limit    int    `query:"limit" default:"100" minimum:"1" maximum:"500"`
}

func (s *server) addDriverListRoute() {
	add(s, rest.Route{Pattern: "GET /v1/drivers", ID: "listDrivers", Allow: rest.Desk, Tag: "Drivers",
		Class: rest.Always(admission.Query), Summary: "List drivers, in order of id"}, handler.listDrivers)
}

// listDrivers filters here, since a driver's status and city need both the record and the position.
func (h handler) listDrivers(ctx context.Context, in *listDriversInput) (*client.DriverPage, error) {
	requires, badTags := input.QueryTags("requires", in.Requires)
	after, badCursor := input.CursorID(in.Cursor)
	if err := problem.First(badTags, badCursor); err != nil {
		return nil, err
	}
	looked := in.Limit
	if in.Status != "" || in.City != "" || requires != nil {
		looked = driversPerFilter
	}
	run, err := h.Trips.Drivers(ctx, after, looked)
	if err != nil {
		return nil, err
	}
	drivers, err := h.withLocations(ctx, slices.DeleteFunc(run.Items, func(d positions.Driver) bool {
		return slices.ContainsFunc(requires, func(tag string) bool { return !slices.Contains(d.Record.Tags(), tag) })
	}))
	if err != nil {
		return nil, err
	}

	page := client.DriverPage{Cursor: input.Cursor(run.Last)}
	for _, d := range drivers {
		if d.Record == nil && d.Location == nil || in.City != "" && !h.isIn(in.City, d.Location) ||
			in.Status != "" && in.Status != string(h.driverStatus(d)) {
			continue
		}
		if len(page.Drivers) == in.Limit {
			page.Cursor = input.Cursor(page.Drivers[in.Limit-1].ID)
			break
		}
		page.Drivers = append(page.Drivers, h.showQueuedDriver(ctx, d))
	}
	return &page, nil
}

// withLocations adds what their homes have in memory to drivers with their durable records.
func (h handler) withLocations(ctx context.Context, drivers []positions.Driver) ([]positions.Driver, error) {
	ids := make([]string, len(drivers))
	for i, d := range drivers {
		ids[i] = d.ID
	}
	live := map[string]positions.Driver{}
	for _, d := range h.Tracker.Drivers(ctx, ids) {
		live[d.ID] = d
	}
	for i, stored := range drivers {
		d, answered := live[stored.ID]
		if !answered {
			return nil, fault.New(fault.Unavailable, "unavailable", "the nodes that keep driver %q did not answer in time", stored.ID)
		}
		d.Record = stored.Record
		drivers[i] = d
	}
	return drivers, nil
}

func (h handler) isIn(cityID string, at *positions.Fix) bool {
	if at == nil {
		return false
	}
	city, _ := h.Fences.CityAndShard(at.Point)
	return city == cityID
}
