package tripfile

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

// DefaultZoneProperty is where New York's file of taxi zones has their ids.
const DefaultZoneProperty = "LocationID"

const (
	maxDraws = 100_000 // for one point
)

// Zones say how to place the ends of trips that a file gives only as zone ids.
type Zones struct {
	Path     string // of a GeoJSON file; empty for none
	Property string // that holds a zone's id
	Seed     uint64
}

// zoneMap draws points evenly from zones.
type zoneMap struct {
	seed  uint64
	index *fence.Layer // of single parts
	parts map[string][]part
}

// part is one polygon or circle of a zone.
type part struct {
	shape   *fence.Fence
	bounds  bounds
	running float64 // the area of the zone's bounds, up to and with these
}

// bounds may reach past the antimeridian.
type bounds struct{ south, west, north, east float64 }

// load returns nil if no file is named.
func (z Zones) load() (*zoneMap, error) {
	if z.Path == "" {
		return nil, nil
	}
	file, err := os.Open(z.Path)
	if err != nil {
		return nil, fmt.Errorf("--zones: %w", err)
	}
	defer file.Close()
	zones, _, err := fencefile.Read(file, fencefile.Options{IDProperty: cmp.Or(z.Property, DefaultZoneProperty)})
	if err != nil {
		return nil, fmt.Errorf("--zones %s: %s", z.Path, strings.ReplaceAll(err.Error(), "id_property", "--zone-property"))
	}
	var shapes []fence.Fence
	for _, zone := range zones {
		for polygon := range slices.Chunk(zone.Polygons, 1) {
			shapes = append(shapes, fence.Fence{ID: zoneKey(zone.ID), Polygons: polygon})
		}
		for circle := range slices.Chunk(zone.Circles, 1) {
			shapes = append(shapes, fence.Fence{ID: zoneKey(zone.ID), Circles: circle})
		}
	}
	m := &zoneMap{seed: z.Seed, index: fence.NewLayer(shapes), parts: map[string][]part{}}
	for i, shape := range shapes {
		b, parts := boundsOf(shape), m.parts[shape.ID]
		running := (b.north - b.south) * (b.east - b.west)
		if parts != nil {
			running += parts[len(parts)-1].running
		}
		m.parts[shape.ID] = append(parts, part{&shapes[i], b, running})
	}
	return m, nil
}

// zoneKey gives a number one spelling, since tools turn 7 into 7.0 or 007.
func zoneKey(id string) string {
	if number, ok := parseNumber(id); ok && math.Abs(number) < 1<<53 && !strings.ContainsAny(id, "eE") {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return id
}

func boundsOf(shape fence.Fence) bounds {
	if shape.Circles != nil {
		center, height := shape.Circles[0].Center, shape.Circles[0].RadiusM/geo.MetresPerDegree
		width := min(height/math.Cos(min(math.Abs(center.Lat)+height, 90)*math.Pi/180), 180)
		return bounds{center.Lat - height, center.Lng - width, center.Lat + height, center.Lng + width}
	}
	outer := shape.Polygons[0][0]
	b := bounds{outer[0].Lat, outer[0].Lng, outer[0].Lat, outer[0].Lng}
	for _, p := range outer {
		lng := outer[0].Lng + math.Remainder(p.Lng-outer[0].Lng, 360)
		b = bounds{min(b.south, p.Lat), min(b.west, lng), max(b.north, p.Lat), max(b.east, lng)}
	}
	return b
}

// drawPoint draws a point in a zone. Each draw has its own stream, so that a row's
// places do not depend on the rows before it.
func (m *zoneMap) drawPoint(id string, stream uint64) (geo.Point, flaw) {
	if m == nil {
		return geo.Point{}, flaw{"a zone in place of coordinates, and no --zones", id}
	}
	parts := m.parts[zoneKey(id)]
	if parts == nil {
		return geo.Point{}, flaw{"a zone that is not in --zones", id}
	}
	rng := rand.New(rand.NewPCG(m.seed, stream))
	for range maxDraws {
		pick := rng.Float64() * parts[len(parts)-1].running
		chosen := parts[sort.Search(len(parts)-1, func(i int) bool { return parts[i].running > pick })]
		b := chosen.bounds
		p := geo.Point{Lat: b.south + rng.Float64()*(b.north-b.south), Lng: math.Remainder(b.west+rng.Float64()*(b.east-b.west), 360)}
		if slices.Contains(m.index.All(p), chosen.shape) {
			return p, flaw{}
		}
	}
	return geo.Point{}, flaw{"a zone too thin to place a point in", id}
}
