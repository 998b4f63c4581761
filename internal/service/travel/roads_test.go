package travel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
	"github.com/hailring/hailring/internal/test/testkit"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func generated() roads.Maps {
	return roads.Maps{roads.NewMap("town", town.Plan{Centre: geo.Point{Lat: 41, Lng: -8}, Blocks: 24, Seed: 1}.Graph(), time.UTC)}
}

// roadside is a random point within 10 m of a road.
func roadside(r *rand.Rand, maps roads.Maps) geo.Point {
	g := maps[0].Graph
	e := road.Edge(r.IntN(g.Edges()))
	p := g.PointAt(e, r.Float64()*g.LengthM(e))
	return geo.Point{Lat: p.Lat + (r.Float64()-0.5)/8000, Lng: p.Lng + (r.Float64()-0.5)/8000}
}

// roundOf has every other car carry a rider, if the trips are pooled.
func roundOf(r *rand.Rand, maps roads.Maps, trips, cars int, kind dispatch.Kind) match.Round {
	round := match.Round{Now: noon.UnixMilli()}
	for i := range cars {
		round.Cars = append(round.Cars, match.Car{DriverID: fmt.Sprint(i), Point: roadside(r, maps), Seats: 4})
		if kind == dispatch.Pool && i%2 == 0 {
			round.Cars[i].Stops = []match.Stop{{Type: dispatch.DropoffStop, Kind: kind, Point: roadside(r, maps), Seats: 1, By: round.Now + 3000_000}}
		}
	}
	for i := range trips {
		round.Requests = append(round.Requests, match.Request{
			TripID: fmt.Sprint(i), Kind: kind, Pickup: roadside(r, maps), Dropoff: roadside(r, maps), Seats: 1, RequestedAt: round.Now,
		})
	}
	return round
}

func optionsWith(travel match.Travel) match.Options {
	options := match.DefaultOptions()
	options.Travel = travel
	return options
}

// routeMs is what a drive takes when it is routed by itself.
func routeMs(maps roads.Maps, from, to geo.Point) int64 {
	if geo.DistanceM(from, to) < AtDoorM {
		return Travel(settings.Defaults()).TimeMs(from, to)
	}
	return maps.Router(300, noon).Route(roads.Origin{Point: from}, to).TimeMs
}

func TestATripGetsTheCarThatIsSoonestByRoad(t *testing.T) {
	maps, r := generated(), rand.New(rand.NewPCG(1, 2))
	var notNearest int
	for range 40 {
		round := roundOf(r, maps, 1, 60, dispatch.Ride)
		soonestMs := int64(math.MaxInt64)
		for _, car := range round.Cars {
			soonestMs = min(soonestMs, routeMs(maps, car.Point, round.Requests[0].Pickup))
		}
		got := match.Assign(round, optionsWith(OnRoads(maps, settings.Defaults(), noon))).Assignments[0]
		if waitMs := got.PickupAt - round.Now; math.Abs(float64(waitMs-soonestMs)) > 50 {
			t.Errorf("the wait is %d ms, and could be %d", waitMs, soonestMs)
		}
		if match.Assign(round, match.DefaultOptions()).Assignments[0].Car != got.Car {
			notNearest++
		}
	}
	if notNearest == 0 {
		t.Error("the soonest car was always the nearest, so this shows nothing")
	}
}

// unprepared counts the drives that are asked for by themselves.
type unprepared struct {
	*Roads
	count int
}

func (u *unprepared) TimeMs(from, to geo.Point) int64 {
	if _, known := u.legs[[2]pointKey{keyOf(from), keyOf(to)}]; !known {
		u.count++
	}
	return u.Roads.TimeMs(from, to)
}

func TestARoundRoutesNoCandidateByItself(t *testing.T) {
	maps := generated()
	const trips, cars = 20, 200
	round, times := roundOf(rand.New(rand.NewPCG(1, 2)), maps, trips, cars, dispatch.Pool), &unprepared{Roads: OnRoads(maps, settings.Defaults(), noon)}
	round.Explain = true
	// Only each trip's own drive and each busy car's plan are.
	if result := match.Assign(round, optionsWith(times)); len(result.Assignments) != trips || times.count > trips+cars/2 {
		t.Errorf("%d assignments took %d single routes", len(result.Assignments), times.count)
	}
}

func busyDriver(id string, at, stop geo.Point) positions.Driver {
	return positions.Driver{ID: id, Location: &positions.Fix{Point: at, Heading: -1}, Record: &dispatch.Driver{ID: id}, MoveTo: &stop}
}

// timeToStop is what a heartbeat asks of the Service.
func timeToStop(s *Service, d positions.Driver, now time.Time) int64 {
	return s.Driver(d, now).Travel.TimeMs(d.Location.Point, *d.MoveTo)
}

func TestHeartbeatsAreRoutedSeldomAndStayNearTheRoute(t *testing.T) {
	maps, r := generated(), rand.New(rand.NewPCG(3, 4))
	s := New(func() roads.Maps { return maps }, settings.Defaults)
	var beats, wrong int
	for range 10 {
		stop := roadside(r, maps)
		line := maps.Router(300, noon).Route(roads.Origin{Point: roadside(r, maps)}, stop).Points
		for i := 1; i < len(line); i++ {
			for m := 0.0; m < geo.DistanceM(line[i-1], line[i]); m += 20 {
				at := geo.Toward(line[i-1], line[i], m)
				got, want := timeToStop(s, busyDriver("ann", at, stop), noon), routeMs(maps, at, stop)
				if beats++; math.Abs(float64(got-want)) > 15_000+0.15*float64(want) {
					wrong++ // as when a fix on a bridge is taken for the street below
				}
			}
		}
	}
	if routed := routesBurst - int(s.budget.TokensAt(noon)); routed == 0 || routed > beats/4 || wrong > beats/20 {
		t.Errorf("of %d heartbeats, %d were routed and %d were far from the route's time", beats, routed, wrong)
	}
}

func TestAHintIsNotSentAcrossARiverWithNoBridgeNear(t *testing.T) {
	var b road.Builder
	corners := []geo.Point{{Lat: 41, Lng: -8.02}, {Lat: 41, Lng: -7.9}, {Lat: 41.008, Lng: -7.9}, {Lat: 41.008, Lng: -8.02}}
	for i, p := range corners {
		b.AddNode(int64(i+1), p, nil)
	}
	b.AddWay(1, []int64{1, 2, 3, 4}, road.Tags{{"highway", "residential"}})
	maps := roads.Maps{roads.NewMap("banks", testkit.Must(b.Build())(t), time.UTC)}
	across, along := geo.Point{Lat: 41.008, Lng: -8}, geo.Point{Lat: 41, Lng: -8.018}
	var demand match.Demand
	for range 5 {
		demand.Observe(1, across)
		demand.Observe(1, along)
	}
	for travel, want := range map[match.Travel]geo.Point{Travel(settings.Defaults()): across, OnRoads(maps, settings.Defaults(), noon): along} {
		if hints := demand.Hints(2, []match.Car{{Point: geo.Point{Lat: 41, Lng: -8}}}, optionsWith(travel)); len(hints) != 1 || hints[0].To != want {
			t.Errorf("%T: got %v, want %v", travel, hints, want)
		}
	}
}

func porto(b *testing.B) roads.Maps {
	graph, err := osmfile.Open(testkit.RealData(b, "roads/porto.osm.pbf"), nil)
	if err != nil {
		b.Fatal(err)
	}
	return roads.Maps{roads.NewMap("porto", graph, time.UTC)}
}

// BenchmarkRoundOnPorto has 1,000 trips and 10,000 drivers anywhere on the map. Only "again" starts with a matrix.
func BenchmarkRoundOnPorto(b *testing.B) {
	maps, values := porto(b), settings.Defaults()
	fresh, kept := func() match.Travel { return OnRoads(maps, values, noon) }, OnRoads(maps, values, noon)
	for _, c := range []struct {
		name    string
		kind    dispatch.Kind
		explain bool
		travel  func() match.Travel
	}{
		{"great-circle", dispatch.Ride, false, func() match.Travel { return Travel(values) }},
		{"rides", dispatch.Ride, false, fresh},
		{"explained", dispatch.Ride, true, fresh},
		{"again", dispatch.Ride, true, func() match.Travel { return kept }},
		{"pool", dispatch.Pool, false, fresh},
	} {
		round := roundOf(rand.New(rand.NewPCG(1, 0)), maps, 1000, 10_000, c.kind)
		round.Explain = c.explain
		b.Run(c.name, func(b *testing.B) {
			match.Assign(round, optionsWith(c.travel()))
			testkit.Loop(b, func(int) {
				if got := len(match.Assign(round, optionsWith(c.travel())).Assignments); got < 950 {
					b.Fatalf("%d trips got a car", got)
				}
			})
		})
	}
}

// BenchmarkTimeToAStop is a busy driver's share of a heartbeat: 20,000 such drivers each report every 4 s and 30 m.
func BenchmarkTimeToAStop(b *testing.B) {
	loaded := porto(b)
	for name, maps := range map[string]roads.Maps{"no-map": nil, "porto": loaded} {
		b.Run(name, func(b *testing.B) {
			s, r, drivers := New(func() roads.Maps { return maps }, settings.Defaults), rand.New(rand.NewPCG(1, 0)), make([]positions.Driver, 20_000)
			for i := range drivers {
				drivers[i] = busyDriver(fmt.Sprint(i), roadside(r, loaded), roadside(r, loaded))
			}
			testkit.Loop(b, func(i int) {
				d := drivers[i%len(drivers)]
				d.Location.Point.Lat += float64(1-i/len(drivers)/20%2*2) * 30 / 111_000
				timeToStop(s, d, noon.Add(time.Duration(i)*4*time.Second/time.Duration(len(drivers))))
			})
		})
	}
}
