package road_test

import (
	"errors"
	"math"
	"strconv"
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

// Each map has the streets of ring, which make a long way round, and the route is from its first letter to its last.
func TestATaxiObeysTheMap(t *testing.T) {
	const (
		ring     = "way AcD DhGkHlIjF FeC, "
		straight = "AaBbC"
		round    = "AcDhGkHlIjFeC"
		back     = "CeFjIlHkGhDcA"
		ladder   = "way AaB BbC BdE DfE EgF, "
	)
	for _, c := range [][2]string{
		{"way AaBbC", straight},
		{"way AaBbC oneway=yes", straight},
		{"way AaBbC oneway=yes", back},
		{"way AaBbC oneway=-1", round},
		{"way AaBbC oneway=-1", "CbBaA"},
		{"way AaBbC oneway=reversible", round},
		{"way AaBbC oneway=reversible", back},
		{"way AaBbC oneway=-1 oneway:taxi=no", straight},
		{"way AaBbC oneway=-1 oneway:bicycle=no", round},
		{"way AaBbC motor_vehicle:backward=no", back},
		{"way AaBbC junction=roundabout", back},
		{"way AaBbC highway=motorway", back},
		{"way AaBbC highway=motorway oneway=no", "CbBaA"},
		{"way AaBbC highway=footway", round},
		{"way AaBbC highway=pedestrian", round},
		{"way AaBbC highway=busway taxi=yes", straight},
		{"way AaBbC highway=construction", round},
		{"way AaBbC access=no", round},
		{"way AaBbC access=no taxi=yes", straight},
		{"way AaBbC motor_vehicle=no psv=designated", straight},
		{"way AaBbC motorcar=yes taxi=no", round},
		{"way AaBbC access=no bus=yes", round},
		{"way AaBbC access=private", round},
		{"way AaBbC access=private", "cAaB"},
		{"way AaBbC access=private", "bCe"},
		{"way AaBbC motor_vehicle=destination", "c" + round[2:len(round)-1]},
		{"way AaBbC, node B barrier=kerb highway=crossing", straight},
		{"way AaBbC, node B barrier=gate motorcar=yes", straight},
		{"way AaBbC, node B barrier=toll_booth", straight},
		{"way AaBbC, node B barrier=gate access=private", round},
		{"way AaBbC, node B barrier=gate access=no", round},
		{"way AaBbC, node B barrier=bollard", round},
		{"way AaBbC, node B barrier=bollard taxi=yes", straight},
		{"way AaBbC, node B barrier=bollard", "a" + round + "b"},
		{"way ?AaBbC?", straight},
		{"way Aa?bC", "a" + round + "b"},
		{"way AaBbC oneway=yes", "bC" + back[1:] + "a"},

		{ladder + "turn AaB B BdE restriction=no_right_turn", "aAcDfEd"},
		{ladder + "turn AaB B BdE restriction=no_right_turn", "dBa"},
		{ladder + "turn AaB B BdE restriction=no_right_turn except=bus;taxi", "aBd"},
		{ladder + "turn AaB B BdE restriction=no_right_turn except=bicycle", "aAcDfEd"},
		{ladder + "turn AaB B BdE restriction:hgv=no_right_turn", "aBd"},
		{ladder + "turn AaB B BdE restriction:motorcar=no_right_turn", "aAcDfEd"},
		{ladder + "turn AaB B BdE restriction=no_right_turn_on_red", "aBd"},
		{ladder + "turn AaB B BbC restriction=only_straight_on", "aAcDfEd"},
		{ladder + "turn AaB B BbC restriction=only_straight_on", "aBb"},
		{ladder + "turn AaB B missing restriction=only_straight_on", "aBd"},
		{ladder + "turn AaB BdE EgF restriction=no_left_turn", "aBbCeFg"},
		{ladder + "turn AaB BdE EgF restriction=no_left_turn", "aBd"},
		{ladder + "turn AaB BdE EgF restriction=no_left_turn", "dEg"},
		{ladder + "turn AaB BdE DfE restriction=only_right_turn", "aAcDfEg"},
		{"way AaB Bd dE DfE EgF, turn AaB dE Bd EgF restriction=no_left_turn", "aAcDfEg"},
		{"way AaBbC BdE DfE EgF, turn AaBbC B BdE restriction=no_right_turn", "bBd"},
		{"way AaBbC BdE DfE EgF, turn AaBbC B BdE restriction=no_right_turn", "aAcDfEd"},
	} {
		g, want := sketch(t, ring+c[0]), []rune(c[1])
		if got := drive(g, snap(t, g, nodeNamed(want[0])), snap(t, g, nodeNamed(want[len(want)-1]))); got != c[1] {
			t.Errorf("%s: the route is %s, not %s", c[0], got, c[1])
		}
	}
}

func TestAnAddressSnapsToAStreetThatLeadsSomewhere(t *testing.T) {
	const block = "way AaBbC CeFjI IlHkG GhDcA, "
	for _, c := range []struct {
		lines string
		want  rune
	}{
		{"way Dfo", 'o'},
		{"way Dfo access=private", 'o'},
		{"way foi highway=service", 'h'},
		{"way Dfo oneway=yes", 'h'},
		{"way Dfo oneway=-1", 'h'},
		{"way DfoipjF tunnel=yes", 'h'},
		{"way DfoipjF tunnel=building_passage", 'o'},
		{"way DfoipjF bridge=viaduct", 'h'},
		{"way DfoipjF highway=motorway", 'h'},
		{"way DfoipjF highway=trunk motorroad=yes", 'h'},
		{"way DfoipjF highway= route=ferry motorcar=yes", 'h'},
	} {
		g := sketch(t, block+c.lines)
		if got := snap(t, g, at(90, -300)).Point; geo.DistanceM(got, nodeNamed(c.want)) > 11 {
			t.Errorf("%s: snapped to %v, not to %c", c.lines, got, c.want)
		}
	}
}

func TestAFarPointSnapsToNothingAndAnIslandHasNoWayOff(t *testing.T) {
	g := sketch(t, "way AaBbC GkHlI")
	if _, ok := g.Snap(at(100, 301), 300); ok || g.Covers(at(100, 301), 300) || !g.Covers(at(100, 299), 300) {
		t.Error("a point 301 m from a road was taken for near, or one 299 m away for far")
	}
	if got := drive(g, snap(t, g, at(100, 299)), snap(t, g, nodeNamed('k'))); got != "no way" {
		t.Errorf("the route off the island is %s", got)
	}
	if got := drive(g, snap(t, g, nodeNamed('l')), snap(t, g, nodeNamed('k'))); got != "lHk" {
		t.Errorf("the route on the other island is %s", got)
	}
}

func TestAMovingCarKeepsItsHeading(t *testing.T) {
	g := sketch(t, "way AaB BdE EfD DcA, way BbCeFgE highway=motorway")
	for _, c := range []struct {
		from       geo.Point
		headingDeg float64
		want       string
	}{
		{nodeNamed('a'), 265, "aAc"},
		{nodeNamed('a'), 80, "aBbCeFgEfDc"},
		{nodeNamed('b'), 90, "bCeFgEfDc"},
		{at(12, -8), 180, "*c"},
	} {
		from, _ := g.SnapMoving(c.from, c.headingDeg, 300)
		if got := drive(g, from, snap(t, g, nodeNamed('c'))); got != c.want {
			t.Errorf("heading %v from %v, the route is %s, not %s", c.headingDeg, c.from, got, c.want)
		}
	}
}

func TestSpeedsAreReadAsPeopleTagThem(t *testing.T) {
	kmh := func(maxspeed string) float64 {
		g := sketch(t, "way AaBbC highway=primary maxspeed="+maxspeed)
		return g.LengthM(0) / float64(g.DefaultMs(0)) * 3600
	}
	for tagged, limit := range map[string]float64{
		"25~mph": 40.2, "25mph": 40.2, "30~km/h": 30, "PT:urban": 50, "RO:rural": 90, "DE:zone30": 30, "DE:zone:20": 20, "50;30": 30, "60|40": 40,
		"walk": 7, "none": 50, "signals": 50, "": 50, "0": 50, "-30": 50, "NaN": 50, "5000": 100,
	} {
		if got := kmh(tagged); math.Abs(got-kmh(strconv.FormatFloat(limit, 'f', 1, 64))) > 0.1 || got > limit || got < limit/2 {
			t.Errorf("maxspeed=%s gives %.1f km/h, for a limit of %v", tagged, got, limit)
		}
	}
}

func TestATurnAcrossTrafficCostsMostOnEitherSideOfTheRoad(t *testing.T) {
	for roundabout, keepsLeft := range map[string]bool{"pjIlp": true, "plIjp": false} {
		g := sketch(t, "way DfE EgF BdE EiH, way "+roundabout+" junction=roundabout")
		ms := func(to rune) int64 {
			return g.Customize(nil).Leg(snap(t, g, nodeNamed('f')), snap(t, g, nodeNamed(to))).TimeMs
		}
		if left, ahead, right := ms('d'), ms('g'), ms('i'); ahead >= min(left, right) || (left < right) != keepsLeft {
			t.Errorf("keeping left %v: left takes %d ms, ahead %d and right %d", keepsLeft, left, ahead, right)
		}
	}
}

func TestAMapWithNoRoadOrATangledOneIsRefused(t *testing.T) {
	var b road.Builder
	b.AddNode(0, at(0, 0), nil)
	b.AddWay(1, []int64{0, 1000}, road.Tags{{"highway", "primary"}})
	if _, err := b.Build(); !errors.Is(err, road.ErrNoRoads) {
		t.Errorf("a way with one node gave %v", err)
	}
	for id := range int64(65) {
		b.AddNode(id+1, at(100, float64(id)), nil)
		b.AddWay(id+2, []int64{0, id + 1}, road.Tags{{"highway", "primary"}})
	}
	if _, err := b.Build(); !errors.Is(err, road.ErrTooLarge) {
		t.Errorf("65 roads at one node gave %v", err)
	}
}

func TestStreetsAreThoseInABoxDownToAClass(t *testing.T) {
	g := sketch(t, "way AaB, way BbC highway=primary oneway=-1, way GkH highway=primary")
	var got []road.Street
	for s := range g.Streets(road.Box{Min: at(0, -50), Max: at(400, 50)}, road.Tertiary) {
		got = append(got, s)
	}
	if len(got) != 1 || got[0].Class != road.Primary || !got[0].OneWay || len(got[0].Points) != 3 || got[0].Points[0] != nodeNamed('C') {
		t.Errorf("the streets are %+v", got)
	}
	if s := g.Summary(); s.Junctions != 5 || s.Edges != 5 || math.Round(s.LengthM) != 600 || s.Bounds != (road.Box{Min: at(0, -400), Max: at(400, 0)}) {
		t.Errorf("the summary is %+v", s)
	}
}
