package roads

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/base/textmatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
)

// Map is one version of a street map, with its speeds. It never changes.
type Map struct {
	Name string
	// Blob holds the map, and Speeds what has been learnt on it. Either is zero if there is none.
	Blob, Speeds catalog.Blob
	// Zone sets the hours of the week.
	Zone    *time.Location
	Graph   *road.Graph
	Summary road.Summary
	// Names are the Graph's street names, ready to be searched.
	Names []textmatch.Folded

	speeds
}

// stored is the content of a map's blob.
type stored struct {
	Zone  string `cbor:"1,keyasint"`
	Graph []byte `cbor:"2,keyasint"`
	// Names are missing from a map that was loaded before cluster version 3.
	Names []byte `cbor:"3,keyasint,omitempty"`
}

// NewMap makes a map that has the default speeds.
func NewMap(name string, graph *road.Graph, zone *time.Location) *Map {
	m, _ := (&Map{Name: name, Zone: zone, Graph: graph, Summary: graph.Summary(), Names: foldedNames(graph)}).withSpeeds(nil) // nothing is decoded
	return m
}

// decode gives a map that has no speeds yet.
func decode(name string, data []byte) (*Map, error) {
	content, err := wire.Unmarshal[stored](data)
	if err != nil {
		return nil, err
	}
	m := &Map{Name: name}
	if m.Zone, err = time.LoadLocation(content.Zone); err != nil {
		return nil, err
	}
	if m.Graph, err = road.DecodeNamed(content.Graph, content.Names); err != nil {
		return nil, err
	}
	m.Summary, m.Names = m.Graph.Summary(), foldedNames(m.Graph)
	return m, nil
}

func foldedNames(graph *road.Graph) (folded []textmatch.Folded) {
	for _, name := range graph.Names() {
		folded = append(folded, textmatch.Fold(name))
	}
	return folded
}

// area is in square degrees of latitude.
func (m *Map) area() float64 {
	low, high := m.Summary.Bounds.Min, m.Summary.Bounds.Max
	return (high.Lat - low.Lat) * (high.Lng - low.Lng) * math.Cos((high.Lat+low.Lat)/2*math.Pi/180)
}

// Maps are in the order in which they are tried: smallest first, since the map of
// a city is likely to be more exact than that of its region. Do not change the slice.
type Maps []*Map

// Covering is the first map with a road near a point, or nil.
func (maps Maps) Covering(p geo.Point, withinM float64) *Map {
	return maps.first(func(m *Map) bool { return m.Graph.Covers(p, withinM) })
}

// Revision changes whenever a map or its speeds do.
func (maps Maps) Revision() (revision uint64) {
	for _, m := range maps {
		revision = (revision*31+m.Blob.Version)*31 + m.Speeds.Version
	}
	return revision
}

func (maps Maps) named(name string) *Map {
	return maps.first(func(m *Map) bool { return m.Name == name })
}

func (maps Maps) first(wanted func(*Map) bool) *Map {
	if i := slices.IndexFunc(maps, wanted); i >= 0 {
		return maps[i]
	}
	return nil
}

// with gives a copy that has m in place of the map with its name.
func (maps Maps) with(m *Map) Maps {
	maps = append(slices.DeleteFunc(slices.Clone(maps), func(old *Map) bool { return old.Name == m.Name }), m)
	slices.SortFunc(maps, func(a, b *Map) int { return cmp.Or(cmp.Compare(a.area(), b.area()), strings.Compare(a.Name, b.Name)) })
	return maps
}
