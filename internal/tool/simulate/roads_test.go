package simulate_test

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/tool/simulate"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

// commuteTown has streets under all of commute's trips.
func commuteTown() *roads.Map {
	return roads.NewMap("town", town.Plan{Centre: geo.Point{Lat: 52.515, Lng: 13.41}, Blocks: 22}.Graph(), time.UTC)
}

// townCommute is commute, shrunk to fit the town.
func townCommute(trips int, meanGap time.Duration) *tripfile.File {
	file := commute(trips, meanGap)
	for i := range file.Trips {
		t := &file.Trips[i]
		t.Pickup.Lat, t.Dropoff.Lat = 52.506+(t.Pickup.Lat-52.5)*0.9, 52.506+(t.Dropoff.Lat-52.5)*0.45
	}
	return file
}

func TestACarOnRoadsDrivesEachRoute(t *testing.T) {
	file, config := townCommute(12, 0), fleet(1, match.NearestFirst, false)
	for i := range file.Trips {
		file.Trips[i].At = time.Duration(i) * time.Hour
	}
	file.Trips[11].Dropoff.Lat += 0.1
	config.Roads, config.MaxWait = commuteTown(), time.Hour
	result, router := run(t, file, config), roads.Maps{config.Roads}.Router(300, time.Time{})
	car, totalM := file.Starts(1)[0], 0.0
	drive := func(to geo.Point) int64 {
		route := router.Route(roads.Origin{Point: car}, to)
		if route.Routing != geo.ByRoad {
			route.DistanceM = geo.DistanceM(car, to)
			route.TimeMs = int64(math.Ceil(route.DistanceM * 200))
		}
		car, totalM = to, totalM+route.DistanceM
		return route.TimeMs
	}
	for i, ride := range result.Rides {
		waitMs, rideMs := drive(file.Trips[i].Pickup), drive(file.Trips[i].Dropoff)
		if ride.PickupMs != ride.RequestedMs+waitMs || ride.DropoffMs != ride.PickupMs+rideMs {
			t.Errorf("ride %d is %+v, and its routes take %d and %d ms", i, ride, waitMs, rideMs)
		}
	}
	if s := result.Summary; math.Abs(s.TotalKm-totalM/1000) > 0.005 || s.OffRoads != 1 {
		t.Errorf("the routes add up to %.0f m, with one off the map, and the summary is %+v", totalM, s)
	}
}

func TestMatchingByRoadKeepsItsDeadlinesAndShortensWaits(t *testing.T) {
	file, config := townCommute(120, 20*time.Second), fleet(25, match.Batch, false)
	config.Roads, config.MatchInterval = commuteTown(), 10*time.Second
	byRoad := run(t, file, config).Summary
	config.IgnoreRoads = true
	byCircle := run(t, file, config).Summary
	if byRoad.Late > 0 || byRoad.MaxDetour > 0 || byRoad.MeanWaitS >= byCircle.MeanWaitS || byRoad.Completed < byCircle.Completed-byCircle.Late {
		t.Errorf("by road:\n%v\nby great circle:\n%v", byRoad, byCircle)
	}
}

func TestAMapOfAnotherPlaceIsRefused(t *testing.T) {
	config := fleet(1, match.Batch, false)
	config.Roads = roads.NewMap("town", town.Plan{Blocks: 2}.Graph(), time.UTC)
	if _, err := simulate.Run(t.Context(), commute(3, 0), config, io.Discard); err == nil || !strings.Contains(err.Error(), "no road within 300 m of any pickup") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkManhattanWait drives the trips with both ends within 150 m of a road, matched by road and by great circle.
func BenchmarkManhattanWait(b *testing.B) {
	graph, err := osmfile.Open(testkit.RealData(b, "roads/manhattan.osm.pbf"), nil)
	if err != nil {
		b.Fatal(err)
	}
	for _, day := range []struct {
		name    string
		drivers int
		maxWait time.Duration
	}{{"2015-01-15", 150, time.Hour}, {"2015-01-15", 150, 8 * time.Minute}, {"2016-03-10", 2000, 8 * time.Minute}} {
		file, err := tripfile.Load(testkit.RealData(b, "trips/nyc_yellow_"+day.name+".csv"), tripfile.Options{})
		if err != nil {
			b.Fatal(err)
		}
		file.Trips = slices.DeleteFunc(file.Trips, func(t tripfile.Trip) bool { return !graph.Covers(t.Pickup, 150) || !graph.Covers(t.Dropoff, 150) })
		for i, by := range []string{"road", "great-circle"} {
			b.Run(fmt.Sprintf("%s/%v/%s", day.name, day.maxWait, by), func(b *testing.B) {
				config := fleet(day.drivers, match.Batch, false)
				config.Roads, config.IgnoreRoads, config.MaxWait = roads.NewMap("manhattan", graph, time.UTC), i == 1, day.maxWait
				for b.Loop() {
					result, err := simulate.Run(b.Context(), file, config, io.Discard)
					if err != nil {
						b.Fatal(err)
					}
					b.ReportMetric(result.Summary.MeanWaitS, "wait-s")
					b.ReportMetric(float64(result.Summary.Requested), "requested")
					b.ReportMetric(float64(result.Summary.Completed), "served")
					b.ReportMetric(float64(result.Summary.Late), "late")
				}
			})
		}
	}
}
