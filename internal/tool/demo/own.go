package demo

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
	"github.com/hailring/hailring/internal/tool/progress"
)

const (
	sampledRoads = 2000
	// The middle of a city is where most streets lie within downtownM, and riders stay within cityM of it.
	downtownM, cityM = 1500, 4000
)

// ownCity is the densest part of the user's map.
func ownCity(path string, out io.Writer) (*city, error) {
	graph, err := osmfile.Open(path, progress.Terminal(out))
	if err != nil {
		return nil, err
	}
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	centre, most := geo.Point{}, 0
	sample := addresses(graph, func(geo.Point) bool { return true })
	for _, p := range sample {
		near := 0
		for _, q := range sample {
			if geo.DistanceM(p, q) < downtownM {
				near++
			}
		}
		if near > most {
			centre, most = p, near
		}
	}
	places := addresses(graph, func(p geo.Point) bool { return geo.DistanceM(p, centre) < cityM })
	place := func() geo.Point { return places[rand.N(len(places))] }
	return &city{
		name: filepath.Base(path) + " (" + road.Credit + ")", file: file, graph: graph,
		ride:    func() (from, to geo.Point) { return place(), place() },
		example: [2]geo.Point{centre, place()},
	}, nil
}

// addresses are places where a car can stop, on roads picked at random among those whose middle is wanted.
func addresses(graph *road.Graph, wanted func(geo.Point) bool) (points []geo.Point) {
	for _, i := range rand.Perm(graph.Edges()) {
		if p := graph.PointAt(road.Edge(i), graph.LengthM(road.Edge(i))/2); wanted(p) {
			place, _ := graph.Snap(p, 300) // p is on a road
			if points = append(points, place.Point); len(points) == sampledRoads {
				break
			}
		}
	}
	return points
}
