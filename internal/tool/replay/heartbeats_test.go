package replay

import (
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/tool/motion"
)

func TestCarsFollowHintsAndTheOrderOfStops(t *testing.T) {
	start, east, west := geo.Point{Lat: 10, Lng: 10}, client.Point{Lat: 10, Lng: 11}, client.Point{Lat: 10, Lng: 9}
	r := &run{Config: Config{Pace: Pace{Speed: 1, SpeedKmh: 36}}}
	c := &car{Leg: motion.Parked(start)}
	expectAfter := func(reply client.Driver, eastM float64) {
		t.Helper()
		r.applyReply(c, reply, false)
		r.now += 100 * time.Second
		if offM := geo.DistanceM(c.Position(r.now), geo.Toward(start, geo.Point(east.Coordinates()), eastM)); offM > 5 {
			t.Errorf("after %+v the car is %.0f m from its place", reply, offM)
		}
	}
	expectAfter(client.Driver{MoveTo: &east}, 1000)
	expectAfter(client.Driver{MoveTo: &east}, 2000)
	expectAfter(client.Driver{}, 2000)

	served := client.Stop{TripID: "a", Type: client.StopPickup, Point: east}
	a, b := client.Stop{TripID: "a", Type: client.StopDropoff, Point: east}, client.Stop{TripID: "b", Type: client.StopDropoff, Point: west}
	c.plan = []client.Stop{a, b}
	expectAfter(client.Driver{Stops: []client.Stop{served, b, a}}, 1000)
}

func TestOnlyTheCarNamedInMovesSetsOff(t *testing.T) {
	start, east := geo.Point{Lat: 10, Lng: 10}, client.Point{Lat: 10, Lng: 11}
	r := &run{Config: Config{Pace: Pace{Speed: 1, SpeedKmh: 36}}}
	named, other := &car{id: "a", Leg: motion.Parked(start)}, &car{id: "b", Leg: motion.Parked(start)}
	r.readReplies([]report{{car: named}, {car: other}}, client.BatchResult{Moves: []client.Move{{DriverID: "a", Point: east}}})
	if named.To != geo.Point(east.Coordinates()) || other.To != start {
		t.Errorf("the cars head for %v and %v", named.To, other.To)
	}
}
