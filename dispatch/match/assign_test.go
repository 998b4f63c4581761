package match

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

const (
	second = 1000
	noon   = 43_200 * second
)

// road is the point that lies so many seconds' drive along a meridian.
func road(seconds float64) geo.Point {
	return geo.Point{Lat: 10 + seconds*5/geo.EarthRadiusM*180/math.Pi, Lng: 20}
}

func request(id string, kind dispatch.Kind, from, to float64, edits ...func(*Request)) Request {
	r := Request{TripID: id, Kind: kind, Pickup: road(from), Dropoff: road(to), Seats: 1, RequestedAt: noon}
	for _, edit := range edits {
		edit(&r)
	}
	return r
}

func car(id string, at float64, stops ...Stop) Car {
	return Car{DriverID: id, Point: road(at), Seats: 4, Stops: stops}
}

func carrying(kind dispatch.Kind, to float64, seats int, withinS int64) Stop {
	return Stop{TripID: "aboard", Type: dispatch.DropoffStop, Kind: kind, Point: road(to), Seats: seats, PickedUpAt: noon, MaxOnBoardMs: withinS * second}
}

func waited(s int64) func(*Request)  { return func(r *Request) { r.RequestedAt = noon - s*second } }
func readyIn(s int64) func(*Request) { return func(r *Request) { r.NotBefore = noon + s*second } }
func dueIn(s int64) func(*Request)   { return func(r *Request) { r.DeliverBy = noon + s*second } }
func leavesIn(s int64) func(*Request) {
	return func(r *Request) { r.PickupBy = noon + s*second }
}

func pairs(result Result) map[string]string {
	got := map[string]string{}
	for _, a := range result.Assignments {
		got[a.TripID] = a.DriverID
	}
	return got
}

func TestWhoGetsWhichTrip(t *testing.T) {
	const ride, pool, order = dispatch.Ride, dispatch.Pool, dispatch.Delivery
	type want = map[string]string
	declinedByX := func(r *Request) { r.Excluded = []string{"x"} }
	lapsedByYX := func(r *Request) { r.Lapsed = []string{"y", "x"} }
	van := Car{DriverID: "van", Point: road(900), Seats: 7, Tags: []string{"ramp", "pets"}}
	crowd := slices.Repeat([]Car{car("x", 0)}, 50)
	for _, c := range []struct {
		name     string
		requests []Request
		cars     []Car
		want     want
	}{
		{"the total wait is least", []Request{request("a", ride, 40, 500), request("b", ride, 0, 500)}, []Car{car("x", 10), car("y", 90)}, want{"a": "y", "b": "x"}},
		{"a lone driver is asked however far", []Request{request("a", ride, 0, 10)}, []Car{car("x", 3990)}, want{"a": "x"}},
		{"but not past the max pickup distance", []Request{request("a", ride, 0, 10)}, []Car{car("x", 4010)}, want{}},
		{"nor past a deadline", []Request{request("a", ride, 0, 10, leavesIn(99))}, []Car{car("x", 100)}, want{}},
		{"a long trip beats a short one that is farther", []Request{request("short", ride, -51, -60), request("long", ride, 50, 3000)}, []Car{car("x", 0)}, want{"long": "x"}},
		{"and the other way round", []Request{request("short", ride, -50, -60), request("long", ride, 51, 3000)}, []Car{car("x", 0)}, want{"short": "x"}},
		{"a long pool trip too", []Request{request("short", pool, -51, -60), request("long", pool, 50, 3000)}, []Car{car("x", 0)}, want{"long": "x"}},
		{"waiting makes up for some distance", []Request{request("new", ride, 10, 500, leavesIn(480)), request("old", ride, -30, 500, waited(300), leavesIn(180))}, []Car{car("x", 0)}, want{"old": "x"}},
		{"an overdue trip beats any distance", []Request{request("new", ride, 0, 500), request("old", ride, 3900, 500, waited(120))}, []Car{car("x", 0)}, want{"old": "x"}},
		{"a driver about to finish", []Request{request("a", ride, 70, 500)}, []Car{car("x", 0, carrying(ride, 60, 1, 0)), car("y", 400)}, want{"a": "x"}},
		{"but not one far from finishing", []Request{request("a", ride, 0, 500)}, []Car{car("x", 0, carrying(ride, 500, 1, 0))}, want{}},
		{"one who declined, never", []Request{request("a", ride, 0, 500, declinedByX)}, []Car{car("x", 0)}, want{}},
		{"one who lapsed, after any other", []Request{request("a", ride, 0, 500, lapsedByYX)}, []Car{car("x", 0), car("y", 5), car("z", 3000)}, want{"a": "z"}},
		{"and the longest ago first", []Request{request("a", ride, 0, 500, lapsedByYX)}, []Car{car("x", 0), car("y", 5)}, want{"a": "y"}},
		{"seats come before any limit", []Request{request("a", ride, 0, 500, func(r *Request) { r.Seats = 5 })}, append(crowd, van), want{"a": "van"}},
		{"and so do tags", []Request{request("a", ride, 0, 500, func(r *Request) { r.Requires = []string{"pets"} })}, append(crowd, van), want{"a": "van"}},
		{"a pool rider joins on the way", []Request{request("a", pool, 50, 400)}, []Car{car("x", 0, carrying(pool, 600, 3, 700)), car("y", 50)}, want{"a": "x"}},
		{"but not a full car", []Request{request("a", pool, 50, 400)}, []Car{car("x", 0, carrying(pool, 600, 4, 700))}, want{}},
		{"nor at the cost of a promise", []Request{request("a", pool, -51, 400)}, []Car{car("x", 0, carrying(pool, 600, 1, 700))}, want{}},
		{"which may be used up", []Request{request("a", pool, -49, 400)}, []Car{car("x", 0, carrying(pool, 600, 1, 700))}, want{"a": "x"}},
		{"a ride joins no pool", []Request{request("a", ride, 50, 400)}, []Car{car("x", 0, carrying(pool, 600, 1, 700))}, want{}},
		{"a pool rider joins no ride", []Request{request("a", pool, 50, 400)}, []Car{car("x", 0, carrying(ride, 600, 1, 0))}, want{}},
		{"orders share", []Request{request("a", order, 50, 400)}, []Car{car("x", 0, carrying(order, 600, 1, 0))}, want{"a": "x"}},
		{"orders and passengers never mix", []Request{request("a", order, 0, 400), request("b", pool, 9000, 9400)}, []Car{car("x", 0, carrying(pool, 9, 1, 0)), car("y", 9000, carrying(order, 9009, 1, 0))}, want{}},
		{"food that is far from ready", []Request{request("a", order, 0, 400, readyIn(200))}, []Car{car("x", 100), car("y", 900)}, want{}},
		{"food that will be on arrival", []Request{request("a", order, 0, 400, readyIn(150))}, []Car{car("x", 100), car("y", 900)}, want{"a": "x"}},
		{"a booking holds no car early", []Request{request("a", ride, 0, 400, readyIn(3600), waited(900)), request("b", ride, 50, 400)}, []Car{car("x", 0), car("y", 900)}, want{"b": "x"}},
		{"but leaves in time with a farther one", []Request{request("a", ride, 0, 400, readyIn(900)), request("b", ride, 50, 400)}, []Car{car("x", 0), car("y", 900)}, want{"a": "y", "b": "x"}},
		{"a courier on time beats a cheaper one", []Request{request("a", order, 200, 900, dueIn(800))}, []Car{car("x", 0, carrying(order, 900, 1, 0)), car("y", 250)}, want{"a": "y"}},
		{"a late order is not passed over", []Request{request("late", order, 0, 400, dueIn(5)), request("b", order, 50, 400, dueIn(900))}, []Car{car("x", 0)}, want{"late": "x"}},
	} {
		if got := pairs(Assign(Round{Now: noon, Requests: c.requests, Cars: c.cars}, DefaultOptions())); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestNearestFirstServesTheOldestFromEmptyCars(t *testing.T) {
	options := DefaultOptions()
	options.Policy = NearestFirst
	got := pairs(Assign(Round{
		Now:      noon,
		Requests: []Request{request("new", dispatch.Pool, 0, 500), request("old", dispatch.Pool, 40, 500, waited(1))},
		Cars:     []Car{car("x", 10), car("y", 90), car("z", 0, carrying(dispatch.Pool, 1, 1, 0))},
	}, options))
	if want := map[string]string{"old": "x", "new": "y"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOneRoundServesNearlyAllOfACrowd(t *testing.T) {
	round := Round{Now: noon}
	for i := range 200 {
		round.Requests = append(round.Requests, request(fmt.Sprint(i), dispatch.Ride, 0, 500))
		round.Cars = append(round.Cars, car(fmt.Sprint(i), float64(10*i)))
	}
	if got := len(Assign(round, DefaultOptions()).Assignments); got < 195 {
		t.Errorf("%d of 200 trips got a car", got)
	}
}

func TestExplainGivesEachReason(t *testing.T) {
	small := car("small", 2)
	small.Seats = 1
	result := Assign(Round{
		Now: noon, Explain: true,
		Requests: []Request{request("other", dispatch.Ride, 20, 500, func(r *Request) { r.Excluded = []string{"no", "slow", "small"} }), request("a", dispatch.Ride, 0, 500, func(r *Request) {
			r.Seats, r.Excluded, r.Lapsed = 2, []string{"no"}, []string{"slow"}
		})},
		Cars: []Car{car("no", 1), small, car("slow", 3), car("busy", 4, carrying(dispatch.Ride, 900, 1, 0)), car("taken", 20), car("best", -30), car("next", -40), car("far", 5000)},
	}, DefaultOptions())
	var got []string
	for _, c := range result.Candidates[1] {
		got = append(got, fmt.Sprint(c.DriverID, " ", c.EtaMs/second, " ", c.Outcome))
	}
	want := []string{
		"no 1 declined", "small 2 too_few_seats", "slow 3 let_offer_expire", "busy 4 on_another_trip",
		"taken 20 given_another_trip", "best 30 chosen", "next 40 better_driver_chosen", "far 5000 too_far",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func scatter(r *rand.Rand, degrees float64) geo.Point {
	return geo.Point{Lat: 40.6 + r.Float64()*degrees, Lng: -74 + r.Float64()*degrees}
}

// keeps walks a plan in which nobody is on board yet, and checks every rule.
func keeps(travel Travel, c Car, stops []Stop) bool {
	times, load, pickedUpAt := Arrivals(travel, noon, c.Point, stops), 0, map[string]int64{}
	for i, s := range stops {
		if s.Type == dispatch.PickupStop {
			load, pickedUpAt[s.TripID] = load+s.Seats, times[i]
		} else {
			load -= s.Seats
		}
		if load > c.Seats || s.By != 0 && times[i] > s.By || s.MaxOnBoardMs != 0 && times[i]-pickedUpAt[s.TripID] > s.MaxOnBoardMs {
			return false
		}
	}
	return true
}

// A pool rider is placed exactly when some place keeps every promise, and an
// order's plan keeps them too, counting the waits for food.
func TestInsertionAgreesWithBruteForce(t *testing.T) {
	options, fullPlans := DefaultOptions(), 0
	options.PoolMaxWaitMs, options.MaxStops = 900*second, 8
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		c := Car{DriverID: "x", Point: scatter(r, 0.02), Seats: 3}
		for n := range 20 {
			req := Request{TripID: fmt.Sprint(n), Kind: dispatch.Pool, Pickup: scatter(r, 0.02), Dropoff: scatter(r, 0.02), Seats: 1 + r.IntN(2), RequestedAt: noon}
			if seed%2 == 0 {
				req.Kind, req.NotBefore, req.DeliverBy = dispatch.Delivery, noon+r.Int64N(600*second), noon+r.Int64N(3000*second)
			}
			result := Assign(Round{Now: noon, Requests: []Request{req}, Cars: []Car{c}}, options)
			if len(result.Assignments) == 0 {
				if req.Kind == dispatch.Pool && len(c.Stops) < options.MaxStops && fitsSomewhere(options, c, req) {
					t.Fatalf("seed %d: trip %d fits, and was refused", seed, n)
				}
				continue
			}
			a := result.Assignments[0]
			c.Stops = a.Insert(c.Stops)
			times := Arrivals(options.Travel, noon, c.Point, c.Stops)
			if !keeps(options.Travel, c, c.Stops) || len(c.Stops) > options.MaxStops || times[a.PickupIndex] != a.PickupAt || times[a.DropoffIndex] != a.DropoffAt {
				t.Fatalf("seed %d: %+v makes the bad plan %+v", seed, a, c.Stops)
			}
			fullPlans += len(c.Stops) / options.MaxStops
		}
	}
	if fullPlans < 20 {
		t.Errorf("only %d plans were filled", fullPlans)
	}
}

func fitsSomewhere(options Options, c Car, r Request) bool {
	directMs := options.Travel.TimeMs(r.Pickup, r.Dropoff)
	a := Assignment{
		Pickup:  Stop{TripID: r.TripID, Type: dispatch.PickupStop, Point: r.Pickup, Seats: r.Seats, By: noon + options.PoolMaxWaitMs},
		Dropoff: Stop{TripID: r.TripID, Type: dispatch.DropoffStop, Point: r.Dropoff, Seats: r.Seats, MaxOnBoardMs: directMs*14/10 - 2},
	}
	for a.PickupIndex = 0; a.PickupIndex <= len(c.Stops); a.PickupIndex++ {
		for a.DropoffIndex = a.PickupIndex + 1; a.DropoffIndex <= len(c.Stops)+1; a.DropoffIndex++ {
			if keeps(options.Travel, c, a.Insert(c.Stops)) {
				return true
			}
		}
	}
	return false
}

// BenchmarkRound has 1,000 trips and 10,000 drivers in a city 20 km across.
func BenchmarkRound(b *testing.B) {
	for _, c := range []struct {
		name          string
		kind          dispatch.Kind
		pickupDegrees float64
		policy        Policy
	}{
		{"nearest-first", dispatch.Ride, 0.2, NearestFirst},
		{"rides", dispatch.Ride, 0.2, Batch},
		{"pool", dispatch.Pool, 0.2, Batch},
		{"stadium", dispatch.Ride, 0.003, Batch},
	} {
		r, round, options := rand.New(rand.NewPCG(1, 0)), Round{Now: noon}, DefaultOptions()
		options.Policy = c.policy
		for i := range 10_000 {
			round.Cars = append(round.Cars, Car{DriverID: fmt.Sprint(i), Point: scatter(r, 0.2), Seats: 4})
			if c.kind == dispatch.Pool && i%2 == 0 {
				round.Cars[i].Stops = []Stop{{Type: dispatch.DropoffStop, Kind: c.kind, Point: scatter(r, 0.2), Seats: 1, By: noon + 3000*second}}
			}
		}
		for i := range 1000 {
			round.Requests = append(round.Requests, Request{TripID: fmt.Sprint(i), Kind: c.kind, Pickup: scatter(r, c.pickupDegrees), Dropoff: scatter(r, 0.2), Seats: 1, RequestedAt: noon})
		}
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if got := len(Assign(round, options).Assignments); got < 950 {
					b.Fatalf("%d trips got a car", got)
				}
			}
		})
	}
}

func TestRankEqualsSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var cars carTree
	for i := range 500 {
		// Every third car is in one car park.
		cars.cars = append(cars.cars, treeCar{vectorOf(scatter(r, []float64{0, 0.01, 1}[i%3])), i})
	}
	all, accept := slices.Clone(cars.cars), func(car int) bool { return car%4 != 0 }
	for range 100 {
		to, reach, limit := vectorOf(scatter(r, r.Float64())), chordSquaredOf(50_000*r.Float64()), 1+r.IntN(40)
		var got, want []float64
		for _, c := range all {
			if chord := to.chordSquared(c.position); chord < reach && accept(c.car) {
				want = append(want, chord)
			}
		}
		slices.Sort(want)
		for _, c := range cars.nearest(to, reach, limit, accept) {
			got = append(got, to.chordSquared(all[c.car].position))
		}
		if want = want[:min(limit, len(want))]; !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
