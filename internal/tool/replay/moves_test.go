package replay

import (
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
)

func TestOnlyTheCarNamedInMovesSetsOff(t *testing.T) {
	start, east := geo.Point{Lat: 10, Lng: 10}, client.Point{Lat: 10, Lng: 11}
	r := &run{Config: Config{Pace: Pace{Speed: 1, SpeedKmh: 36}}}
	named, other := &car{id: "a", from: start, to: start}, &car{id: "b", from: start, to: start}
	r.readReplies([]report{{car: named}, {car: other}}, client.BatchResult{Moves: []client.Move{{DriverID: "a", Point: east}}})
	if named.to != geo.Point(east) || other.to != start {
		t.Errorf("the cars head for %v and %v", named.to, other.to)
	}
}
