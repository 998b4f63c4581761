package demo

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestEveryRideOfACityHasARoute(t *testing.T) {
	path := filepath.Join(t.TempDir(), "town.osm")
	if err := os.WriteFile(path, town.Plan{Centre: geo.Point{Lat: -33.9, Lng: 18.4}, Blocks: 8}.XML(), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, roads := range []string{"", path} {
		c := testkit.Must(openCity(Config{Roads: roads, Out: io.Discard}))(t)
		metric, rides := c.graph.Customize(nil), [][2]geo.Point{c.example}
		for trip := range c.requests() {
			if rides = append(rides, [2]geo.Point{trip.Pickup, trip.Dropoff}); trip.Row == 200 {
				break
			}
		}
		if roads == "" {
			for _, ends := range crossings {
				rides = append(rides, [2]geo.Point{middle, ends[1]}, [2]geo.Point{ends[1], middle})
			}
		}
		for _, ride := range rides {
			from, fromNear := c.graph.Snap(ride[0], 300)
			to, toNear := c.graph.Snap(ride[1], 300)
			if !fromNear || !toNear || !metric.Leg(from, to).Found() {
				t.Errorf("%s has no route for %v", c.name, ride)
			}
		}
	}
}
