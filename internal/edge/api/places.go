package api

import (
	"context"
	"strconv"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/ring"
)

// PointQuery is a point given as query parameters. huma reads only exported embedded types.
type PointQuery struct {
	Lat float64 `query:"lat" required:"true" minimum:"-90" maximum:"90" example:"40.758"`
	Lng float64 `query:"lng" required:"true" minimum:"-180" maximum:"180" example:"-73.9855"`
}

func (q PointQuery) point() (geo.Point, error) {
	return geo.Point(q), problem.First(input.CheckNumber("lat", q.Lat), input.CheckNumber("lng", q.Lng))
}

type airportInput struct {
	ID string `path:"id" doc:"The id of a fence in the airports layer."`
}

func (s *server) addPlaceRoutes() {
	add(s, rest.Route{Pattern: "GET /v1/locate", ID: "locate", Allow: rest.Desk, Tag: "Places",
		Class: rest.Always(admission.Query), Summary: "Find a point's cells, city and zones, and the nodes that hold its shard"}, handler.locate)
	add(s, rest.Route{Pattern: "GET /v1/airports/{id}/queue", ID: "getAirportQueue", Allow: rest.Desk, Tag: "Places",
		Summary: "List the drivers who wait at an airport, in order"}, handler.getAirportQueue)
}

func (h handler) locate(ctx context.Context, in *PointQuery) (*client.Place, error) {
	point, err := in.point()
	if err != nil {
		return nil, err
	}
	if err := h.Fences.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	at := h.Fences.Locate(point)
	place := client.Place{Geohash: point.Geohash(), S2Cell: strconv.FormatUint(point.S2Cell(), 10), Shard: at.Shard}
	if at.City != nil {
		place.City = &client.City{ID: at.City.ID, Name: at.City.Name}
	}
	for _, zone := range at.Zones {
		place.Zones = append(place.Zones, client.Zone{Layer: zone.Layer, ID: zone.ID, Name: zone.Name})
	}
	place.Partition = ring.Partition(place.Shard, h.Router.Partitions())
	for i, node := range h.Router.Ring().Replicas(place.Partition) {
		place.Replicas = append(place.Replicas, client.Replica{Key: place.Shard + "-" + strconv.Itoa(i), Node: node})
	}
	return &place, nil
}

func (h handler) getAirportQueue(ctx context.Context, in *airportInput) (*client.AirportQueue, error) {
	queue, err := h.Airports.Queue(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	shown := client.AirportQueue{AirportID: in.ID, Drivers: make([]client.QueuedDriver, len(queue))}
	for i, e := range queue {
		shown.Drivers[i] = client.QueuedDriver{ID: e.DriverID, Position: i + 1, EnteredAt: showTime(e.EnteredUs / 1000)}
	}
	return &shown, nil
}
