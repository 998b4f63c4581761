package tripfile

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
	"github.com/hailring/hailring/internal/test/testkit"
)

const (
	zoneHeader = "VendorID,tpep_pickup_datetime,tpep_dropoff_datetime,PULocationID,DOLocationID,fare_amount\n"
	// Zone 7 is a square of area 3 with a hole, and an island of area 1.
	zoneShapes = `{"type":"FeatureCollection","features":[
{"id":"a","properties":{"LocationID":7},"geometry":{"type":"Polygon","coordinates":[[[1,1],[3,1],[3,3],[1,3]],[[1.5,1.5],[2.5,1.5],[2.5,2.5],[1.5,2.5]]]}},
{"id":"a","properties":{"LocationID":7},"geometry":{"type":"Polygon","coordinates":[[[5,1],[6,1],[6,2],[5,2]]]}},
{"id":"b","properties":{"LocationID":"8","radius_m":500},"geometry":{"type":"Point","coordinates":[20,60]}},
{"id":"c","properties":{"LocationID":9},"geometry":{"type":"Polygon","coordinates":[[[179.999,5],[-179.999,5],[-179.999,6],[179.999,6]]]}}]}`
)

func zoneRow(from, to string) string {
	return "2,2024-01-01 00:57:55,2024-01-01 01:17:43," + from + "," + to + ",17.7\n"
}

func writeZones(t *testing.T) Zones {
	path := filepath.Join(t.TempDir(), "zones.geojson")
	testkit.Must(0, os.WriteFile(path, []byte(zoneShapes), 0o600))(t)
	return Zones{Path: path, Seed: 1}
}

func TestZoneIDsArePlacedEvenlyInsideTheirZones(t *testing.T) {
	const count = 2000
	text, options := zoneHeader+strings.Repeat(zoneRow("7", "8"), count), Options{Zones: writeZones(t)}
	file := read(t, text, options)
	within := func(p geo.Point, west, south, side float64) bool {
		return p.Lng >= west && p.Lng <= west+side && p.Lat >= south && p.Lat <= south+side
	}
	var onIsland, nearCenter float64
	for _, trip := range file.Trips {
		fromCenterM := geo.DistanceM(trip.Dropoff, geo.Point{Lat: 60, Lng: 20})
		if within(trip.Pickup, 5, 1, 1) {
			onIsland++
		} else if !within(trip.Pickup, 1, 1, 2) || within(trip.Pickup, 1.5, 1.5, 1) || fromCenterM > 500 {
			t.Fatalf("%+v is outside its zones", trip)
		}
		if fromCenterM < 250 {
			nearCenter++
		}
	}
	if len(file.Trips) != count || math.Abs(onIsland/count-0.25) > 0.04 || math.Abs(nearCenter/count-0.25) > 0.04 {
		t.Errorf("of %d trips, %v are on the island and %v near the centre; want a quarter each", len(file.Trips), onIsland, nearCenter)
	}
	if want := (Columns{"tpep_pickup_datetime", "PULocationID", "DOLocationID"}); file.Columns != want {
		t.Errorf("read the columns %+v", file.Columns)
	}

	options.Limit = 10
	if again := read(t, text, options); !slices.Equal(again.Trips, file.Trips[:10]) {
		t.Error("the same seed gave other places")
	}
	options.Zones.Seed++
	if other := read(t, text, options); other.Trips[0] == file.Trips[0] {
		t.Error("another seed gave the same places")
	}
}

func TestZoneColumnsAsPeopleWriteThem(t *testing.T) {
	zones := writeZones(t)
	want := read(t, zoneHeader+zoneRow("7", "9"), Options{Zones: zones}).Trips
	if trip := want[0]; math.Abs(trip.Dropoff.Lng) < 179.999 || !trip.Dropoff.Valid() {
		t.Errorf("%+v is not on the antimeridian", trip)
	}
	const at = "2024-01-01 00:57:55"
	for text, options := range map[string]Options{
		zoneHeader + zoneRow("7.0", " 009"):                                                   {},
		strings.ToLower(zoneHeader) + zoneRow("7", "9"):                                       {},
		"request_time,pickup_timezone,pickup_zone,dropoff_community_area\n" + at + ",UTC,7,9": {},
		"time,PULat,PULon,DOLat,DOLon,pu_location_id,do_location_id\n" + at + ",,,0,0,7,9":    {},
		zoneRow("7", "9"):              {Columns: Columns{"2", "4", "5"}},
		zoneHeader + zoneRow("a", "c"): {Zones: Zones{Property: "id"}},
	} {
		options.Zones.Path, options.Zones.Seed = zones.Path, zones.Seed
		if got := read(t, text, options).Trips; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v, from\n%s", got, want, text)
		}
	}
	both := read(t, "time,PULat,PULon,DOLat,DOLon,PULocationID,DOLocationID\n"+at+",40.5,-73.5,,,7,9", Options{Zones: zones})
	if trip := both.Trips[0]; trip.Pickup != pickup || trip.Dropoff != want[0].Dropoff {
		t.Errorf("coordinates come before a zone, but got %+v", trip)
	}
}

func TestZoneProblemsNameTheCause(t *testing.T) {
	zones, text := writeZones(t), zoneHeader+zoneRow("7", "8")+zoneRow("264", "8")+zoneRow("7", "")
	want := []Skip{{"a zone that is not in --zones", 1, 2, "264"}, {"no zone", 1, 3, ""}}
	if file := read(t, text, Options{Zones: zones}); !reflect.DeepEqual(file.Skips, want) {
		t.Errorf("skipped %v", file.Skips)
	}
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{text, Options{}, `only a zone in "PULocationID": use --zones FILE`},
		{text, Options{Columns: Columns{Pickup: "PULocationID"}}, "or --zones FILE"},
		{text, Options{Zones: Zones{Path: zones.Path, Property: "code"}}, `--zone-property "code"; the properties are: "LocationID"`},
		{text, Options{Zones: Zones{Path: zones.Path + "x"}}, "--zones: open"},
		{clean, Options{Zones: zones}, "no column is a zone's id"},
		{"time,PULat,PULon,DOLat,DOLon,PULocationID,DOLocationID\n10:00,,,,,7,8", Options{}, "and no --zones"},
	} {
		if _, err := Read(strings.NewReader(c.text), c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestEveryPublishedZoneTakesTrips(t *testing.T) {
	path := testkit.RealData(t, "polygons/nyc_taxi_zones.geojson.gz")
	shapes, err := os.Open(path)
	testkit.Must(0, err)(t)
	defer shapes.Close()
	zones, _, err := fencefile.Read(shapes, fencefile.Options{IDProperty: DefaultZoneProperty})
	testkit.Must(0, err)(t)
	text := zoneHeader
	for _, zone := range zones {
		text += zoneRow(zone.ID, zone.ID)
	}
	file, layer := read(t, text, Options{Zones: Zones{Path: path}}), fence.NewLayer(zones)
	if len(file.Trips) != len(zones) {
		t.Fatal("skipped", file.Skips)
	}
	for i, trip := range file.Trips {
		if !slices.Contains(layer.All(trip.Pickup), &zones[i]) || !slices.Contains(layer.All(trip.Dropoff), &zones[i]) || trip.Pickup == trip.Dropoff {
			t.Errorf("%+v is not a ride within zone %s", trip, zones[i].ID)
		}
	}
}
