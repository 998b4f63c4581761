package api

import (
	"context"
	"strconv"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/ring"
)

func (s *server) addPlaceRoutes() {
	addMember(s, route{pattern: "GET /v1/locate", id: "locate", allow: staff, tag: "Places",
		summary: "Find a point's cells, city and zones, and the nodes that hold its shard"}, member.locate)
}

func (m member) locate(ctx context.Context, in *PointQuery) (*reply[client.Place], error) {
	point, err := in.point()
	if err != nil {
		return nil, err
	}
	if err := m.Layers.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	at := m.Layers.Locate(point)
	place := client.Place{Geohash: point.Geohash(), S2Cell: strconv.FormatUint(point.S2Cell(), 10), Shard: at.Shard}
	if at.City != nil {
		place.City = &client.City{ID: at.City.ID, Name: at.City.Name}
	}
	for _, zone := range at.Zones {
		place.Zones = append(place.Zones, client.Zone{Layer: zone.Layer, ID: zone.ID, Name: zone.Name})
	}
	place.Partition = ring.Partition(place.Shard, m.Router.Partitions())
	for i, node := range m.Router.Ring().Replicas(place.Partition) {
		place.Replicas = append(place.Replicas, client.Replica{Key: place.Shard + "-" + strconv.Itoa(i), Node: node})
	}
	return &reply[client.Place]{place}, nil
}

// showTripInCity adds the city that a trip was booked in. Only its id is stored, so
// a city that has since been removed has no name.
func (m member) showTripInCity(view trips.View) client.Trip {
	trip := showTrip(view)
	if view.City != "" {
		trip.City = &client.City{ID: view.City}
		if city := m.Layers.Layer(fences.Cities).ByID(view.City); city != nil {
			trip.City.Name = city.Name
		}
	}
	return trip
}
