package road_test

import (
	"errors"
	"math"
	"strconv"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/test/testkit"
)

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
		{"way AaBbC, node B barrier=bollard locked=yes", "a" + round + "b"},
		{"way AaBbC, node B barrier=gate locked=yes", round},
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

func TestARoadCrossesTheAntimeridian(t *testing.T) {
	var b road.Builder
	for id, lng := range []float64{179.99, 179.999, -179.999, -179.99} {
		b.AddNode(int64(id), geo.Point{Lat: -16.8, Lng: lng}, nil)
	}
	b.AddWay(1, []int64{0, 1, 2, 3}, road.Tags{{"highway", "primary"}})
	g := testkit.Must(b.Build())(t)
	from, to := geo.Point{Lat: -16.8, Lng: 179.9995}, geo.Point{Lat: -16.8, Lng: -179.9995}
	r, _ := g.Customize(nil).Route(snap(t, g, from), snap(t, g, to))
	if len(r.Points) != 2 || r.Points[0] != from || r.Points[1] != to || math.Abs(r.DistanceM-geo.DistanceM(from, to)) > 0.2 {
		t.Errorf("the route is %+v", r)
	}
}

func TestAFixOffTheRoadNearACornerMayBeOnEitherStreet(t *testing.T) {
	g := sketch(t, "way AaBbCeFgEfDcA oneway=yes, way BdE")
	for from, want := range map[geo.Point]string{at(212, 6): "Bd", at(212, 0): "*bCeFgEd"} {
		if got := drive(g, snap(t, g, from), snap(t, g, nodeNamed('d'))); got != want {
			t.Errorf("from %v the route is %s, not %s", from, got, want)
		}
	}
}
