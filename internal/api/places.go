package api

import (
	"context"
	"strconv"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/ring"
)

func (s *server) addPlaceRoutes() {
	addMember(s, route{pattern: "GET /v1/locate", id: "locate", tag: "Places",
		summary: "Find a point's cells and the nodes that hold its shard"}, member.locate)
}

func (m member) locate(_ context.Context, in *PointQuery) (*reply[client.Place], error) {
	point, err := in.point()
	if err != nil {
		return nil, err
	}
	place := client.Place{Geohash: point.Geohash(), S2Cell: strconv.FormatUint(point.S2Cell(), 10)}
	place.Shard = place.Geohash[:geo.ShardChars]
	place.Partition = ring.Partition(place.Shard, m.Router.Partitions())
	for i, node := range m.Router.Ring().Replicas(place.Partition) {
		place.Replicas = append(place.Replicas, client.Replica{Key: place.Shard + "-" + strconv.Itoa(i), Node: node})
	}
	return &reply[client.Place]{place}, nil
}
