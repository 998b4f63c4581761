package places_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/places"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/test/testkit"
)

// twoTowns has a High Street at 50° and at 51° north. Other streets cross each, 0.002° apart.
func twoTowns(t *testing.T) *road.Graph {
	var b road.Builder
	var id int64
	node := func(lat, lng float64) int64 {
		id++
		b.AddNode(id, geo.Point{Lat: lat, Lng: lng}, nil)
		return id
	}
	street := func(name string, nodes ...int64) {
		b.AddWay(nodes[0], nodes, road.Tags{{"highway", "residential"}, {"name", name}})
	}
	for town, crossing := range [][]string{{"Mill Lane", "São João Road", "Fox and Hounds Way", ""}, {"Kirk\nWynd", "Mill Lane"}} {
		lat, high := 50+float64(town), []int64{}
		for i, name := range crossing {
			lng := 10 + 0.002*float64(i)
			high = append(high, node(lat, lng))
			street(name, node(lat-0.001, lng), high[i], node(lat+0.002, lng))
		}
		street("High Street", high...)
	}
	return testkit.Must(b.Build())(t)
}

func layer(name string, all ...fence.Fence) fences.Indexed {
	return fences.Indexed{Layer: catalog.Layer{Name: name}, Index: fence.NewLayer(all)}
}

func describe(found []client.NamedPlace) string {
	var lines []string
	for _, p := range found {
		lines = append(lines, fmt.Sprintf("%s (%s%s) %.3f,%.3f", p.Name, p.Near, p.ID, p.Lat, p.Lng))
	}
	return strings.Join(lines, "; ")
}

func TestPlacesAreFoundAsACallerNamesThem(t *testing.T) {
	built := twoTowns(t)
	graph := testkit.Must(road.DecodeNamed(built.Encode(), built.EncodeNames()))(t)
	circle := []fence.Circle{{Center: geo.Point{Lat: 50.1, Lng: 10.1}, RadiusM: 900}}
	atlas := places.Atlas{Maps: roads.Maps{roads.NewMap("towns", graph, time.UTC)}, Layers: []fences.Indexed{
		layer(fences.Airports, fence.Fence{ID: "XYZ", Name: "Northfield Airport", Circles: circle}),
		layer("venues", fence.Fence{ID: "P", Name: "5th Avenue Pier", Circles: circle}),
		layer(fences.Cities, fence.Fence{ID: "7", Name: "Northfield", Circles: circle}),
	}}
	for _, c := range []struct{ text, layer, want string }{
		{"high st", "", "High Street (Kirk Wynd) 51.000,10.001; High Street (São João Road) 50.000,10.003"},
		{"High & mill", "", "High Street & Mill Lane () 51.000,10.002; High Street & Mill Lane () 50.000,10.000"},
		{"sao joao rd at high", "", "São João Road & High Street () 50.000,10.002"},
		{"kirk &", "", "Kirk Wynd & High Street () 51.000,10.000"},
		{"fox and hounds", "", "Fox and Hounds Way (High Street) 50.000,10.004"},
		{"12b kirk", "", "12b Kirk Wynd (High Street) 51.000,10.000"},
		{"5 5th av", "", "5 5th Avenue Pier (P) 50.100,10.100"},
		{"xyz", "", "Northfield Airport (XYZ) 50.100,10.100"},
		{"northfield", "", "Northfield Airport (XYZ) 50.100,10.100"},
		{"northfield", fences.Cities, "Northfield (7) 50.100,10.100"},
		{"mill & kirk", "", ""},
		{"&", "", ""},
	} {
		found := atlas.Find(client.PlaceQuery{Text: c.text, Layer: c.layer, Near: &client.Point{Lat: 51, Lng: 10}, Limit: 5})
		if len(found) == 1 && found[0].Kind == client.PlaceStreet { // either half of a short street is its middle
			found[0].Lat = math.Round(found[0].Lat)
		}
		if got := describe(found); got != c.want {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
	if got := describe(atlas.At(geo.Point{Lat: 50.0001, Lng: 10.0034})); got != "High Street (Fox and Hounds Way) 50.000,10.003" {
		t.Errorf("the street at a point is %s", got)
	}
	if got := atlas.At(geo.Point{Lat: 50.5, Lng: 10}); got != nil {
		t.Errorf("a field is at %v", got)
	}
}

func TestAMapStoredWithoutNamesHasNone(t *testing.T) {
	built := twoTowns(t)
	atlas := places.Atlas{Maps: roads.Maps{roads.NewMap("old", testkit.Must(road.DecodeNamed(built.Encode(), nil))(t), time.UTC)}}
	if found := append(atlas.Find(client.PlaceQuery{Text: "high", Limit: 5}), atlas.At(geo.Point{Lat: 50, Lng: 10})...); found != nil {
		t.Errorf("found %v", found)
	}
	if _, err := road.DecodeNamed(built.Encode(), built.EncodeNames()[:3]); err == nil {
		t.Error("names that were cut off are taken")
	}
}

func TestAFencesPlaceIsInsideIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 200 {
		// A crescent, whose centre is outside it. Every other one lies across the antimeridian.
		var outer, inner []geo.Point
		for step, turn := 0.0, random.Float64()*2*math.Pi; step < 5; step += 0.5 {
			at := func(r float64) geo.Point {
				return geo.Point{Lat: 40 + r*math.Sin(turn+step), Lng: math.Remainder(float64(i%2*180)+r*math.Cos(turn+step), 360)}
			}
			outer, inner = append(outer, at(2+random.Float64())), append([]geo.Point{at(1 + random.Float64()/2)}, inner...)
		}
		venues := layer("venues", fence.Fence{ID: "1", Name: "Arena", Polygons: []fence.Polygon{{append(outer, inner...)}}})
		p := places.Atlas{Layers: []fences.Indexed{venues}}.Find(client.PlaceQuery{Text: "arena", Limit: 1})[0]
		if venues.Index.Smallest(geo.Point{Lat: p.Lat, Lng: p.Lng}) == nil {
			t.Fatalf("%+v is outside %v", p, venues.Index.Fences())
		}
	}
}
