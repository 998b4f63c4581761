package fencefile

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
)

const (
	// overshootDeg is how far rounding in a reprojection may push a coordinate past its range.
	overshootDeg = 1e-6
	maxRadiusM   = math.Pi * geo.EarthRadiusM
)

// readShapes adds a feature's geometry to f. radius is its radius_m property.
func readShapes(f *fence.Fence, geometry, radius gjson.Result) error {
	if err := addGeometry(f, geometry, radius, 0); err != nil {
		return err
	}
	if len(f.Polygons)+len(f.Circles) == 0 {
		return errors.New("its geometry encloses no area")
	}
	return nil
}

// isEmpty reports whether a geometry has no position, which is how GIS tools
// write one that clipping has left nothing of.
func isEmpty(geometry gjson.Result) bool {
	for key, value := range geometry.ForEach {
		if strings.EqualFold(key.Str, "coordinates") || strings.EqualFold(key.Str, "geometries") {
			return value.Type == gjson.Null || value.IsArray() && !strings.ContainsAny(value.Raw, "0123456789")
		}
	}
	return geometry.Type == gjson.Null
}

func addGeometry(f *fence.Fence, geometry, radius gjson.Result, nesting int) error {
	if nesting > 0 && isEmpty(geometry) {
		return nil
	}
	kind := member(geometry, "type").Str
	addOnePolygon := func(rings gjson.Result) error { return addPolygon(f, rings) }
	addOneCircle := func(center gjson.Result) error { return addCircle(f, center, radius) }
	// Tools that repair or clip a polygon leave stray lines and points in a collection with it.
	stray := nesting > 0

	switch lower := strings.ToLower(kind); lower {
	case "polygon":
		return addOnePolygon(member(geometry, "coordinates"))
	case "multipolygon":
		return each(member(geometry, "coordinates"), "polygon", addOnePolygon)
	case "point", "multipoint":
		if stray && radius.Type == gjson.Null {
			return nil
		}
		if lower == "point" {
			return addOneCircle(member(geometry, "coordinates"))
		}
		return each(member(geometry, "coordinates"), "point", addOneCircle)
	case "linestring", "multilinestring":
		if stray {
			return nil
		}
		return fmt.Errorf("a %s encloses no area; convert it to a Polygon", kind)
	case "geometrycollection":
		if nesting == maxNesting {
			return fmt.Errorf("GeometryCollections are nested past the limit of %d", maxNesting)
		}
		return each(member(geometry, "geometries"), "geometry", func(part gjson.Result) error {
			return addGeometry(f, part, radius, nesting+1)
		})
	}
	return fmt.Errorf("the geometry's type is %s; it must be Polygon, MultiPolygon, GeometryCollection, or Point with radius_m", quoted(kind))
}

// each visits an array of things, and says in an error which one failed.
func each(array gjson.Result, thing string, visit func(gjson.Result) error) error {
	if !array.IsArray() {
		return fmt.Errorf("expected an array with each %s, found %s; check the coordinates' nesting against the geometry's type", thing, shown(array))
	}
	i := 0
	for _, element := range array.ForEach {
		if err := visit(element); err != nil {
			return fmt.Errorf("%s %d: %w", thing, i, err)
		}
		i++
	}
	return nil
}

func addCircle(f *fence.Fence, position, radius gjson.Result) error {
	center, err := readPosition(position)
	if err != nil {
		return err
	}
	if radius.Type == gjson.Null {
		return errors.New("a Point needs a radius_m property to be a circle")
	}
	radiusM, err := strconv.ParseFloat(strings.TrimSpace(radius.String()), 64)
	if err != nil || !(radiusM > 0 && radiusM <= maxRadiusM) {
		return fmt.Errorf("radius_m is %s; it must be a number of metres above 0 and at most %.0f", shown(radius), math.Floor(maxRadiusM))
	}
	f.Circles = append(f.Circles, fence.Circle{Center: wrapped(center), RadiusM: radiusM})
	return nil
}

// addPolygon leaves out rings that are empty, or that rounding has collapsed to a line or a point.
func addPolygon(f *fence.Fence, rings gjson.Result) error {
	var polygon fence.Polygon
	err := each(rings, "ring", func(positions gjson.Result) error {
		ring, err := readRing(positions)
		if len(ring) >= 3 {
			polygon = append(polygon, ring)
		}
		return err
	})
	if err == nil && len(polygon) > 0 {
		f.Polygons = append(f.Polygons, polygon)
	}
	return err
}

// readRing returns a ring without repeated or closing points.
func readRing(positions gjson.Result) ([]geo.Point, error) {
	var ring []geo.Point
	err := each(positions, "position", func(position gjson.Result) error {
		p, err := readPosition(position)
		ring = append(ring, p)
		return err
	})
	if err != nil {
		return nil, err
	}
	given := len(ring)
	ring = slices.Compact(wrappedRing(ring))
	if last := len(ring) - 1; last > 0 && ring[0] == ring[last] {
		ring = ring[:last]
	}
	if len(ring) < 3 && given > 0 && given < 4 {
		return nil, fmt.Errorf("too few points: a ring needs 3 different ones, and this has %d", len(ring))
	}
	return slices.Clone(ring), nil
}

// wrappedRing brings longitudes past ±180°, as Pacific-centred maps have them,
// into range. Their long edges are divided first, to keep their way round.
func wrappedRing(ring []geo.Point) []geo.Point {
	if !slices.ContainsFunc(ring, pastAntimeridian) {
		return ring
	}
	out := make([]geo.Point, 0, len(ring))
	for i, a := range ring {
		out = append(out, wrapped(a))
		b := ring[(i+1)%len(ring)]
		if !pastAntimeridian(a) && !pastAntimeridian(b) {
			continue
		}
		steps := math.Floor(math.Abs(b.Lng-a.Lng)/179) + 1
		for step := 1.0; step < steps; step++ {
			out = append(out, wrapped(geo.Point{Lat: a.Lat + (b.Lat-a.Lat)*step/steps, Lng: a.Lng + (b.Lng-a.Lng)*step/steps}))
		}
	}
	return out
}

func pastAntimeridian(p geo.Point) bool { return math.Abs(p.Lng) > 180 }

func wrapped(p geo.Point) geo.Point {
	if pastAntimeridian(p) {
		p.Lng -= math.Copysign(360, p.Lng)
	}
	return p
}

// readPosition ignores an altitude, and allows longitudes up to ±360°.
func readPosition(position gjson.Result) (geo.Point, error) {
	var numbers [2]float64
	count := 0
	if position.IsArray() {
		for _, value := range position.ForEach {
			if count == len(numbers) || value.Type != gjson.Number {
				break
			}
			numbers[count] = value.Num
			count++
		}
	}
	p := geo.Point{Lng: snapped(numbers[0], 180), Lat: snapped(numbers[1], 90)}
	switch lng, lat := math.Abs(p.Lng), math.Abs(p.Lat); {
	case count < len(numbers):
		return p, fmt.Errorf("expected the numbers [longitude, latitude], found %s", shown(position))
	case lng > 360 || lat > 360:
		return p, fmt.Errorf("the coordinates [%.10g, %.10g] look projected (metres or feet), not longitude and latitude; export the file in WGS 84 (EPSG:4326)", p.Lng, p.Lat)
	case lat > 90 && lat <= 180 && lng <= 90:
		return p, fmt.Errorf("latitude %v is outside -90 to 90; latitude and longitude look swapped, as GeoJSON puts longitude first", p.Lat)
	case lat > 90:
		return p, fmt.Errorf("latitude %v is outside -90 to 90", p.Lat)
	}
	return p, nil
}

func snapped(deg, limit float64) float64 {
	if over := math.Abs(deg) - limit; over > 0 && over <= overshootDeg {
		return math.Copysign(limit, deg)
	}
	return deg
}

func shown(value gjson.Result) string {
	if !value.Exists() {
		return "nothing"
	}
	if value.Type == gjson.String {
		return quoted(value.Str)
	}
	return quoted(value.Raw)
}
