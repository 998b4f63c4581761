package road_test

import (
	"math"
	"strings"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/test/testkit"
)

// at is a point some metres east and north of the equator's origin.
func at(eastM, northM float64) geo.Point {
	const degreesPerM = 180 / math.Pi / geo.EarthRadiusM
	return geo.Point{Lat: math.Round(northM*degreesPerM*1e7) / 1e7, Lng: math.Round(eastM*degreesPerM*1e7) / 1e7}
}

// The nodes of a sketch lie 200 m apart, as below. Lower-case letters lie midway between them, and ? is outside the extract.
//
//	A a B b C
//	c   d   e
//	D f E g F
//	h   i   j
//	G k H l I
var sketchNodes = []string{"AaBbC", "cmdne", "DfEgF", "hoipj", "GkHlI"}

func nodeNamed(name rune) geo.Point {
	for row, names := range sketchNodes {
		if column := strings.IndexRune(names, name); column >= 0 {
			return at(100*float64(column), -100*float64(row))
		}
	}
	return geo.Point{Lat: math.NaN()}
}

// sketch builds a map from lines like "way AaB oneway=yes", "node a barrier=gate" and "turn AaB B BbC restriction=no_straight_on".
// Ways are residential unless they say otherwise, and ~ is a space.
func sketch(t *testing.T, lines string) *road.Graph {
	var b road.Builder
	wayID := func(name string) int64 {
		id := int64(0)
		for _, r := range name {
			id = id*131 + int64(r)
		}
		return id
	}
	nodeTags := map[rune]road.Tags{}
	for line := range strings.SplitSeq(lines, ",") {
		var names []string
		var tags road.Tags
		for _, word := range strings.Fields(line) {
			if key, value, ok := strings.Cut(word, "="); ok {
				tags = append(tags, [2]string{key, strings.ReplaceAll(value, "~", " ")})
			} else {
				names = append(names, word)
			}
		}
		switch kind, names := names[0], names[1:]; kind {
		case "node":
			nodeTags[rune(names[0][0])] = tags
		case "way":
			for _, name := range names {
				var nodes []int64
				for _, r := range name {
					nodes = append(nodes, int64(r))
				}
				b.AddWay(wayID(name), nodes, append(tags, [2]string{"highway", "residential"}))
			}
		case "turn":
			members := []road.Member{{"from", wayID(names[0]), true}, {"to", wayID(names[len(names)-1]), true}}
			for _, via := range names[1 : len(names)-1] {
				members = append(members, road.Member{Role: "via", ID: wayID(via), Way: len(via) > 1})
			}
			b.AddRelation(members, append(tags, [2]string{"type", "restriction"}))
		}
	}
	for _, name := range strings.Join(sketchNodes, "") {
		b.AddNode(int64(name), nodeNamed(name), nodeTags[name])
	}
	return testkit.Must(b.Build())(t)
}

// drive names the points of the route between two places, with * for one that is no node.
func drive(g *road.Graph, from, to road.Place) string {
	r, ok := g.Customize(nil).Route(from, to)
	if !ok {
		return "no way"
	}
	names := []rune(strings.Repeat("*", len(r.Points)))
	for i, p := range r.Points {
		for _, name := range strings.Join(sketchNodes, "") {
			if nodeNamed(name) == p {
				names[i] = name
			}
		}
	}
	return string(names)
}

func snap(t *testing.T, g *road.Graph, p geo.Point) road.Place {
	place, ok := g.Snap(p, 300)
	if !ok {
		t.Fatalf("%v is near no road", p)
	}
	return place
}
